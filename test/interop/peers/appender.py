"""appender.mjs, with deltalake. An append that gives up prints no version."""

import json
import os
import sys

import pyarrow as pa
from deltalake import CommitProperties, DeltaTable, write_deltalake
from deltalake.exceptions import CommitFailedError

args = json.loads(sys.argv[1])
options = args["connection"]["storageOptions"]
# Its DynamoDB client takes an endpoint from the environment alone.
os.environ.update(options)
table = DeltaTable(args["location"], storage_options=options)
print("ready", flush=True)
for each in map(int, sys.stdin):
    rows = pa.table({"id": pa.array([each], pa.int32())})
    try:
        write_deltalake(table, rows, mode="append", commit_properties=CommitProperties(max_commit_retries=100))
        print(json.dumps({"id": each, "version": table.version()}), flush=True)
    except CommitFailedError:
        print(json.dumps({"id": each}), flush=True)
# Arrow's threads can abort the interpreter as it shuts down.
os._exit(0)

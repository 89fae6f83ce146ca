"""A warm Python handler: for each line that it reads, it loads one landed CSV file with deltalake, and answers."""
import io
import json
import sys

import boto3
import pyarrow as pa
import pyarrow.csv
from deltalake import DeltaTable, WriterProperties, write_deltalake

options = json.loads(sys.argv[1])
s3 = boto3.client("s3", endpoint_url=options["AWS_ENDPOINT_URL"])
ZSTD = WriterProperties(compression="ZSTD", compression_level=1)
TYPES = dict(id=pa.int64(), customer_id=pa.int64(), day=pa.date32(), placed_at=pa.timestamp("us", "UTC"),
             status=pa.string(), amount=pa.float64(), quantity=pa.int64(), note=pa.string())
tables = {}

print("ready", flush=True)
for line in sys.stdin:
    event = json.loads(line)
    location, key = event["table"], event["key"]
    body = io.BytesIO()
    s3.download_fileobj("landing", key, body)
    source = pa.input_stream(pa.py_buffer(body.getbuffer()), compression="gzip" if key.endswith(".gz") else None)
    rows = pa.csv.read_csv(source, convert_options=pa.csv.ConvertOptions(column_types=TYPES))
    table = tables.get(location)
    if table and event["merges"]:
        merger = table.merge(rows, "t.id = s.id", source_alias="s", target_alias="t", writer_properties=ZSTD, streamed_exec=False)
        merger.when_matched_update_all().when_not_matched_insert_all().execute()
    else:
        write_deltalake(table or location, rows, mode="append", storage_options=options, writer_properties=ZSTD)
        tables[location] = table or DeltaTable(location, storage_options=options)
    print("done", flush=True)

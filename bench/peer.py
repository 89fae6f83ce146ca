"""One measurement of deltalake. It says "ready", waits for a line, works, and prints what it measured."""
import json
import os
import re
import sys
import time

from deltalake import CommitProperties, DeltaTable, QueryBuilder, WriterProperties, write_deltalake

task = json.loads(sys.argv[1])
table, source, via = task["table"], task.get("input"), task.get("via", "pyarrow")
options = task["storageOptions"] or None
ZSTD = WriterProperties(compression="ZSTD", compression_level=1)
APPENDS_PER_WRITER = 25
REVIEWS = task.get("data") == "reviews"

if via == "polars":
    import polars as pl
else:
    import pyarrow as pa
    import pyarrow.csv
    import pyarrow.dataset
    import pyarrow.json
    import pyarrow.parquet as pq


def polars_schema():
    if REVIEWS:
        return dict(id=pl.Int64, customer_id=pl.Int64, placed_at=pl.Datetime("us", "UTC"), status=pl.String,
                    amount=pl.Decimal(12, 2), rate=pl.Decimal(28, 8), quantity=pl.Int64, product=pl.String, body=pl.String,
                    address=pl.Struct(dict(city=pl.String, zip=pl.Int64)))
    return dict(id=pl.Int64, customer_id=pl.Int64, day=pl.Date, placed_at=pl.Datetime("us", "UTC"),
                status=pl.String, amount=pl.Float64, quantity=pl.Int64, note=pl.String)


def arrow_schema():
    if REVIEWS:
        return dict(id=pa.int64(), customer_id=pa.int64(), placed_at=pa.timestamp("us", "UTC"), status=pa.string(),
                    amount=pa.decimal128(12, 2), rate=pa.decimal128(28, 8), quantity=pa.int64(), product=pa.string(),
                    body=pa.string(), address=pa.struct(dict(city=pa.string(), zip=pa.int64())))
    return dict(id=pa.int64(), customer_id=pa.int64(), day=pa.date32(), placed_at=pa.timestamp("us", "UTC"),
                status=pa.string(), amount=pa.float64(), quantity=pa.int64(), note=pa.string())


def read_with_polars(path):
    schema = polars_schema()
    if path.endswith(".parquet"):
        return pl.read_parquet(path)
    if path.endswith(".jsonl"):
        # Its JSON reader takes no number as a decimal.
        decimals = {name: kind for name, kind in schema.items() if isinstance(kind, pl.Decimal)}
        return pl.read_ndjson(path, schema=schema | dict.fromkeys(decimals, pl.Float64)).cast(decimals)
    nested = schema.pop("address", None)
    rows = pl.read_csv(path, schema=schema)
    return rows.with_columns(address=pl.lit(None, nested)) if REVIEWS else rows


def read(path):
    if via == "polars":
        return read_with_polars(path)
    schema = arrow_schema()
    if path.endswith(".arrow"):
        return pa.ipc.open_file(pa.OSFile(path)).read_all()
    if path.endswith(".parquet"):
        return pq.read_table(path)
    if path.endswith(".csv"):
        nested = schema.pop("address", None)
        rows = pa.csv.read_csv(path, convert_options=pa.csv.ConvertOptions(column_types=schema, strings_can_be_null=REVIEWS))
        return rows.append_column("address", pa.nulls(len(rows), nested)) if REVIEWS else rows
    # Its JSON reader has no date type.
    readable = pa.schema({name: pa.timestamp("s") if kind == pa.date32() else kind for name, kind in schema.items()})
    return pa.json.read_json(path, parse_options=pa.json.ParseOptions(explicit_schema=readable)).cast(pa.schema(schema))


def opened(**more):
    return DeltaTable(table, storage_options=options, **more)


def write(rows, target=table):
    patient = CommitProperties(max_commit_retries=1000)
    write_deltalake(target, rows, mode="append", storage_options=options, writer_properties=ZSTD, commit_properties=patient)


def append():
    write(read(source))


def land():
    for name in os.listdir(source):
        write(read(os.path.join(source, name)))


def merge():
    merger = opened().merge(read(source), "t.id = s.id", source_alias="s", target_alias="t", writer_properties=ZSTD, streamed_exec=False)
    # As in ours, a column that the file cannot hold keeps its values.
    kept = ["address"] if REVIEWS and source.endswith(".csv") else None
    merger.when_matched_update_all(except_cols=kept).when_not_matched_insert_all().execute()


def compact():
    opened().optimize.compact(target_size=256 * 2**20, writer_properties=ZSTD)


def zorder():
    opened().optimize.z_order(["customer_id", "amount"], target_size=256 * 2**20, writer_properties=ZSTD)


def export():
    if via == "polars":
        wanted = (pl.col("status") == "paid") & (pl.col("id") >= 500000)
        pl.scan_delta(table, version=6, storage_options=options).filter(wanted).sink_parquet(task["output"], compression="zstd", compression_level=1)
    else:
        rows = opened(version=6).to_pyarrow_dataset().to_table(filter=(pa.dataset.field("status") == "paid") & (pa.dataset.field("id") >= 500000))
        pq.write_table(rows, task["output"], compression="zstd", compression_level=1)


def plan():
    return len(opened().file_uris(file_pruning_predicate="id >= 5000000 AND id < 5100000"))


def appendWide():
    target = opened()
    write(rows, target)
    return target.version()


def arrowIn():
    write(rows)


def arrowOut():
    if via == "datafusion":
        return sum(batch.num_rows for batch in QueryBuilder().register("t", opened()).execute("SELECT * FROM t"))
    return sum(batch.num_rows for batch in opened().to_pyarrow_dataset().to_batches())


def contend():
    for _ in range(APPENDS_PER_WRITER):
        write(rows, held)


rows = read(source) if task["kind"] in ("appendWide", "arrowIn", "contend") else None
held = opened() if task["kind"] == "contend" else None
print("ready", flush=True)
sys.stdin.readline()
cpu_before = 0 if "--cold" in sys.argv else time.process_time()
start = time.time()
answer = globals()[task["kind"]]()
end = time.time()
with open("/proc/self/status") as status:
    peak = int(re.search(r"VmHWM:\s*(\d+)", status.read())[1]) * 1024
print(json.dumps(dict(start=start, end=end, cpuSeconds=time.process_time() - cpu_before, peakBytes=peak, answer=answer)), flush=True)
os._exit(0)

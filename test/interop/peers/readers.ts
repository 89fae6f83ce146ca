/** Has each real reader read some tables, and spells their rows alike so that they can be compared. */

import { python } from "./python.ts";
import { spark } from "./spark.ts";
import type { startTrino } from "./trino.ts";

/** A table's rows as lines of text, or why the reader refused it. */
export type Outcome = string[] | { error: string };

const IN_PYTHON = `
import datetime, duckdb, duckdb_extension_delta, glob, pandas, polars, pyarrow
from deltalake import DeltaTable

def in_duckdb(location):
    rows = connection.sql(f"FROM delta_scan('{location}')")
    casts = [f"{name}::JSON" if str(kind) == "VARIANT" else name for name, kind in zip(rows.columns, rows.types)]
    return rows.select(", ".join(casts)).to_arrow_table()

def in_deltalake(location):
    return pyarrow.Table.from_pandas(DeltaTable(location).to_pandas(types_mapper=pandas.ArrowDtype), preserve_index=False)

def in_pyiceberg(location):
    from pyiceberg.table import StaticTable
    return StaticTable.from_metadata(location).scan().to_arrow()

def plain(value):
    if isinstance(value, dict): return [plain(each) for each in value.values()]
    if isinstance(value, (list, tuple)): return [plain(each) for each in value]
    return value.decode("latin1") if isinstance(value, bytes) else value

def attempt(read, location):
    try: return plain(read(location).to_pylist())
    except BaseException as error: return {"error": str(error)}

if args["reader"] == "duckdb":
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    connection.load_extension(glob.glob(f"{duckdb_extension_delta.__path__[0]}/**/delta.duckdb_extension", recursive=True)[0])
read = {"duckdb": in_duckdb, "deltalake": in_deltalake, "pyiceberg": in_pyiceberg,
    "polars": lambda location: polars.read_delta(location).to_arrow()}[args["reader"]]
result = [attempt(read, location) for location in args["locations"]]`;

const IN_SPARK = `
result = []
for location in args:
    try: result.append(rows(spark.read.format("delta").load(location)))
    except Exception as error: result.append({"error": str(error)})`;

/** Times count to the second, since Trino drops microseconds. */
function leavesOf(value: unknown, partsOf: (object: object) => unknown[]): string[] {
  if (value instanceof Uint8Array) return [Buffer.from(value).toString("latin1")];
  if (value === null || typeof value !== "object")
    return [String(value).replace(/^([\d-]{10})[T ]([\d:]{8}).*/, "$1 $2")];
  const parts = value instanceof Map || Array.isArray(value) ? [...value] : partsOf(value);
  return parts.flatMap((part) => leavesOf(part, partsOf));
}

export function linesOf(rows: unknown[], partsOf: (object: object) => unknown[] = Object.values): string[] {
  return rows.map((row) => leavesOf(row, partsOf).join(" | ")).sort();
}

export async function readWith(
  reader: string,
  locations: readonly string[],
  trino?: Awaited<ReturnType<typeof startTrino>>,
): Promise<Outcome[]> {
  if (reader !== "trino") {
    const found = await (reader === "spark"
      ? spark.python(IN_SPARK, locations)
      : python(IN_PYTHON, { reader, locations }));
    return found.map((each) => (each.error === undefined ? linesOf(each) : each));
  }
  const outcomes: Outcome[] = [];
  for (const location of locations)
    outcomes.push(
      await trino.read(location).then(
        (rows) => linesOf(rows, Object.entries),
        (error) => ({ error: error.message }),
      ),
    );
  return outcomes;
}

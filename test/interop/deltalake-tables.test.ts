import { expect, test } from "vitest";
import { DeltaTable } from "../../lib/index.ts";
import { createStatement, Model } from "../delta/model.ts";
import { read, rowsOf, sorted, sql, tableOf } from "../delta/tables.ts";
import { temporaryFolder } from "../storage/temporary-folder.ts";
import { python, readWithDeltalake } from "./peers/python.ts";

/** Only deltalake's query engine reads deletion vectors and column mapping. */
const QUERY = `
import pyarrow
from deltalake import DeltaTable, QueryBuilder
engine = QueryBuilder().register("t", DeltaTable(args["location"]))
result = [pyarrow.table(engine.execute(query).read_all()).to_pylist() for query in args["queries"]]`;

const CHANGES = `
import pyarrow
from deltalake import DeltaTable
result = pyarrow.table(DeltaTable(args["location"]).load_cdf(starting_version=args["from"]).read_all()).drop_columns("_commit_timestamp").to_pylist()`;

const plain = (rows) =>
  sorted(JSON.parse(JSON.stringify(rows, (_, value) => (typeof value === "bigint" ? Number(value) : value))));

test.each([
  [[]],
  [["partitions", "feed", "structStats"]],
  [["vectors", "tracking", "v2", "commitTimes"]],
  [["partitions", "vectors", "mapping"]],
])("deltalake reads a model's table with %j, before and after a checkpoint", async (features) => {
  const location = await tableOf(createStatement(features));
  const model = new Model(features, 10 + features.length);
  for (const step of model.steps(2)) await model.apply(location, step);
  const from = model.versions.length;
  for (const kind of ["insert", "merge", "delete", "insert"]) await model.apply(location, model.step(kind));
  const { rows } = model.now;
  const some = rows.filter(({ n, part }) => n >= 2 && part !== null && part <= "b c");
  const queries = ["SELECT * FROM t", "SELECT * FROM t WHERE n >= 2 AND part <= 'b c'"];
  const table = await DeltaTable.open(location);
  expect((await python(QUERY, { location, queries })).map(sorted)).toEqual([plain(rows), plain(some)]);
  await table.checkpoint();
  expect((await python(QUERY, { location, queries })).map(sorted)).toEqual([plain(rows), plain(some)]);
  if (!features.includes("vectors")) {
    const filters = [
      ["n", ">=", 2],
      ["part", "<=", "b c"],
    ];
    expect(sorted(await readWithDeltalake(location, { filters }))).toEqual(plain(some));
  }
  if (features.includes("feed")) {
    const ours = (await rowsOf(table.changes({ from }))).map(({ _commit_timestamp, ...row }) => row);
    expect(plain(ours)).toEqual(sorted(await python(CHANGES, { location, from })));
  }
});

test("a table survives deltalake, then us, then deltalake", async () => {
  const t = temporaryFolder();
  const turn = `
import datetime, pyarrow
from deltalake import DeltaTable, write_deltalake
at = datetime.datetime(2024, 1, 31, 1, 2, 3, 4, datetime.timezone.utc)
rows = pyarrow.table({"id": args["ids"], "p": ["a b:é", "a b:é", None], "at": [at] * 3})
write_deltalake(args["t"], rows, mode="append", partition_by=["p", "at"])
table = DeltaTable(args["t"])
table.delete(f"id = {args['delete']}")
table.create_checkpoint()
result = sorted(table.to_pyarrow_table()["id"].to_pylist())`;
  await python(turn, { t, ids: [1, 2, 3], delete: 1 });
  await sql(t, "UPDATE t SET id = id + 10", "INSERT INTO t SELECT id + 10, p, at FROM t", "OPTIMIZE t");
  expect(await python(turn, { t, ids: [4, 5, 6], delete: 12 })).toEqual([4, 5, 6, 13, 22, 23]);
  expect(await read(t, { where: "p IS NOT NULL" })).toEqual(
    [4n, 5n, 22n].map((id) => ({ id, p: "a b:é", at: "2024-01-31T01:02:03.000004Z" })),
  );
  await sql(t, "OPTIMIZE t");
  expect((await (await DeltaTable.open(t)).detail()).numFiles).toBe(2);
});

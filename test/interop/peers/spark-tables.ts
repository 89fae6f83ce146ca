import { sorted } from "../../delta/tables.ts";
import { spark } from "./spark.ts";

const RUN = `
for key, value in args["settings"].items():
    spark.conf.set(key, value)
try:
    for statement in args["statements"]:
        result = rows(spark.sql(statement))
finally:
    for key in args["settings"]:
        spark.conf.unset(key)`;

/** Runs statements in which `t` is the table at `location`, and gives the last one's rows. */
export async function inSpark(location: string, statements: string | string[], settings = {}) {
  const named = [statements]
    .flat()
    .map((each) =>
      each.replace(
        /\b(TABLE|INTO|OVERWRITE|UPDATE|FROM|OPTIMIZE|VACUUM|HISTORY|DETAIL) t\b/g,
        `$1 delta.\`${location}\``,
      ),
    );
  return sorted(await spark.python(RUN, { statements: named, settings }));
}

export async function changesInSpark(location: string, from: number, to?: number) {
  const range = to === undefined ? from : `${from}, ${to}`;
  return sorted(await spark.sql(`SELECT * FROM table_changes_by_path('${location}', ${range})`));
}

/** Whether the rows that a table has would pass a check, had they come in one file. */

import type { Snapshot } from "../../delta/log/snapshot.ts";
import { sourceSql } from "../engine/source-columns.ts";
import type { Target } from "../modes/mode.ts";
import { includesName } from "../schema/names.ts";
import { currentName } from "../schema/renamed.ts";
import type { Check } from "../settings/checks.ts";
import { checkLoad } from "./index.ts";
import { namesIn } from "./query.ts";
import { presentRows } from "./trial.ts";

const LATER_FILES = "It applies to later files.";

/** A sentence or two for a plan. */
export async function effectOfCheck(given: Target, snapshot: Snapshot, name: string, check: Check): Promise<string> {
  const names = check.query ? await namesIn(given, check.query) : [];
  const isOfFiles =
    check.rows ?? check.columns ?? (check.query && (names.includes("incoming") || names.includes("marker")));
  if (isOfFiles) return `${LATER_FILES} It is about each file, so the stored rows cannot fail it.`;

  const { definition } = snapshot;
  const named = [...(check.unique ?? []), ...Object.keys(check.references ?? {})];
  const isRenamed = definition.schema.fields.some(({ name }) => currentName(given.settings.renamed, name) !== name);
  if (isRenamed) return `${LATER_FILES} The stored rows can be tried once their columns have been renamed.`;
  const columns = definition.schema.fields.flatMap(({ name }) =>
    includesName([...named, ...(given.settings.keys ?? [])], name) ? name : [],
  );
  const target = {
    ...given,
    settings: { ...given.settings, checks: { [name]: { ...check, onFail: "warn" as const } } },
  };
  // One column stands in where the table has none of those that the check names.
  const read = columns.length > 0 ? columns : definition.schema.fields.slice(0, 1).map((each) => each.name);
  const stored = check.query ? undefined : await presentRows(target, definition, [...(await snapshot.files())], read);
  const rows = stored?.withSql(sourceSql(stored.engine, {}));
  const verdict = await checkLoad({
    target,
    snapshot,
    definition,
    change: { actions: [] },
    incoming: { parts: [{ index: 0 }], rows },
  });
  const [warning] = (verdict.kind === "passed" && verdict.notes.get(0)) || [];
  if (!warning) return `${LATER_FILES} The stored rows pass it.`;
  const later = check.query
    ? "Every later file fails too, unless it puts that right."
    : "A later file fails only by its own rows.";
  return `The stored rows do not pass it, and stay. ${warning.message} ${later}`;
}

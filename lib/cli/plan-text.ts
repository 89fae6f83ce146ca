import type { ResponseOf } from "../service/api/routes.ts";
import type { DropReport } from "../service/ingest/drop.ts";
import type { ComputedPlan, TablePlan } from "../service/ingest/plan-settings.ts";
import { counted, formatSize } from "../units.ts";

const HEADINGS = {
  metadata: "metadata only",
  rewrite: "a rewrite",
  recompute: "a recompute",
  rebuild: "a rebuild, with alluvium apply --rebuild",
} as const;

export function planText({
  table,
  action,
  changes,
  files,
  bytes,
  losses,
  refusal,
  condition,
  followers,
}: TablePlan): string {
  const shown = (value: string | null): string => value?.replace(/\s+/g, " ") ?? "(not set)";
  const changesRows = action !== "metadata";
  return [
    `${table}: ${refusal ? "cannot take its settings" : HEADINGS[action]}`,
    ...changes.flatMap((change) => [
      `  ${change.setting}: ${shown(change.from)} -> ${shown(change.to)}  [${change.action}]`,
      `    ${change.effect}`,
    ]),
    ...(changesRows && !refusal ? [`  Reads ${counted(files, "file")}, ${formatSize(bytes)}.`] : []),
    ...(changesRows && followers.length > 0 ? [`  These follow it: ${followers.join(", ")}.`] : []),
    refusal ? `  ${refusal}` : losses.length > 0 ? `  It would lose ${losses.join(", and ")}.` : "  Nothing is lost.",
    ...(condition && !refusal ? [`  ${condition}`] : []),
  ].join("\n");
}

export function computedText({ table, sources, obstacle }: ComputedPlan): string {
  if (obstacle) return `${table} is computed in full at each change, since ${obstacle}.`;
  if (!sources)
    return `${table} is incremental as far as its text shows. Once its sources exist, "alluvium plan" tells for each.`;
  const lines = sources.flatMap(({ source, incremental, reason }) => {
    if (incremental === "always") return [];
    return incremental === "never"
      ? `  Any change of ${source} computes it in full, since ${reason}.`
      : `  New rows of ${source} are incremental. It is computed in full when ${reason}.`;
  });
  const isNever = sources.length > 0 && sources.every(({ incremental }) => incremental === "never");
  return [`${table} is ${isNever ? "not " : lines.length > 0 ? "partly " : ""}incremental.`, ...lines].join("\n");
}

export function refreshText(
  table: string,
  refresh: NonNullable<ResponseOf<"GET /tables/{table}">["lastRefresh"]>,
): string {
  const { version, method, key, reason, bytesRead, bytesWritten } = refresh;
  const how = {
    none: "changed no row",
    rows: "followed the changed rows",
    totals: "folded the changed rows into its totals",
    keys: `computed the affected values of ${key} again`,
    full: `was computed in full, since ${reason}`,
  }[method];
  return `${table}: version ${version} ${how}. It read ${formatSize(bytesRead)} and wrote ${formatSize(bytesWritten)}.`;
}

export function dropText(table: string, report: DropReport, dryRun: boolean): string {
  const { location, rows, files, bytes, versions, tags, landedFiles, catalog } = report;
  return [
    dryRun ? `Dropping ${table} would delete, in ${location}:` : `Dropped ${table}. It had, in ${location}:`,
    `- ${rows === null ? "rows" : counted(rows, "row")} in ${counted(files, "file")}, ${formatSize(bytes)}`,
    `- ${counted(versions, "version")}, and any quarantined rows`,
    ...(tags.length > 0 ? [`- the tags ${tags.join(", ")}`] : []),
    ...(catalog ? [`- its entry in the Glue database ${catalog}`] : []),
    ...(landedFiles > 0 ? [`- the loads of ${counted(landedFiles, "file")}, which the landing bucket keeps`] : []),
    dryRun
      ? "Nothing was changed. Add --yes to drop it."
      : "While its settings remain, its next file or refresh makes a new table.",
  ].join("\n");
}

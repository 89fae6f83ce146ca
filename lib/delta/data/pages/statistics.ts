import { decimalSizeOf, type Leaf } from "../../../parquet/schema.ts";
import type { Bound, Summary } from "../../../parquet/summary.ts";
import { type ColumnSummary, decimalText } from "../../protocol/statistics.ts";
import type { DataType } from "../../protocol/types.ts";

const MS_PER_DAY = 86_400_000;

/** What the log is to say of a new file's leaves. A list or a map has no leaf at its own path, and gets nothing. */
export function columnSummaries(
  wanted: readonly Pick<ColumnSummary, "path" | "type">[],
  leaves: readonly Leaf[],
  summaries: readonly Summary[],
): ColumnSummary[] {
  const positions = new Map(leaves.map(({ path }, at) => [path.join("\0"), at]));
  return wanted.flatMap(({ path, type }) => {
    const at = positions.get(path.join("\0")) ?? -1;
    const [leaf, summary] = [leaves[at], summaries[at]];
    if (!leaf || !summary) return [];
    const [min, max] = summary.bounds?.map((bound) => boundText(bound, type, leaf)) ?? [];
    return { path, type, min, max, nullCount: summary.nullCount, hasNaN: summary.hasNaN };
  });
}

/** As the engine spells it. A time outside the years 1 to 9999 gets text that the log leaves out. */
function boundText(bound: Bound, type: DataType, { annotation }: Leaf): string {
  if (typeof bound === "object") return Buffer.from(bound).toString();
  if (typeof bound === "number") return String(bound);
  const iso = (milliseconds: number): string => new Date(milliseconds).toJSON()?.replace(/^0000.*/, "") ?? "";
  if (type === "date") return iso(Number(bound) * MS_PER_DAY).replace(/T.*/, "");
  if (type === "timestamp" || type === "timestamp_ntz") {
    const micros = ((bound % 1000n) + 1000n) % 1000n;
    return iso(Number((bound - micros) / 1000n))
      .replace("T", " ")
      .replace("Z", String(micros).padStart(3, "0"));
  }
  return decimalText(bound, decimalSizeOf(annotation)?.scale ?? 0);
}

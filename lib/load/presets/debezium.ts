import { kindOf } from "../reading/json-value.ts";
import { BadRow } from "../report/rejection.ts";
import type { Preset } from "./preset.ts";

/** The columns that unwrapping adds to a row. */
const DEBEZIUM = { operation: "_op", position: "_position" } as const;

export const debezium: Preset = {
  settings: {
    format: "json",
    sequenceBy: DEBEZIUM.position,
    deleteWhen: `${DEBEZIUM.operation} = 'd'`,
    exclude: [DEBEZIUM.operation],
    columns: { [DEBEZIUM.position]: "string" },
  },
  unwrap: unwrapDebezium,
};

/** What Postgres sends in place of a large value that an update left alone. */
const UNAVAILABLE = "__debezium_unavailable_value";

type Json = Readonly<Record<string, unknown>>;

/** The fields of `source` that order a connector's events, the most significant first. */
const POSITIONS = [
  ["commit_lsn", "change_lsn", "event_serial_no"],
  ["lsn"],
  ["file", "pos", "row"],
  ["scn"],
  ["ts_ms", "ord"],
];

/** The row in a change event, with or without its `schema` and `payload` wrapper. Tombstones and messages have none. */
function unwrapDebezium(record: unknown): Json | BadRow | undefined {
  const event = (
    kindOf(record) === "object" && "payload" in (record as Json) ? (record as Json).payload : record
  ) as Json | null;
  if (event === null || event.op === "m") return undefined;
  if (event.op === "t")
    return new BadRow("the source table was truncated. Truncate this table too, and land the file without that event.");
  const row = event.op === "d" ? event.before : event.after;
  if (!["c", "u", "d", "r"].includes(event.op as string) || kindOf(row) !== "object") {
    return new BadRow(
      "the record is not a Debezium change event, with op and before or after. Land whole events, or drop the preset.",
    );
  }
  const [withheld] = Object.entries(row as Json).find(([, value]) => value === UNAVAILABLE) ?? [];
  if (withheld && event.op !== "d")
    return new BadRow(`column ${withheld} was withheld by the source. Set REPLICA IDENTITY FULL on the source table.`);
  return {
    ...(row as Json),
    [DEBEZIUM.operation]: event.op,
    [DEBEZIUM.position]: positionOf((event.source ?? {}) as Json),
  };
}

/** Text that sorts as the source's log does. */
function positionOf(source: Json): string | null {
  const parts = POSITIONS.find(([first]) => (source[first as string] ?? null) !== null);
  // A binary log's number outgrows its padding.
  const spell = (name: string): string =>
    String(source[name] ?? "")
      .replace(name === "file" ? /^.*\./ : /^$/, "")
      .padStart(24, "0");
  return parts?.map(spell).join("/") ?? null;
}

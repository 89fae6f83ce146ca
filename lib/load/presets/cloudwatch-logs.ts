import { isDatetime } from "../../delta/expression/datetime-text.ts";
import type { DataType } from "../../delta/protocol/types.ts";
import type { Row } from "../reading/file-profile.ts";
import type { TableColumns } from "../reading/format.ts";
import { jsonText, kindOf } from "../reading/json-value.ts";
import { BadRow, OTHER_PRODUCT_REMEDY } from "../report/rejection.ts";
import { fieldFor } from "../schema/names.ts";
import { epochAsIso } from "../values/epoch.ts";
import { fixedSpelling } from "./fixed-spelling.ts";
import type { Preset } from "./preset.ts";

/** Any other field is text. */
const TYPES = new Map<string, DataType>([
  ["timestamp", "timestamp"],
  ["subscriptionFilters", { type: "array", elementType: "string", containsNull: true }],
]);
const FOREIGN = new BadRow(
  `the record is not a CloudWatch Logs subscription's message, which has messageType and logEvents. Turn off Firehose's message extraction. ${OTHER_PRODUCT_REMEDY}`,
);

export const cloudwatchLogs: Preset = {
  settings: { format: "json" },
  reading: (options) => ({ ...fixedSpelling(options), unwrapper }),
};

function unwrapper({ known }: TableColumns): (record: unknown) => Row[] | BadRow | undefined {
  const keepsCount = !isDatetime(fieldFor(known, "timestamp")?.type ?? "timestamp");
  return (record) => {
    if (kindOf(record) !== "object") return FOREIGN;
    const { messageType, logEvents, ...shared } = record as Record<string, unknown>;
    // CloudWatch Logs sends these to see whether the destination can be reached.
    if (messageType === "CONTROL_MESSAGE") return undefined;
    if (!messageType || !Array.isArray(logEvents) || logEvents.some((each) => kindOf(each) !== "object"))
      return FOREIGN;
    return logEvents.map((event: Record<string, unknown>) => {
      const { timestamp: count = null } = event;
      const timestamp = keepsCount ? count : (epochAsIso(jsonText(count), "millis") ?? count);
      const fields = { ...shared, ...event, timestamp };
      const names = Object.keys(fields);
      return { names, values: Object.values(fields), types: names.map((name) => TYPES.get(name) ?? "string") };
    });
  };
}

/** § Iceberg Compatibility V2: what a table's definition must be like for Iceberg's readers to take its files. */

import { AlluviumError } from "../../errors.ts";
import { type Configuration, property } from "./properties.ts";
import { allFields, containsType } from "./schema.ts";
import { TYPE_CHANGES } from "./schema-evolution.ts";
import type { TableDefinition } from "./table-definition.ts";
import { type DataType, decimalOf, isInteger, type StructType } from "./types.ts";

const [COMPATIBILITY, MAPPING] = ["delta.enableIcebergCompatV2", "delta.columnMapping.mode"];
const FORMATS = "delta.universalFormat.enabledFormats";

/** Asking for Iceberg is enough: the two properties that it rests on follow, unless the caller has set them. */
export function withIcebergPrerequisites(asked: Configuration): Configuration {
  const all = wantsIceberg(asked) ? { [COMPATIBILITY]: "true", ...asked } : asked;
  if (property(all, "enableIcebergCompatV2")) return { [MAPPING]: "name", ...all };
  if (wantsIceberg(asked)) throw refusal(`${COMPATIBILITY} = false`, "Set it to true");
  return asked;
}

export function checkPrerequisitesStay(configuration: Configuration, unset: readonly string[]): void {
  if (unset.includes(COMPATIBILITY) && !unset.includes(FORMATS) && wantsIceberg(configuration))
    throw refusal(`unsetting ${COMPATIBILITY}`, "Keep it");
}

export function wantsIceberg(configuration: Configuration): boolean {
  return /\biceberg\b/i.test(configuration[FORMATS] ?? "");
}

export function checkIcebergCompatible(
  current: TableDefinition | undefined,
  schema: StructType,
  partitionColumns: readonly string[],
  configuration: Configuration,
): void {
  if (property(configuration, "columnMapping.mode") === "none") throw refusal(`${MAPPING} = none`, "Set it to name");
  if (property(configuration, "enableDeletionVectors"))
    throw refusal("deletion vectors", "Set delta.enableDeletionVectors to false");
  for (const { field, path } of allFields(schema)) {
    const lacking = (["variant", "void"] as const).find((type) => containsType(field.type, type));
    if (lacking) throw refusal(`the ${lacking} column ${path.join(".")}`, "Make it a string");
    for (const { fromType, toType } of (field.metadata[TYPE_CHANGES] ?? []) as Record<string, DataType>[])
      if (!isIcebergPromotion(fromType as DataType, toType as DataType))
        throw refusal(
          `the change of ${path.join(".")} from ${fromType} to ${toType}`,
          "Rewrite the table under the new type",
        );
  }
  const before = current?.isIcebergCompatible ? current.partitionFields : [];
  const after = partitionColumns.flatMap((name) => schema.fields.filter((each) => each.name === name));
  const isSame = (old: (typeof before)[number], at: number): boolean =>
    after[at] !== undefined &&
    (after[at].name === old.name || current?.physicalName(after[at]) === current?.physicalName(old));
  if (before.length > 0 && !(after.length === before.length && before.every(isSame)))
    throw refusal("a change of partition columns", "Write the rows to a new table");
}

function isIcebergPromotion(from: DataType, to: DataType): boolean {
  if (decimalOf(to)) return decimalOf(from)?.scale === decimalOf(to)?.scale;
  return isInteger(from) ? isInteger(to) : from === "float" || from === "string";
}

function refusal(what: string, remedy: string): AlluviumError {
  return new AlluviumError(
    "UNSUPPORTED",
    `Iceberg compatibility cannot go with ${what}. ${remedy}, or turn Iceberg off.`,
  );
}

/** The table properties that settings ask for, and those that follow from their readers. */

import { fieldOf, parseColumn } from "../../delta/operations/alter/columns.ts";
import { withIcebergPrerequisites } from "../../delta/protocol/iceberg-compat.ts";
import { LockoutError, READERS, readersOf } from "../../delta/protocol/lockouts.ts";
import { type Configuration, normalizeProperties, property } from "../../delta/protocol/properties.ts";
import { asksForProtocol, redefine } from "../../delta/protocol/redefine.ts";
import type { TableDefinition } from "../../delta/protocol/table-definition.ts";
import { field, struct } from "../../delta/protocol/types.ts";
import { AlluviumError } from "../../errors.ts";
import { cleanName, fieldFor, includesName } from "../schema/names.ts";
import { isComputed, type LoadSettings } from "./settings.ts";

export const DELETION_VECTORS = "delta.enableDeletionVectors";

export function propertiesOf({ maintenance, properties, readers }: LoadSettings): Record<string, string> {
  return normalizeProperties({
    ...(maintenance?.retention ? { "delta.deletedFileRetentionDuration": maintenance.retention } : {}),
    ...properties,
    ...(readers?.length ? { [READERS]: readers.join() } : {}),
  });
}

/** These properties are never stored, so a definition that was made afresh cannot pass them on to the table. */
export function protocolRequestsOf(settings: LoadSettings): Configuration {
  return Object.fromEntries(Object.entries(propertiesOf(settings)).filter(([key]) => asksForProtocol(key)));
}

/** Whether a table's properties leave no room for deletion vectors. */
export function rulesOutVectors(configuration: Configuration): boolean {
  const isOff = DELETION_VECTORS in configuration && !property(configuration, "enableDeletionVectors");
  return isOff || property(withIcebergPrerequisites(configuration), "enableIcebergCompatV2");
}

/** A table whose stored rows change gets deletion vectors if all of its readers take them, unless it says otherwise. */
export function withDefaultVectors(
  configuration: Configuration,
  settings: LoadSettings,
  table?: TableDefinition,
): Configuration {
  if (DELETION_VECTORS in configuration || readersOf(propertiesOf(settings)).length === 0) return configuration;
  if (!(settings.keys || isComputed(settings)) || rulesOutVectors(configuration)) return configuration;
  const wanted = { ...configuration, [DELETION_VECTORS]: "true" };
  const { partitionBy = table?.metadata.partitionColumns } = settings;
  return lockoutOfNewTable({ ...settings, partitionBy }, wanted) ? configuration : wanted;
}

/** Why a table that was made from these settings would lock out one of its readers, as far as no file is needed to tell. */
export function lockoutOfNewTable(settings: LoadSettings, configuration?: Configuration): LockoutError | undefined {
  const { columns = {}, exclude = [], partitionBy = [], clusterBy = [] } = settings;
  try {
    const declared = Object.entries(columns)
      .filter(([name]) => !includesName(exclude, name))
      .map(([name, declaration]) => fieldOf(parseColumn(cleanName(name), declaration)));
    // One more column stands for those that only the files will bring.
    const others = [...partitionBy, ...clusterBy, "_other"].filter((name) => !fieldFor(struct(declared), name));
    const schema = struct([...declared, ...others.map((name) => field(cleanName(name), "string"))]);
    const spelt = (name: string): string => fieldFor(schema, name)?.name ?? name;
    redefine(undefined, {
      schema,
      partitionBy: partitionBy.map(spelt),
      clusterBy: clusterBy.map((name) => [spelt(name)]),
      configuration: configuration ?? withDefaultVectors(propertiesOf(settings), settings),
    });
  } catch (error) {
    if (error instanceof LockoutError) return error;
    // Any other fault has a check of its own.
    if (!(error instanceof AlluviumError)) throw error;
  }
  return undefined;
}

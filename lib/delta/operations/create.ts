import type { RowPlan } from "../data/row-plan.ts";
import type { Relation } from "../engine/relation.ts";
import type { ColumnDefinition, ColumnPath } from "../expression/statement.ts";
import type { DeltaLog } from "../log/delta-log.ts";
import { normalizeProperties } from "../protocol/properties.ts";
import { asStored } from "../protocol/schema-evolution.ts";
import { struct } from "../protocol/types.ts";
import type { Transacted } from "../transaction/transact.ts";
import { checkedDefinition } from "./alter/check-definition.ts";
import { fieldOf } from "./alter/columns.ts";
import { type OperationOptions, operate } from "./operate.ts";
import { planWrite, tableExists, type WriteMetrics } from "./write.ts";

/** A replaced table keeps the settings by which its older versions are read and dated, and its readers. */
const OUTLIVES_REPLACEMENT =
  /^delta\.(columnMapping\.|enableInCommitTimestamps|inCommitTimestamp|requireCheckpoint)|^alluvium\.(erasedAt|readers)$/;

export interface CreateRequest {
  readonly ifExists: "error" | "ignore" | "replace";
  /** Empty when the source gives them. */
  readonly columns: readonly ColumnDefinition[];
  readonly partitionBy: readonly string[];
  readonly clusterBy: readonly ColumnPath[];
  readonly properties: Readonly<Record<string, string>>;
  readonly name?: string;
  readonly description?: string;
}

export function create(
  log: DeltaLog,
  request: CreateRequest,
  options: OperationOptions,
  source?: RowPlan,
): Promise<Transacted<WriteMetrics>> {
  return operate(
    log,
    options,
    async (work, snapshot, open) => {
      if (snapshot && request.ifExists === "ignore") return undefined;
      if (snapshot && request.ifExists === "error") throw tableExists(log);
      const rows = source ? await open() : { schema: struct([]), parts: (): Relation[] => [] };
      const schema = request.columns.length > 0 ? struct(request.columns.map(fieldOf)) : asStored(rows.schema);
      const kept = Object.entries(snapshot?.metadata.configuration ?? {}).filter(([key]) =>
        OUTLIVES_REPLACEMENT.test(key),
      );
      const configuration = { ...Object.fromEntries(kept), ...normalizeProperties(request.properties) };
      const definition = checkedDefinition(snapshot?.definition, { ...request, schema, configuration });
      return {
        ...(await planWrite(work, snapshot, definition, rows, { mode: "overwrite" })),
        operation: `${snapshot ? "REPLACE" : "CREATE"} TABLE${source ? " AS SELECT" : ""}`,
        parameters: {
          partitionBy: request.partitionBy,
          clusterBy: request.clusterBy.map((path) => path.join(".")),
          properties: request.properties,
        },
      };
    },
    source,
  );
}

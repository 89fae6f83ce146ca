import { refuseUnknown } from "./operations/known-options.ts";

/** The options of each public call. */

const AS_OF = ["version", "timestamp", "tag"] as const;
const CONNECTION = ["storageOptions", "lockTable", "lockScheme"] as const;
const COMMIT = ["transaction", "userMetadata", "maxReplans", "commitTimeout", "signal"] as const;
const OPERATION = [...COMMIT, "engine", "writer"] as const;
const LAYOUT = ["partitionBy", "clusterBy", "properties", "name", "description"] as const;
const WRITE = ["mode", "where", "schemaMode", ...LAYOUT, ...OPERATION] as const;
const SCAN = ["columns", "where", "limit"] as const;

const NAMES = {
  open: [...AS_OF, ...CONNECTION, "engine", "signal"],
  exists: CONNECTION,
  create: ["columns", "ifExists", ...LAYOUT, ...CONNECTION, ...OPERATION],
  convert: ["partitionTypes", "properties", ...CONNECTION, ...OPERATION],
  history: ["limit", "before"],
  scan: SCAN,
  changes: ["from", "to", ...SCAN],
  write: WRITE,
  writeDelta: [...WRITE, ...CONNECTION],
  merge: ["on", "targetAlias", "sourceAlias", "schemaMode", ...OPERATION],
  update: ["set", "where", ...OPERATION],
  delete: ["where", ...OPERATION],
  compact: ["zOrderBy", "where", "targetSize", "full", ...OPERATION],
  vacuum: ["retain", "force", "dryRun", ...COMMIT],
  restore: [...AS_OF, ...COMMIT],
  erase: ["where", "dryRun", "force", "engine", "writer", "signal"],
  tag: AS_OF,
  clone: ["shallow", "ifExists", ...CONNECTION, ...OPERATION],
  alter: OPERATION,
  executeSql: ["tables", "force", ...CONNECTION, ...OPERATION],
  queryTables: ["engine", "signal"],
  engine: ["memoryLimit", "threads", "scratchFolder", "diskBudget", "copyPages", "onProgress"],
  writer: ["compression", "targetFileSize", "rowGroupSize", "bloomFilters"],
} as const;

type Call = keyof typeof NAMES;

/** Compiles only while the call's list has every key of the options' type. */
export function checkOptions<Name extends Call, Options extends object>(
  call: Name,
  options: Options & Record<Exclude<keyof Options, (typeof NAMES)[Name][number]>, never>,
): void {
  refuseUnknown(options, NAMES[call]);
  const { engine, writer } = options as { engine?: object; writer?: object };
  if (engine !== undefined) refuseUnknown(engine, NAMES.engine);
  if (writer !== undefined) refuseUnknown(writer, NAMES.writer);
}

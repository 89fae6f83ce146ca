import { refuseUnknown } from "./operations/known-options.ts";

/** The options of each public call. */

const AS_OF = ["version", "timestamp", "tag"] as const;
const CONNECTION = ["storageOptions", "lockTable", "lockScheme"] as const;
const COMMIT = ["transaction", "userMetadata", "maxReplans", "commitTimeout", "signal", "onProgress"] as const;
const OPERATION = [...COMMIT, "engine", "writer"] as const;
const LAYOUT = ["partitionBy", "clusterBy", "properties", "name", "description"] as const;
const WHERE = ["where", "params"] as const;
const REQUEST = ["engine", "signal", "onProgress"] as const;
const WRITE = ["mode", ...WHERE, "schemaMode", ...LAYOUT, ...OPERATION] as const;
const SCAN = ["columns", ...WHERE, "limit", "onProgress"] as const;

const NAMES = {
  open: [...AS_OF, ...CONNECTION, ...REQUEST],
  exists: CONNECTION,
  create: ["columns", "ifExists", ...LAYOUT, ...CONNECTION, ...OPERATION],
  convert: ["partitionTypes", "properties", ...CONNECTION, ...OPERATION],
  history: ["limit", "before"],
  scan: SCAN,
  changes: ["from", "to", ...SCAN],
  follow: ["from", "pollInterval", "signal", "columns", ...WHERE],
  write: WRITE,
  writeDelta: [...WRITE, ...CONNECTION],
  merge: ["on", "params", "targetAlias", "sourceAlias", "schemaMode", ...OPERATION],
  update: ["set", ...WHERE, ...OPERATION],
  delete: [...WHERE, ...OPERATION],
  compact: ["zOrderBy", ...WHERE, "targetSize", "full", ...OPERATION],
  vacuum: ["retain", "force", "dryRun", ...COMMIT],
  repair: ["dryRun", ...COMMIT],
  files: WHERE,
  compactLog: ["from", "to"],
  restore: [...AS_OF, ...COMMIT],
  erase: [...WHERE, "dryRun", "force", "writer", ...REQUEST],
  tag: AS_OF,
  clone: ["shallow", "ifExists", ...CONNECTION, ...OPERATION],
  alter: OPERATION,
  alterWithSql: ["params", ...OPERATION],
  executeSql: ["tables", "params", "force", ...CONNECTION, ...OPERATION],
  queryTables: ["params", ...REQUEST],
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

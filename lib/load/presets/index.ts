import type { Preset } from "./preset.ts";
import { SEQUENCES } from "./preset.ts";

interface PresetEntry {
  /** The mode of a table that names none. */
  readonly mode: "append" | "merge" | "merge if it has keys";
  /** The column that orders its events in a merge, if they carry their own order. */
  readonly sequence?: string;
  /** Whether a field that a record lacks is null, so that no file can be said to lack a column. */
  readonly hasWholeRows?: boolean;
  /** Matches the start of its files, as Latin-1, if without the preset they would load as garbage. */
  readonly start?: RegExp;
  /** Matches the keys of the files that its product writes beside the data, which are not loaded. */
  readonly ignores?: RegExp;
  readonly load: () => Promise<Preset>;
}

/** Every preset. One's code is loaded when a table needs it. */
const TABLE = {
  dms: { mode: "merge", load: async () => (await import("./dms.ts")).dms },
  debezium: {
    mode: "merge",
    sequence: SEQUENCES.debezium,
    hasWholeRows: true,
    load: async () => (await import("./debezium/index.ts")).debezium,
  },
  alb: {
    mode: "append",
    start: /^[a-z][a-z\d]* \d{4}-\d\d-\d\dT[\d:.]+Z app\/\S+ \S+ \S+ /,
    ignores: /(?:^|\/)(?:ELB\w{1,20}LogTestFile|(?:conn|health_check)_log[._]\d{12}_[^/]*)$/,
    load: async () => (await import("./alb.ts")).alb,
  },
  cloudfront: {
    mode: "append",
    start: /^#Version: 1\.0\r?\n#Fields:[^\n]*\s(?:x-edge-|x-host-header)/,
    load: async () => (await import("./cloudfront.ts")).cloudfront,
  },
  cloudtrail: {
    mode: "append",
    start:
      /^\s*\{\s*"Records"\s*:\s*\[\s*\{(?=.*"eventVersion"\s*:\s*"1\.)(?=.*"(?:userIdentity|eventTime)")(?!.*"eventSource"\s*:\s*"aws:)/s,
    ignores: /(?:^|\/)CloudTrail-Digest\/|_CloudTrail-Digest_/,
    load: async () => (await import("./cloudtrail.ts")).cloudtrail,
  },
  "vpc-flow": {
    mode: "append",
    start: /^(?=[a-z][a-z\d-]* [a-z\d -]+(?:\r?\n|$))[^\n]*\b(?:srcaddr|dstaddr|interface-id|log-status)\b/,
    load: async () => (await import("./vpc-flow.ts")).vpcFlow,
  },
  "s3-access": {
    mode: "append",
    start: /^[\w-]+ +[\w.-]+ +\[\d\d\/\w{3}\/\d{4}:[\d:]{8} [+-]\d{4}\] +\S+ +\S+ +\S+ +[A-Z][A-Z\d]*\./,
    load: async () => (await import("./s3-access.ts")).s3Access,
  },
  "cloudwatch-logs": {
    mode: "append",
    start:
      /^\s*\{(?=\s*"(?:messageType|owner)")(?=.*"messageType"\s*:\s*"(?:DATA|CONTROL)_MESSAGE")(?=.*"logGroup"\s*:)/s,
    load: async () => (await import("./cloudwatch-logs.ts")).cloudwatchLogs,
  },
  "dynamodb-export": {
    mode: "merge if it has keys",
    sequence: SEQUENCES.dynamodb,
    hasWholeRows: true,
    start:
      /^\s*\{\s*"(?:Item"\s*:\s*\{\s*"[^"]+"\s*:\s*\{\s*"(?:[SNB]S?|BOOL|NULL|L|M)"\s*:|(?:Metadata|Keys)".*"WriteTimestampMicros")/s,
    ignores: /(?:^|\/)(?:manifest-(?:summary|files)\.(?:json|md5|checksum)|_started)$/,
    load: async () => (await import("./dynamodb-export/index.ts")).dynamodbExport,
  },
} satisfies Record<string, PresetEntry>;

export type PresetName = keyof typeof TABLE;
export const PRESETS: Readonly<Record<PresetName, PresetEntry>> = TABLE;
export const PRESET_NAMES = Object.keys(PRESETS) as [PresetName, ...PresetName[]];

/** The preset that a file needs, by its first bytes. */
export function presetFor(start: string): PresetName | undefined {
  return PRESET_NAMES.find((name) => PRESETS[name].start?.test(start));
}

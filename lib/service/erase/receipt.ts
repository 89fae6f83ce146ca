import type { EraseHost, Findings } from "../../load/erase/index.ts";

import { counted } from "../../units.ts";

/** A key can take 1 KB, and a DynamoDB item holds 400 KB. */
const MAX_LISTED_FILES = 300;

/** What an erase did, or would do. It is its job's `metrics`, and holds no erased value. */
export interface Receipt extends Pick<Findings, "tables" | "keptOutBy" | "restarted" | "stalled" | "emptied"> {
  readonly id: string;
  readonly dryRun: boolean;
  /** In a dry run, why the erase would be refused. */
  readonly refusal?: string;
  readonly exportedFiles: number;
  /** Those that hold the rows, and those that could not be read, whose `rows` is null. */
  readonly landedFiles: readonly {
    readonly id: string;
    readonly key: string;
    readonly rows: number | null;
    /** A redacted file is deleted too, and a copy without the rows stands for it. */
    readonly action: "kept" | "deleted" | "redacted";
  }[];
  readonly landedCounts: {
    readonly read: number;
    readonly unread: number;
    readonly holding: number;
    readonly deleted: number;
  };
  /** What else changes. */
  readonly effects: readonly string[];
  readonly checked: readonly string[];
  readonly unreached: readonly string[];
}

interface Circumstances extends Pick<EraseHost, "id" | "request"> {
  readonly exportedFiles: number;
  readonly purgesVersions: boolean;
}

export function receiptOf(found: Findings, { id, request, exportedFiles, purgesVersions }: Circumstances): Receipt {
  const { tables, keptOutBy, restarted, stalled, emptied, unguarded, spared, landed, filesRead, filesGone } = found;
  const unread = landed.filter(({ rows }) => rows === null).length;
  const left = landed.filter(({ rows, action }) => rows && action === "kept");
  const ignored = left.filter(({ file }) => file.isIgnored).length;
  const deleted = landed.filter(({ action }) => action === "deleted").length;
  const behind = stalled.filter((name) => !emptied.includes(name));
  const tags = tables.flatMap(({ name, brokenTags }) => brokenTags.map((tag) => `${tag} of ${name}`));
  const effects = [
    `Any row with the same values in ${keptOutBy.join(" or ")} is kept out from now on, whoever it belongs to.`,
    restarted.length > 0 &&
      `The history of ${restarted.join(", ")} starts again, since the erased states cannot all be told in it.`,
    emptied.length > 0 &&
      `${emptied.join(", ")} cannot refresh, and so loses all of its rows until that is mended. See: alluvium status`,
    behind.length > 0 && `${behind.join(", ")} cannot refresh. It loses the erased rows, and stays behind its source.`,
    request.dryRun &&
      found.recomputed.length > 0 &&
      `${found.recomputed.join(", ")} is computed afresh. If it then breaks a constraint, it stalls and may be emptied.`,
    deleted > 0 &&
      `There is no copy of ${counted(deleted, "landed file")}. The other rows stay in the table, but a rebuild would lose them.`,
  ];
  const checked = [
    "Data files, with the rows behind deletion vectors, and tagged versions.",
    "The quarantine, remembered deletes, the other tables that the same files feed, and computed tables.",
    `${counted(filesRead, "landed file")}, counting earlier versions, temporary files and redacted copies.`,
    tables.length > 0 && "What the service has noted of files, batches and jobs.",
    tables.length > 0 &&
      `Removed whole: earlier data and change files, emptied partition folders, earlier commits and checkpoints, exports${purgesVersions ? ", and the lake's noncurrent versions" : ""}.`,
  ];
  const unreached = [
    left.length > ignored &&
      `The rows are still in ${counted(left.length - ignored, "landed file")}, though they cannot load again. Erase with --landed to delete them.`,
    ignored > 0 &&
      `There are matching rows in ${counted(ignored, "ignored file")}. If they are the same rows, delete them by hand.`,
    unread > 0 &&
      `${counted(unread, "landed file")} could not be read, being damaged, archived or too large. Check by hand.`,
    filesGone > 0 &&
      `The bucket has lost ${counted(filesGone, "loaded file")}, whose quarantined rows were searched only for values of six characters or more.`,
    unguarded.length > 0 &&
      `${unguarded.join(", ")} takes the same files, but cannot be asked the condition. Later rows load there${filesGone > 0 ? ", and those of the files that are gone stay" : ""}. Erase it by its own columns.`,
    spared.length > 0 &&
      `${spared.join(", ")} has matching rows that this table's where leaves out. They stay, in their files too, until it is erased.`,
    !purgesVersions && "Versions that the store keeps of deleted objects.",
    "On AWS, the files that an idle ingest function has cached. It deletes them when it next reads the table, or next runs an hour later.",
    "On S3, the parts of an upload whose worker was killed. Nobody can read them, and the stack's buckets delete them in seven days.",
    "Clones, downloaded exports, replicas, backups, logs and events that have been sent, and rows that an erased value is only mentioned in.",
    "The keys of landed files, files that landed while the erase ran, and the files of a write that another program had under way, until vacuum deletes them.",
  ];
  const present = (sentences: readonly unknown[]): string[] => sentences.filter((each) => typeof each === "string");
  return {
    ...{ id, dryRun: request.dryRun === true, tables, keptOutBy, restarted, stalled, emptied, exportedFiles },
    ...(request.dryRun &&
      !request.force &&
      tags.length > 0 && {
        refusal: `It would break the tags ${tags.join(", ")}. Delete those first, or force it.`,
      }),
    landedFiles: landed
      .slice(0, MAX_LISTED_FILES)
      .map(({ file, rows, action }) => ({ id: file.id, key: file.key, rows, action })),
    landedCounts: { read: filesRead, unread, holding: left.length, deleted },
    effects: tables.length > 0 ? present(effects) : [],
    checked: present(checked),
    unreached: present(unreached),
  };
}

import { isLosslessNumber, stringify } from "lossless-json";
import { AlluviumError, messageOf } from "../../errors.ts";
import { type LeafData, type RowReader, rowReader } from "../../parquet/records.ts";
import type { SchemaNode } from "../../parquet/schema.ts";
import type { ObjectStore } from "../../storage/object-store.ts";
import {
  type Action,
  type AddFile,
  membersOf,
  type PartitionValues,
  parseActions,
  type RemoveFile,
} from "../protocol/actions.ts";
import { locationOf } from "../protocol/paths.ts";
import { type ActionColumn, actionColumns } from "./checkpoint-columns.ts";
import { jsonValues } from "./checkpoint-values.ts";
import { readLogFile } from "./commit.ts";
import { type CheckpointFiles, SIDECAR_FOLDER } from "./listing.ts";
import type { FileFilter, FileList } from "./snapshot.ts";

type Kind = keyof Action;

const HEAD_KINDS: readonly Kind[] = ["protocol", "metaData", "txn", "domainMetadata"];

/** One file's actions of some kinds. `keep` applies to adds. */
type Part = (kinds: readonly Kind[], keep?: FileFilter) => Iterable<Action>;

/** Reads any kind of checkpoint: classic, multi-part or V2. File actions stay in columns until iterated. */
export class Checkpoint {
  private constructor(
    private readonly store: ObjectStore,
    private readonly parts: readonly Part[],
  ) {}

  /** Fails with `CORRUPT_TABLE` if a part is damaged. */
  static async open(store: ObjectStore, { parts }: CheckpointFiles): Promise<Checkpoint> {
    const keys = parts.map(({ key }) => key);
    return new Checkpoint(store, await readParts(store, keys));
  }

  /** Everything but file actions. */
  head(): Action[] {
    return this.parts.flatMap((part) => [...part(HEAD_KINDS)]);
  }

  sidecarKeys(): string[] {
    const actions = this.parts.flatMap((part) => [...part(["sidecar"])]);
    return membersOf(actions, "sidecar").map(({ path }) => SIDECAR_FOLDER + locationOf(path).key.split("/").at(-1));
  }

  async fileList(): Promise<FileList> {
    const parts = [...this.parts, ...(await readParts(this.store, this.sidecarKeys()))];
    return {
      files: async (keep) => ({
        *[Symbol.iterator]() {
          for (const part of parts) for (const { add } of part(["add"], keep)) yield add as AddFile;
        },
      }),
      tombstones: async () => parts.flatMap((part) => [...part(["remove"])].map(({ remove }) => remove as RemoveFile)),
    };
  }
}

/** One file at a time, which bounds the decoder's memory. */
async function readParts(store: ObjectStore, keys: readonly string[]): Promise<Part[]> {
  const parts: Part[] = [];
  for (const key of keys) {
    const bytes = await readLogFile(store, key);
    parts.push(key.endsWith(".json") ? jsonPart(bytes, key) : await parquetPart(bytes, key));
  }
  return parts;
}

function jsonPart(bytes: Uint8Array, key: string): Part {
  const actions = parseActions(new TextDecoder().decode(bytes), key);
  return (kinds, keep) =>
    actions.filter((action) => kinds.some((kind) => action[kind]) && (!action.add || !keep || keep(action.add)));
}

async function parquetPart(bytes: Uint8Array, key: string): Promise<Part> {
  try {
    const columns = await actionColumns(bytes, key);
    return (kinds, keep) => actionsIn(columns, kinds, keep);
  } catch (cause) {
    const remedy = "Restore it from a backup, or the commits before it.";
    throw new AlluviumError("CORRUPT_TABLE", `The checkpoint ${key} is damaged (${messageOf(cause)}). ${remedy}`, {
      cause,
    });
  }
}

function* actionsIn(columns: readonly ActionColumn[], kinds: readonly Kind[], keep?: FileFilter): Generator<Action> {
  for (const column of columns) {
    const { name, children } = column.node;
    if (!kinds.includes(name as Kind)) continue;
    const node = { ...column.node, children: children?.filter((each) => each.name !== "partitionValues_parsed") };
    const leaves = column.leaves();
    const read = rowReader(node, 0, leaves, jsonValues);
    const rows = name === "add" && keep ? keptRows(node, leaves, column.rows, keep) : undefined;
    for (let at = 0; at < (rows?.length ?? column.rows); at++) {
      const body = read(rows?.[at] ?? at) as Record<string, unknown> | undefined;
      if (body && isPresent(name, body)) yield { [name]: normalize(name, body) };
    }
  }
}

/** Judges each file by the members that the filter asks for, so that the others are never built. */
function keptRows(add: SchemaNode, leaves: readonly LeafData[], rows: number, keep: FileFilter): number[] {
  const member = (...path: readonly string[]): RowReader => {
    const node = path.reduce<SchemaNode | undefined>(
      (parent, name) => parent?.children?.find((each) => each.name === name),
      add,
    );
    const under = leaves.filter(({ leaf }) => path.every((name, at) => leaf.path[at + 1] === name));
    return node ? rowReader(node, path.length, under, jsonValues) : () => undefined;
  };
  const [location, text, partitions] = [member("path"), member("stats"), member("partitionValues")];
  const statistics = new Map<readonly string[], RowReader>();
  let row = 0;
  const file = {
    stats: undefined as string | undefined,
    get partitionValues() {
      return (partitions(row) ?? {}) as PartitionValues;
    },
    statistic(path: readonly string[]): unknown {
      if (!statistics.has(path)) statistics.set(path, member("stats_parsed", ...path));
      const value = statistics.get(path)?.(row);
      return isLosslessNumber(value) ? Number(value.value) : value;
    },
  };
  const kept: number[] = [];
  for (; row < rows; row++) {
    file.stats = text(row) as string | undefined;
    const isOtherAction = file.stats === undefined && !location(row);
    if (!isOtherAction && keep(file)) kept.push(row);
  }
  return kept;
}

/** Some writers store an absent action as a struct of nulls or of empty strings. */
function isPresent(kind: string, body: Record<string, unknown>): boolean {
  return (
    Boolean(body.path ?? body.schemaString ?? body.minReaderVersion ?? body.domain) ||
    (kind === "txn" && "appId" in body)
  );
}

function normalize(kind: string, body: Record<string, unknown>): Record<string, unknown> {
  if (kind === "txn") return { ...body, version: BigInt(body.version as number) };
  if (kind === "add") body.partitionValues ??= {};
  const vector = body.deletionVector as { storageType?: string } | undefined;
  if (vector && !vector.storageType) delete body.deletionVector;
  if (!body.stats_parsed) return body;
  const { stats_parsed: parsed, ...rest } = body;
  return { ...rest, stats: rest.stats ?? stringify(parsed) };
}

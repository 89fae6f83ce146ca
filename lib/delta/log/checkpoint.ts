import { type Data, DataType, type Field, makeData, type RecordBatch, Struct } from "apache-arrow";
import { stringify } from "lossless-json";
import { AlluviumError, messageOf } from "../../errors.ts";
import type { ObjectStore } from "../../storage/object-store.ts";
import { decodeByRowGroup } from "../arrow/parquet.ts";
import { type ValueReader, valueReader } from "../arrow/read-values.ts";
import {
  type Action,
  type AddFile,
  membersOf,
  type PartitionValues,
  parseActions,
  type RemoveFile,
} from "../protocol/actions.ts";
import { locationOf } from "../protocol/paths.ts";
import { readLogFile } from "./commit.ts";
import { type CheckpointFiles, SIDECAR_FOLDER } from "./listing.ts";
import type { FileFilter, FileList } from "./snapshot.ts";

type Kind = keyof Action;

const HEAD_KINDS: readonly Kind[] = ["protocol", "metaData", "txn", "domainMetadata"];

/** One file's actions of some kinds. `keep` applies to adds. */
type Part = (kinds: readonly Kind[], keep?: FileFilter) => Iterable<Action>;

/** Reads any kind of checkpoint: classic, multi-part or V2. File actions stay in Arrow columns until iterated. */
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
    const batches = await decodeByRowGroup(bytes);
    if (batches.some(({ data }) => data.children.some(hasZeroedText))) throw new Error("its text holds zero bytes");
    return (kinds, keep) => actionsIn(batches, kinds, keep);
  } catch (cause) {
    const remedy = "Restore it from a backup, or the commits before it.";
    throw new AlluviumError("CORRUPT_TABLE", `The checkpoint ${key} is damaged (${messageOf(cause)}). ${remedy}`, {
      cause,
    });
  }
}

/** Zeroed bytes within a page can still decode. These members are URIs or JSON, which never hold one. */
function hasZeroedText({ type, children }: Data): boolean {
  return children.some(({ type: memberType, values, valueOffsets, length }, at) => {
    if (!/^(path|stats|schemaString)$/.test(type.children[at]?.name ?? "") || !DataType.isUtf8(memberType))
      return false;
    return Buffer.from(values.buffer, values.byteOffset, valueOffsets[length] ?? 0).includes(0);
  });
}

function* actionsIn(batches: readonly RecordBatch[], kinds: readonly Kind[], keep?: FileFilter): Generator<Action> {
  for (const { schema, data } of batches) {
    for (const [at, { name }] of schema.fields.entries()) {
      const column = data.children[at] as Data;
      if (!kinds.includes(name as Kind) || column.nullCount === column.length) continue;
      const read = valueReader(without(column, "partitionValues_parsed"));
      const filter = name === "add" ? keep : undefined;
      const [stats, partitions] = ["stats", "partitionValues"].map((member) => filter && memberReader(column, member));
      for (let row = 0; row < column.length; row++) {
        const text = stats?.(row) as string | undefined;
        if (text && !filter?.({ stats: text, partitionValues: (partitions?.(row) ?? {}) as PartitionValues })) continue;
        const body = read(row) as Record<string, unknown> | undefined;
        const action: Action | undefined =
          body && isPresent(name, body) ? { [name]: normalize(name, body) } : undefined;
        if (action && (text || !filter || filter(action.add as AddFile))) yield action;
      }
    }
  }
}

function without(column: Data, member: string): Data {
  const fields = column.type.children as Field[];
  const isKept = (_: unknown, at: number): boolean => fields[at]?.name !== member;
  const { offset, length, nullCount, nullBitmap, children } = column;
  const type = new Struct(fields.filter(isKept));
  return makeData({ type, offset, length, nullCount, nullBitmap, children: children.filter(isKept) });
}

function memberReader({ type, children }: Data, name: string): ValueReader | undefined {
  const member = children[(type.children as Field[]).findIndex((each) => each.name === name)];
  return member && valueReader(member);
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

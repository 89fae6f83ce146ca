import type { Data, Field, RecordBatch, Schema } from "apache-arrow";
import { stringify } from "lossless-json";
import { AlluviumError, messageOf } from "../../errors.ts";
import type { ObjectStore } from "../../storage/object-store.ts";
import { decodeColumns } from "../arrow/parquet.ts";
import { type ValueReader, valueReader } from "../arrow/read-values.ts";
import { type Action, type AddFile, membersOf, type PartitionValues, parseActions } from "../protocol/actions.ts";
import { locationOf } from "../protocol/paths.ts";
import { readLogFile } from "./commit.ts";
import { type CheckpointFiles, SIDECAR_FOLDER } from "./listing.ts";

const HEAD_KINDS = ["protocol", "metaData", "txn", "domainMetadata"] as const;

type Kind = keyof Action;
/** It may be shown only these members, since most files that it refuses are never built. */
export type FileFilter = (file: Pick<AddFile, "stats" | "partitionValues">) => boolean;
/** `keep` applies to adds. */
type Actions = (keep?: FileFilter) => Iterable<Action>;

/** Reads any kind of checkpoint: classic, multi-part or V2. File actions stay in Arrow columns until iterated. */
export class Checkpoint {
  #adds?: Actions[];
  readonly #bytes = new Map<string, Uint8Array>();

  constructor(
    private readonly store: ObjectStore,
    readonly files: CheckpointFiles,
  ) {}

  get version(): number {
    return this.files.version;
  }

  /** Everything but file actions. */
  async head(): Promise<Action[]> {
    return (await this.#read(this.#partKeys(), HEAD_KINDS)).flatMap((actions) => [...actions()]);
  }

  async sidecarKeys(): Promise<string[]> {
    const actions = (await this.#read(this.#partKeys(), ["sidecar"])).flatMap((each) => [...each()]);
    const names = membersOf(actions, "sidecar").map(({ path }) => locationOf(path).key.split("/").at(-1));
    return names.map((name) => SIDECAR_FOLDER + name);
  }

  async adds(): Promise<Actions[]> {
    this.#adds ??= await this.#read([...this.#partKeys(), ...(await this.sidecarKeys())], ["add"]);
    return this.#adds;
  }

  async removes(): Promise<Actions[]> {
    return this.#read([...this.#partKeys(), ...(await this.sidecarKeys())], ["remove"]);
  }

  #partKeys(): string[] {
    return this.files.parts.map((part) => part.key);
  }

  /** One file at a time, which bounds the decoder's memory. */
  async #read(keys: readonly string[], kinds: readonly Kind[]): Promise<Actions[]> {
    const found: Actions[] = [];
    for (const key of keys) {
      const bytes = this.#bytes.get(key) ?? (await readLogFile(this.store, key));
      this.#bytes.set(key, bytes);
      if (key.endsWith(".json")) {
        const actions = parseActions(new TextDecoder().decode(bytes), key);
        const wanted = actions.filter((action) => kinds.some((kind) => action[kind]));
        found.push((keep) => wanted.filter(({ add }) => !add || !keep || keep(add)));
        continue;
      }
      const batches = await decodeColumns(bytes, (schema) => columnsFor(schema, kinds)).catch((cause: unknown) => {
        const message = `The checkpoint ${key} is damaged (${messageOf(cause)}). Delete it if the commits before it remain.`;
        throw new AlluviumError("CORRUPT_TABLE", message, { cause });
      });
      found.push((keep) => actionsIn(batches, keep));
    }
    return found;
  }
}

function columnsFor(schema: Schema, kinds: readonly Kind[]): string[] {
  return schema.fields
    .filter(({ name }) => kinds.includes(name as Kind))
    .flatMap(({ name, type }) =>
      (type.children as Field[])
        .filter((child) => child.name !== "partitionValues_parsed")
        .map((child) => `${name}.${child.name}`),
    );
}

function* actionsIn(batches: readonly RecordBatch[], keep?: FileFilter): Generator<Action> {
  for (const { schema, data } of batches) {
    for (const [at, { name }] of schema.fields.entries()) {
      const column = data.children[at] as Data;
      if (column.nullCount === column.length) continue;
      const read = valueReader(column);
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

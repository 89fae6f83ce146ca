import { randomInt } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { DynamoDBClient } from "@aws-sdk/client-dynamodb";
import {
  BatchGetCommand,
  BatchWriteCommand,
  type BatchWriteCommandInput,
  DynamoDBDocumentClient,
  GetCommand,
  PutCommand,
  type PutCommandInput,
  QueryCommand,
  type QueryCommandInput,
} from "@aws-sdk/lib-dynamodb";
import { mapConcurrently } from "../../concurrently.ts";
import { AlluviumError, messageOf } from "../../errors.ts";
import { FORMAT, inPresentFormat } from "./format.ts";
import { INBOX_LAYOUT } from "./layout.ts";
import { PARALLEL_CALLS } from "./limits.ts";

/** Where a record of type `T` is kept. */
export interface Address<T> {
  readonly pk: string;
  readonly sk: string;
  /** Attributes that DynamoDB itself reads: the index's keys, and the expiry in epoch seconds. */
  readonly attributes?: (value: T) => { shelf?: string; place?: string; expiresAt?: number };
}

interface Item<T> {
  /** Random for each write, so that no record comes back to a revision that somebody has seen. */
  readonly revision: number;
  readonly value: T;
}

const [KEYS_PER_READ, ITEMS_PER_WRITE] = [100, 25];
const RECORDS_PER_PAGE = 1000;
const MAX_BATCH_SENDS = 8;
const MAX_REMEMBERED = 2000;
const REVISIONS = 2 ** 48 - 1;

type Write = NonNullable<BatchWriteCommandInput["RequestItems"]>[string][number];
/** The item that was last seen at each key. It holds undefined where there was none. */
type Memory = Map<string, Item<unknown> | undefined>;
type Change<T> = (current: T | undefined) => T | undefined;

interface Scope {
  readonly name: string;
  /** Epoch seconds. */
  readonly expiresAt: number;
}

const newItem = <T>(value: T): Item<T> => ({ revision: randomInt(REVISIONS), value });
const idOf = ({ pk, sk }: Record<string, unknown>): string => `${pk}\0${sk}`;

const REFUSALS = ["AccessDeniedException", "ResourceNotFoundException", "ValidationException"];

/** Small records in DynamoDB, with strongly consistent reads and single-item conditional writes. */
export class RecordTable {
  readonly #client: DynamoDBDocumentClient;
  readonly #name: string;
  readonly #scope: Scope | undefined;
  readonly #memory: Memory | undefined;
  /** The same table, with records apart from all others. They are on no shelf, and they expire. */
  readonly scoped: (scope: Scope) => RecordTable;
  /**
   * The same table, for one piece of work. An update first tries its write on the record as it was last seen, which
   * saves a read. The write is conditional, and a decision not to write still comes from a read.
   */
  readonly remembering: () => RecordTable;

  constructor(client: DynamoDBClient, name: string, scope?: Scope, memory?: Memory) {
    this.#scope = scope;
    this.#memory = memory;
    this.scoped = (other) => new RecordTable(client, name, other, memory);
    this.remembering = () => new RecordTable(client, name, scope, new Map());
    this.#client = DynamoDBDocumentClient.from(client, { marshallOptions: { removeUndefinedValues: true } });
    this.#name = name;
  }

  async get<T>(address: Address<T>): Promise<T | undefined> {
    return (await this.#read(address))?.value;
  }

  /** What a `remembering` table last read or wrote there. It may have changed since. */
  lastSeen<T>(address: Address<T>): T | undefined {
    return this.#memory?.get(idOf(this.#keyOf(address)))?.value as T | undefined;
  }

  async put<T>(address: Address<T>, value: T): Promise<void> {
    await this.#write(address, value, {});
  }

  /** Stores `value` unless there is a record already, and returns whichever is stored. */
  async create<T>(address: Address<T>, value: T): Promise<T> {
    if (await this.#swap(address, undefined, value)) return value;
    return (await this.get(address)) ?? this.create(address, value);
  }

  /**
   * Replaces a record atomically, and returns what is stored afterwards. `change` returns undefined to leave
   * it alone. It runs again after a lost race, and after a lost reply it may be shown its own result.
   */
  async update<T>(address: Address<T>, change: Change<T>): Promise<T | undefined> {
    return (await this.#updateUnread(address, change)) ?? this.#updateFrom(await this.#read(address), address, change);
  }

  /** None of these four is atomic, or keeps an order. The addresses of a write must differ. */
  async getEach<T>(addresses: readonly Address<T>[]): Promise<(T | undefined)[]> {
    return (await this.#readEach(addresses)).map((item) => item?.value);
  }

  async updateEach<T>(updates: readonly (readonly [Address<T>, Change<T>])[]): Promise<(T | undefined)[]> {
    const stored = await mapConcurrently(updates, PARALLEL_CALLS, (update) => this.#updateUnread(...update));
    const left = [...updates.entries()].filter(([at]) => stored[at] === undefined);
    const items = await this.#readEach(left.map(([, [address]]) => address));
    await mapConcurrently(left, PARALLEL_CALLS, async ([at, update], index) => {
      stored[at] = await this.#updateFrom(items[index], ...update);
    });
    return stored;
  }

  putEach<T>(puts: readonly (readonly [Address<T>, T])[]): Promise<void> {
    return this.#writeEach(
      puts.map(([address, value]) => ({ PutRequest: { Item: this.#itemOf(address, newItem(value)) } })),
    );
  }

  deleteEach<T>(addresses: readonly Address<T>[]): Promise<void> {
    return this.#writeEach(addresses.map((address) => ({ DeleteRequest: { Key: this.#keyOf(address) } })));
  }

  /** The records of one partition, in order of sort key. */
  partition<T>(pk: string, limit?: number): Promise<T[]> {
    return this.#query(
      {
        KeyConditionExpression: "pk = :pk",
        ExpressionAttributeValues: { ":pk": this.#keyOf({ pk, sk: "" }).pk },
        ConsistentRead: true,
      },
      limit,
    );
  }

  /** The records on one shelf of the index, from the last place backwards. */
  shelf<T>(shelf: string, limit: number, before?: string): Promise<T[]> {
    return this.#query(
      {
        IndexName: INBOX_LAYOUT.index.name,
        KeyConditionExpression: `shelf = :shelf${before ? " AND place < :before" : ""}`,
        ExpressionAttributeValues: { ":shelf": shelf, ...(before && { ":before": before }) },
        ScanIndexForward: false,
      },
      limit,
    );
  }

  /** With `backTo`, it reads no page beyond the one that reaches that place. */
  async wholeShelf<T>(shelf: string, placeOf: (value: T) => string, backTo = ""): Promise<T[]> {
    const all: T[] = [];
    const hasMore = (page: readonly T[]): boolean =>
      page.length === RECORDS_PER_PAGE && placeOf(page.at(-1) as T) > backTo;
    for (let page: T[] | undefined; !page || hasMore(page); all.push(...page))
      page = await this.shelf<T>(shelf, RECORDS_PER_PAGE, page && placeOf(page.at(-1) as T));
    return all;
  }

  async #read<T>(address: Address<T>): Promise<Item<T> | undefined> {
    const command = new GetCommand({ TableName: this.#name, Key: this.#keyOf(address), ConsistentRead: true });
    const { Item } = await this.#call(this.#client.send(command));
    return this.#remember(address, Item && this.#checked(Item));
  }

  #remember<T>(address: Address<T>, item: Item<T> | undefined): Item<T> | undefined {
    if (this.#memory?.size === MAX_REMEMBERED) this.#memory.clear();
    this.#memory?.set(idOf(this.#keyOf(address)), item);
    return item;
  }

  /** Returns what it has written. Undefined means that the record must be read. */
  async #updateUnread<T>(address: Address<T>, change: Change<T>): Promise<T | undefined> {
    const id = idOf(this.#keyOf(address));
    if (!this.#memory?.has(id)) return undefined;
    const seen = this.#memory.get(id) as Item<T> | undefined;
    const next = change(seen?.value);
    return next !== undefined && (await this.#swap(address, seen, next)) ? next : undefined;
  }

  async #updateFrom<T>(seen: Item<T> | undefined, address: Address<T>, change: Change<T>): Promise<T | undefined> {
    for (let current = seen; ; current = await this.#read(address)) {
      const next = change(current?.value);
      if (next === undefined) return current?.value;
      if (await this.#swap(address, current, next)) return next;
    }
  }

  async #readEach<T>(wanted: readonly Address<T>[]): Promise<(Item<T> | undefined)[]> {
    const addresses = wanted.map((address) => this.#keyOf(address));
    const found = new Map<string, Item<T>>();
    const keys: Record<string, unknown>[] = [...new Map(addresses.map((key) => [idOf(key), key])).values()];
    await this.#inBatches(keys, KEYS_PER_READ, async (Keys) => {
      const command = new BatchGetCommand({ RequestItems: { [this.#name]: { Keys, ConsistentRead: true } } });
      const { Responses, UnprocessedKeys } = await this.#call(this.#client.send(command));
      for (const item of Responses?.[this.#name] ?? []) found.set(idOf(item), this.#checked(item));
      return UnprocessedKeys?.[this.#name]?.Keys;
    });
    return wanted.map((address) => this.#remember(address, found.get(idOf(this.#keyOf(address)))));
  }

  #writeEach(writes: readonly Write[]): Promise<void> {
    return this.#inBatches(writes, ITEMS_PER_WRITE, async (some) => {
      const command = new BatchWriteCommand({ RequestItems: { [this.#name]: some } });
      return (await this.#call(this.#client.send(command))).UnprocessedItems?.[this.#name] as Write[] | undefined;
    });
  }

  /** `send` returns the requests that DynamoDB left undone, as it does when throttling. The SDK does not resend those. */
  async #inBatches<Request>(
    all: readonly Request[],
    size: number,
    send: (some: Request[]) => Promise<Request[] | undefined>,
  ): Promise<void> {
    const batches = Array.from({ length: Math.ceil(all.length / size) }, (_, at) =>
      all.slice(at * size, (at + 1) * size),
    );
    await mapConcurrently(batches, PARALLEL_CALLS, async (batch) => {
      for (let [left, sends] = [await send(batch), 1]; left?.length; left = await send(left)) {
        if (++sends > MAX_BATCH_SENDS) await this.#call(Promise.reject(new Error("It is throttling requests.")));
        await sleep(Math.random() * 10 * 2 ** sends);
      }
    });
  }

  async #swap<T>(address: Address<T>, current: Item<T> | undefined, value: T): Promise<boolean> {
    const condition = current
      ? { ConditionExpression: "revision = :seen", ExpressionAttributeValues: { ":seen": current.revision } }
      : { ConditionExpression: "attribute_not_exists(pk)" };
    try {
      await this.#write(address, value, condition);
      return true;
    } catch (error) {
      if (((error as Error).cause as Error | undefined)?.name === "ConditionalCheckFailedException") return false;
      throw error;
    }
  }

  async #write<T>(address: Address<T>, value: T, condition: Partial<PutCommandInput>): Promise<void> {
    const item = newItem(value);
    const command = new PutCommand({ ...condition, TableName: this.#name, Item: this.#itemOf(address, item) });
    await this.#call(this.#client.send(command));
    this.#remember(address, item);
  }

  async #query<T>(query: Omit<QueryCommandInput, "TableName">, limit?: number): Promise<T[]> {
    const values: T[] = [];
    let start: QueryCommandInput["ExclusiveStartKey"];
    do {
      const input = {
        ...query,
        TableName: this.#name,
        ExclusiveStartKey: start,
        Limit: limit && limit - values.length,
      };
      const page = await this.#call(this.#client.send(new QueryCommand(input)));
      for (const item of page.Items ?? []) values.push(this.#checked<T>(item).value);
      start = page.LastEvaluatedKey;
    } while (start && values.length !== limit);
    return values;
  }

  #keyOf({ pk, sk }: Pick<Address<unknown>, "pk" | "sk">): { pk: string; sk: string } {
    return { pk: this.#scope ? `${this.#scope.name}#${pk}` : pk, sk };
  }

  #itemOf<T>(address: Address<T>, { value, revision }: Item<T>): Record<string, unknown> {
    const attributes = this.#scope ? { expiresAt: this.#scope.expiresAt } : address.attributes?.(value);
    return { ...this.#keyOf(address), ...attributes, format: FORMAT, revision, value };
  }

  #checked<T>(item: Record<string, unknown>): Item<T> {
    const subject = `The record ${item.pk}/${item.sk} in ${this.#name}`;
    return {
      revision: item.revision as number,
      value: inPresentFormat(item.value, item.format, item.pk as string, subject),
    };
  }

  #call<T>(request: Promise<T>): Promise<T> {
    return request.catch((cause: Error) => {
      throw new AlluviumError("STORAGE_FAILED", `The DynamoDB table ${this.#name} failed: ${messageOf(cause)}`, {
        retryable: !REFUSALS.includes(cause.name),
        cause,
      });
    });
  }
}

import type { DynamoDBClient } from "@aws-sdk/client-dynamodb";
import {
  DeleteCommand,
  DynamoDBDocumentClient,
  GetCommand,
  PutCommand,
  type PutCommandInput,
  QueryCommand,
  type QueryCommandInput,
} from "@aws-sdk/lib-dynamodb";
import { AlluviumError, messageOf } from "../../errors.ts";
import { checkFormat, FORMAT } from "./format.ts";
import { INBOX_LAYOUT } from "./layout.ts";

/** Where a record of type `T` is kept. */
export interface Address<T> {
  readonly pk: string;
  readonly sk: string;
  /** Attributes that DynamoDB itself reads: the index's keys, and the expiry in epoch seconds. */
  readonly attributes?: (value: T) => { shelf?: string; place?: string; expiresAt?: number };
}

interface Item<T> {
  readonly format: number;
  readonly revision: number;
  readonly value: T;
}

/** How many requests one invocation keeps in flight. */
export const PARALLEL_CALLS = 16;

const REFUSALS = ["AccessDeniedException", "ResourceNotFoundException", "ValidationException"];

/** Small records in DynamoDB, with strongly consistent reads and single-item conditional writes. */
export class RecordTable {
  readonly #client: DynamoDBDocumentClient;
  readonly #name: string;

  constructor(client: DynamoDBClient, name: string) {
    this.#client = DynamoDBDocumentClient.from(client, { marshallOptions: { removeUndefinedValues: true } });
    this.#name = name;
  }

  async get<T>(address: Address<T>): Promise<T | undefined> {
    return (await this.#read(address))?.value;
  }

  async put<T>(address: Address<T>, value: T): Promise<void> {
    await this.#write(address, value, 0, {});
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
  async update<T>(address: Address<T>, change: (current: T | undefined) => T | undefined): Promise<T | undefined> {
    for (;;) {
      const current = await this.#read(address);
      const next = change(current?.value);
      if (next === undefined) return current?.value;
      if (await this.#swap(address, current, next)) return next;
    }
  }

  async delete<T>({ pk, sk }: Address<T>): Promise<void> {
    await this.#call(this.#client.send(new DeleteCommand({ TableName: this.#name, Key: { pk, sk } })));
  }

  /** The records of one partition, in order of sort key. */
  partition<T>(pk: string, limit?: number): Promise<T[]> {
    return this.#query(
      { KeyConditionExpression: "pk = :pk", ExpressionAttributeValues: { ":pk": pk }, ConsistentRead: true },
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

  async #read<T>({ pk, sk }: Address<T>): Promise<Item<T> | undefined> {
    const command = new GetCommand({ TableName: this.#name, Key: { pk, sk }, ConsistentRead: true });
    const { Item } = await this.#call(this.#client.send(command));
    return Item && this.#checked(Item);
  }

  async #swap<T>(address: Address<T>, current: Item<T> | undefined, value: T): Promise<boolean> {
    const condition = current
      ? { ConditionExpression: "revision = :seen", ExpressionAttributeValues: { ":seen": current.revision } }
      : { ConditionExpression: "attribute_not_exists(pk)" };
    try {
      await this.#write(address, value, (current?.revision ?? 0) + 1, condition);
      return true;
    } catch (error) {
      if (((error as Error).cause as Error | undefined)?.name === "ConditionalCheckFailedException") return false;
      throw error;
    }
  }

  #write<T>(address: Address<T>, value: T, revision: number, condition: Partial<PutCommandInput>): Promise<unknown> {
    const item = { pk: address.pk, sk: address.sk, ...address.attributes?.(value), format: FORMAT, revision, value };
    return this.#call(this.#client.send(new PutCommand({ ...condition, TableName: this.#name, Item: item })));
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

  #checked<T>(item: Record<string, unknown>): Item<T> {
    checkFormat(item, `The record ${item.pk}/${item.sk} in ${this.#name}`);
    return item as unknown as Item<T>;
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

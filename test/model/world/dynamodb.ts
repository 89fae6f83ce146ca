/** DynamoDB in memory, behind a real client that never reaches its network layer. */

import { DynamoDBClient } from "@aws-sdk/client-dynamodb";

const KEYS = { table: ["pk", "sk"], reports: ["shelf", "place"] };
const COMPARISONS = { "=": (a, b) => a === b, "<": (a, b) => a < b, ">": (a, b) => a > b };

function holds(expression, values, item) {
  return expression.split(" AND ").every((term) => {
    const [, absent] = /^attribute_not_exists\((\w+)\)$/.exec(term) ?? [];
    if (absent) return item?.[absent] === undefined;
    const [, name, operator, operand] = /^(\w+) ([=<>]) (:\w+)$/.exec(term) ?? [];
    if (!name) throw new Error(`The stand-in for DynamoDB lacks the expression ${term}.`);
    return COMPARISONS[operator](item?.[name], values[operand]);
  });
}

const copyOf = (item) => item && JSON.parse(JSON.stringify(item));
const idOf = ({ pk, sk }) => `${pk}\0${sk}`;

export class MemoryDynamoDb {
  #items = new Map();

  /** Each request goes through `around`. */
  client(around) {
    const client = new DynamoDBClient({
      region: "us-east-1",
      endpoint: "http://127.0.0.1:9",
      credentials: { accessKeyId: "alluvium", secretAccessKey: "alluvium-test" },
    });
    const answer =
      (_, { commandName }) =>
      ({ input }) =>
        around(async () => ({ output: { ...this[commandName](input), $metadata: {} }, response: {} }));
    client.middlewareStack.add(answer, { step: "initialize", priority: "high" });
    return client;
  }

  GetItemCommand({ Key }) {
    return { Item: copyOf(this.#items.get(idOf(Key))) };
  }

  PutItemCommand({ Item, ...condition }) {
    this.#check(Item, condition);
    this.#items.set(idOf(Item), copyOf(Item));
  }

  DeleteItemCommand({ Key, ...condition }) {
    this.#check(Key, condition);
    this.#items.delete(idOf(Key));
  }

  QueryCommand({ IndexName = "table", KeyConditionExpression, ExpressionAttributeValues, ScanIndexForward, Limit }) {
    const [, sortKey] = KEYS[IndexName];
    const found = [...this.#items.values()]
      .filter((item) => holds(KeyConditionExpression, ExpressionAttributeValues, item))
      .sort((a, b) => (a[sortKey] < b[sortKey] ? -1 : 1));
    if (ScanIndexForward === false) found.reverse();
    return { Items: copyOf(found.slice(0, Limit)) };
  }

  BatchGetItemCommand({ RequestItems }) {
    const [[table, { Keys }]] = Object.entries(RequestItems);
    return { Responses: { [table]: Keys.flatMap((Key) => this.GetItemCommand({ Key }).Item ?? []) } };
  }

  BatchWriteItemCommand({ RequestItems }) {
    for (const { PutRequest, DeleteRequest } of Object.values(RequestItems).flat()) {
      if (PutRequest) this.PutItemCommand(PutRequest);
      else this.DeleteItemCommand(DeleteRequest);
    }
  }

  #check(key, { ConditionExpression, ExpressionAttributeValues }) {
    if (!ConditionExpression || holds(ConditionExpression, ExpressionAttributeValues, this.#items.get(idOf(key))))
      return;
    throw Object.assign(new Error("The conditional request failed"), { name: "ConditionalCheckFailedException" });
  }
}

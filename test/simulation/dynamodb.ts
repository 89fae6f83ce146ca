/** DynamoDB, in memory: the expressions that the product uses, and a failure for any other. */

import { Violation } from "./world.ts";

const KEYS = { inbox: ["pk", "sk"], lock: ["tablePath", "fileName"], reports: ["shelf", "place"] };

/** The lock's client sends typed attributes, and the inbox's sends plain ones. */
const plain = (value) => value?.S ?? value;
const named = (name) => Object.assign(new Error(name), { name });
const FAULTS = { refusals: ["ThrottlingException", "InternalServerError"], failure: named };

function holds(expression, values, item) {
  return expression.split(" AND ").every((term) => {
    const [, absent] = /^attribute_not_exists\((\w+)\)$/.exec(term) ?? [];
    if (absent) return item?.[absent] === undefined;
    const [, name, operator, operand] = /^(\w+) ([=<]) (:\w+)$/.exec(term) ?? [];
    if (!name) throw new Violation(`The model of DynamoDB lacks the expression ${term}.`);
    const [left, right] = [plain(item?.[name]), plain(values[operand])];
    return operator === "=" ? left === right : left < right;
  });
}

export class DynamoDb {
  tables = { inbox: new Map(), lock: new Map() };

  constructor(world) {
    this.world = world;
  }

  client(host) {
    return {
      send: ({ verb, input }) => (input.RequestItems ? this.#batch(host, input) : this.#send(host, verb, input)),
    };
  }

  #send(host, verb, input) {
    const { TableName, Key, Item, ExpressionAttributeValues } = input;
    const id = (Key ?? Item) && KEYS[TableName].map((name) => plain((Key ?? Item)[name])).join("|");
    const label = `${verb} ${TableName} ${id ?? Object.values(ExpressionAttributeValues).map(plain)}`;
    return this.world.call(host, label, () => this.#apply(verb, id, input), FAULTS);
  }

  /** Each request of a batch meets its own fate, and one that is throttled comes back as unprocessed. */
  async #batch(host, { RequestItems }) {
    const [[TableName, asked]] = Object.entries(RequestItems);
    const requests = asked.Keys ?? asked;
    this.world.require(
      new Set(requests.map((each) => JSON.stringify(each))).size === requests.length,
      "A batch names a key twice.",
    );
    const send = (each) =>
      asked.Keys
        ? this.#send(host, "Get", { TableName, Key: each, ConsistentRead: asked.ConsistentRead })
        : this.#send(host, each.PutRequest ? "Put" : "Delete", {
            TableName,
            ...(each.PutRequest ?? each.DeleteRequest),
          });
    const ends = await Promise.allSettled(requests.map(send));
    const failed = ends.find(({ reason }) => reason && reason.name !== "ThrottlingException");
    if (failed) throw failed.reason;
    const left = requests.filter((_, at) => ends[at].reason);
    if (left.length > 0) this.world.count("unprocessed");
    return {
      Responses: { [TableName]: ends.flatMap(({ value }) => value?.Item ?? []) },
      UnprocessedKeys: { [TableName]: { Keys: left } },
      UnprocessedItems: { [TableName]: left },
    };
  }

  /** `early` also takes completed claims whose time has not come. */
  expire(early) {
    for (const [id, { expireTime }] of this.tables.lock) {
      if (!expireTime || !(early || Number(expireTime.N) * 1000 <= this.world.now)) continue;
      this.tables.lock.delete(id);
      this.world.count("expiredItems");
    }
  }

  #apply(verb, id, input) {
    const items = this.tables[input.TableName];
    const values = input.ExpressionAttributeValues;
    if (verb === "Get" || verb === "Query")
      this.world.require(input.ConsistentRead || input.IndexName, "A read is not strongly consistent.");
    if (verb === "Get") return { Item: items.get(id) };
    if (verb === "Query") {
      const [partitionKey, sortKey] = KEYS[input.IndexName ?? input.TableName];
      const partition = plain(Object.values(values)[0]);
      const found = [...items.values()]
        .filter((item) => plain(item[partitionKey]) === partition && holds(input.KeyConditionExpression, values, item))
        .sort((a, b) => (plain(a[sortKey]) < plain(b[sortKey]) ? -1 : 1));
      if (input.ScanIndexForward === false) found.reverse();
      return { Items: found.slice(0, input.Limit) };
    }
    if (input.ConditionExpression && !holds(input.ConditionExpression, values, items.get(id)))
      throw named("ConditionalCheckFailedException");
    if (verb === "Put")
      items.set(
        id,
        JSON.parse(JSON.stringify(input.Item), (_, value) => Object.freeze(value)),
      );
    else items.delete(id);
    return {};
  }
}

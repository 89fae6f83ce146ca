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
      send: ({ verb, input }) => {
        const { TableName, Key, Item, ExpressionAttributeValues } = input;
        const id = (Key ?? Item) && KEYS[TableName].map((name) => plain((Key ?? Item)[name])).join("|");
        const label = `${verb} ${TableName} ${id ?? Object.values(ExpressionAttributeValues).map(plain)}`;
        return this.world.call(host, label, () => this.#apply(verb, id, input), FAULTS);
      },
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

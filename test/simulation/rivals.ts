/** Models of other programs' blind appends. They share no commit code with the product. Each returns its version. */

import { hasCode } from "../../lib/errors.ts";
import { writeRows } from "./listed-rows.ts";
import { randomUUID } from "./standins/crypto.ts";
import { PutItemCommand, QueryCommand } from "./standins/dynamodb-sdk.ts";

const LOG = "_delta_log/";
const nameOf = (version) => `${String(version).padStart(20, "0")}.json`;

/** They can die and stall. Their own handling of lost replies is not under test, and Spark cannot outlast a claim. */
export const SPARED_FAULTS = ["lostReply", "resent", "late", "longPause"];

async function commitOf(store, id) {
  const add = await writeRows(store, [{ id, n: 0 }]);
  const actions = [{ commitInfo: { operation: "WRITE", isBlindAppend: true } }, { add }];
  return Buffer.from(actions.map((action) => `${JSON.stringify(action)}\n`).join(""));
}

async function nextVersion(store) {
  let newest = "-1";
  for await (const { key } of store.list(LOG, { shallow: true })) newest = /(\d{20})\.json$/.exec(key)?.[1] ?? newest;
  return Number(newest) + 1;
}

/** Takes no lock, as deltalake does. */
async function conditionalPut({ store }, id) {
  const bytes = await commitOf(store, id);
  for (let version = await nextVersion(store); ; version++) {
    try {
      await store.put(LOG + nameOf(version), bytes, { ifAbsent: true });
      return { version };
    } catch (error) {
      if (!hasCode(error, "OBJECT_EXISTS")) throw error;
    }
  }
}

/** Claims in DynamoDB and then copies with no condition, as Spark's S3DynamoDBLogStore does. */
async function lockOnly({ store, options }, id, world) {
  const send = (command) => options.lock.client.send(command);
  const tablePath = { S: store.location };
  const finish = async (claim) => {
    const key = LOG + claim.fileName.S;
    if (!(await store.head(key))) await store.put(key, await store.get(LOG + claim.tempPath.S));
    const expireTime = { N: String(Math.floor(Date.now() / 1000) + 86_400) };
    await send(new PutItemCommand({ TableName: "lock", Item: { ...claim, complete: { S: "true" }, expireTime } }));
  };
  const newestClaim = new QueryCommand({
    TableName: "lock",
    KeyConditionExpression: "tablePath = :path",
    ExpressionAttributeValues: { ":path": tablePath },
    ScanIndexForward: false,
    ConsistentRead: true,
    Limit: 1,
  });
  const bytes = await commitOf(store, id);
  for (;;) {
    const [newest] = (await send(newestClaim)).Items;
    if (newest?.complete.S === "false") await finish(newest).then(() => world.count("claimsFinishedByRival"));
    const version = await nextVersion(store);
    const tempPath = `.tmp/${nameOf(version)}.${randomUUID()}`;
    const Item = { tablePath, fileName: { S: nameOf(version) }, tempPath: { S: tempPath }, complete: { S: "false" } };
    await store.put(LOG + tempPath, bytes);
    try {
      await send(
        new PutItemCommand({ TableName: "lock", Item, ConditionExpression: "attribute_not_exists(fileName)" }),
      );
    } catch (error) {
      if (error.name === "ConditionalCheckFailedException") continue;
      throw error;
    }
    // Once the claim is made the write counts as done, whoever finishes it.
    await finish(Item).catch(() => undefined);
    return { version };
  }
}

export const RIVALS = { conditionalPut, lockOnly };

import {
  type AttributeValue,
  DeleteItemCommand,
  type DynamoDBClient,
  GetItemCommand,
  PutItemCommand,
  QueryCommand,
} from "@aws-sdk/client-dynamodb";
import { AlluviumError, messageOf } from "../../errors.ts";

const COMPLETED_CLAIM_SECONDS = 86_400;

export interface Claim {
  /** As in `00000000000000000007.json`. */
  readonly fileName: string;
  /** Relative to `_delta_log/`. */
  readonly tempPath: string;
  readonly complete: boolean;
}

type Item = Record<string, AttributeValue>;

/** One table's claims, in the layout of Spark's S3DynamoDBLogStore. Every read is strongly consistent. */
export class LockTable {
  constructor(
    private readonly client: DynamoDBClient,
    readonly tableName: string,
    readonly tablePath: string,
  ) {}

  /** Newest first. */
  async claims(limit?: number): Promise<Claim[]> {
    const claims: Claim[] = [];
    let start: Item | undefined;
    do {
      const query = new QueryCommand({
        TableName: this.tableName,
        KeyConditionExpression: "tablePath = :path",
        ExpressionAttributeValues: { ":path": { S: this.tablePath } },
        ScanIndexForward: false,
        ConsistentRead: true,
        ExclusiveStartKey: start,
        Limit: limit && limit - claims.length,
      });
      const page = await this.client.send(query).catch(this.#failed);
      claims.push(...(page.Items ?? []).map(claimOf));
      start = page.LastEvaluatedKey;
    } while (start && claims.length !== limit);
    return claims;
  }

  async get(fileName: string): Promise<Claim | undefined> {
    const read = new GetItemCommand({ TableName: this.tableName, Key: this.#key(fileName), ConsistentRead: true });
    const { Item } = await this.client.send(read).catch(this.#failed);
    return Item && claimOf(Item);
  }

  /** Fails if the version is claimed, even by an earlier send of this very request. */
  async claim({ fileName, tempPath }: Claim): Promise<void> {
    const Item = { ...this.#key(fileName), tempPath: { S: tempPath }, complete: { S: "false" } };
    const put = new PutItemCommand({
      TableName: this.tableName,
      Item,
      ConditionExpression: "attribute_not_exists(fileName)",
    });
    await this.client.send(put).catch(this.#failed);
  }

  async complete({ fileName, tempPath }: Claim): Promise<void> {
    const expireTime = { N: String(Math.floor(Date.now() / 1000) + COMPLETED_CLAIM_SECONDS) };
    const Item = { ...this.#key(fileName), tempPath: { S: tempPath }, complete: { S: "true" }, expireTime };
    await this.client.send(new PutItemCommand({ TableName: this.tableName, Item })).catch(this.#failed);
  }

  /** Spares a newer claim on the same version. */
  async delete({ fileName, tempPath }: Claim): Promise<void> {
    const command = new DeleteItemCommand({
      TableName: this.tableName,
      Key: this.#key(fileName),
      ConditionExpression: "tempPath = :seen",
      ExpressionAttributeValues: { ":seen": { S: tempPath } },
    });
    await this.client
      .send(command)
      .catch((error: Error) => error.name === "ConditionalCheckFailedException" || this.#failed(error));
  }

  /** The same table's claims under the other of `s3://` and `s3a://`, which Spark treats as another lock. */
  otherSpelling(): LockTable | undefined {
    const other = this.tablePath.replace(/^s3(a?):/, (_, hadoop) => (hadoop ? "s3:" : "s3a:"));
    return other === this.tablePath ? undefined : new LockTable(this.client, this.tableName, other);
  }

  #key(fileName: string): Item {
    return { tablePath: { S: this.tablePath }, fileName: { S: fileName } };
  }

  readonly #failed = (cause: Error): never => {
    const lasting = /^(ResourceNotFound|AccessDenied|Validation|UnrecognizedClient)/.test(cause.name);
    const remedy = lasting ? "Check its name, its keys (tablePath, fileName) and your permissions." : "Try again.";
    const message = `The lock table ${this.tableName} failed: ${messageOf(cause)}. ${remedy}`;
    throw new AlluviumError("STORAGE_FAILED", message, { cause, retryable: !lasting });
  };
}

function claimOf(item: Item): Claim {
  return {
    fileName: item.fileName?.S as string,
    tempPath: item.tempPath?.S as string,
    complete: item.complete?.S === "true",
  };
}

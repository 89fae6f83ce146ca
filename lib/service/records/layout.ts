/** The inbox's DynamoDB table, for whatever creates it. Every key attribute is a string. */
export const INBOX_LAYOUT = {
  partitionKey: "pk",
  sortKey: "sk",
  timeToLive: "expiresAt",
  /** Serves lists of reports. It is eventually consistent, so loading never reads it. */
  index: { name: "reports", partitionKey: "shelf", sortKey: "place" },
} as const;

/** The table of Spark's S3DynamoDBLogStore. */
export const LOCK_LAYOUT = { partitionKey: "tablePath", sortKey: "fileName", timeToLive: "expireTime" } as const;

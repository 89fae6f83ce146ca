import { unescape as percentDecode } from "node:querystring";
import { z } from "zod";
import { validate } from "../validation.ts";
import type { LandedObject, LandingBucket } from "./landing-bucket.ts";

const recordSchema = z.object({
  eventVersion: z.string().startsWith("2."),
  eventName: z.string(),
  eventTime: z.iso.datetime(),
  s3: z.object({
    object: z.object({
      key: z.string(),
      size: z.number().default(0),
      eTag: z.string().default(""),
      versionId: z.string().nullish(),
    }),
  }),
});

const notificationSchema = z.union([
  z.object({ Records: z.array(recordSchema) }),
  // S3 sends this when the notification is set up.
  z.object({ Event: z.literal("s3:TestEvent") }).transform(() => ({ Records: [] })),
]);

const eventBridgeSchema = z.object({
  "detail-type": z.literal(["Object Created", "Object Deleted"]),
  time: z.iso.datetime(),
  detail: z.object({
    object: z.object({
      key: z.string(),
      size: z.number().default(0),
      etag: z.string().default(""),
      "version-id": z.string().nullish(),
    }),
  }),
});

export interface Notification {
  readonly created: LandedObject[];
  /** The keys that may have lost their current version. The bucket has the last word on that. */
  readonly deleted: string[];
}

/** Reads an S3 event notification, or S3's event on EventBridge. */
export async function readNotification(body: string, landing: LandingBucket): Promise<Notification> {
  const message = JSON.parse(body);
  if (message?.source === "aws.s3") {
    const event = validate(eventBridgeSchema, message, "INVALID_ARGUMENT", "The EventBridge event");
    const { key } = event.detail.object;
    return event["detail-type"] === "Object Deleted"
      ? { created: [], deleted: [key, decodedKey(key)] }
      : { created: [await objectInEvent(event, landing)], deleted: [] };
  }
  const { Records } = validate(notificationSchema, message, "INVALID_ARGUMENT", "The S3 notification");
  const named = (prefix: string): z.infer<typeof recordSchema>[] =>
    Records.filter(({ eventName }) => eventName.startsWith(prefix));
  return {
    created: named("ObjectCreated:").map(({ eventTime, s3: { object } }) => ({
      key: decodedKey(object.key),
      versionId: object.versionId || "null",
      etag: object.eTag,
      size: object.size,
      landedAt: Date.parse(eventTime),
    })),
    deleted: named("ObjectRemoved:").map(({ s3 }) => decodedKey(s3.object.key)),
  };
}

/** Keys arrive form-encoded. */
function decodedKey(key: string): string {
  return percentDecode(key.replaceAll("+", " "));
}

/** AWS does not say whether EventBridge's keys are encoded, so where it would matter the bucket decides. */
async function objectInEvent(
  { time, detail }: z.infer<typeof eventBridgeSchema>,
  landing: LandingBucket,
): Promise<LandedObject> {
  const { key, size, etag, "version-id": versionId } = detail.object;
  const object = { key, size, etag, versionId: versionId || "null", landedAt: Date.parse(time) };
  const decoded = decodedKey(key);
  if (decoded === key) return object;
  for await (const listed of landing.versions(decoded)) {
    if (listed.key !== decoded) break;
    if (listed.versionId === object.versionId && listed.etag === etag) return { ...object, key: decoded };
  }
  return object;
}

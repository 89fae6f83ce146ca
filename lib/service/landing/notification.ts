import { z } from "zod";
import { validate } from "../validation.ts";
import type { LandedObject } from "./landing-bucket.ts";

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

/** The objects that an S3 event notification says were created. */
export function objectsInNotification(body: string): LandedObject[] {
  return validate(notificationSchema, JSON.parse(body), "INVALID_ARGUMENT", "The S3 notification")
    .Records.filter(({ eventName }) => eventName.startsWith("ObjectCreated:"))
    .map(({ eventTime, s3: { object } }) => ({
      // Keys arrive form-encoded.
      key: decodeURIComponent(object.key.replaceAll("+", " ")),
      versionId: object.versionId || "null",
      etag: object.eTag,
      size: object.size,
      landedAt: Date.parse(eventTime),
    }));
}

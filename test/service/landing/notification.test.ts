import { expect, test } from "vitest";
import { objectCreated, objectRemoved } from "../../../lib/local/events.ts";
import { readNotification } from "../../../lib/service/landing/notification.ts";

const read = (message) => readNotification(JSON.stringify(message), undefined);

test("one reading of a notification gives both what was created and what was deleted", async () => {
  const object = { key: "t/a b.csv", versionId: "v1", etag: "e", size: 3, landedAt: 1000 };
  const Records = [...objectCreated(object).Records, ...objectRemoved("t/c+d.csv").Records];
  expect(await read({ Records })).toEqual({ created: [object], deleted: ["t/c+d.csv"] });
  expect(await read({ Event: "s3:TestEvent" })).toEqual({ created: [], deleted: [] });
});

test("a deletion on EventBridge names both spellings of its key", async () => {
  const event = { source: "aws.s3", "detail-type": "Object Deleted", time: "2026-01-01T00:00:00Z" };
  const detail = { object: { key: "t/a+b" } };
  expect(await read({ ...event, detail })).toEqual({ created: [], deleted: ["t/a+b", "t/a b"] });
});

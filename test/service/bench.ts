import { readFileSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { DeltaTable } from "../../lib/delta/table.ts";
import { INBOX_TABLE, LOCK_TABLE, startDynamoDb } from "../../lib/local/dynamodb.ts";
import { FolderBucket } from "../../lib/local/folder-bucket.ts";
import { WorkBucket } from "../../lib/local/work-bucket.ts";
import { cursorAddress } from "../../lib/service/inbox/cursor.ts";
import { registerObjects } from "../../lib/service/inbox/register.ts";
import { findFiles } from "../../lib/service/inbox/reports.ts";
import { drainTable } from "../../lib/service/ingest/drain.ts";
import { Lake } from "../../lib/service/lake.ts";
import { RecordTable } from "../../lib/service/records/record-table.ts";
import { LocalStore } from "../../lib/storage/local.ts";
import { temporaryFolder } from "../storage/temporary-folder.ts";

export const noDeadline = { signal: new AbortController().signal, allowsMore: () => true };

/** The rows of a table, in order of their first column. */
export async function rowsAt(location: string, version?: number) {
  const file = join(temporaryFolder(), "rows.jsonl");
  await (await DeltaTable.open(location, { version })).scan().toFile(file, { format: "jsonl" });
  const rows = readFileSync(file, "utf8")
    .split("\n")
    .filter(Boolean)
    .map((line) => JSON.parse(line));
  return rows.sort((a, b) => Object.values(a)[0] - Object.values(b)[0]);
}

/** A service of real parts whose queues only keep their messages, so that the test decides what runs and when. */
export async function serviceBench(tables = {}) {
  const folder = temporaryFolder();
  const dynamodb = await startDynamoDb();
  onTestFinished(() => dynamodb.close());
  const sent = { wake: [], maintain: [], runJob: [] };
  const events = [];
  const service = {
    settings: { tables },
    landing: new FolderBucket(join(folder, "landing"), join(folder, "versions")),
    lake: new Lake(new LocalStore(join(folder, "lake")), { client: dynamodb.client, tableName: LOCK_TABLE }),
    work: new WorkBucket(join(folder, "work")),
    records: new RecordTable(dynamodb.client, INBOX_TABLE),
    queues: Object.fromEntries(
      Object.keys(sent).map((name) => [name, async (message) => void sent[name].push(message)]),
    ),
    resources: { memoryLimit: 2 ** 28, threads: 1, scratchFolder: join(folder, "scratch"), diskBudget: 2 ** 30 },
    now: Date.now,
    observe: (event) => events.push(event),
  };
  let clock = Date.now();
  const put = async (key, text) => {
    await service.landing.store.put(key, Buffer.from(text));
    return { ...service.landing.current(key), landedAt: clock++ };
  };
  return {
    service,
    dynamodb,
    folder,
    sent,
    events,
    put,
    land: async (files) => {
      const objects = [];
      for (const [key, text] of Object.entries(files)) objects.push(await put(key, text));
      await registerObjects(service, objects);
      return objects;
    },
    drain: (table = "t", through = service) => drainTable(through, table, noDeadline),
    files: async (table = "t") => (await findFiles(service.records, table, { limit: 1000 })).files.reverse(),
    cursor: (table = "t") => service.records.get(cursorAddress(table)),
    rows: (table = "t", version = undefined) => rowsAt(join(folder, "lake", table), version),
    version: async (table = "t") => (await service.lake.log(table).latest())?.version,
  };
}

/** `target` with each call of a method passed through `around`. */
export function intercepted(target, around) {
  return new Proxy(target, {
    get(_, name) {
      if (name === "remembering") return () => intercepted(target.remembering(), around);
      if (typeof target[name] !== "function") return target[name];
      return (...args) =>
        name === "lastSeen" ? target[name](...args) : around(() => target[name](...args), name, args);
    },
  });
}

/** Runs `interfere` once, just before a worker first writes a batch's decision. */
export function whenDeciding({ dynamodb }, interfere) {
  let hasRun = false;
  dynamodb.client.middlewareStack.add((next) => async (call) => {
    if (!hasRun && call.input.Item?.value?.open?.decision) {
      hasRun = true;
      await interfere();
    }
    return next(call);
  });
}

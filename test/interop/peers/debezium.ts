import { spawn } from "node:child_process";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { onTestFinished, vi } from "vitest";

const PATIENCE = { timeout: 120_000, interval: 50 };

/** A connector for the tables in `shop`, and SQL sessions on the same database. `events` are by table, as they were sent. */
export async function startDebezium({ url, folder, connector }) {
  const options = ["-XX:TieredStopAtLevel=1", "-Dorg.slf4j.simpleLogger.defaultLogLevel=error"];
  const source = resolve(import.meta.dirname, "DebeziumPeer.java");
  const child = spawn("java", [...options, "-cp", resolve(".peers/debezium/*"), source, url], {
    stdio: ["pipe", "pipe", "inherit"],
  });
  onTestFinished(() => void child.kill("SIGKILL"));
  const [events, waiting, failures] = [{ items: [], marks: [] }, [], []];
  child.on("close", () => waiting.shift()?.({ error: "Debezium's process has ended." }));
  createInterface({ input: child.stdout }).on("line", (line) => {
    const message = JSON.parse(line);
    if (message.reply) waiting.shift()(message);
    else if (message.failure) failures.push(message.failure);
    else events[message.topic.split(".").at(-1)]?.push(message.event);
  });
  const ask = async (request) => {
    child.stdin.write(`${JSON.stringify(request)}\n`);
    const { reply, error } = await new Promise((resolve) => waiting.push(resolve));
    if (error) throw new Error(error);
    return reply;
  };
  const sql = (text, session = "main") => ask({ sql: text, session });
  await vi.waitFor(() => sql("SELECT 1"), PATIENCE);

  const settings = {
    name: "peer",
    "topic.prefix": "peer",
    "database.hostname": "127.0.0.1",
    "offset.storage": "org.apache.kafka.connect.storage.FileOffsetBackingStore",
    "offset.storage.file.filename": join(folder, "offsets"),
    "poll.interval.ms": "20",
    "skipped.operations": "none",
    "signal.data.collection": "shop.signals",
    "incremental.snapshot.chunk.size": "7",
    ...connector,
  };
  const until = async (holds) => {
    await vi.waitUntil(() => failures.length > 0 || holds(), PATIENCE);
    if (failures.length > 0) throw new Error(failures.join("\n"));
  };
  let marks = 0;
  return {
    sql,
    events,
    until,
    start: () => ask({ start: settings }),
    stop: () => ask({ stop: true }),
    /** Waits until the connector has sent all that is committed. */
    async catchUp() {
      await sql(`INSERT INTO shop.marks VALUES (${++marks})`);
      await until(() => events.marks.some((event) => event.includes(`"after":{"mark":${marks}}`)));
    },
  };
}

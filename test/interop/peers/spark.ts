import { once } from "node:events";
import { request } from "node:http";
import { text } from "node:stream/consumers";
import { inject } from "vitest";

const TAGS = {
  bigint: (value) => BigInt(value),
  number: (value) => Number(value),
  bytes: (value) => new Uint8Array(Buffer.from(value, "hex")),
  map: (entries) => new Map(entries),
};

/**
 * Runs Python in Spark's process and returns what it assigns to `result`. The snippet sees `spark`, `args`, and
 * `rows(dataFrame)`, which gives rows as `sql` does.
 */
async function python(code: string, args?: unknown) {
  const call = request({ socketPath: inject("sparkSocket"), method: "POST", agent: false });
  const [response] = await once(call.end(JSON.stringify({ code, args })), "response");
  const reply = JSON.parse(await text(response), (_, value) =>
    value?.$spark ? TAGS[value.$spark](value.value) : value,
  );
  if (reply.error) throw new Error(reply.error);
  return reply.result;
}

/**
 * A statement's rows, as objects. A bigint is a bigint, binary a Uint8Array and a map a Map. These are text: a decimal
 * at its full scale, a variant as JSON, a date, and a timestamp as 2024-01-31T13:45:00.000000Z (timestamp_ntz lacks the Z).
 */
function sql(statement: string): Promise<Record<string, unknown>[]> {
  return python("result = rows(spark.sql(args))", statement);
}

export const spark = { sql, python };

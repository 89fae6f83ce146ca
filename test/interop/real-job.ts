// The benchmark of the job that users pay for: a file in S3 goes through the synthesized functions, and through a
// Python handler with deltalake. It is here because it needs the interop suite's stack.
import { spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { gzipSync } from "node:zlib";
import { ORDERS } from "../../bench/data-sets.ts";
import { Inputs } from "../../bench/inputs.ts";
import { DeltaTable, queryTables } from "../../lib/index.ts";
import { queueEvent } from "../../lib/local/events.ts";
import { LOOPBACK_AWS } from "../loopback-aws.ts";
import { deployMetered } from "./metered.ts";

Object.assign(process.env, LOOPBACK_AWS);
const inputs = new Inputs(".peers/bench", 1);
const csv = async (name, ids, salt = 0) => readFileSync(await inputs.csv(name, ORDERS.rows(ids, salt)));
const scattered = (salt) => csv(`scattered-${salt}`, `SELECT range * 4000 + ${salt * 61} FROM range(1000)`, salt);
const merging = (vectors) => ({ mode: "merge", keys: ["id"], properties: { "delta.enableDeletionVectors": vectors } });
const tables = { small: {}, large: {}, gzipped: {}, vectors: merging("true"), rewriting: merging("false") };
const [SMALL, BOTH, LARGE] = [["smallIngest"], ["smallIngest", "ingest"], ["ingest"]];

const stack = await deployMetered(
  Object.fromEntries(Object.entries(tables).map(([name, each]) => [name, { ...each, columns: ORDERS.columns }])),
);
const options = JSON.stringify({ ...stack.minio.options, AWS_ENDPOINT_URL: stack.endpoints.s3 });
const python = spawn(".peers/python/bin/python", ["bench/handler.py", options], { stdio: ["pipe", "pipe", "inherit"] });
const answers = createInterface({ input: python.stdout })[Symbol.asyncIterator]();
const answered = async () => {
  if ((await answers.next()).done) throw new Error("The Python handler has stopped.");
};

let landed = 0;
const keyIn = (table, ending = "csv") => `${table}/${landed++}.${ending}`;
const peerLoads = (key, table = key.split("/")[0]) =>
  stack.meter(() => {
    python.stdin.write(
      `${JSON.stringify({ key, table: `s3://lake/peer-${table}`, merges: "keys" in tables[table] })}\n`,
    );
    return answered();
  });

/** The sides take turns at each of some files. */
async function inTurns(table, bodies, functions, { isCold = false, ending = "csv" } = {}) {
  const runs = [];
  for (const body of bodies) {
    const key = keyIn(table, ending);
    if (isCold) for (const name of functions) await stack.restart(name);
    runs.push({ ...(await stack.load(key, body, functions)), peer: await peerLoads(key) });
  }
  return runs;
}

const medianOf = (runs, side) =>
  runs.map((run) => run[side]).sort((a, b) => a.seconds - b.seconds)[Math.floor(runs.length / 2)];
const megabytes = ({ bytes }) => `${(bytes / 1e6).toFixed(bytes < 1e7 ? 2 : 0)} MB`;

function report(work, runs) {
  const [ours, peer] = [medianOf(runs, "ingest"), medianOf(runs, "peer")];
  const cells = [
    `**${(peer.seconds / ours.seconds).toFixed(2)}**`,
    `${ours.seconds.toFixed(2)} s`,
    ours.requests,
    ours.inSequence,
    megabytes(ours),
    ours.gigabyteSeconds.toFixed(1),
    `${peer.seconds.toFixed(2)} s, ${peer.requests} requests, ${megabytes(peer)}`,
  ];
  console.log(`| ${work} | ${cells.join(" | ")} |`);
}

async function checkSameRows(table) {
  const digests = [];
  for (const name of [table, `peer-${table}`]) {
    const t = await DeltaTable.open(`s3://lake/${name}`, { storageOptions: stack.minio.options });
    const sql = `SELECT count(*) || '/' || sum(hash(${Object.keys(ORDERS.columns)})) AS digest FROM t`;
    digests.push((await queryTables(sql, { t }).toArrow()).get(0).digest);
  }
  if (digests[0] !== digests[1]) throw new Error(`The two sides have different rows in ${table}: ${digests}`);
}

const range = (count, from = 0) => Array.from({ length: count }, (_, at) => from + at);
const each = async (numbers, make) => {
  const made = [];
  for (const number of numbers) made.push(await make(number));
  return made;
};

try {
  await answered();
  console.log(`| Work | Speed | Ours | Requests | In sequence | Bytes | GB-seconds | Peer |\n|---|${"--:|".repeat(7)}`);
  const thousands = await each(range(15), (at) => csv(`thousand-${at}`, `FROM range(${at}000, ${at + 1}000)`));
  const small = (await inTurns("small", thousands.slice(0, 12), SMALL)).slice(3);
  report("A CSV of 1,000 rows", small);
  report("The same from a cold start", await inTurns("small", thousands.slice(12), SMALL, { isCold: true }));

  const large = readFileSync(await inputs.file("csv"));
  const name = `A CSV of ${Math.round(large.length / 1e6)} MB`;
  report(name, (await inTurns("large", [thousands[0], large, large, large], BOTH)).slice(1));
  const zipped = [thousands[0], large].map((body) => gzipSync(body));
  const gzipped = await inTurns("gzipped", [...zipped, zipped[1], zipped[1]], BOTH, { ending: "csv.gz" });
  report("The same gzipped", gzipped.slice(1));

  for (const table of ["rewriting", "vectors"])
    for (const at of range(8))
      await inTurns(table, [await csv(`half-million-${at}`, `FROM range(${at * 5e5}, ${(at + 1) * 5e5})`)], LARGE);
  report("1,000 keys into 4M rows, rewriting", await inTurns("rewriting", await each(range(3, 1), scattered), LARGE));
  // The peer rewrites the table each time, so it takes the merges before the measured ones as one.
  const earlier = await each(range(47, 1), scattered);
  for (const body of earlier) await stack.load(keyIn("vectors"), body, LARGE);
  const rows = earlier.map((body, at) => body.subarray(at === 0 ? 0 : body.indexOf("\n") + 1));
  await stack.put("earlier.csv", Buffer.concat(rows));
  await peerLoads("earlier.csv", "vectors");
  report("The fiftieth of those, with vectors", await inTurns("vectors", await each(range(3, 48), scattered), LARGE));
  const cold = await inTurns("vectors", await each(range(3, 51), scattered), LARGE, { isCold: true });
  report("The same from a cold start", cold);
  for (const table of Object.keys(tables)) await checkSameRows(table);

  // What the estimate of the bill rests on: an hour of a table that gets a file a minute, and an hour of an idle one.
  const maintain = () => stack.run(["maintain"], queueEvent([{ table: "small" }]));
  await maintain();
  for (const at of range(60)) await stack.load(keyIn("small"), thousands[at % thousands.length], SMALL);
  const counted = { register: medianOf(small, "register"), ingest: medianOf(small, "ingest") };
  counted["maintain, after 60 loads"] = await maintain();
  await maintain();
  counted["maintain, unchanged"] = await maintain();
  counted["sweep, of 5 tables"] = await stack.run(["register"], { task: "sweep" });
  console.table(counted);
} finally {
  python.kill();
  await stack.destroy();
}

/** Plays one story on the product and on the model, and judges the lake after each step. */

import { mkdtempSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { checkChanges, checkComputed, checkQuarantine, checkReports, checkRows, Violation } from "./judge.ts";
import { drain } from "./model/load.ts";
import { areSame } from "./model/rows.ts";
import { newTable, restorable, Unspecified } from "./model/table.ts";
import { COMPUTED, entryOf, resolve } from "./settings.ts";
import { STEPS } from "./steps.ts";
import { Deployment } from "./world/deployment.ts";
import { Observer } from "./world/observer.ts";

/** Gives what the story `reached`, and its `failure` if it has one: { kind, step, message }. */
export async function play(story, parent) {
  const folder = mkdtempSync(join(parent, "story-"));
  const stage = stageOf(story, folder);
  let at = 0;
  try {
    for (; at < story.steps.length; at++) await playStep(stage, story.steps[at]);
    return { reached: [...stage.reached] };
  } catch (error) {
    if (error instanceof Unspecified) return { reached: [...stage.reached, `ended at ${error.message}`] };
    const errors = new Set(
      stage.deployment.errors.map((each) => `\nThe service reported: ${each.code ? each.message : each.stack}`),
    );
    const message = (error instanceof Violation ? error.message : error.stack) + [...errors].join("");
    const kind = `${story.steps[at].do}: ${error.aspect ?? error.code ?? "crash"}`;
    return { reached: [...stage.reached], failure: { kind, step: at, message } };
  } finally {
    rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
  }
}

function stageOf(story, folder) {
  const deployment = new Deployment(folder, story);
  const knobs = {
    t: story.t,
    ...(story.u && { u: { ...story.u, preset: story.t.preset, delivery: story.t.delivery } }),
  };
  const lake = { known: 0 };
  const tables = Object.entries(knobs).map(([name, own]) => newTable(name, resolve(own), lake));
  const configure = () =>
    deployment.configure({
      ...(!knobs.t.entry && { t: entryOf(resolve(knobs.t)) }),
      ...(knobs.u && { u: { ...entryOf(resolve(knobs.u)), source: ["t/**"] } }),
      ...Object.fromEntries(
        (story.computed ?? []).map((name) => [
          name,
          { ...COMPUTED[name], ...(knobs.t.readers && { readers: knobs.t.readers }) },
        ]),
      ),
    });
  configure();
  const landings = [];
  const observer = new Observer(deployment, landings);
  return {
    story,
    deployment,
    observer,
    knobs,
    configure,
    tables,
    landed: [],
    landings,
    seenOf: {},
    reached: new Set(),
  };
}

async function playStep(whole, step) {
  const { deployment, observer, tables, landed, seenOf, story } = whole;
  const { applies = () => true, act, expect, check } = STEPS[step.do];
  const table = tables.find(({ name }) => name === step.table) ?? tables[0];
  const stage = { ...whole, table, files: landed.filter(({ at }) => table.states[at]), notes: {} };
  if (!applies(stage, step)) return;
  const before = {
    seenOf: { ...seenOf },
    rows: table.rows,
    states: { ...table.states },
    counts: { ...deployment.counts },
  };
  for (const each of tables) Object.assign(each, { mentions: {}, hasLoaded: false });

  deployment.errors = [];
  deployment.killIn = step.kill ?? Infinity;
  const reply = await act(stage, step);
  // The engine reads the real clock, which must not be behind a landing.
  while (Date.now() <= whole.landings.at(-1)) await sleep(1);
  await deployment.work();
  const job = await deployment.job(reply);
  const succeeded = job ? job.state === "succeeded" : !(reply?.status >= 400);
  for (const { name } of tables)
    seenOf[name] = { ...(await observer.table(name)), reports: await observer.reports(name), succeeded };

  const shouldSucceed = expect?.({ ...stage, seen: seenOf[table.name] }, step) ?? true;
  if (job && job.state !== "succeeded" && job.state !== "failed")
    throw new Violation("never ends", `The job is ${job.state}.`);
  if (shouldSucceed && !succeeded) throw new Violation("refused", `It failed: ${job?.error?.message ?? reply.detail}`);
  if (!shouldSucceed && succeeded) throw new Violation("not refused", "It succeeded, and should have been refused.");
  for (const each of tables) {
    drain(each, seenOf[each.name]);
    await judgeTable(whole, each, before.seenOf[each.name], seenOf[each.name]);
    mark(each, seenOf[each.name]);
  }
  for (const name of story.computed ?? []) checkComputed(name, tables[0], await observer.table(name));
  await check?.(stage, step);
  noteReached(stage, step, before, succeeded);
}

async function judgeTable({ observer, landed }, table, before, seen) {
  checkReports(table, landed, seen);
  checkRows(table, seen);
  if (table.hasLoaded) table.lags = false;
  if (!table.lags) checkQuarantine(table, seen, await observer.table(`${table.name}/_alluvium/rejects`));
  if (!table.settings.changeFeed || !(before?.version < seen.version) || table.marks.length === 0) return;
  const changes = await observer.changes(table.name, before.version + 1, seen.version);
  if (changes) checkChanges(table.name, before, seen, changes);
}

/** Keeps what the table is at this version, for a restore. */
function mark(table, { version }) {
  if (!table.stored) return;
  const isNew = table.marks.at(-1)?.version !== version;
  if (table.hasLoaded) table.mayHaveStoredOthers = false;
  else if (isNew && JSON.stringify(table.settings) !== JSON.stringify(table.stored)) table.mayHaveStoredOthers = true;
  if (!isNew) table.marks.pop();
  table.marks.push({ ...restorable(table), states: { ...table.states }, version });
}

/** Names what a step has really done, so that a test can tell that the stories are not vacuous. */
function noteReached({ table, story, deployment, reached }, step, before, succeeded) {
  const changedRows = !areSame(before.rows, table.rows);
  const name = [step.do, step.verb, step.by, step.landed && "landed"].filter(Boolean).join(" ");
  reached.add(!succeeded ? `${name} refused` : changedRows ? `${name} changed rows` : name);
  for (const knob of Object.keys(step.set ?? {})) reached.add(`change of ${knob}`);
  for (const [at, state] of Object.entries(table.states)) if (state !== before.states[at]) reached.add(`file ${state}`);
  for (const [counted, count] of Object.entries(deployment.counts))
    if (count > before.counts[counted]) reached.add(counted);
  for (const guard of table.guards) reached.add(`guard against ${guard}`);
  if (!changedRows) return;
  if (step.files && table.settings.mayEmpty && step.files.every(({ rows }) => rows.length === 0))
    reached.add("emptied by a header");
  for (const [knob, value] of Object.entries(table.settings))
    if (value) reached.add(["mode", "preset", "check"].includes(knob) ? `with ${value}` : `with ${knob}`);
  for (const other of [...(story.computed ?? []), ...(story.u ? ["a second table"] : [])]) reached.add(`with ${other}`);
}

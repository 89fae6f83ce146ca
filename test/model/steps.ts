/**
 * Each kind of step, for the product and for the model.
 *
 * - `applies` says whether the step means anything now. One that does not is skipped.
 * - `act` does it to the product, and may return the reply that names a job.
 * - `expect` does it to the model, once the product has come to rest. For a job, it returns whether that should succeed.
 * - `check` holds the product to what this kind of step promises, beyond the laws.
 *
 * Each gets the stage of play.ts, with the step's `table` and the `files` that this table knows.
 */

import { executeSql } from "../../lib/index.ts";
import { objectCreated, objectRemoved } from "../../lib/local/events.ts";
import { tracesOf } from "../delta/traces.ts";
import { checkApplied, checkNoTrace, checkOthersStay, checkPlan } from "./judge.ts";
import { land, landMarker } from "./model/load.ts";
import { isIgnored } from "./model/read.ts";
import { applySettings, canRereadCode, drop, needsRebuild } from "./model/settings-changes.ts";
import { Unspecified } from "./model/table.ts";
import { changeByHand, erase, rebuild, replay, restore, retry, retryAwaiting, unload } from "./model/undo.ts";
import { MARKER, resolve } from "./settings.ts";
import { keyOf, personOf, textOfFile } from "./world/bucket.ts";

const post = ({ deployment, table }, path, body = {}) => deployment.api("POST", `/tables/${table.name}/${path}`, body);

async function planOf({ deployment, table }) {
  const { killIn } = deployment;
  deployment.killIn = Infinity;
  const reply = await deployment.api("POST", "/plans", { table: table.name });
  await deployment.drain();
  deployment.killIn = killIn;
  return (await deployment.job(reply)).metrics.tables[0];
}

const versionsOf = ({ files }, { name, version }) =>
  files.filter((file) => file.name === name).filter((_, at) => at + 1 === (version ?? at + 1));

const waivedBy = ({ table, knobs }, { waive }) => (waive && !knobs.t.entry ? table.settings.check : undefined);

const dismissable = ({ table, files }) =>
  files.find(
    (file) => table.states[file.at] === "rejected" && files.findLast(({ name }) => name === file.name) === file,
  );

const markOf = ({ table }, { back }) => table.marks.slice(0, -1).at(-back) ?? table.marks.slice(0, -1)[0];

/** A key of its own on a keyed table, and one that collides on any other. */
const idByHand = ({ table }, { verb, id }) => (verb === "insert" && table.stored.keys ? 9 : id);

const idsIn = ({ rows }) => rows.map((row) => Number(row.split(",")[1]));

/** Whether two tables have always taken the same rows of the same files. */
const takeSameRows = ({ story }) =>
  [story.t, ...story.steps.map(({ set = {} }) => set)].every(({ where, ignore }) => !where && !ignore);

/** A row that was inserted by hand has no `who`, and a redacted part is in no later delivery. */
const erasureOf = ({ tables, story }, { id, by, landed }) => ({
  where: by === "who" && !tables.some((each) => each.hasInserts) ? `who = '${personOf(id)}'` : `id = ${id}`,
  landed: landed && !story.t.delivery,
});

export const STEPS = {
  land: {
    act({ deployment, story, landed, landings, notes }, { files, marker }) {
      const put = (key, text) => {
        const object = deployment.bucket.put(key, text);
        landings.push(object.landedAt);
        return object;
      };
      const objects = files.map((file) => put(keyOf(file.name, story.t), textOfFile(file, story.t)));
      notes.files = files.map((file, at) => ({
        ...file,
        at: objects[at].landedAt,
        text: objects[at].etag,
        isBlank: objects[at].size === 0,
      }));
      landed.push(...notes.files);
      if (marker && story.t.delivery) objects.push(put(`t/${marker}/${MARKER}`, ""));
      deployment.send("register", ...objects.map(objectCreated));
    },
    expect({ tables, story, landed, landings, notes, seenOf }, { marker }) {
      const isStanding = (file) => !file.isDeleted && landed.findLast(({ name }) => name === file.name) === file;
      const standing = landed.filter((file) => file.name.startsWith(`${marker}/`) && isStanding(file));
      for (const table of tables) {
        for (const file of notes.files) land(table, file);
        if (marker && story.t.delivery) landMarker(table, landings.at(-1), standing, seenOf[table.name]);
      }
    },
  },

  remove: {
    applies: ({ landed }, { name }) => landed.some((file) => file.name === name && !file.isDeleted),
    act({ deployment, story }, { name }) {
      deployment.bucket.delete(keyOf(name, story.t));
      deployment.send("register", objectRemoved(keyOf(name, story.t)));
    },
    expect({ tables, landed, seenOf }, { name }) {
      const all = landed.filter((file) => file.name === name);
      for (const file of all) file.isDeleted = true;
      for (const table of tables.filter(({ settings }) => settings.onDelete)) {
        const seen = seenOf[table.name];
        const versions = all.filter(({ at }) => table.states[at]);
        const stays = versions.every(({ at }) => seen.reports[at]?.state === table.states[at]);
        if (!(stays && isIgnored({ name }, table.settings))) unload(table, versions, stays, seen);
      }
    },
  },

  change: {
    applies: ({ table, story }, { set }) => !set.entry || (table.stored && !table.mayHaveStoredOthers && !story.u),
    act({ table, knobs, configure }, { set }) {
      knobs.t = { ...knobs.t, entry: undefined, ...set };
      for (const name of Object.keys(set)) knobs.t[name] ??= undefined;
      table.settings = set.entry ? table.stored : resolve(knobs.t);
      configure();
    },
  },

  deploy: {
    async act({ deployment }) {
      await deployment.deploy();
    },
  },

  apply: {
    applies: ({ table }) => table.stored,
    async act(stage, { rebuild, force }) {
      stage.notes.plan = await planOf(stage);
      return post(stage, "apply", { rebuild, force });
    },
    expect({ table, files, seen, notes }, step) {
      checkPlan(notes.plan, needsRebuild(table));
      return applySettings(table, files, step, seen);
    },
    async check(stage) {
      const { table, seenOf } = stage;
      if (seenOf[table.name].succeeded) checkApplied(table, seenOf[table.name], await planOf(stage));
    },
  },

  text: {
    applies: ({ table, knobs }) => canRereadCode(table) && !knobs.t.entry && table.rows.length > 0,
    act(stage) {
      STEPS.change.act(stage, { set: { codeIsText: true } });
      return post(stage, "apply");
    },
    expect: ({ table, seen }) => rebuild(table, [], false, seen, true),
  },

  refresh: {
    applies: ({ story, table }) => story.computed && table.stored,
    act: ({ deployment, story }) => deployment.api("POST", `/tables/${story.computed[0]}/refresh`),
  },

  drop: {
    applies: ({ table, knobs }) => table.stored && !knobs[table.name].entry,
    act: (stage) => post(stage, "drop"),
    expect({ table, story }) {
      if (story.computed && table.name === "t") return false;
      drop(table);
      return true;
    },
  },

  retry: {
    applies: ({ table }) => Object.values(table.states).includes("rejected"),
    act: (stage, step) => post(stage, "files/retry", { waive: waivedBy(stage, step) && [waivedBy(stage, step)] }),
    expect: (stage, step) => retry(stage.table, stage.files, waivedBy(stage, step)),
  },

  dismiss: {
    applies: (stage) => !stage.story.t.delivery && dismissable(stage),
    act: (stage) =>
      post(stage, "files/dismiss", { key: keyOf(dismissable(stage).name, stage.story.t) }).then(({ status }) => ({
        status,
      })),
    expect(stage) {
      stage.table.dismissed = [...stage.table.dismissed, dismissable(stage)];
    },
  },

  know: {
    act({ deployment }, { most }) {
      const text = `n\n${Array.from({ length: most }, (_, at) => at + 1).join("\n")}\n`;
      deployment.send("register", objectCreated(deployment.bucket.put(`seqs/${deployment.now()}.csv`, text)));
    },
    expect({ table, files }, { most }) {
      table.lake.known = Math.max(table.lake.known, most);
      retryAwaiting(table, files);
    },
  },

  replay: {
    applies: ({ table }) => table.stored,
    // One job takes one batch, and says where the next begins.
    async act(stage, _, next) {
      const reply = await post(stage, "files/replay", { next });
      await stage.deployment.work();
      const { metrics } = (await stage.deployment.job(reply)) ?? {};
      return metrics?.next ? STEPS.replay.act(stage, _, metrics.next) : reply;
    },
    expect: ({ table, seen }) => replay(table, seen),
  },

  unload: {
    applies: (stage, step) => versionsOf(stage, step).length > 0,
    act(stage, step) {
      const id = step.version && stage.seenOf[stage.table.name].reports[versionsOf(stage, step)[0].at].id;
      return post(stage, "files/unload", { key: keyOf(step.name, stage.story.t), id });
    },
    expect: (stage, step) => unload(stage.table, versionsOf(stage, step), !stage.seen.succeeded, stage.seen),
  },

  rebuild: {
    applies: ({ files }) => files.length > 0,
    act: (stage, { force }) => post(stage, "rebuilds", { force }),
    expect: ({ table, files, seen }, { force }) => rebuild(table, files, force, seen),
  },

  restore: {
    applies: markOf,
    async act(stage, step) {
      const { version } = markOf(stage, step);
      if (step.by === "api") return post(stage, "operations", { type: "restore", version });
      const table = await stage.observer.open(stage.table.name);
      return table.restore({ version }).then(
        () => undefined,
        (error) => ({ status: 400, detail: error.message }),
      );
    },
    expect(stage, step) {
      const { table, files, seen, knobs } = stage;
      const mark = markOf(stage, step);
      if (!seen.succeeded) return !mark.isVacuumed;
      if (seen.version === table.marks.at(-1).version) throw new Unspecified("a restore that commits nothing");
      restore(table, mark, files, seen);
      if (table.settings.codeIsText && table.codeType !== "string")
        throw new Unspecified("a restore to before a column became text");
      if (knobs[table.name].entry && table.mayHaveStoredOthers) throw new Unspecified("a restore of unknown settings");
      if (knobs[table.name].entry) table.settings = table.stored;
      return true;
    },
  },

  compact: {
    applies: ({ table }) => table.stored,
    act({ deployment, tables, story }) {
      for (const table of [...tables.map(({ name }) => name), ...(story.computed ?? [])])
        deployment.send("maintain", { table });
    },
    expect({ tables }) {
      for (const table of tables) table.lags = false;
    },
  },

  vacuum: {
    applies: ({ table }) => table.stored,
    async act({ observer, table }) {
      await (await observer.open(table.name)).vacuum({ retain: "0s", force: true });
      for (const mark of table.marks.slice(0, -1)) mark.isVacuumed = true;
    },
  },

  erase: {
    applies: (stage, { id }) =>
      stage.table.rows.some((row) => row.id === id) && (!stage.story.u || takeSameRows(stage)),
    async act(stage, step) {
      if (stage.story.computed?.includes("states")) stage.notes.states = (await stage.observer.table("states")).rows;
      return post(stage, "erasures", erasureOf(stage, step));
    },
    expect(stage, step) {
      const { table, tables, landed } = stage;
      const holders = landed.filter((file) => idsIn(file).includes(step.id) && !isIgnored(file, table.settings));
      const isFed = (other) => other.stored && (holders.length > 0 || other.rows.some(({ id }) => id === step.id));
      for (const each of tables) if (each === table || isFed(each)) erase(each, step.id);
      for (const file of erasureOf(stage, step).landed ? holders : []) {
        file.isRedacted = true;
        const versions = landed.filter(({ name }) => name === file.name);
        for (const each of versions.at(-1) === file ? versions : []) each.isDeleted = true;
      }
      return true;
    },
    async check(stage, step) {
      const { deployment, observer, notes, table } = stage;
      const [word, { landed }] = [personOf(step.id), erasureOf(stage, step)];
      const isKept = (path) => path.startsWith("scratch") || (!landed && path.startsWith("work/redacted"));
      const isOwn = (key) => !isIgnored({ name: key.replace(/\.\w+$/, "") }, table.settings);
      checkNoTrace(word, [
        ...(await tracesOf(word, deployment.folder, (path) => !isKept(path))),
        ...(landed ? deployment.bucket.holding(word).filter(isOwn) : []),
      ]);
      // A history that lacks the column starts again if its source has been updated by hand.
      if (notes.states && !table.hasUpdates)
        checkOthersStay("states", step.id, notes.states, (await observer.table("states")).rows);
    },
  },

  hand: {
    applies(stage, step) {
      const { stored, rows, erased } = stage.table;
      if (!stored || (stored.mode === "snapshot" && stored.history)) return false;
      const isThere = rows.some(({ id }) => id === idByHand(stage, step));
      if (step.verb !== "insert") return isThere;
      return !stored.history && stored.preset !== "debezium" && !(stored.keys && isThere) && !erased.includes(step.id);
    },
    async act(stage, step) {
      const { deployment, table } = stage;
      const id = idByHand(stage, step);
      const statements = {
        delete: `DELETE FROM t WHERE id = ${id}`,
        update: `UPDATE t SET v = 'h' WHERE id = ${id}`,
        insert: `INSERT INTO t (id, v, p, seq) VALUES (${id}, 'h', 'x', 1)`,
      };
      await executeSql(statements[step.verb], {
        tables: { t: deployment.location(table.name) },
        engine: deployment.engine,
      });
    },
    expect: (stage, step) => changeByHand(stage.table, step.verb, idByHand(stage, step)),
  },
};

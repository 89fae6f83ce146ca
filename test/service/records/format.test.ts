// test/interop/upgrade.test.ts goes on from what each release really stores. These are the shapes that it cannot stop at.
import { expect, it } from "vitest";
import { afterRestores, loadsOf } from "../../../lib/service/inbox/file-state.ts";
import { FORMAT, inPresentFormat } from "../../../lib/service/records/format.ts";

const migrated = (name, value) => inPresentFormat(value, 1, name, "It");
const manifest = (value) => migrated("batches/t/1.manifest.x", { files: [{ id: "a" }], ...value });
const verdict = (value) => migrated("batches/t/1.verdict.x", value);

it("gives a loaded file one entry in the ledger for each of its deliveries, and other files none", () => {
  const deliveries = [{ id: "m" }, { id: "n" }];
  const part = migrated("file#x", { state: "loaded", version: 3, hasLineage: true, deliveries });
  expect(loadsOf(part)).toEqual(deliveries.map((delivery) => ({ readings: [], hasLineage: true, delivery })));
  for (const state of ["pending", "waiting", "rejected", "duplicate"])
    expect(loadsOf(migrated("file#x", { state }))).toEqual([]);
});

it("keeps a file's earlier states, for a restore to bring back", () => {
  const file = migrated("file#x", { state: "unloaded", changedIn: 5, earlier: [{ state: "loaded", since: 3 }] });
  const restoredTo = (to) => afterRestores(file, [{ at: 6, to }]).state;
  expect([loadsOf(file), restoredTo(5), restoredTo(4), restoredTo(2)]).toEqual([[], "unloaded", "loaded", "undone"]);
});

it("names the kind of each queue entry and open batch", () => {
  expect([{}, { isJob: true }, { isDelivery: true }].map((entry) => migrated("pending#t", entry))).toEqual(
    ["file", "job", "delivery"].map((kind) => ({ kind })),
  );
  expect(manifest({})).toMatchObject({ kind: "load", files: [{ id: "a" }] });
  expect(manifest({ correction: { type: "rebuild", job: "j" } })).toMatchObject({ kind: "job", job: "j" });
  expect(manifest({ isOvertaken: true })).toMatchObject({ kind: "refusal", outcome: { state: "deferred" } });
});

it("keeps what a decided batch does to other files", () => {
  expect(verdict({ moved: true })).toEqual({ kind: "moved" });
  const changes = [
    { id: "a", key: "k", state: "unloaded" },
    { id: "b", key: "k", reason: "Why." },
  ];
  expect(verdict({ outcomes: [], changes }).changes).toMatchObject([
    { id: "a", type: "corrected", result: { state: "unloaded" } },
    { id: "b", type: "noted", reason: "Why." },
  ]);
});

it("refuses a later format", () => {
  expect(() => inPresentFormat({}, FORMAT + 1, "cursors", "The cursor")).toThrow(/The cursor .* Upgrade Alluvium/);
});

import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { AlluviumError } from "../../lib/errors.ts";
import { dispatch } from "../../lib/service/api/dispatch.ts";
import { S3Landing } from "../../lib/service/landing/s3-landing.ts";
import { connectS3 } from "../../lib/storage/s3.ts";
import { actionsOf } from "../delta/tables.ts";
import { refusal, storeServedBy } from "../storage/fake-s3.ts";
import { intercepted, noDeadline, serviceBench } from "./bench.ts";

const get = async (service, routeKey) =>
  JSON.parse((await dispatch(service, { routeKey, parameters: { table: "t" }, query: {} }, noDeadline.signal)).body);

/** More attempts than it takes to reject a file that kills its workers. */
async function expectToWait(bench, through, cause) {
  for (let attempt = 0; attempt < 7; attempt++) await expect(bench.drain("t", through)).rejects.toThrow(cause);
  const message = expect.stringMatching(cause);
  expect((await get(bench.service, "GET /tables/{table}/files")).files[0]).toMatchObject({
    state: "pending",
    reason: message,
  });
  expect((await get(bench.service, "GET /tables/{table}")).backlog).toMatchObject({ files: 1, problem: { message } });
}

async function landingThat(reply) {
  return new S3Landing(connectS3({ endpoint: (await storeServedBy(reply)).endpoint }), "landing");
}

test.each([
  [400, "KMS.DisabledException"],
  [400, "KMS.ThrottlingException"],
  [403, "AccessDenied"],
])("a file waits out a %i %s, and then loads", async (status, code) => {
  const bench = await serviceBench();
  await bench.land({ "t/a.csv": "id\n1\n" });
  await expectToWait(bench, { ...bench.service, landing: await landingThat(refusal(status, code)) }, code);
  await bench.drain();
  expect(await bench.files()).toMatchObject([{ state: "loaded" }]);
  expect((await get(bench.service, "GET /tables/{table}")).backlog).toMatchObject({ files: 0, problem: null });
});

test("an archived file is set aside with advice about Glacier", async () => {
  const bench = await serviceBench();
  await bench.land({ "t/a.csv": "id\n1\n" });
  await bench.drain("t", { ...bench.service, landing: await landingThat(refusal(403, "InvalidObjectState")) });
  expect(await bench.files()).toMatchObject([
    { state: "rejected", reason: expect.stringMatching(/Glacier.*retry it/) },
  ]);
});

const noSpace = Object.assign(new Error("ENOSPC: no space left on device, write"), {
  code: "ENOSPC",
  syscall: "write",
});
const noSpill = new AlluviumError("ENGINE_FAILED", "Out of Memory Error: failed to offload data block", {
  retryable: true,
});

test.each([
  ["a shared disk that is full", noSpace, { sharesDisk: true }, /disk is full/],
  ["a disk with less room than was planned for", noSpill, { diskBudget: 2 ** 60 }, /disk is full or too low/],
  ["a lack of file descriptors", Object.assign(new Error("EMFILE"), { syscall: "open" }), {}, /EMFILE/],
])("a file waits out %s", async (_, error, resources, cause) => {
  const bench = await serviceBench();
  await bench.land({ "t/a.csv": "id\n1\n" });
  const landing = intercepted(bench.service.landing, () => Promise.reject(error));
  await expectToWait(
    bench,
    { ...bench.service, landing, resources: { ...bench.service.resources, ...resources } },
    cause,
  );
  await bench.drain();
  expect(await bench.rows()).toEqual([{ id: 1 }]);
});

test("a file that fills a disk which it has to itself is too large", async () => {
  const bench = await serviceBench();
  await bench.land({ "t/a.csv": "id\n1\n" });
  const landing = intercepted(bench.service.landing, () => Promise.reject(noSpace));
  await bench.drain("t", { ...bench.service, landing, resources: { ...bench.service.resources, diskBudget: 2 ** 20 } });
  expect(await bench.files()).toMatchObject([{ state: "rejected", reason: expect.stringContaining("Split the file") }]);
});

test("a merge waits for a damaged data file, which its report names", async () => {
  const bench = await serviceBench({ t: { mode: "merge", keys: ["id"] } });
  await bench.land({ "t/a.csv": "id,name\n1,a\n2,b\n" });
  await bench.drain();
  const [{ path }] = actionsOf(join(bench.folder, "lake/t"), 0, "add");
  const [file, sound] = [join(bench.folder, "lake/t", path), readFileSync(join(bench.folder, "lake/t", path))];
  writeFileSync(file, Buffer.from(sound).fill(0, 4, 60));
  await bench.land({ "t/b.csv": "id,name\n2,c\n" });
  await expectToWait(bench, bench.service, new RegExp(path));
  writeFileSync(file, sound);
  await bench.drain();
  expect(await bench.rows()).toEqual([
    { id: 1, name: "a" },
    { id: 2, name: "c" },
  ]);
});

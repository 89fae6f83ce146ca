import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { DeltaTable, writeDelta } from "../../lib/index.ts";
import { failure } from "../delta/tables.ts";
import { startLakeFs } from "./peers/lakefs.ts";
import { python } from "./peers/python.ts";

let lakefs: Awaited<ReturnType<typeof startLakeFs>>;
beforeAll(async () => {
  lakefs = await startLakeFs();
});
afterAll(() => lakefs?.stop());

test("each Delta commit is one lakeFS commit, with its data files, and leaves no branch behind", async () => {
  const options = { mode: "append", storageOptions: lakefs.options };
  for (const id of [1, 2]) await writeDelta(`${lakefs.root}/orders`, [{ id }], options);
  const { log, staged } = lakefs.branches.get("main");
  expect(log.filter(({ message }) => message.startsWith("Delta"))).toEqual(
    [0, 1].map((version) => ({
      message: `Delta commit ${version} of orders`,
      changed: [expect.stringMatching(/^orders.part-.*parquet$/), expect.stringContaining(`0${version}.json`)],
    })),
  );
  expect([staged.size, [...lakefs.branches.keys()]]).toEqual([0, ["main"]]);
});

test("lakeFS's own client makes the same calls of the stand-in, and branches a table that we wrote", async () => {
  const storageOptions = lakefs.options;
  await writeDelta(`${lakefs.root}/t`, [{ id: 1 }], { storageOptions });
  const calls = `
import lakefs_sdk as sdk, tempfile
from lakefs_sdk.client import LakeFSClient
client = LakeFSClient(sdk.Configuration(host=args["endpoint"] + "/api/v1", username=args["access_key_id"], password=args["secret_access_key"]))
def change(branch, text):
    client.branches_api.create_branch("lake", sdk.BranchCreation(name=branch, source="main", hidden=True))
    with tempfile.NamedTemporaryFile() as file:
        file.write(text); file.flush()
        client.objects_api.upload_object("lake", branch, "note", content=file.name)
    client.commits_api.commit("lake", branch, sdk.CommitCreation(message="A note", allow_empty=True))
def merge(branch):
    try: return bool(client.refs_api.merge_into_branch("lake", branch, "main", sdk.Merge(squash_merge=True, allow_empty=True)).reference)
    except sdk.ApiException as error: return error.status
change("first", b"one"); change("trial", b"two")
merges = [merge("first"), merge("trial")]
client.branches_api.delete_branch("lake", "first")
client.objects_api.delete_object("lake", "trial", "note")
client.commits_api.commit("lake", "trial", sdk.CommitCreation(message="No note"))
[commit] = [each for each in client.objects_api.list_objects("lake", "trial", prefix="t/_delta_log/", delimiter="/").results if each.path_type == "object"]
size = client.objects_api.stat_object("lake", "trial", commit.path).size_bytes
result = [merges, size > 0, client.objects_api.get_object("lake", "trial", commit.path, range="bytes=2-11").decode()]`;
  expect(await python(calls, storageOptions)).toEqual([[true, 409], true, "commitInfo"]);

  await writeDelta("lakefs://lake/trial/t", [{ id: 2 }], { mode: "append", storageOptions });
  const count = async (branch) =>
    (await (await DeltaTable.open(`lakefs://lake/${branch}/t`, { storageOptions })).detail()).numRows;
  expect([await count("main"), await count("trial")]).toEqual([1, 2]);
});

test("AWS's keys in the environment are never sent to lakeFS", async () => {
  const opening = DeltaTable.open(`${lakefs.root}/t`, { storageOptions: { endpoint: lakefs.options.endpoint } });
  await expect(opening).rejects.toMatchObject(failure("INVALID_ARGUMENT", /Give all three/));
});

test("a hook's refusal fails a checkpoint and a commit, and leaves Iceberg behind with a warning", async () => {
  const [location, storageOptions] = [`${lakefs.root}/hooked`, lakefs.options];
  const properties = { "delta.universalFormat.enabledFormats": "iceberg" };
  const append = () => writeDelta(location, [{ id: 1 }], { mode: "append", storageOptions, properties });
  await append();
  const warned = vi.spyOn(process, "emitWarning").mockImplementation(() => {});
  onTestFinished(() => {
    warned.mockRestore();
    lakefs.hooks.refuses = () => false;
  });
  const refusal = failure("STORAGE_FAILED", /A lakeFS hook refused it.*pre-merge hook aborted/);
  lakefs.hooks.refuses = (path) => /checkpoint|metadata\.json/.test(path);
  await expect((await DeltaTable.open(location, { storageOptions })).checkpoint()).rejects.toMatchObject(refusal);
  expect(await append()).toMatchObject({ version: 1 });
  expect(warned.mock.calls).toEqual([[expect.stringContaining("A lakeFS hook refused it")]]);
  lakefs.hooks.refuses = (path) => /\d\.json$/.test(path);
  await expect(append()).rejects.toMatchObject(refusal);
});

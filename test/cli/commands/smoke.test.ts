import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { alluvium, startDev } from "../../local/command.ts";
import { temporaryFolder } from "../../storage/temporary-folder.ts";

test("smoke passes against dev again and again, and names the step that fails", async () => {
  const cwd = temporaryFolder();
  writeFileSync(join(cwd, "alluvium.yaml"), "tables: { keyed: { mode: merge, keys: [id] } }");
  const { url, stop } = await startDev(cwd);
  const smoke = (...args) => alluvium(cwd, "smoke", "--api", url, ...args);
  expect(await smoke()).toMatchObject({ code: 0, stdout: expect.stringMatching(/^(ok .*\n){6}$/) });
  expect(JSON.parse((await smoke("--json")).stdout).steps).toHaveLength(6);
  expect(await smoke("--table", "keyed")).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/failed {2}load it\n.*rejected/),
  });
  await stop("SIGKILL");
  expect(await smoke()).toMatchObject({ code: 1, stderr: expect.stringContaining("did not answer") });
});

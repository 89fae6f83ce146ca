import { execFileSync } from "node:child_process";
import { readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, test } from "vitest";
import { temporaryFolder } from "../storage/temporary-folder.ts";

test("the examples in the library's manual run, and print what they say", () => {
  const folder = temporaryFolder();
  const blocks = [...readFileSync("docs/library.md", "utf8").matchAll(/^```ts\n(.*?)^```/gms)].map(([, code]) => code);
  writeFileSync(
    join(folder, "main.mts"),
    blocks.join("").replace('"alluvium"', JSON.stringify(resolve("lib/index.ts"))),
  );
  symlinkSync(resolve("node_modules"), join(folder, "node_modules"));
  const printed = execFileSync(process.execPath, ["--import", "tsx", "main.mts"], {
    cwd: folder,
    encoding: "utf8",
    env: { ...process.env, NO_COLOR: "1" },
  });
  expect(printed.split("\n")).toEqual(expect.arrayContaining(["1 2", "RENAME COLUMN 2", "CONSTRAINT_VIOLATED false"]));
});

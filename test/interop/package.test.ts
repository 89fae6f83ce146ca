import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { expect, onTestFinished, test } from "vitest";
import manifest from "../../package.json" with { type: "json" };
import { temporaryFolder } from "../storage/temporary-folder.ts";

const pinned = (name) => `${name}@${manifest.devDependencies[name]}`;

const PROGRAM = `
import { tableFromArrays } from "apache-arrow";
import { DeltaTable, loadFiles, writeDelta } from "alluvium";
const written = await writeDelta("./t", tableFromArrays({ id: Int32Array.of(1, 2) }), { mode: "append" });
await writeDelta("./t", [{ id: 0 }], { mode: "append" });
await loadFiles("./t", ["a.csv"], { mode: "append" });
const table = await DeltaTable.open("./t");
await writeDelta("./copy", await table.scan({ where: "id > 0" }).toArrow());
await writeDelta("./lists", tableFromArrays({ list: [[1], [2]], text: ["a", "b"] }));
const rows: number = (await (await DeltaTable.open("./copy")).scan<{ id: number }>().toArray()).reduce((sum, { id }) => sum + id, 0);
// @ts-expect-error The types must be real, and not any.
const wrong: string = written.version;
const azure = await DeltaTable.open("az://a/b").catch((error: Error) => error.message);
console.log(JSON.stringify([wrong, rows, azure]));
`;

const APP = `
import { App, Stack } from "aws-cdk-lib";
import { Lakehouse } from "alluvium/cdk";
const app = new App({ outdir: "cdk.out" });
new Lakehouse(new Stack(app, "Data"), "Lake", { tables: { orders: { mode: "merge", keys: ["order_id"] } } });
app.synth();
`;

test.each([
  [
    // It packs what is built already, since other tests are running that.
    "npm pack",
    manifest.peerDependencies["apache-arrow"].slice(1),
    (folder) =>
      join(
        folder,
        execFileSync("npm", ["pack", "--silent", "--ignore-scripts", "--pack-destination", folder], {
          encoding: "utf8",
        })
          .trim()
          .split("\n")
          .at(-1),
      ),
  ],
  ["a git URL", "latest", () => `git+file://${resolve(".")}`],
])(
  "installed from %s beside apache-arrow %s, the library, the command and the construct all work",
  async (_, arrow, source) => {
    const folder = temporaryFolder();
    const run = (command, ...args) => execFileSync(command, args, { cwd: folder, encoding: "utf8" });
    const install = (...names) =>
      run("npm", "install", "--no-audit", "--no-fund", "--prefer-offline", "--loglevel=error", ...names);
    const command = join(folder, "node_modules/.bin/alluvium");
    writeFileSync(join(folder, "package.json"), '{"type":"module"}');
    install(source(folder), `apache-arrow@${arrow}`, pinned("typescript"), pinned("@types/node"));
    const unwanted = ["aws-cdk-lib", "@middy", "@aws-sdk/client-sqs", "alluvium/node_modules/apache-arrow"];
    expect(unwanted.filter((name) => existsSync(join(folder, "node_modules", name)))).toEqual([]);

    writeFileSync(join(folder, "program.ts"), PROGRAM);
    writeFileSync(join(folder, "a.csv"), "id\n1\n");
    run(
      "npx",
      "tsc",
      "--strict",
      "--module",
      "nodenext",
      "--target",
      "es2023",
      "--types",
      "node",
      "--skipLibCheck",
      "program.ts",
    );
    expect(JSON.parse(run("node", "program.js"))).toEqual([
      0,
      4,
      expect.stringContaining("npm install @azure/storage-blob"),
    ]);

    expect(JSON.parse(run(command, "ingest", "t", "a.csv", "--json"))).toMatchObject([{ state: "loaded" }]);
    const dev = spawn(command, ["dev", "--port", "0"], { cwd: folder });
    onTestFinished(() => void dev.kill("SIGKILL"));
    const [url] = await once(createInterface({ input: dev.stdout }), "line");
    expect(await (await fetch(`${url}/tables/t`)).json()).toMatchObject({ rows: 1 });
    expect((await fetch(`${url}/console/main.js`)).status).toBe(200);

    install(pinned("aws-cdk-lib"), pinned("constructs"));
    writeFileSync(join(folder, "app.js"), APP);
    run("node", "app.js");
    expect(readFileSync(join(folder, "cdk.out/Data.template.json"), "utf8")).toContain("AWS::Lambda::Function");
    const asset = readdirSync(join(folder, "cdk.out")).find((name) =>
      existsSync(join(folder, "cdk.out", name, "ingest.js")),
    );
    const alone = temporaryFolder();
    cpSync(join(folder, "cdk.out", asset), alone, { recursive: true });
    const probe =
      'await import("parquet-wasm"); await (await import("@duckdb/node-bindings")).default.open(); console.log(typeof (await import("./ingest.js")).handler)';
    expect(
      execFileSync("node", ["--input-type=module", "--eval", probe], { cwd: alone, encoding: "utf8" }).trim(),
    ).toBe("function");
  },
);

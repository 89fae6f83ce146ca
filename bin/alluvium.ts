#!/usr/bin/env node
import { runCommand } from "../lib/cli/program.ts";
import manifest from "../package.json" with { type: "json" };

await runCommand(process.argv, manifest.version, async () => (await import("../functions/index.ts")).handlers);

#!/usr/bin/env node
import module from "node:module";
import manifest from "../package.json" with { type: "json" };

// The SDK is pinned to releases that support Node 20, so its notice about later ones would only alarm.
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= "true";

// From Node 22.8, V8 keeps what it compiles for the next run. That covers only the code imported after this call.
module.enableCompileCache?.();
const { runCommand } = await import("../lib/cli/program.ts");

await runCommand(process.argv, manifest.version, async () => (await import("../functions/index.ts")).handlers);

import { runCommand } from "../lib/cli/program.ts";
import manifest from "../package.json" with { type: "json" };

// The SDK's range holds only releases that support Node 20, so its notice about later ones would only alarm.
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= "true";

void runCommand(process.argv, manifest.version, async () => (await import("../functions/handlers/index.ts")).handlers);

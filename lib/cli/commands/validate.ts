import type { Command } from "commander";
import { counted } from "../../units.ts";
import { printable, printJson } from "../output.ts";
import { computedText } from "../plan-text.ts";
import { DEFAULT_CONFIG, type ServiceOptions, withConfigOption } from "../service-options.ts";
import { withExamples } from "../table-options.ts";

export function register(program: Command): void {
  withExamples(
    withConfigOption(program.command("validate")),
    "validate",
    "validate --config alluvium.yaml --config production.yaml",
  )
    .description("check the settings with no lake, and list every fault")
    .option("--json", "print the settings that result, as JSON")
    .action(async ({ config = [DEFAULT_CONFIG], json }: Pick<ServiceOptions, "config" | "json">) => {
      const { loadSettings } = await import("../../service/settings/index.ts");
      const settings = loadSettings(config);
      const tables = counted(Object.keys(settings.tables).length, "table");
      if (json) return printJson(settings);
      const { obstacleInText } = await import("../../service/settings/dependencies.ts");
      console.log(printable(`${config.join(" with ")} is valid, and has ${tables}.`));
      for (const [table, own] of Object.entries(settings.tables))
        if (own.query) console.log(printable(computedText({ table, obstacle: obstacleInText(own) })));
    });
}

import type { Command } from "commander";
import { checkReadable } from "../../load/load-paths.ts";
import { printable, printJson } from "../output.ts";
import { pair, withExamples } from "../table-options.ts";

export function register(program: Command): void {
  withExamples(
    program.command("init"),
    "init",
    "init orders march.csv",
    "init orders march.csv --set csv.dateFormat=dd.MM.yyyy",
  )
    .description("write a starter alluvium.yaml and its JSON Schema, or add a table to it")
    .argument("[name]", "a table to add")
    .argument("[sample]", "a file to infer its columns from, and the preset or setting that it needs")
    .option("--config <file>", "the settings file", "alluvium.yaml")
    .option("--set <setting=value>", "a setting for the table; may be repeated", pair)
    .option("--json", "print results as JSON")
    .action(
      async (
        name: string | undefined,
        sample: string | undefined,
        options: { config: string; set?: Record<string, string>; json?: boolean },
      ) => {
        if (sample) await checkReadable(sample);
        const { writeStarter } = await import("../starter.ts");
        const written = await writeStarter(options.config, name, sample, options.set ?? {});
        if (options.json) printJson(written);
        else
          console.log(
            `${written.suggestion ? `${printable(written.suggestion)}\n` : ""}Wrote ${written.files.join(" and ")}. Next: alluvium ingest ${name ?? "NAME"} ${sample ?? "FILE"}`,
          );
      },
    );
}

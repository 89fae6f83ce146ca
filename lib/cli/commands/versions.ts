import { type Command, Option } from "commander";
import { printCommit, printJson, printTable } from "../output.ts";
import {
  type AsOfOptions,
  connectionOf,
  openTable,
  type TableOptions,
  tableCommand,
  withAsOf,
  withExamples,
} from "../table-options.ts";

export function register(program: Command): void {
  withExamples(
    withAsOf(tableCommand(program, "tag", "name a version, so that vacuum and log cleanup keep it; or list the names")),
    "tag ./orders year-end --version 412",
    "tag ./orders",
  )
    .argument("[tag]", "the name")
    .addOption(new Option("--delete", "remove the name").conflicts(["version", "timestamp", "tag"]))
    .addHelpText("after", "\nAnother engine's vacuum does not know tags, and deletes their files.")
    .action(
      async (
        location: string,
        name: string | undefined,
        options: TableOptions & AsOfOptions & { delete?: boolean },
        command: Command,
      ) => {
        const { version, timestamp, tag } = options;
        if (name === undefined && (options.delete ?? version ?? timestamp ?? tag) !== undefined)
          command.error("error: give the tag's name");
        const table = await openTable(location, options);
        if (name !== undefined && options.delete) await table.deleteTag(name);
        const tags =
          name === undefined || options.delete
            ? await table.tags()
            : [await table.tag(name, { version, timestamp, tag })];
        if (options.json) printJson(tags);
        else if (tags.length === 0) console.log("No tags.");
        else printTable(tags.map((each) => ({ tag: each.name, version: each.version, created: each.createdAt })));
      },
    );

  withExamples(
    withAsOf(tableCommand(program, "clone", "make a new table that equals a version of this one")),
    "clone ./orders ./orders-test --shallow",
  )
    .argument("<new>", "a folder or a URL")
    .option("--shallow", "refer to the table's files, which its vacuum may delete, in place of copying them")
    .action(async (location: string, target: string, options: TableOptions & AsOfOptions & { shallow?: boolean }) => {
      const cloned = await (await openTable(location, options, options)).clone(target, {
        ...connectionOf(options),
        shallow: options.shallow,
      });
      printCommit(
        { version: cloned.version, committed: true, metrics: { numFiles: (await cloned.detail()).numFiles } },
        options.json,
      );
    });
}

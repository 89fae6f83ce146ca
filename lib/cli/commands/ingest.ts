import { basename } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Command } from "commander";
import { AlluviumError } from "../../errors.ts";
import { fileIdOf } from "../../service/inbox/files.ts";
import type { FileReport } from "../../service/inbox/reports.ts";
import type { LandedObject } from "../../service/landing/landing-bucket.ts";
import { routeOf } from "../../service/landing/routing.ts";
import type { Connection } from "../connection.ts";
import { printReports } from "../file-reports.ts";
import { checkReadable } from "../input-files.ts";
import { type LoadHandlers, type ServiceOptions, withServiceOptions } from "../service-options.ts";
import { withExamples } from "../table-options.ts";

export function register(program: Command, loadHandlers: LoadHandlers): void {
  withExamples(withServiceOptions(program.command("ingest")), "ingest orders monday.csv tuesday.json")
    .description("land files for a table of the local service, wait, and report on each")
    .argument("<name>", "the table")
    .argument("<files...>", "loaded in this order")
    .action(async (table: string, files: string[], options: ServiceOptions) => {
      for (const file of files) await checkLandable(file);
      const { connect } = await import("../connection.ts");
      await using connection = await connect(table, options, loadHandlers);
      const reports = await landAll(connection, table, files);
      printReports(reports, options.json);
      if (reports.some(({ state }) => state === "rejected")) process.exitCode = 1;
    });
}

/** Checked for every file before any lands, so that a mistyped name loads nothing. */
async function checkLandable(file: string): Promise<void> {
  await checkReadable(file);
  if (routeOf(`table/${basename(file)}`).kind === "ignored") {
    throw new AlluviumError(
      "INVALID_ARGUMENT",
      `${file} is named like a marker or temporary file, which is never loaded. Rename it.`,
    );
  }
}

async function landAll(connection: Connection, table: string, files: readonly string[]): Promise<FileReport[]> {
  const landing = connection.landing as NonNullable<Connection["landing"]>;
  const reports: FileReport[] = [];
  const landed: LandedObject[] = [];
  const load = async (): Promise<void> => {
    const objects = landed.splice(0);
    connection.announce(objects);
    reports.push(...(await connection.settled(objects.map((object) => ({ key: object.key, id: fileIdOf(object) })))));
  };
  for (const file of files) {
    const key = `${table}/${basename(file)}`;
    // The folder keeps one version of a key, so the first must load before the second replaces it.
    if (landed.some((object) => object.key === key)) await load();
    let object = await landing.copyIn(file, key);
    // Files load in order of landing time, and a file system's clock ticks only every few milliseconds.
    while (object.landedAt === landed.at(-1)?.landedAt) object = await sleep(1).then(() => landing.copyIn(file, key));
    landed.push(object);
  }
  await load();
  return reports;
}

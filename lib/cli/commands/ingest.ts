import { readdir, stat } from "node:fs/promises";
import { basename, join, sep } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Command } from "commander";
import { mapConcurrently } from "../../concurrently.ts";
import { AlluviumError } from "../../errors.ts";
import { checkReadable } from "../../load/load-paths.ts";
import { hasHiddenName } from "../../patterns.ts";
import type { ResponseOf } from "../../service/api/routes.ts";
import { fileIdOf, newRecord } from "../../service/inbox/file-records.ts";
import { reportOf } from "../../service/inbox/reports.ts";
import type { LandedObject } from "../../service/landing/landing-bucket.ts";
import { folderOf } from "../../service/landing/routing.ts";
import type { AwaitedFile, Connection } from "../connection.ts";
import { type LandingReport, printReports } from "../file-reports.ts";
import { type LoadHandlers, type ServiceOptions, withServiceOptions } from "../service-options.ts";
import { withExamples } from "../table-options.ts";

interface Input {
  readonly path: string;
  readonly key: string;
  readonly isInFolder?: boolean;
}

type Routed = Input & ResponseOf<"GET /landing/route">;

/** So that run10 lands after run9. */
const BY_NAME_AND_NUMBER = new Intl.Collator("en", { numeric: true }).compare;

export function register(program: Command, loadHandlers: LoadHandlers): void {
  withExamples(
    withServiceOptions(program.command("ingest")),
    "ingest orders monday.csv tuesday.json",
    "ingest orders ./deliveries",
  )
    .description("land files for the local service, wait, and report on each")
    .argument("<name>", "the landing folder, which is the table unless a source says otherwise")
    .argument("<files...>", "loaded in this order; a folder's tree keeps its paths, and its markers land last")
    .action(async (name: string, paths: string[], options: ServiceOptions) => {
      const inputs = (await mapConcurrently(paths, 1, (path) => inputsAt(path, name))).flat();
      const { connect } = await import("../connection.ts");
      await using connection = await connect(name, options, loadHandlers);
      const reports = await landAll(connection, await inLandingOrder(connection, inputs));
      printReports(reports, options.json);
      if (reports.some(({ state }) => state === "rejected" || state === "pending")) process.exitCode = 1;
    });
}

/** Every file is checked before any lands, so that a mistyped name loads nothing. */
async function inputsAt(path: string, name: string): Promise<Input[]> {
  if (!(await stat(path).catch(() => undefined))?.isDirectory()) {
    await checkReadable(path);
    return [{ path, key: `${name}/${basename(path)}` }];
  }
  const inputs: Input[] = [];
  for (const within of (await readdir(path, { recursive: true })).sort(BY_NAME_AND_NUMBER)) {
    const file = join(path, within);
    if ((await stat(file).catch(() => undefined))?.isDirectory()) continue;
    await checkReadable(file);
    inputs.push({ path: file, key: `${name}/${within.replaceAll(sep, "/")}`, isInFolder: true });
  }
  if (inputs.length === 0)
    throw new AlluviumError("INVALID_ARGUMENT", `The folder ${path} has no files. Name another.`);
  return inputs;
}

/** Leaves out a folder's dot files. Its other hidden and temporary files are reported as ignored. */
async function inLandingOrder({ api }: Connection, inputs: readonly Input[]): Promise<Routed[]> {
  const routed = await mapConcurrently(inputs, 8, async (input) => ({
    ...input,
    ...(await api("GET /landing/route", { query: { key: input.key } })),
  }));
  const isHidden = ({ key, tables, isMarker }: Routed): boolean =>
    tables.length === 0 && !isMarker && hasHiddenName(key);
  const named = routed.find((file) => isHidden(file) && !file.isInFolder);
  if (named)
    throw new AlluviumError(
      "INVALID_ARGUMENT",
      `${named.path} is named like a marker or temporary file, which is never loaded. Rename it.`,
    );
  const isLast = ({ isMarker, tables }: Routed): boolean => isMarker && tables.length === 0;
  const markers = routed.filter(isLast);
  // A folder's own marker comes before that of a folder around it.
  const holds = (outer: Routed, inner: Routed): boolean => folderOf(inner.key).startsWith(folderOf(outer.key));
  markers.sort((a, b) => Number(holds(a, b)) - Number(holds(b, a)));
  return [...routed.filter((file) => !isLast(file) && !(isHidden(file) && file.key.includes("/."))), ...markers];
}

async function landAll(connection: Connection, files: readonly Routed[]): Promise<LandingReport[]> {
  const landing = connection.landing as NonNullable<Connection["landing"]>;
  const hasMarker = files.some(({ isMarker }) => isMarker);
  const reports = new Map<string, LandingReport>();
  const landed: (readonly [Routed, LandedObject])[] = [];
  const load = async (earlier: readonly AwaitedFile[] = []): Promise<void> => {
    const all = landed.splice(0);
    connection.announce(all.map(([, object]) => object));
    const own = all.flatMap(([{ tables }, object]) =>
      tables.map((table) => ({ table, key: object.key, id: fileIdOf(object) })),
    );
    const awaited = [...earlier, ...own];
    let settled = await connection.settled(awaited, hasMarker);
    // A command's own service has ended its retries by now. Some of them may be of these very files.
    if (connection.isShared) {
      const { waitForRetries } = await import("../../local/retries.ts");
      await waitForRetries(connection.url);
      if (settled.some(({ state }) => state === "rejected")) settled = await connection.settled(awaited);
    }
    for (const [at, report] of settled.entries())
      reports.set(`${awaited[at]?.table} ${report.id}`, { ...report, table: awaited[at]?.table });
    for (const [{ tables, isMarker, reason }, object] of all)
      if (tables.length === 0 && !isMarker) reports.set(fileIdOf(object), unloaded(object, reason));
  };
  const waiting = hasMarker ? await waitingFor(connection, files) : [];
  for (const file of files) {
    // The folder keeps one version of a key, so the first must load before the second replaces it.
    if (landed.some(([{ key }]) => key === file.key)) await load();
    let object = await landing.copyIn(file.path, file.key);
    // Files load in order of landing time, and a file system's clock ticks only every few milliseconds.
    while (object.landedAt === landed.at(-1)?.[1].landedAt)
      object = await sleep(1).then(() => landing.copyIn(file.path, file.key));
    landed.push([file, object]);
  }
  await load(waiting);
  return [...reports.values()];
}

/** The files that landed before, and that these markers will take in. */
async function waitingFor({ api }: Connection, files: readonly Routed[]): Promise<AwaitedFile[]> {
  const folders = files.filter(({ isMarker }) => isMarker).map(({ key }) => folderOf(key));
  const isTaken = (key: string): boolean => folders.some((folder) => key.startsWith(folder));
  const found: AwaitedFile[] = [];
  let next: string | undefined;
  do {
    const page = await api("GET /tables", { query: { next } });
    for (const { name: table } of page.tables.filter(({ backlog }) => backlog.deliveries.length > 0)) {
      const waiting = await api("GET /tables/{table}/files", { table, query: { state: "waiting", limit: 500 } });
      for (const { id, key } of waiting.files.toReversed())
        if (isTaken(key) && !files.some((file) => file.key === key)) found.push({ table, id, key });
    }
    next = page.next;
  } while (next);
  return found;
}

function unloaded(object: LandedObject, reason: string | null): LandingReport {
  const report = reportOf(newRecord(object, ""));
  if (reason)
    return { ...report, state: "unmatched", reason: `${reason} To land it under a longer key, give ingest a folder.` };
  const why = hasHiddenName(object.key)
    ? "It is named like a hidden or temporary file."
    : "The table's settings ignore it.";
  return { ...report, state: "ignored", reason: why };
}

import type { Command } from "commander";
import { AlluviumError, messageOf } from "../../errors.ts";
import type { DropReport } from "../../service/ingest/drop.ts";
import type { ComputedPlan, TablePlan } from "../../service/ingest/plan-settings.ts";
import { counted } from "../../units.ts";
import type { Connection } from "../connection.ts";
import { printable, printJson } from "../output.ts";
import { computedText, dropText, planText } from "../plan-text.ts";
import { type LoadHandlers, type ServiceOptions, withApiOption, withServiceOptions } from "../service-options.ts";
import { withExamples } from "../table-options.ts";

interface LakePlan {
  readonly tables: TablePlan[];
  /** The computed tables that do not exist yet, or whose last refresh failed. */
  readonly toCompute: string[];
  readonly computed: ComputedPlan[];
}

interface ApplyOptions extends ServiceOptions {
  readonly rebuild?: boolean;
  readonly force?: boolean;
}

const TO_COMPUTE = "to be computed, since it is new or its last refresh failed";
const UNCHANGED = "Every table is as its settings say.";

export function register(program: Command, loadHandlers: LoadHandlers): void {
  const command = (name: string, ...examples: string[]): Command =>
    withExamples(withApiOption(withServiceOptions(program.command(name))), ...examples);
  const open = async (table: string | undefined, options: ServiceOptions): Promise<Connection> =>
    (await import("../connection.ts")).connect(table, options, loadHandlers);

  command("plan", "plan", "plan orders --config next.yaml")
    .description("show what the settings would change in each table, and change nothing")
    .argument("[name]", "only this table")
    .action(async (table: string | undefined, options: ServiceOptions) => {
      await using connection = await open(table, options);
      const plan = await planOf(connection, table, connection.isShared ? await givenSettings(options) : undefined);
      if (plan.tables.some(({ refusal }) => refusal)) process.exitCode = 1;
      if (options.json) return printJson(plan);
      const parts = [...plan.tables.map(planText), ...plan.toCompute.map((name) => `${name}: ${TO_COMPUTE}`)];
      console.log(printable(parts.join("\n\n") || UNCHANGED));
      if (plan.computed.length > 0) console.log(printable(`\n${plan.computed.map(computedText).join("\n")}`));
    });

  command("apply", "apply", "apply orders --rebuild")
    .description("make the changes that plan shows, without waiting for a file")
    .argument("[name]", "only this table")
    .option("--rebuild", "rebuild the tables whose settings need that")
    .option("--force", "accept the losses that plan shows for the named table")
    .action(async (table: string | undefined, options: ApplyOptions) => {
      if (options.force && !table)
        throw new AlluviumError("INVALID_ARGUMENT", "Losses are accepted for one table at a time. Name it.");
      await using connection = await open(table, options);
      if (options.api && options.config) console.error("The stack's own settings apply. To change those, deploy it.");
      await applyAll(connection, await planOf(connection, table), options);
    });

  command("refresh", "refresh daily_totals")
    .description("compute a computed table afresh")
    .argument("<name>", "the table")
    .action(async (table: string, options: ServiceOptions) => {
      await using connection = await open(table, options);
      const { version, rows } = await connection.finished(
        await connection.api("POST /tables/{table}/refresh", { table }),
      );
      if (version === null)
        throw new AlluviumError(
          "TABLE_NOT_FOUND",
          `A table that ${table} is computed from does not exist yet. Land its first file.`,
        );
      if (options.json) printJson({ version, rows });
      else console.log(`Version ${version} has ${counted(rows ?? 0, "row")}.`);
    });

  command("drop", "drop orders", "drop orders --yes")
    .description("delete a table; its landed files no longer count")
    .argument("<name>", "the table")
    .option("--yes", "delete it; without this, only say what would be deleted")
    .action(async (table: string, options: ServiceOptions & { yes?: boolean }) => {
      await using connection = await open(table, options);
      const dryRun = !options.yes;
      const job = await connection.finished(
        await connection.api("POST /tables/{table}/drop", { table, body: { dryRun } }),
      );
      if (dryRun) process.exitCode = 1;
      if (options.json) printJson({ dryRun, ...(job.metrics as DropReport) });
      else console.log(printable(dropText(table, job.metrics as DropReport, dryRun)));
    });
}

/** A service that is already running has its own settings, so it is sent the ones to plan for. */
async function givenSettings({ config }: ServiceOptions): Promise<Record<string, unknown> | undefined> {
  return config ? { ...(await import("../../service/settings/index.ts")).loadSettings(config) } : undefined;
}

async function planOf(connection: Connection, table?: string, settings?: Record<string, unknown>): Promise<LakePlan> {
  const all: LakePlan = { tables: [], toCompute: [], computed: [] };
  let next: string | undefined;
  do {
    const job = await connection.finished(await connection.api("POST /plans", { body: { table, settings, next } }));
    const page = job.metrics as LakePlan & { next?: string };
    all.tables.push(...page.tables);
    all.toCompute.push(...page.toCompute);
    all.computed.push(...page.computed);
    next = page.next;
  } while (next);
  return all;
}

/** A table that cannot take its changes holds up no other. */
async function applyAll(connection: Connection, { tables, toCompute }: LakePlan, options: ApplyOptions): Promise<void> {
  const { rebuild, force, json } = options;
  const results: { table: string; version?: number | null; error?: { code: string; message: string } }[] = [];
  // A table has more followers than any of those has, so each comes after its sources.
  const inOrder = tables.toSorted((a, b) => b.followers.length - a.followers.length);
  for (const table of [...inOrder.map((plan) => plan.table), ...toCompute]) {
    const plan = tables.find((each) => each.table === table);
    if (!json) console.log(printable(plan ? planText(plan) : `${table}: ${TO_COMPUTE}`));
    try {
      const job = await connection.api("POST /tables/{table}/apply", { table, body: { rebuild, force } });
      const { version } = await connection.finished(job);
      results.push({ table, version });
      if (!json) console.log(version === null && !plan ? "  It waits for its sources.\n" : "  Applied.\n");
    } catch (error) {
      if (!(error instanceof AlluviumError)) throw error;
      results.push({ table, error: { code: error.code, message: error.message } });
      console.error(printable(`${table}: ${messageOf(error)}\n`));
      process.exitCode = 1;
    }
  }
  if (json)
    printJson({
      tables: results.map((result) => ({ ...tables.find(({ table }) => table === result.table), ...result })),
    });
  else if (results.length === 0) console.log(UNCHANGED);
}

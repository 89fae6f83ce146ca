import { parse } from "lossless-json";
import type { VNode } from "preact";
import { useRef } from "preact/hooks";
import { api, type Job, jobOf, pathOf, type RowSet } from "../api.ts";
import { Download } from "../components/download.tsx";
import { RowGrid } from "../components/grid.tsx";
import { Failure } from "../components/notices.tsx";
import { counted, number } from "../format.ts";
import { useTask } from "../live.ts";
import { type Query, sqlLink, submitted } from "../place.ts";

const SHOWN_ROWS = 500;

interface Answer extends RowSet {
  readonly sql: string;
  readonly versions: Readonly<Record<string, number>>;
}

/** A link can fill the box, but only the user runs it. */
export function SqlPage({ query, onlyTable }: { query: Query; onlyTable?: string }): VNode {
  const form = useRef<HTMLFormElement>(null);
  const { start, isRunning, result, error } = useTask<Answer>();
  const ask = (body: object): Promise<Job> =>
    jobOf(onlyTable ? api("POST /tables/{table}/queries", { table: onlyTable, body }) : api("POST /queries", { body }));
  const run = async (sql: string): Promise<Answer> => {
    history.replaceState(null, "", sqlLink({ ...query, sql }));
    const { files, metrics } = await ask({ sql, format: "jsonl", limit: SHOWN_ROWS + 1 });
    const lines = (await (await fetch(pathOf(files[0]?.url as string))).text()).split("\n").filter(Boolean);
    return { ...(metrics as Answer), sql, rows: lines.map((line) => parse(line) as Record<string, unknown>) };
  };
  const submit = (event: Event): void => {
    const { sql = "" } = submitted(event);
    start(() => run(sql));
  };
  return (
    <>
      <h1>SQL</h1>
      <form ref={form} onSubmit={submit}>
        <textarea
          name="sql"
          aria-label="Query"
          rows={7}
          required
          spellcheck={false}
          placeholder="SELECT count(*) FROM orders"
          defaultValue={query.sql}
          onKeyDown={(event) =>
            event.key === "Enter" && (event.ctrlKey || event.metaKey) && form.current?.requestSubmit()
          }
        />
        <div class="bar">
          <button type="submit" class="primary" aria-disabled={isRunning}>
            {isRunning ? "Running…" : "Run"}
          </button>
          <span class="faint">One SELECT in DuckDB's dialect, over tables by name. Ctrl+Enter runs it.</span>
        </div>
      </form>
      <Failure error={error} />
      {result && (
        <>
          <RowGrid label="Result" columns={result.columns} rows={result.rows.slice(0, SHOWN_ROWS)} />
          <p class="faint" role="status">
            {summaryOf(result)}
          </p>
          <Download subject={result.sql} prepare={(options) => ask({ sql: result.sql, ...options })} />
        </>
      )}
    </>
  );
}

function summaryOf({ rows, versions }: Answer): string {
  const read = Object.entries(versions).map(([name, version]) => `${name} at version ${version}`);
  const from = read.length > 0 ? `, from ${read.join(" and ")}` : "";
  return rows.length > SHOWN_ROWS
    ? `The first ${number(SHOWN_ROWS)} rows${from}. Export gives them all.`
    : `${counted(rows.length, "row")}${from}.`;
}

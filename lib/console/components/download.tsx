import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { type Job, pathOf } from "../api.ts";
import { bytes, counted } from "../format.ts";
import { useTask } from "../live.ts";
import { Failure, Notice } from "./notices.tsx";

interface FileOptions {
  readonly format: string;
  readonly guardFormulas: boolean;
}

interface DownloadProps {
  /** Stands for the rows. When it or an option changes, the link to the old file goes. */
  readonly subject: string;
  readonly prepare: (options: FileOptions) => Promise<Job>;
}

export function Download({ subject, prepare }: DownloadProps): VNode {
  const [options, setOptions] = useState<FileOptions>({ format: "csv", guardFormulas: true });
  return (
    <div class="bar">
      <select
        aria-label="Format"
        onChange={({ currentTarget }) => setOptions({ ...options, format: currentTarget.value })}
      >
        {["csv", "parquet", "jsonl", "arrow"].map((name) => (
          <option>{name}</option>
        ))}
      </select>
      {options.format === "csv" && (
        <label>
          <input
            type="checkbox"
            checked={options.guardFormulas}
            onChange={({ currentTarget }) => setOptions({ ...options, guardFormulas: currentTarget.checked })}
          />
          Guard against spreadsheet formulas
        </label>
      )}
      <Export key={JSON.stringify([subject, options])} prepare={() => prepare(options)} />
    </div>
  );
}

function Export({ prepare }: { prepare: () => Promise<Job> }): VNode {
  const { start, isRunning, result: job, error } = useTask<Job>();
  const { guardedCells = 0 } = (job?.metrics ?? {}) as { guardedCells?: number };
  return (
    <>
      <button type="button" aria-disabled={isRunning} onClick={() => start(prepare)}>
        {isRunning ? "Exporting…" : "Export"}
      </button>
      {job?.files.map((file) => (
        <a href={pathOf(file.url)} download>
          Download ({bytes(file.bytes)})
        </a>
      ))}
      {job && (
        <output class="faint">
          {counted(job.rows ?? 0, "row")}
          {job.version !== null && ` of version ${job.version}`}
        </output>
      )}
      {job?.next && (
        <Notice level="warning">These are the first parts. For all, run: alluvium export {job.table} --api URL</Notice>
      )}
      {guardedCells > 0 && (
        <Notice level="warning">
          An apostrophe was put before {counted(guardedCells, "cell")} that a spreadsheet would run as a formula. For
          the exact values, untick the guard and export again.
        </Notice>
      )}
      <Failure error={error} />
    </>
  );
}

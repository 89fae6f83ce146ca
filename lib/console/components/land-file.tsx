import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import { MAX_BODY_BYTES } from "../../service/api/limits.ts";
import type { ResponseOf } from "../../service/api/routes.ts";
import { api } from "../api.ts";
import { bytes, counted } from "../format.ts";
import { refreshAll, useLive, useTask } from "../live.ts";
import { go, tableLink } from "../place.ts";
import { Dialog } from "./dialog.tsx";
import { RowGrid } from "./grid.tsx";
import { Failure, Loaded, Notice } from "./notices.tsx";

interface LandFileProps {
  readonly file: File;
  /** The table in view, if one is. */
  readonly table: string;
  readonly tableNames: readonly string[];
  readonly landing?: string;
  readonly onClose: () => void;
}

/** Lets a file be dropped anywhere on the page. */
export function useDrop(onFile: (file: File) => void): void {
  useEffect(() => {
    const listening = new AbortController();
    const accept = (event: DragEvent): void => {
      if (!event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      if (event.type === "drop" && event.dataTransfer.files[0]) onFile(event.dataTransfer.files[0]);
    };
    addEventListener("dragover", accept, listening);
    addEventListener("drop", accept, listening);
    return () => listening.abort();
  }, []);
}

function nameFor({ name }: File): string {
  return (
    name
      .replace(/\..*/, "")
      .replace(/[^\w-]+/g, "_")
      .replace(/^[_-]+/, "") || "data"
  );
}

export function LandFile({ file, table: inView, tableNames, landing, onClose }: LandFileProps): VNode {
  const [table, setTable] = useState(inView || nameFor(file));
  const isTooLarge = file.size > MAX_BODY_BYTES;
  return (
    <Dialog title={`Land ${file.name}`} onClose={onClose}>
      <label>
        Table
        <input list="table-names" value={table} onInput={({ currentTarget }) => setTable(currentTarget.value)} />
        <span class="faint">{tableNames.includes(table) ? "" : "This will be a new table."}</span>
      </label>
      <datalist id="table-names">
        {tableNames.map((name) => (
          <option value={name} />
        ))}
      </datalist>
      {isTooLarge && (
        <Notice level="warning">
          The page takes files of up to {bytes(MAX_BODY_BYTES)}, and this has {bytes(file.size)}. Copy it to{" "}
          <code>
            {landing ?? "the landing bucket"}/{table}/
          </code>{" "}
          instead.
        </Notice>
      )}
      {table && !isTooLarge ? (
        <Landing file={file} table={table} onClose={onClose} />
      ) : (
        <button type="button" onClick={onClose}>
          Cancel
        </button>
      )}
    </Dialog>
  );
}

function Landing({ file, table, onClose }: Pick<LandFileProps, "file" | "table" | "onClose">): VNode {
  const call = async (): Promise<object> => ({
    table,
    query: { name: file.name },
    body: new Uint8Array(await file.arrayBuffer()),
  });
  const preview = useLive(async () => api("POST /tables/{table}/preview", await call()), [table], false);
  const landing = useTask<void>();
  const canLand = preview.isCurrent && preview.data?.state === "loaded" && !landing.isRunning;
  const land = async (): Promise<void> => {
    await api("POST /tables/{table}/rows", await call());
    onClose();
    go(tableLink(table, "files"));
    refreshAll();
  };
  return (
    <>
      <Loaded from={preview}>{(found) => <Preview {...found} />}</Loaded>
      <Failure error={landing.error} />
      <div class="bar">
        <button type="button" onClick={onClose}>
          Cancel
        </button>
        <button type="button" onClick={refreshAll}>
          Preview again
        </button>
        <button type="button" class="primary" aria-disabled={!canLand} onClick={() => canLand && landing.start(land)}>
          Land in {table}
        </button>
      </div>
    </>
  );
}

function Preview({
  state,
  reason,
  columns,
  rows,
  firstRows,
  badRows,
  notes,
}: ResponseOf<"POST /tables/{table}/preview">): VNode {
  const typed = columns.map(({ name, type, isNew }) => ({ name, type: isNew ? `${type}, new` : type }));
  const objects = firstRows.map((row) => Object.fromEntries(columns.map(({ name }, at) => [name, row[at]])));
  const bad = rows.bad > 0 ? `, of which ${rows.bad} would be quarantined` : "";
  return (
    <>
      {state === "rejected" && <Notice level="bad">It would be rejected. {reason}</Notice>}
      {state === "empty" && <Notice level="warning">It has no rows.</Notice>}
      {state === "loaded" && <p>It has {counted(rows.read, "row") + bad}. Nothing is written until you land it.</p>}
      {[...notes, ...(state === "loaded" ? badRows : []).map((row) => `Line ${row.line}: ${row.reason}`)].map(
        (note) => (
          <Notice level="warning">{note}</Notice>
        ),
      )}
      {objects.length > 0 && <RowGrid label="First rows" columns={typed} rows={objects} />}
    </>
  );
}

import type { VNode } from "preact";
import { hasCode } from "../../errors.ts";
import { sentencesOf } from "../../service/health.ts";
import { api, operate, type Table } from "../api.ts";
import { Action } from "../components/action.tsx";
import { Badge, Loaded, Notice } from "../components/notices.tsx";
import { ago, bytes, counted } from "../format.ts";
import { useLive } from "../live.ts";
import { OVERVIEW_LINK, type Place, type Query, sqlLink, tableLink } from "../place.ts";
import { FilesTab } from "../tabs/files.tsx";
import { HistoryTab } from "../tabs/history.tsx";
import { QuarantineTab } from "../tabs/quarantine.tsx";
import { RowsTab } from "../tabs/rows.tsx";
import { SchemaTab } from "../tabs/schema.tsx";

interface Tab {
  readonly label: string;
  readonly View: (props: { table: Table; query: Query }) => VNode;
}

const TABS: ReadonlyMap<string, Tab> = new Map([
  ["rows", { label: "Rows", View: RowsTab }],
  ["files", { label: "Files", View: FilesTab }],
  ["quarantine", { label: "Quarantine", View: QuarantineTab }],
  ["history", { label: "History", View: HistoryTab }],
  ["schema", { label: "Schema", View: SchemaTab }],
]);

export function TablePage({ place, landing }: { place: Place; landing?: string }): VNode {
  const live = useLive(() => api("GET /tables/{table}", { table: place.table }), [place.table]);
  const isMissing = hasCode(live.error, "TABLE_NOT_FOUND");
  if (isMissing || hasCode(live.error, "INVALID_ARGUMENT"))
    return (
      <>
        <h1>There is no table {place.table}</h1>
        <p>
          <a href={OVERVIEW_LINK}>See all tables</a>.{" "}
          {isMissing ? "To make this one, drop a file on this page." : "That is not a name that a table can have."}
        </p>
      </>
    );
  return (
    <Loaded from={live}>
      {(table) => {
        // Until its first commit, a table has only its files to show.
        const tabs = [...TABS].filter(([name]) => table.version !== null || name === "files");
        const [shown, { View }] = tabs.find(([name]) => name === place.tab) ?? (tabs[0] as [string, Tab]);
        return (
          <>
            <Header table={table} landing={landing} />
            <nav class="tabs" aria-label="Views">
              {tabs.map(([name, { label }]) => (
                <a key={name} href={tableLink(table.name, name)} aria-current={name === shown ? "page" : undefined}>
                  {label}
                </a>
              ))}
            </nav>
            <View table={table} query={place.query} />
          </>
        );
      }}
    </Loaded>
  );
}

function factsOf(
  { name, version, rows, files = 0, size = 0, mode, sources, backlog }: Table,
  landing?: string,
): string {
  if (version === null && sources.length > 0) return `It is computed from ${sources.join(", ")}, once those have rows.`;
  if (version === null) return `Drop a file on this page, or put it in ${landing ?? "the landing bucket"}/${name}/`;
  const facts = [
    `Version ${version}`,
    rows !== undefined && counted(rows, "row"),
    `${bytes(size)} in ${counted(files, "data file")}`,
    sources.length > 0 ? `computed from ${sources.join(", ")}` : `${mode} mode`,
    backlog.lastLoadedAt && `loaded ${ago(backlog.lastLoadedAt)}`,
    backlog.files > 0 && `${counted(backlog.files, "file")} waiting`,
  ];
  return facts.filter(Boolean).join(" · ");
}

function Header({ table, landing }: { table: Table; landing?: string }): VNode {
  const { name, version, backlog, health } = table;
  const { level, label, conditions } = health;
  const detail = sentencesOf(health).join(" ");
  const resume = async (): Promise<string> => {
    await api("POST /tables/{table}/files/resume", { table: name });
    return "Loading goes on.";
  };
  const compact = async (): Promise<string> => {
    const job = await operate(name, { type: "compact" });
    return job.version === version ? "There was nothing to join." : `The table is at version ${job.version}.`;
  };
  return (
    <header>
      <div class="bar">
        <h1>{name}</h1>
        <Badge level={level}>{label}</Badge>
        <span class="spacer" />
        {version !== null && (
          <a href={sqlLink({ sql: `SELECT * FROM "${name}" LIMIT 100`, table: name })}>Query with SQL</a>
        )}
        <Action label="Compact" title={`Compact ${name}`} run={compact} applies={version !== null}>
          <p>
            This joins small data files into larger ones, in a new version. No row changes, and old versions stay
            readable.
          </p>
        </Action>
        <Action
          label="Resume loading"
          title={`Resume loading into ${name}`}
          run={resume}
          applies={conditions.some(({ kind }) => kind === "missing") || backlog.problem?.code === "INGEST_HALTED"}
        >
          <p>
            This accepts the table as it is now, and loads the files that are waiting. Files that loaded before are not
            loaded again. To get their rows back, run <code>alluvium rebuild {name}</code> afterwards.
          </p>
        </Action>
      </div>
      <p class="faint">{factsOf(table, landing)}</p>
      {detail && (
        <Notice level={level}>
          {detail}{" "}
          {backlog.rejected > 0 && <a href={tableLink(name, "files", { state: "rejected" })}>See the rejected files</a>}
        </Notice>
      )}
    </header>
  );
}

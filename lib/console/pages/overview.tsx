import type { VNode } from "preact";
import { sentencesOf } from "../../service/health.ts";
import { api, type Table } from "../api.ts";
import { Grid } from "../components/grid.tsx";
import { Badge, Notice } from "../components/notices.tsx";
import { ago, bytes, counted, number, time } from "../format.ts";
import { mostUrgentFirst, needsAttention } from "../health.ts";
import { useLive } from "../live.ts";
import { tableLink } from "../place.ts";

export function Overview({ tables, landing }: { tables: readonly Table[]; landing?: string }): VNode {
  if (tables.length === 0) return <Welcome landing={landing} />;
  const troubled = tables.filter(needsAttention).length;
  const waiting = tables.reduce((sum, { backlog }) => sum + backlog.files, 0);
  return (
    <>
      <h1>Overview</h1>
      <p class="faint">
        {counted(tables.length, "table")} ·{" "}
        {troubled > 0 ? `${troubled} in need of attention` : "none in need of attention"} · {counted(waiting, "file")}{" "}
        waiting · Drop a file on this page, or put it in <code>{landing}/&lt;table&gt;/</code>
      </p>
      <Unmatched />
      <Grid label="Tables" headings={["Table", "Health", "Last load", "Backlog", "Rows", "Size"]} stacks>
        {mostUrgentFirst(tables).map((table) => (
          <TableRow key={table.name} table={table} />
        ))}
      </Grid>
      <Flow tables={tables} />
    </>
  );
}

function Welcome({ landing = "" }: { landing?: string }): VNode {
  const folder = `${landing}/sales`;
  const copy = landing.startsWith("s3:")
    ? `aws s3 cp week1.csv ${folder}/`
    : `mkdir -p "${folder}"\ncp week1.csv "${folder}/"`;
  return (
    <>
      <h1>No tables yet</h1>
      <p>
        Drop a CSV, JSON, Parquet or Excel file on this page. Or put it in <code>{landing}</code>, in a folder that is
        named for its table:
      </p>
      <pre>{`printf 'id,total\\n1,19.99\\n' > week1.csv\n${copy}`}</pre>
      <p>The table appears here by itself.</p>
      <Unmatched />
    </>
  );
}

function TableRow({ table }: { table: Table }): VNode {
  const { name, rows, size, backlog, health } = table;
  return (
    <tr>
      <th scope="row">
        <a href={tableLink(name)}>{name}</a>
      </th>
      <td class="prose">
        <Badge level={health.level}>{health.label}</Badge> {sentencesOf(health).join(" ")}
      </td>
      <td data-label="Last load" title={backlog.lastLoadedAt ? time(backlog.lastLoadedAt) : undefined}>
        {backlog.lastLoadedAt ? ago(backlog.lastLoadedAt) : "never"}
      </td>
      <td data-label="Backlog">
        {backlog.oldest ? `${counted(backlog.files, "file")}, since ${ago(backlog.oldest)}` : "none"}
      </td>
      <td data-label="Rows">{rows === undefined ? "" : number(rows)}</td>
      <td data-label="Size">{size === undefined ? "" : bytes(size)}</td>
    </tr>
  );
}

/** Finding them lists the bucket, so it is done once for each visit. */
function Unmatched(): VNode {
  const { data } = useLive(() => api("GET /landing/unmatched", { query: { limit: 5 } }), [], false);
  return (
    <>
      {data?.files.map(({ key, reason }) => (
        <Notice level="warning">
          No table takes <code>{key}</code>. {reason}
        </Notice>
      ))}
    </>
  );
}

function Flow({ tables }: { tables: readonly Table[] }): VNode | null {
  const feeding = tables.filter(({ name }) => tables.some(({ sources }) => sources.includes(name)));
  if (feeding.length === 0) return null;
  const link = (table: Table): VNode => (
    <a href={tableLink(table.name)} class={`badge ${table.health.level}`} title={table.health.label}>
      {table.name}
    </a>
  );
  return (
    <section aria-label="Which tables feed which">
      <h2>Which tables feed which</h2>
      {feeding.map((source) => (
        <p class="bar">
          {link(source)} feeds {tables.filter(({ sources }) => sources.includes(source.name)).map(link)}
        </p>
      ))}
    </section>
  );
}

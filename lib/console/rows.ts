import { parse, stringify } from "lossless-json";
import { type ApiClient, finishedJob } from "../service/api/client.ts";
import { bytes, type Child, element, faint, grid, problem } from "./elements.ts";

const PREVIEW_ROWS = 50;

export interface RowsPanel {
  readonly view: HTMLElement;
  preview(version: number): void;
}

/** A preview and an export, at any version. Both are export jobs. */
export function rowsPanel(api: ApiClient, table: string, newest: number): RowsPanel {
  const version = element("input", { type: "number", min: "0", max: `${newest}`, value: `${newest}`, required: true });
  const where = element("input", { placeholder: "amount > 10", size: 30 });
  const format = element(
    "select",
    { ariaLabel: "Format" },
    ...["csv", "parquet", "jsonl", "arrow"].map((name) => element("option", {}, name)),
  );
  const [link, rows] = [element("span", {}), element("div", {})];

  const exported = async (more: object): ReturnType<typeof finishedJob> => {
    const body = { version: version.valueAsNumber, where: where.value.trim() || undefined, ...more };
    return finishedJob(api, (await api("POST /tables/{table}/exports", { table, body })).id);
  };
  const latest = new Map<HTMLElement, Promise<Child[]>>();
  const show = async (place: HTMLElement, work: Promise<Child[]>): Promise<void> => {
    latest.set(place, work);
    place.replaceChildren(faint("Working…"));
    const children = await work.catch((error: unknown) => [problem(error)]);
    if (latest.get(place) === work) place.replaceChildren(element("span", {}, ...children));
  };
  const previewRows = async (): Promise<Child[]> => {
    const { files } = await exported({ format: "jsonl", limit: PREVIEW_ROWS });
    const texts = await Promise.all(files.map(async ({ url }) => (await fetch(new URL(url).pathname)).text()));
    const records = texts
      .join("")
      .split("\n")
      .filter(Boolean)
      .map((line) => parse(line) as object);
    const cell = (value: unknown): Child =>
      value === null ? faint("null") : typeof value === "string" ? value : stringify(value);
    return [
      records[0]
        ? grid(
            Object.keys(records[0]),
            records.map((record) => Object.values(record).map(cell)),
          )
        : faint("No rows."),
    ];
  };
  const download = async (): Promise<Child[]> => {
    const job = await exported({ format: format.value });
    const links = job.files.map((file) =>
      element("a", { href: new URL(file.url).pathname, download: "" }, `Download (${bytes(file.bytes)}) `),
    );
    const rest = job.next && faint(` These are the first parts. For all, run: alluvium export ${table} --api URL`);
    return [...links, faint(`${job.rows} rows of version ${job.version}.`), rest];
  };

  const form = element(
    "form",
    {},
    element("label", {}, "Version ", version),
    element("label", {}, "Where ", where),
    element("button", {}, "Preview"),
    format,
    element("button", { type: "button", onclick: () => show(link, download()) }, "Export"),
    link,
  );
  form.onsubmit = (event) => {
    event.preventDefault();
    void show(rows, previewRows());
  };
  return {
    view: element("div", {}, form, rows),
    preview(wanted) {
      version.valueAsNumber = wanted;
      void show(rows, previewRows());
    },
  };
}

import type { ApiClient } from "../service/api/client.ts";
import type { ResponseOf } from "../service/api/routes.ts";
import { bytes, type Child, card, element, faint, grid, problem, time } from "./elements.ts";
import { rowsPanel } from "./rows.ts";

type Table = ResponseOf<"GET /tables/{table}">;

const PENDING_POLL_MS = 1000;

export async function tablePage(api: ApiClient, name: string, reload: () => void): Promise<Node[]> {
  const table = await api("GET /tables/{table}", { table: name });
  const { version, backlog } = table;
  const counted = (count: number | undefined, noun: string): string | false =>
    count !== undefined && `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
  const facts = [
    `Version ${version}`,
    counted(table.rows, "row"),
    counted(table.files, "file"),
    bytes(table.size ?? 0),
    backlog.files > 0 && `${backlog.files} waiting`,
  ];
  const trouble = table.error ?? backlog.problem;
  const header = element(
    "header",
    {},
    element("h1", {}, name),
    element(
      "p",
      { className: "faint" },
      version === null ? "No file has loaded yet." : facts.filter(Boolean).join(" · "),
    ),
    trouble && problem(trouble.message),
  );
  const files = card("Landed files", landedFiles(api, name, reload), "wide");
  if (version === null) return [header, files];
  const rows = rowsPanel(api, name, version);
  rows.preview(version);
  return [
    header,
    card("Schema", schema(table)),
    card("History", timeline(api, name, rows.preview)),
    card("File sizes", histogram(table)),
    files,
    card("Rows", rows.view, "wide"),
  ];
}

function schema({ schema = [], partitionColumns = [] }: Table): Child {
  const notes = (name: string, nullable: boolean): string =>
    [!nullable && "not null", partitionColumns.includes(name) && "partition"].filter(Boolean).join(", ");
  return grid(
    ["Column", "Type", ""],
    schema.map(({ name, type, nullable }) => [name, type, faint(notes(name, nullable))]),
  );
}

function histogram({ fileSizes = [] }: Table): Child {
  const max = Math.max(1, ...fileSizes.map(({ files }) => files));
  const label = (at: number): string =>
    fileSizes[at + 1] ? `under ${bytes(fileSizes[at + 1]?.fromBytes as number)}` : "larger";
  return grid(
    ["Size", "", "Files"],
    fileSizes.map(({ files }, at) => [
      label(at),
      element("meter", { max, value: files, ariaLabel: label(at) }),
      `${files}`,
    ]),
  );
}

/** Fills `list` a page at a time, with a button for the next. */
async function paged(
  list: HTMLElement,
  page: (next?: string) => Promise<{ items: Node[]; next?: string }>,
): Promise<HTMLElement> {
  const more = element("button", { type: "button" }, "Older");
  const load = async (from?: string): Promise<void> => {
    const { items, next } = await page(from);
    list.append(...items);
    more.hidden = !next;
    more.onclick = () => load(next).catch((error: unknown) => more.replaceWith(problem(error)));
  };
  await load();
  return element("div", { className: "scrolls" }, list, more);
}

function timeline(api: ApiClient, table: string, preview: (version: number) => void): Promise<Child> {
  return paged(element("ol", {}), async (from) => {
    const { commits, next } = await api("GET /tables/{table}/history", { table, query: { limit: 25, next: from } });
    const items = commits.map(({ version, timestamp, operation, readable }) =>
      element(
        "li",
        {},
        element(
          "button",
          { type: "button", disabled: !readable, title: "Preview this version", onclick: () => preview(version) },
          `v${version}`,
        ),
        ` ${operation ?? ""} `,
        element("div", {}, faint(time(timestamp) + (readable ? "" : ", no longer readable"))),
      ),
    );
    return { items, next };
  });
}

function landedFiles(api: ApiClient, table: string, reload: () => void): Promise<Child> {
  const retry = async (key: string, button: HTMLButtonElement): Promise<void> => {
    button.disabled = true;
    await api("POST /tables/{table}/files/retry", { table, body: { key } });
    while (
      (await api("GET /tables/{table}/files", { table, query: { key } })).files.some(({ state }) => state === "pending")
    ) {
      await new Promise((resolve) => setTimeout(resolve, PENDING_POLL_MS));
    }
    reload();
  };
  const list = element(
    "table",
    {},
    element(
      "tr",
      {},
      ...["Key", "State", "Version", "Rows", "Reason and notes", ""].map((name) => element("th", {}, name)),
    ),
  );
  return paged(list, async (from) => {
    const { files, next } = await api("GET /tables/{table}/files", { table, query: { limit: 25, next: from } });
    const items = files.map(({ key, state, version, rows, reason, notes }) => {
      const button = element("button", { type: "button" }, "Retry");
      button.onclick = () => retry(key, button).catch((error: unknown) => button.replaceWith(problem(error)));
      const counts = rows.read === rows.applied ? `${rows.read}` : `${rows.applied}\u00a0of\u00a0${rows.read}`;
      const cells = [
        key,
        element("span", { className: state }, state),
        `${version ?? ""}`,
        counts,
        [reason ?? [], notes].flat().join(" "),
        state === "rejected" && button,
      ];
      return element("tr", {}, ...cells.map((cell) => element("td", {}, cell)));
    });
    return { items, next };
  });
}

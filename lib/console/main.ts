import { apiClient } from "../service/api/client.ts";
import { element, faint, problem } from "./elements.ts";
import { tablePage } from "./table-page.ts";

const api = apiClient(location.origin);
const [nav, main] = ["nav", "main"].map((tag) => document.querySelector(tag)) as [HTMLElement, HTMLElement];
let renders = 0;

async function tableNames(): Promise<string[]> {
  const names: string[] = [];
  let next: string | undefined;
  do {
    const page = await api("GET /tables", { query: { next } });
    names.push(...page.tables.map(({ name }) => name));
    next = page.next;
  } while (next);
  return names;
}

async function render(): Promise<void> {
  const turn = ++renders;
  const asked = location.hash.slice(1);
  // A caller may be allowed one table and not the list.
  const names = await tableNames().catch((error: unknown) => (asked ? [asked] : Promise.reject(error)));
  const current = asked || names[0];
  const page = current
    ? await tablePage(api, current, start)
    : [faint("No tables yet. Land a file in a folder named for its table.")];
  if (turn !== renders) return;
  const links = names.map((name) =>
    element("a", { href: `#${name}`, ariaCurrent: name === current ? "page" : null }, name),
  );
  nav.replaceChildren(element("strong", {}, "Alluvium"), ...links);
  main.replaceChildren(...page);
}

function start(): void {
  render().catch((error: unknown) => main.replaceChildren(problem(error)));
}

addEventListener("hashchange", start);
start();

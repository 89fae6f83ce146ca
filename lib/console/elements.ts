/** Every child that is a string becomes a text node, so that no table's content is ever read as markup. */
export type Child = Node | string | false | null | undefined;

export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Partial<HTMLElementTagNameMap[Tag]>,
  ...children: readonly Child[]
): HTMLElementTagNameMap[Tag] {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter((child): child is Node | string => Boolean(child)));
  return made;
}

export function grid(headings: readonly string[], rows: readonly (readonly Child[])[]): HTMLElement {
  const head = element("tr", {}, ...headings.map((heading) => element("th", {}, heading)));
  const body = rows.map((cells) => element("tr", {}, ...cells.map((cell) => element("td", {}, cell))));
  return element("div", { className: "scrolls" }, element("table", {}, head, ...body));
}

export function faint(text: string): HTMLElement {
  return element("span", { className: "faint" }, text);
}

export function problem(error: unknown): HTMLElement {
  return element("p", { role: "alert" }, error instanceof Error ? error.message : String(error));
}

/** A card that shows its content when it comes, or why it did not. */
export function card(title: string, content: Promise<Child> | Child, className = ""): HTMLElement {
  const body = element("div", {}, faint("Loading…"));
  Promise.resolve(content)
    .catch(problem)
    .then((child) => body.replaceChildren(child || ""));
  return element("section", { className, ariaLabel: title }, element("h2", {}, title), body);
}

export function bytes(count: number): string {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(count, 1)) / 10));
  return `${Number((count / 1024 ** power).toPrecision(3))} ${["B", "KB", "MB", "GB", "TB"][power]}`;
}

export function time(iso: string): string {
  return `${iso.slice(0, 19).replace("T", " ")} UTC`;
}

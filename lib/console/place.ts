/** Where the user is. It is kept in the URL, so that any view can be reloaded and linked to. */

import { useEffect, useState } from "preact/hooks";

export type Query = Readonly<Record<string, string | undefined>>;

export interface Place {
  readonly page: "overview" | "sql" | "table";
  readonly table: string;
  readonly tab: string;
  readonly query: Query;
}

function currentPlace(): Place {
  const [, path = "", search = ""] = /^#?([^?]*)\??(.*)$/s.exec(location.hash) ?? [];
  const query = Object.fromEntries(new URLSearchParams(search));
  const [table = "", tab = "rows"] = path.split("/");
  return { page: path === "/sql" ? "sql" : table ? "table" : "overview", table, tab, query };
}

export function usePlace(): Place {
  const [place, setPlace] = useState(currentPlace);
  useEffect(() => {
    const update = (): void => setPlace(currentPlace());
    addEventListener("hashchange", update);
    return () => removeEventListener("hashchange", update);
  }, []);
  return place;
}

function linkTo(path: string, query: Query): string {
  const given = Object.entries(query).filter((entry): entry is [string, string] => Boolean(entry[1]));
  return `#${path}${given.length > 0 ? `?${new URLSearchParams(given)}` : ""}`;
}

export const OVERVIEW_LINK = "#/";

export function sqlLink(query: Query = {}): string {
  return linkTo("/sql", query);
}

export function tableLink(table: string, tab?: string, query: Query = {}): string {
  return linkTo(tab ? `${table}/${tab}` : table, query);
}

export function go(link: string): void {
  location.hash = link;
}

/** The text fields of a form that is being submitted. */
export function submitted(event: Event): Record<string, string> {
  event.preventDefault();
  return Object.fromEntries(new FormData(event.currentTarget as HTMLFormElement)) as Record<string, string>;
}

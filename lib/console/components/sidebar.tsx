import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Table } from "../api.ts";
import { mostUrgentFirst, needsAttention } from "../health.ts";
import { go, OVERVIEW_LINK, type Place, sqlLink, tableLink } from "../place.ts";
import { Badge } from "./notices.tsx";

interface SidebarProps {
  readonly tables: readonly Table[];
  readonly place: Place;
  readonly onFile: (file: File) => void;
}

export const FINDER_ID = "find-table";

export function Sidebar({ tables, place, onFile }: SidebarProps): VNode {
  const [wanted, setWanted] = useState("");
  const shown = mostUrgentFirst(tables).filter(({ name }) => name.toLowerCase().includes(wanted.toLowerCase()));
  const current = (isHere: boolean): "page" | undefined => (isHere ? "page" : undefined);
  const openFirst = (event: Event): void => {
    event.preventDefault();
    if (wanted) go(tableLink(shown[0]?.name ?? wanted));
    setWanted("");
  };
  const choose = (input: HTMLInputElement): void => {
    if (input.files?.[0]) onFile(input.files[0]);
    input.value = "";
  };
  return (
    <nav class="sidebar" aria-label="Lake">
      <strong>Alluvium</strong>
      <a href={OVERVIEW_LINK} aria-current={current(place.page === "overview")}>
        Overview
      </a>
      <a href={sqlLink()} aria-current={current(place.page === "sql")}>
        SQL
      </a>
      <label class="chooser">
        Land a file…
        <input type="file" onChange={({ currentTarget }) => choose(currentTarget)} />
      </label>
      <form onSubmit={openFirst}>
        <input
          id={FINDER_ID}
          type="search"
          aria-label="Find a table"
          placeholder="Find a table ( / )"
          value={wanted}
          onInput={({ currentTarget }) => setWanted(currentTarget.value)}
        />
      </form>
      <ul>
        {shown.map((table) => (
          <li key={table.name}>
            <a href={tableLink(table.name)} aria-current={current(place.table === table.name)}>
              <span>{table.name}</span>
              {needsAttention(table) && <Badge level={table.health.level}>{table.health.label}</Badge>}
            </a>
          </li>
        ))}
      </ul>
    </nav>
  );
}

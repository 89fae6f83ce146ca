import { render, type VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { hasCode } from "../errors.ts";
import { allTables, api } from "./api.ts";
import { LandFile, useDrop } from "./components/land-file.tsx";
import { isOffline, Loaded, Notice } from "./components/notices.tsx";
import { FINDER_ID, Sidebar } from "./components/sidebar.tsx";
import { useLive } from "./live.ts";
import { Overview } from "./pages/overview.tsx";
import { SqlPage } from "./pages/sql.tsx";
import { TablePage } from "./pages/table.tsx";
import { usePlace } from "./place.ts";

function App(): VNode {
  const place = usePlace();
  const main = useRef<HTMLElement>(null);
  const [file, setFile] = useState<File>();
  const tables = useLive(allTables, []);
  const landing = useLive(() => api("GET /landing"), []);
  const { location, settingsProblem } = landing.data ?? {};
  // A caller may be allowed some tables and not the list.
  const seesAll = !hasCode(tables.error, "FORBIDDEN");
  useDrop(setFile);
  useEffect(() => {
    document.title = place.table ? `${place.table} · Alluvium` : "Alluvium";
    main.current?.focus();
    scrollTo(0, 0);
  }, [place.page, place.table]);

  return (
    <>
      <Sidebar tables={tables.data ?? []} place={place} onFile={setFile} />
      <main ref={main} tabIndex={-1}>
        <div class="banners">
          {isOffline(landing.error) && (
            <Notice level="bad">
              The service does not answer, so this page may be out of date. Start it again, and the page reconnects by
              itself.
            </Notice>
          )}
          {settingsProblem && (
            <Notice level="bad">
              {settingsProblem}
              <p>Until the file is put right, new tables wait, and the others keep their last valid settings.</p>
            </Notice>
          )}
        </div>
        {place.page === "table" && <TablePage key={place.table} place={place} landing={location} />}
        {place.page === "sql" && (
          <SqlPage key={place.query.sql} query={place.query} onlyTable={seesAll ? undefined : place.query.table} />
        )}
        {place.page === "overview" && !seesAll && (
          <p>You may not list the tables. Type the name of one that you may read, and press Enter.</p>
        )}
        {place.page === "overview" && (
          <Loaded from={tables}>{(all) => <Overview tables={all} landing={location} />}</Loaded>
        )}
      </main>
      {file && (
        <LandFile
          key={file}
          file={file}
          table={place.table}
          tableNames={tables.data?.map(({ name }) => name) ?? []}
          landing={location}
          onClose={() => setFile(undefined)}
        />
      )}
    </>
  );
}

addEventListener("keydown", (event) => {
  if (event.key !== "/" || (event.target as Element).matches("input, textarea, select")) return;
  event.preventDefault();
  document.getElementById(FINDER_ID)?.focus();
});
render(<App />, document.body);

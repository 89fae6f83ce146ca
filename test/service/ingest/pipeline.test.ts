import { describe, expect, it } from "vitest";
import { lastRefreshOf } from "../../../lib/load/terms.ts";
import { serviceBench } from "../bench.ts";

async function lake(tables) {
  const bench = await serviceBench(tables);
  let files = 0;
  const land = (table, text) => bench.land({ [`${table}/${files++}.csv`]: text });
  return {
    ...bench,
    land,
    feed: (table, text) => land(table, text).then(() => bench.drain(table)),
    drainAll: async (...names) => {
      for (const name of names) await bench.drain(name);
    },
  };
}

describe("a table whose sources share an ancestor", () => {
  const tables = {
    left_: { query: "SELECT id, n FROM src" },
    right_: { query: "SELECT id, -n AS n FROM src" },
    t: { query: "SELECT count(*) AS rows, sum(n)::BIGINT AS net FROM (FROM left_ UNION ALL FROM right_)" },
  };

  it("sees one version of it, in whatever order they are refreshed", async () => {
    const { feed, drainAll, rows, version } = await lake(tables);
    await feed("src", "id,n\n1,1\n");
    await drainAll("left_", "right_", "t");
    await feed("src", "id,n\n2,10\n");
    await drainAll("left_", "t");
    expect(await rows()).toEqual([{ rows: 2, net: 0 }]);
    // Neither branch has yet taken what the other has, and a busy source would keep it so.
    await feed("src", "id,n\n3,100\n");
    await drainAll("right_", "t");
    expect(await rows()).toEqual([{ rows: 4, net: 0 }]);
    await drainAll("left_", "t");
    expect(await rows()).toEqual([{ rows: 6, net: 0 }]);
    for (let at = await version(); at >= 0; at--) expect((await rows("t", at))[0].net).toBe(0);
  });
});

describe("files that land together for two sources", () => {
  it("cause one refresh", async () => {
    const { land, feed, drainAll, rows, version, service } = await lake({ t: { query: "FROM a JOIN b USING (id)" } });
    await feed("a", "id,x\n1,a\n");
    await feed("b", "id,y\n1,b\n");
    await drainAll("t");
    await land("a", "id,x\n2,c\n");
    await land("b", "id,y\n2,d\n");
    await drainAll("a", "t", "b", "t");
    expect([await version(), (await rows()).length]).toEqual([1, 2]);
    const log = service.lake.log("t");
    expect(await lastRefreshOf(log, await log.latest())).toMatchObject({ method: "rows" });
  });
});

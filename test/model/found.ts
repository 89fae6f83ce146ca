/** Shrunk stories that seeds outside CI's range have failed on. */

const COLUMNS = "op,id,v,p,seq,qty,day";
const land = (name, rows, columns = COLUMNS) => ({ do: "land", files: [{ name, columns, rows }] });

export const FOUND = [
  {
    seed: "a replaced file's delete is forgotten, though the table has gained a column since",
    t: { preset: "debezium", onReplace: true },
    steps: [
      land("a", ["D,3,a,x,5,1,01.04.2026"]),
      land("b", ["U,1,c,x,1,2,01.04.2026,X1"], `${COLUMNS},code`),
      land("a", []),
      land("e", ["U,3,c,x,3,2,05.06.2026,7"], `${COLUMNS},code`),
    ],
  },
  {
    seed: "a corrected state keeps a column that its event lacks, also beside a delete",
    t: { preset: "debezium", history: true },
    steps: [
      land("a", ["U,1,a,x,6,2,2026-02-03,X1"], `${COLUMNS},code`),
      land("b", ["U,1,a,y,6,2,2026-02-03", "D,4,a,x,5,2,05.06.2026"]),
    ],
  },
  {
    seed: "a file that is deleted just after a restore has brought it back is unloaded",
    t: { onDelete: true },
    steps: [
      land("a", ["U,3,c,x,3,2,01.04.2026"]),
      { do: "unload", name: "a" },
      { do: "restore", back: 1, by: "library" },
      { do: "remove", name: "a" },
    ],
  },
  {
    seed: "a follower's state is open again once the state that ended it is taken back",
    t: { mode: "merge", deletes: true, onReplace: true },
    computed: ["states"],
    steps: [land("a", ["U,4,c,x,3,1,2026-02-03"]), land("b", ["U,4,a,y,6,1,2026-02-03"]), land("b", ["D,4,c,x,5,2,"])],
  },
  {
    seed: "erased rows count among those of which the bad ones are a share",
    t: { quarantine: 0.5 },
    steps: [land("a", ["U,1,b,x,1,,", "U,4,a,x,1,none,"]), { do: "erase", id: 1 }, { do: "rebuild" }],
  },
  {
    seed: "a replayed row keeps no value of a file that comes after it",
    t: { preset: "debezium", quarantine: 1 },
    steps: [
      land("b", ["U,3,a,x,6,none,01.04.2026"]),
      land("d", ["U,3,b,x,5,1,01.04.2026,n"], `${COLUMNS},note`),
      { do: "change", set: { nullValue: "none" } },
      { do: "replay" },
    ],
  },
  {
    seed: "a row that loads when its delivery comes again leaves the quarantine",
    t: { mode: "overwrite-partitions", delivery: true, quarantine: 0.5 },
    steps: [
      { ...land("d1/b", ["U,1,a,x,1,2,", "U,3,b,x,5,none,"]), marker: "d1" },
      { do: "change", set: { nullValue: "none" } },
      { do: "land", files: [], marker: "d1" },
    ],
  },
  {
    seed: "a follower's history goes back to the version that an erase left",
    t: {},
    computed: ["states"],
    steps: [
      land("b", ["U,4,a,y,2,1,"]),
      { do: "erase", id: 4 },
      land("d", ["U,3,a,x,2,2,"]),
      { do: "restore", back: 1, by: "library" },
    ],
  },
  {
    seed: "a repeated file waits like any other while the rows do not fit the settings",
    t: { mode: "snapshot", history: true },
    steps: [land("a", ["U,1,c,x,3,2,"]), { do: "change", set: { mode: "append" } }, land("a", ["U,1,c,x,3,2,"])],
  },
  {
    seed: "a file is a duplicate of one that was redacted before it loaded",
    t: {},
    steps: [
      land("a", ["U,4,a,y,2,none,", "U,3,c,y,4,,"]),
      land("b", ["U,3,b,x,5,1,"]),
      { do: "change", set: { nullValue: "none" } },
      { do: "erase", id: 3, by: "who", landed: true },
      { do: "retry" },
      land("a", ["U,4,a,y,2,none,", "U,3,c,y,4,,"]),
    ],
  },
  {
    seed: "a file whose retry was undone is rebuilt in its own place",
    t: { mode: "overwrite" },
    steps: [
      land("a", ["U,4,a,x,3,3000000000,"]),
      land("b", ["U,1,a,x,6,2,"]),
      { do: "change", set: { wide: true } },
      { do: "unload", name: "b" },
      { do: "retry" },
      { do: "restore", back: 2, by: "api" },
      { do: "rebuild" },
    ],
  },
  {
    seed: "an erase leaves a follower the state of a row that was deleted by hand",
    t: {},
    computed: ["states"],
    steps: [
      land("a", ["U,3,c,x,4,2,", "U,4,a,y,2,2,"]),
      { do: "hand", verb: "delete", id: 3 },
      { do: "erase", id: 4, by: "who" },
    ],
  },
  {
    seed: "a large file loads though an erase has emptied its last piece",
    t: { preset: "debezium", history: true, deletes: true },
    tasks: true,
    steps: [
      {
        do: "land",
        files: [
          {
            name: "a",
            columns: "op,id,v,p,seq,qty,day",
            rows: [
              "U,4,b,x,1,1,2026-02-03",
              "U,1,a,x,4,1,2026-02-03",
              "U,2,c,x,3,2,01.04.2026",
              "U,3,c,x,3,2,05.06.2026",
            ],
          },
          {
            name: "b",
            columns: "op,id,v,p,seq,qty",
            rows: ["U,2,c,x,6,1", "U,3,c,y,3,2", "U,2,c,y,6,2", "U,3,b,x,6,2"],
          },
          {
            name: "c",
            columns: "op,id,v,p,seq,qty,day,code",
            rows: ["D,2,b,x,6,1,2026-02-03,X1", "U,3,b,x,4,1,01.04.2026,X1"],
            large: true,
          },
        ],
      },
      { do: "rebuild" },
      { do: "restore", back: 2, by: "library" },
      { do: "change", set: { history: null } },
      {
        do: "land",
        files: [
          {
            name: "d",
            columns: "op,id,v,p,seq,qty,day",
            rows: [
              "D,1,b,y,3,1,2026-02-03",
              "D,3,a,y,3,1,05.06.2026",
              "D,4,a,x,6,2,01.04.2026",
              "U,2,a,y,2,1,01.04.2026",
            ],
            large: true,
          },
          {
            name: "e",
            columns: "op,id,v,p,seq,qty,day",
            rows: [
              "D,4,b,y,4,1,01.04.2026",
              "D,2,c,x,2,2,01.04.2026",
              "U,1,a,y,1,1,05.06.2026",
              "D,1,b,y,4,1,2026-02-03",
            ],
            large: true,
          },
        ],
        kill: 15,
      },
      {
        do: "land",
        files: [{ name: "a", columns: "op,id,v,p,seq,qty,day", rows: ["U,4,b,x,5,2,05.06.2026"], large: true }],
      },
      { do: "erase", id: 1, by: "id", landed: true },
      { do: "rebuild" },
    ],
  },
  {
    seed: "a rebuild keeps the rows that a restore brought back from before an empty version",
    t: { onReplace: true },
    steps: [
      { do: "land", files: [{ name: "a", columns: "op,id,v,p,seq,qty,day", rows: ["U,2,b,y,2,,2026-02-03"] }] },
      { do: "unload", name: "a" },
      { do: "land", files: [{ name: "a", columns: "op,id,v,p,seq,qty,day", rows: [] }] },
      { do: "restore", back: 1, by: "library" },
      { do: "rebuild" },
    ],
  },
  {
    seed: "an erase leaves a follower its own row, of two that tie on their sequence",
    t: {},
    computed: ["states", "newest"],
    steps: [
      {
        do: "land",
        files: [
          { name: "a", columns: "op,id,v,p,seq,qty,day", rows: ["U,3,a,x,3,1,2026-02-03", "U,2,b,x,5,1,05.06.2026"] },
          { name: "b", columns: "op,id,v,p,seq,qty", rows: ["U,3,c,x,3,2"] },
        ],
      },
      { do: "erase", id: 2, by: "who" },
    ],
  },
  {
    seed: "a replay that mends no row of a file brings no column into its merge",
    t: {
      mode: "merge",
      history: true,
      quarantine: 1,
      onReplace: true,
      mayEmpty: true,
      partitionBy: "p",
      deletionVectors: true,
      check: "known",
      onFail: "quarantine",
    },
    steps: [
      { do: "know", most: 5 },
      {
        do: "land",
        files: [{ name: "a", columns: "op,id,v,p,seq,qty,day", rows: ["D,2,b,x,2,3000000000,01.04.2026"] }],
      },
      {
        do: "land",
        files: [
          {
            name: "b",
            columns: "op,id,v,p,seq,qty,day",
            rows: [
              "U,3,c,x,3,1,2026-02-03",
              "U,2,a,y,1,2,01.04.2026",
              "U,4,a,x,6,2,01.04.2026",
              "U,1,a,x,4,2,2026-02-03",
            ],
          },
        ],
      },
      { do: "change", set: { wide: true } },
      { do: "hand", verb: "insert", id: 1 },
      { do: "change", set: { select: "id * 10 AS ten" } },
      { do: "unload", name: "a" },
      { do: "restore", back: 1, by: "library" },
      { do: "change", set: { where: "qty > 1" } },
      { do: "replay", waive: true },
    ],
  },
  {
    seed: "a large delivery sets aside the rows that fail a check",
    t: { delivery: true, check: "known", onFail: "quarantine" },
    tasks: true,
    steps: [
      {
        do: "land",
        files: [
          { name: "d1/a", columns: "op,id,v,p,seq,day", rows: ["U,3,b,x,4,01.04.2026"] },
          { name: "d1/b", columns: "op,id,v,p,seq,day", rows: ["U,1,c,x,6,05.06.2026"], large: true },
        ],
        marker: "d1",
      },
    ],
  },
];

/**
 * A story sets a table up with knobs, of which any combination is valid, so that shrinking can drop any of them.
 * `resolve` gives what the model goes by, and `entryOf` spells that as an entry of alluvium.yaml.
 */

export const MARKER = "_SUCCESS";

export const COMPUTED = {
  copy: { from: "t", where: "v <> 'b'" },
  latest: { from: "t", mode: "merge", keys: ["id"] },
  newest: { from: "t", mode: "merge", keys: ["id"], sequenceBy: "seq", select: ["id", "v", "seq", "qty", "day"] },
  states: {
    from: "t",
    mode: "merge",
    keys: ["id"],
    sequenceBy: "seq",
    history: true,
    select: ["id", "v", "seq", "qty", "day"],
  },
  clean: { from: "t", constraints: { plain: "v <> 'b'" }, badRows: "quarantine", maxBadRowShare: 1 },
  matched: { from: "t", checks: { known: { references: { seq: "seqs.n" }, onFail: "quarantine" } } },
  totals: { query: "SELECT id, count(*) AS n, sum(qty)::BIGINT AS total FROM t GROUP BY id" },
  busy: { query: "SELECT id, count(DISTINCT v) AS n, max(seq) AS last FROM t GROUP BY id HAVING count(*) > 1" },
  paired: { query: "SELECT a.id, a.v, b.seq FROM t a JOIN t b ON a.id = b.id AND a.seq < b.seq" },
  doubled: { query: "SELECT id, v FROM t CROSS JOIN (VALUES (1), (2)) twice(k) WHERE v <> 'b'" },
  joined: { query: "SELECT id, count(*) AS n FROM (t CROSS JOIN (VALUES (1), (2)) twice(k)) GROUP BY id" },
};

/** model/checks.ts says what each means. The table `seqs` has the numbers that are known. */
export const CHECKS = {
  once: { unique: ["v", "seq"] },
  known: { references: { seq: "seqs.n" } },
  few: { rows: { max: 3 } },
  shape: { columns: ["qty"] },
  small: { query: "SELECT count(*) FROM after HAVING count(*) > 5" },
};

export function resolve(knobs) {
  const { preset, delivery } = knobs;
  const mode = preset ? "merge" : (knobs.mode ?? "append");
  const sequence = mode === "merge" && Boolean(knobs.sequence || preset === "debezium");
  const onReplace = Boolean(knobs.onReplace && !delivery);
  const maySetAside = mode !== "snapshot" && (knobs.check === "known" || (knobs.check === "once" && mode !== "merge"));
  return {
    ...knobs,
    mode,
    keys: mode === "merge" || mode === "snapshot" ? (knobs.keys ?? ["id"]) : undefined,
    sequence,
    history: Boolean(knobs.history && (sequence || mode === "snapshot")),
    deletes: mode === "merge" && Boolean(knobs.deletes || preset),
    quarantine: mode === "snapshot" ? undefined : knobs.quarantine,
    partitionBy: knobs.partitionBy ?? (mode === "overwrite-partitions" ? "p" : undefined),
    onReplace,
    keepsBoth: Boolean(knobs.keepsBoth && !onReplace),
    mayEmpty: Boolean(knobs.mayEmpty && mode === "overwrite"),
    onFail: knobs.onFail !== "quarantine" || maySetAside ? knobs.onFail : undefined,
    check: knobs.check === "shape" && preset === "debezium" ? undefined : knobs.check,
    hasLineage: Boolean(knobs.lineage || (mode === "append" && (onReplace || knobs.onDelete))),
  };
}

export function entryOf(settings) {
  const { preset, iceberg } = settings;
  const properties = {
    "delta.columnMapping.mode": settings.columnMapping && "name",
    "delta.enableDeletionVectors": settings.deletionVectors && !iceberg && "true",
    "delta.enableChangeDataFeed": settings.changeFeed && "true",
    "delta.universalFormat.enabledFormats": iceberg && "iceberg",
  };
  return given({
    mode: settings.mode,
    preset,
    keys: settings.keys,
    sequenceBy: settings.sequence && preset !== "debezium" && "seq",
    history: settings.history,
    deleteWhen: settings.deletes && !preset && "op = 'D'",
    maxDeleteShare: (settings.mode === "snapshot" || settings.mayEmpty) && 1,
    exclude: preset ? ["pad"] : ["op", "pad"],
    columns: {
      id: "bigint",
      v: "string",
      p: "string",
      seq: "bigint",
      qty: settings.wide ? "bigint" : "int",
      day: "date",
      ...(settings.codeIsText && { code: "string" }),
    },
    constraints: settings.constraint && { known: "id IS NULL OR id <> 99" },
    checks: settings.check && { [settings.check]: given({ ...CHECKS[settings.check], onFail: settings.onFail }) },
    csv: given({
      dateFormat: settings.monthFirst ? "MM.dd.yyyy" : "dd.MM.yyyy",
      nullValues: settings.nullValue && ["", settings.nullValue],
    }),
    where: settings.where,
    select: settings.select && ["*", settings.select],
    ignore: settings.ignore && [`${settings.ignore}.*`],
    partitionBy: settings.partitionBy && [settings.partitionBy],
    badRows: settings.quarantine && "quarantine",
    maxBadRowShare: settings.quarantine,
    lineage: settings.lineage,
    onReplace: settings.onReplace ? "replace" : settings.keepsBoth && "append",
    onDelete: settings.onDelete && "unload",
    delivery: settings.delivery && { marker: MARKER },
    readers: settings.readers,
    properties: given(properties),
  });
}

const given = (object) => Object.fromEntries(Object.entries(object).filter(([, value]) => value));

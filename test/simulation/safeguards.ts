/**
 * Each edit removes one safeguard from the bundled product. `shows` is the harm that the simulation must then find.
 * `from` skips to a seed that has shown a rare one.
 */

const HARM_TO_ROWS = /once too often|is lost|counter is doubled|removed .* twice|side table has \d+ bad rows/;

export const SAFEGUARDS = {
  "the txn recheck after a lost race": {
    file: "lib/delta/transaction/transact.ts",
    find: "if (hasTransaction(planned, options))",
    replace: "if (replans === 0 && hasTransaction(planned, options))",
    shows: HARM_TO_ROWS,
  },
  "the conflict on a shared txn": {
    file: "lib/delta/transaction/conflicts.ts",
    find: "applications.has(appId)",
    replace: "false",
    shows: HARM_TO_ROWS,
  },
  "the byte comparison, by taking any stored commit for a loss": {
    file: "lib/delta/log/log-store.ts",
    find: "Buffer.compare(stored, bytes) === 0",
    replace: "false",
    shows: HARM_TO_ROWS,
  },
  "the byte comparison, by taking any stored commit for a win": {
    file: "lib/delta/log/log-store.ts",
    find: "Buffer.compare(stored, bytes) === 0",
    replace: "true",
    shows: HARM_TO_ROWS,
  },
  "the conditional put": {
    file: "lib/delta/log/log-store.ts",
    find: "store.put(key, bytes, { ifAbsent: true })",
    replace: "store.put(key, bytes)",
    shows: /was overwritten/,
  },
  "the condition on a claim": {
    file: "lib/delta/log/lock-table.ts",
    find: 'ConditionExpression: "attribute_not_exists(fileName)",',
    replace: "",
    shows: /was overwritten|is lost/,
  },
  "the record check before sealing": {
    file: "lib/service/ingest/open-batch.ts",
    find: 'record?.state === "pending" && record.generation === entry.generation',
    replace: "record",
    from: 1630,
    shows: HARM_TO_ROWS,
  },
  "the wait of side tables for their commit": {
    file: "lib/load/side-tables/pending.ts",
    find: "  // With no `lastUpdated`",
    replace: "await moveRowsIn(owner, { transactionVersion: () => number }, (use) => use({})); //",
    shows: /side table has|is gone/,
  },
  "the fence": {
    file: "lib/service/ingest/commit-decision.ts",
    find: "current.open.decision ? undefined :",
    replace: "current.open.decision && commits ? undefined :",
    shows: /once too often|INGEST_HALTED|NOT_FOUND.*verdict/,
  },
};

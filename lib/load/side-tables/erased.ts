/** The side table `erased`, which keeps erased rows from loading again. It holds salted digests, and no value. */

import { randomBytes } from "node:crypto";
import { gather, readFiles } from "../../delta/data/read-files.ts";
import { workspace } from "../../delta/data/workspace.ts";
import type { Engine } from "../../delta/engine/engine.ts";
import { Relation } from "../../delta/engine/relation.ts";
import { literal } from "../../delta/expression/ast.ts";
import { planWrite } from "../../delta/operations/write.ts";
import { redefine } from "../../delta/protocol/redefine.ts";
import { transact } from "../../delta/transaction/transact.ts";
import { AlluviumError } from "../../errors.ts";
import { DIGESTS, ErasedRows } from "../engine/erased-rows.ts";
import { currentName } from "../schema/renamed.ts";
import type { LoadSettings } from "../settings/settings.ts";
import { SIDE_TABLE_FORMAT, type SideTables } from "../table/locations.ts";

const SALT = "alluvium.salt";
/** The column with the id of the erase that stored a digest. */
export const ERASURE = "erasure";

export async function readErased(
  engine: Engine,
  sideTables: SideTables,
  { renamed }: LoadSettings,
): Promise<ErasedRows> {
  const log = sideTables("erased");
  const snapshot = await log.latestForWriting();
  const parts = snapshot
    ? readFiles(workspace(engine, log.store), snapshot.definition, [...(await snapshot.files())])
    : [Relation.empty(engine, DIGESTS)];
  const digests = await gather(parts, (part) => part.pick(["columns", "digest"]));
  const rules = (await digests.pick(["columns"]).distinct().texts(Number.MAX_SAFE_INTEGER)).map(([names]) =>
    JSON.parse(names as string),
  );
  const salt = snapshot?.metadata.configuration[SALT] ?? randomBytes(16).toString("hex");
  return new ErasedRows(salt, rules, digests, (name) => currentName(renamed, name));
}

/** Stores the digests that `erased` has beyond `before`. */
export async function storeErased(
  sideTables: SideTables,
  id: string,
  before: ErasedRows,
  erased: ErasedRows,
): Promise<void> {
  if (erased === before) return;
  const [log, { engine }] = [sideTables("erased"), erased.digests];
  const rows = erased.digests
    .joinUsing(before.digests, ["columns", "digest"], "anti")
    .with([{ name: ERASURE, expression: literal(id) }]);
  await transact(log, { signal: engine.signal }, (snapshot) => {
    const definition =
      snapshot?.definition ??
      redefine(undefined, { schema: rows.schema, configuration: { ...SIDE_TABLE_FORMAT, [SALT]: erased.salt } });
    if (definition.configuration[SALT] !== erased.salt)
      throw new AlluviumError("CONCURRENT_TRANSACTION", "Another erase began first. Run this one again.", {
        retryable: true,
      });
    return planWrite(workspace(engine, log.store), snapshot, definition, { parts: () => [rows] }, { mode: "append" });
  });
}

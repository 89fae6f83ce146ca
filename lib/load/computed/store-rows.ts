import { selectFiles } from "../../delta/data/select-files.ts";
import type { Relation } from "../../delta/engine/relation.ts";
import { removeOf } from "../../delta/protocol/actions.ts";
import { struct } from "../../delta/protocol/types.ts";
import type { Change } from "../../delta/transaction/change.ts";
import { AlluviumError } from "../../errors.ts";
import { firstBadRow } from "../engine/row-faults.ts";
import { checkOneRowPerKey } from "../modes/change-events.ts";
import { apply, type Load } from "../modes/index.ts";
import { fieldFor } from "../reading/format.ts";
import { asInTable, ownColumns, withTableFaults } from "../steps/shape-rows.ts";
import { definitionFor, knownColumns, replacing } from "../table/definition.ts";

/** Puts computed rows into a derived table by its settings. With `afresh` they replace all that it holds. */
export async function storeRows(
  target: Omit<Load, "definition" | "groups">,
  computed: Relation,
  afresh: boolean,
): Promise<Change> {
  const { snapshot } = target;
  const policy = { ...target.policy, mode: target.policy.mode === "merge" ? "merge" : "append" } as const;
  const table = afresh ? undefined : snapshot?.definition;
  const known = knownColumns(table, policy);
  const named = computed.rename((name) => fieldFor(known, name)?.name ?? name);
  const wanted = definitionFor(table, struct(ownColumns(named).schema.fields), policy);
  const definition = afresh && snapshot ? replacing(snapshot.definition, wanted) : wanted;

  const rows = asInTable(named, definition);
  const { count, fault } = await firstBadRow(withTableFaults(rows, definition, policy));
  if (count > 0)
    throw new AlluviumError(
      "BAD_VALUE",
      `${count} computed rows are bad. In one, ${fault} Or leave them out with where.`,
    );
  if (policy.mode === "merge") await checkOneRowPerKey(rows, policy, "row");
  const { change, beforeCommit } = await apply({
    ...target,
    policy,
    definition,
    snapshot: afresh ? undefined : snapshot,
    groups: [rows],
  });
  await beforeCommit?.();
  if (!afresh || !snapshot) return change;
  const read = await selectFiles(snapshot);
  const removes = read.files.map((file) => ({ remove: removeOf(file, true) }));
  return {
    ...change,
    operation: "WRITE",
    parameters: { mode: "Overwrite" },
    actions: [...removes, ...change.actions],
    read,
  };
}

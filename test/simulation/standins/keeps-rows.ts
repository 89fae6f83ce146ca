import { membersOf } from "../../../lib/delta/protocol/actions.ts";
import { readRows } from "../listed-rows.ts";

export async function keepsRows({ log }, _snapshot, { actions }) {
  const textOf = async (kind) =>
    String((await readRows(log.store, membersOf(actions, kind))).map((row) => JSON.stringify(row)).sort());
  return (await textOf("remove")) === (await textOf("add"));
}

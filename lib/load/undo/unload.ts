import { sqlOf } from "../../delta/operations/condition.ts";
import { planDelete } from "../../delta/operations/delete.ts";
import { withdrawal } from "../side-tables/quarantine.ts";
import { isOfKeys } from "../table/lineage.ts";
import { type CorrectionRequest, commitCorrection } from "./correct.ts";

/** Deletes the rows of a landed key, and those that its versions with these ids left in the quarantine. */
export function unloadByLineage(request: CorrectionRequest, key: string, ids: readonly string[]): Promise<void> {
  return commitCorrection(request, async (work, snapshot) => ({
    change: await planDelete(work, snapshot ?? request.log.notFound(), sqlOf(isOfKeys([key]))),
    sideWrites: [withdrawal(work.engine, ids)],
  }));
}

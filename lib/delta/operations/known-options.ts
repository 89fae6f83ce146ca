import { AlluviumError } from "../../errors.ts";

/** JavaScript would ignore a misspelt option, and a lost `where` or `dryRun` costs rows. */
export function refuseUnknown(options: unknown, names: readonly string[]): void {
  if (typeof options !== "object" || options === null) {
    throw new AlluviumError("INVALID_ARGUMENT", `Options are an object, with any of: ${names.join(", ")}.`);
  }
  const unknown = Object.keys(options).find((name) => !names.includes(name));
  if (unknown === undefined) return;
  const meansWhere = /^(predicate|filters?|condition|replaceWhere)$/.test(unknown) && names.includes("where");
  const remedy = meansWhere ? 'Call it "where".' : `The options are: ${names.join(", ")}.`;
  throw new AlluviumError("INVALID_ARGUMENT", `There is no option "${unknown}". ${remedy}`);
}

/** Finds every fault of some settings that can be found with no lake. */

import { type Fault, faultsIn } from "../validation.ts";
import { defaultsFaults, entryFaults, isDeciding } from "./combinations.ts";
import { checkFaults, dependencyFaults } from "./dependencies.ts";
import { isMap, type Written } from "./documents.ts";
import type { Path } from "./key-types.ts";
import { type Settings, settingsSchema } from "./schema.ts";

/** With faults, `settings` are those that are well formed. */
export function checkSettings({ value, faults: earlier }: Written): { settings: Settings; faults: Fault[] } {
  const parsed = settingsSchema.safeParse(value);
  const isKnown = ({ path }: Fault): boolean => earlier.some((each) => each.path.join() === path.join());
  const malformed = [...earlier, ...(parsed.error ? faultsIn(parsed.error) : []).filter((each) => !isKnown(each))];
  const leftOut = malformed.map(({ path }) => path.slice(0, path[0] === "tables" ? 3 : 2));
  const settings = (leftOut.length > 0 ? settingsSchema.safeParse(leftOut.reduce(without, value)) : parsed).data;
  if (!settings) return { settings: { tables: {} }, faults: malformed };

  // Without such a setting, those that go with it would seem to be at fault too.
  const isInDoubt = (table: string | undefined): boolean =>
    leftOut.some(([section, ...rest]) =>
      section === "tables" ? rest[0] === table && isDeciding(rest[1]) : section === "defaults" && isDeciding(rest[0]),
    );
  const combined = entryFaults(settings).filter(({ path }) => !isInDoubt(path[1]));
  const ofNames = [...dependencyFaults(settings), ...checkFaults(settings)];
  return { settings, faults: [...malformed, ...defaultsFaults(settings), ...combined, ...ofNames] };
}

function without(value: unknown, [key, ...rest]: Path): unknown {
  if (key === undefined || !isMap(value) || !Object.hasOwn(value, key)) return value;
  const { [key]: inner, ...others } = value;
  return rest.length > 0 ? { ...value, [key]: without(inner, rest) } : others;
}

import { World } from "../world.ts";

export { createHash, randomBytes, randomInt } from "node:crypto";

export function randomUUID() {
  const hex = (digits) =>
    World.current
      .between(0, 16 ** digits - 1)
      .toString(16)
      .padStart(digits, "0");
  return `${hex(8)}-${hex(4)}-4${hex(3)}-8${hex(3)}-${hex(6)}${hex(6)}`;
}

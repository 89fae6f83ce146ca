import { access, constants, stat } from "node:fs/promises";
import { AlluviumError, messageOf } from "../errors.ts";

export async function checkReadable(file: string): Promise<void> {
  const stats = await access(file, constants.R_OK)
    .then(() => stat(file))
    .catch((cause: unknown) => {
      throw new AlluviumError("NOT_FOUND", `Could not read ${file}: ${messageOf(cause)}`, { cause });
    });
  if (!stats.isFile())
    throw new AlluviumError("INVALID_ARGUMENT", `${file} is not a file. Name the files in it instead.`);
}

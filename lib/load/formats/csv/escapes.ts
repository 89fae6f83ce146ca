import { AlluviumError } from "../../../errors.ts";
import { csvRows } from "./cells.ts";
import type { CsvLayout } from "./layout.ts";

/** Whether quotes inside cells follow a backslash: the text is misquoted if read otherwise, and is not if read so. */
export async function escapesWithBackslashes(
  chunks: () => AsyncIterable<string> | Iterable<string>,
  { dialect, header }: CsvLayout,
  isCutOff: boolean,
): Promise<boolean> {
  const sign = `\\${dialect.quote}`;
  let [last, hasSign] = ["", false];
  for await (const chunk of chunks()) {
    hasSign ||= (last + chunk).includes(sign);
    last = chunk.slice(-1);
  }
  const isMisquoted = async (mark: string, counts: (cell: string) => boolean): Promise<boolean> => {
    try {
      for await (const rows of csvRows(
        chunks(),
        { ...dialect, escape: mark },
        { width: header.names.length, isCutOff },
      ))
        if (rows.some(({ misquoted }) => misquoted && counts(misquoted))) return true;
      return false;
    } catch (error) {
      if (error instanceof AlluviumError) return true;
      throw error;
    }
  };
  return (
    hasSign &&
    (await isMisquoted(dialect.quote, (cell) => cell.includes(sign))) &&
    !(await isMisquoted("\\", () => true))
  );
}

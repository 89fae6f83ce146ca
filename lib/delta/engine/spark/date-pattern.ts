/** Spark's datetime patterns, which are Java's, in the engine's strftime notation. */

import { AlluviumError } from "../../../errors.ts";

interface Letters {
  readonly strftime: string;
  /** A regular expression for the text that Spark accepts. The engine takes more, such as one digit for `MM`. */
  readonly shape: string;
  /** What a zone looks like when written, given that the time is in UTC. */
  readonly utc?: string;
}

const ONE_OR_TWO = "\\d\\d?";
const TWO = "\\d\\d";
const SHORT_NAME = "[A-Za-z]{3}";
const NAME = "[A-Za-z]+";

const LETTERS: ReadonlyMap<string, Letters> = new Map(
  (
    [
      ["y yyyy", "%Y", "\\d{4}"],
      ["yy", "%y", TWO],
      ["M L", "%-m", ONE_OR_TWO],
      ["MM LL", "%m", TWO],
      ["MMM LLL", "%b", SHORT_NAME],
      ["MMMM LLLL", "%B", NAME],
      ["d", "%-d", ONE_OR_TWO],
      ["dd", "%d", TWO],
      ["D", "%-j", "\\d{1,3}"],
      ["DDD", "%j", "\\d{3}"],
      ["E EE EEE", "%a", SHORT_NAME],
      ["EEEE", "%A", NAME],
      ["H", "%-H", ONE_OR_TWO],
      ["HH", "%H", TWO],
      ["h", "%-I", ONE_OR_TWO],
      ["hh", "%I", TWO],
      ["a", "%p", "[AaPp][Mm]"],
      ["m", "%-M", ONE_OR_TWO],
      ["mm", "%M", TWO],
      ["s", "%-S", ONE_OR_TWO],
      ["ss", "%S", TWO],
      ["SSS", "%g", "\\d{1,3}"],
      ["SSSSSS", "%f", "\\d{1,6}"],
      ["X", "%z", "(?:Z|[+-]\\d\\d(?:\\d\\d)?)", "Z"],
      ["XX", "%z", "(?:Z|[+-]\\d{4})", "Z"],
      ["XXX", "%z", "(?:Z|[+-]\\d\\d:\\d\\d)", "Z"],
      ["xxx", "%z", "[+-]\\d\\d:\\d\\d", "+00:00"],
      ["xx Z ZZ ZZZ", "%z", "[+-]\\d{4}", "+0000"],
    ] as const
  ).flatMap(([runs, strftime, shape, utc]) =>
    runs.split(" ").map((run): [string, Letters] => [run, { strftime, shape, ...(utc && { utc }) }]),
  ),
);

/** The fields of a pattern and the text between them, in order. */
export function patternPieces(pattern: string): Letters[] {
  return [...pattern.matchAll(/'((?:[^']|'')+)'|''|([A-Za-z])\2*|./gsu)].map(([piece, quoted]) => {
    const known = LETTERS.get(piece);
    if (known) return known;
    if (/^([A-Za-z[\]{}#]|'$)/.test(piece)) {
      const remedy = `Use ${[...LETTERS.keys()].join(", ")}, and put other letters in single quotes.`;
      throw new AlluviumError(
        "INVALID_SQL",
        `The date pattern "${pattern}" holds ${piece}, which is not supported. ${remedy}`,
      );
    }
    const plain = (quoted ?? piece).replaceAll("''", "'");
    return { strftime: plain.replaceAll("%", "%%"), shape: plain.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&") };
  });
}

/** The format for reading text with strptime. */
export function toStrftime(javaPattern: string): string {
  return patternPieces(javaPattern)
    .map((piece) => piece.strftime)
    .join("");
}

/** The format for writing a UTC time with strftime. */
export function toUtcStrftime(javaPattern: string): string {
  return patternPieces(javaPattern)
    .map((piece) => piece.utc ?? piece.strftime)
    .join("");
}

/** A regular expression for the whole of a text written in the pattern. */
export function toShape(javaPattern: string): string {
  return patternPieces(javaPattern)
    .map((piece) => piece.shape)
    .join("");
}

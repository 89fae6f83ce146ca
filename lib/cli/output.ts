import { stringify } from "lossless-json";
import type { CommitResult } from "../delta/transaction/index.ts";

const WIDEST_CELL = 80;

export function printJson(value: unknown): void {
  console.log(stringify(value, undefined, 2));
}

/** Tables hold other people's text, whose control characters must not reach a terminal. */
export function printable(text: string): string {
  return text.replace(/[^\n\P{Cc}]/gu, "\uFFFD");
}

function cellOf(value: unknown): string {
  const text = typeof value === "object" && value !== null ? (stringify(value) as string) : String(value ?? "");
  return printable(text.replaceAll("\n", " "));
}

/** Aligned columns, with numbers to the right. */
export function printTable(rows: readonly object[]): void {
  const records = rows as readonly Record<string, unknown>[];
  const columns = [...new Set(records.flatMap(Object.keys))].map((name) => {
    const cells = [name, ...records.map((row) => row[name])].map(cellOf);
    const clipped = cells.map((cell) => (cell.length > WIDEST_CELL ? `${cell.slice(0, WIDEST_CELL - 1)}…` : cell));
    const width = clipped.reduce((most, cell) => Math.max(most, cell.length), 0);
    const numeric = records.some((row) => typeof row[name] === "number");
    return clipped.map((cell) => (numeric ? cell.padStart(width) : cell.padEnd(width)));
  });
  for (let line = 0; records.length > 0 && line <= records.length; line++) {
    console.log(
      columns
        .map((cells) => cells[line])
        .join("  ")
        .trimEnd(),
    );
  }
}

/** One name and value to a line. */
export function printRecord(record: object): void {
  const entries = Object.entries(record).filter(([, value]) => value !== undefined);
  const width = Math.max(...entries.map(([name]) => name.length));
  for (const [name, value] of entries)
    console.log(`${name.padEnd(width)}  ${cellOf(Array.isArray(value) ? value.join(", ") : value)}`.trimEnd());
}

export function printCommit(result: CommitResult, json: boolean | undefined): void {
  if (json) {
    printJson(result);
    return;
  }
  console.log(result.committed ? `Committed version ${result.version}.` : "Nothing to change.");
  if (result.committed) printRecord(result.metrics);
}

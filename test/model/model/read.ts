/** What a file's lines mean under some settings, and whether they reject the file. */

import { groupBy, keyOf, textOf } from "./rows.ts";

const BAD = Symbol("bad");

const WHERE = {
  "v <> 'c'": ({ v }) => v !== "c",
  "id <> 2": ({ id }) => (id === null ? null : id !== 2),
  "qty > 1": ({ qty = null }) => (qty === null ? null : qty > 1),
};

const SELECT = {
  "upper(v) AS v": ({ v }) => ({ v: v.toUpperCase() }),
  "id * 10 AS ten": ({ id }) => ({ ten: id && id * 10 }),
};

export const isIgnored = ({ name }, { ignore }) => name.split("/").at(-1) === ignore;

/** The type that a table with no `code` yet would give it. */
export function codeTypeOf({ columns, rows }) {
  const at = columns.split(",").indexOf("code");
  if (at < 0 || rows.length === 0) return undefined;
  return rows.every((row) => /^\d+$/.test(row.split(",")[at])) ? "long" : "string";
}

function typed(column, cell, settings, codeType) {
  if (cell === "") return null;
  if (column === "day") {
    const [first, second, year] = cell.split(".");
    if (!year) return cell;
    const [month, day] = settings.monthFirst ? [first, second] : [second, first];
    return Number(month) > 12 ? BAD : `${year}-${month}-${day}`;
  }
  if (column === "code") return codeType === "long" && !/^\d+$/.test(cell) ? BAD : cell;
  if (!["id", "seq", "qty"].includes(column)) return cell;
  if (cell === (settings.nullValue ?? "n/a")) return null;
  return /^\d+$/.test(cell) && (settings.wide || Number(cell) < 2 ** 31) ? Number(cell) : BAD;
}

/** Each line `is` a row, bad or filtered. A row has only the columns that its file has. */
export function readLines(file, settings, codeType) {
  const columns = file.columns.split(",");
  return file.rows.map((text, at) => {
    const cells = text.split(",").map((cell, at) => [columns[at], typed(columns[at], cell, settings, codeType)]);
    const { op, ...values } = Object.fromEntries(cells);
    const line = { number: at + (settings.preset === "debezium" ? 1 : 2), id: values.id };
    if (Object.values(values).includes(BAD)) return { ...line, is: "bad" };
    const deletes = settings.deletes && op === "D";
    const passes = settings.where ? WHERE[settings.where](values) : true;
    if (passes === false || (passes === null && !deletes))
      return { ...line, is: "filtered", lacksColumn: !(settings.where.split(" ")[0] in values) };
    if ((settings.keys && values.id === null) || (settings.sequence && values.seq === null))
      return { ...line, is: "bad" };
    return { ...line, is: "row", deletes, values: { ...values, ...SELECT[settings.select]?.(values) } };
  });
}

/** The answers that are acceptable to "do these lines reject their file?". */
export function rejections(lines, settings) {
  const bad = lines.filter(({ is }) => is === "bad").length;
  // A `where` that fails for want of its column must not empty the table.
  const isBlind = settings.mode === "overwrite" && lines.length > 0 && lines.every(({ lacksColumn }) => lacksColumn);
  return isBlind || bad > lines.length * (settings.quarantine ?? 0) ? [true] : clashes(lines, settings);
}

/** Likewise, for two different rows of which nothing says which is newer. */
export function clashes(lines, { keys, sequence, preset }) {
  if (!keys || preset) return [false];
  const rows = lines.filter(({ is }) => is === "row");
  const tied = [...groupBy(rows, ({ values }) => keyOf(values, sequence ? [...keys, "seq"] : keys)).values()];
  const differ = (group) => new Set(group.map(({ values }) => textOf(values))).size > 1;
  const hasDelete = (group) => group.some(({ deletes }) => deletes);
  const isMixed = (group) => hasDelete(group) && group.some(({ deletes }) => !deletes);
  if (tied.some((group) => (hasDelete(group) ? !sequence && isMixed(group) : differ(group)))) return [true];
  // A delete wins, so it does not matter whether the rows that it beats agree.
  return tied.some(differ) ? [false, true] : [false];
}

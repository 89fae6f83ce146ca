/** A row is a plain object. A name that starts with `$` says where the row came from, and is no part of its content. */

export function textOf(row) {
  const content = Object.entries(row).filter(
    ([name, value]) => value !== null && value !== undefined && name[0] !== "$",
  );
  return content
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([name, value]) => `${name}=${value}`)
    .join(" ");
}

export const keyOf = (row, keys) => keys.map((name) => row[name]).join();

export const pick = (row, names) => Object.fromEntries(names.map((name) => [name, row[name]]));

/** As multisets. */
export function minus(rows, others, identify = textOf) {
  const left = others.map(identify);
  return rows.filter((row) => {
    const at = left.indexOf(identify(row));
    if (at >= 0) left.splice(at, 1);
    return at < 0;
  });
}

export const areSame = (rows, others, identify = textOf) =>
  rows.length === others.length && minus(rows, others, identify).length === 0;

export function groupBy(rows, identify) {
  const groups = new Map();
  for (const row of rows) groups.set(identify(row), [...(groups.get(identify(row)) ?? []), row]);
  return groups;
}

/** Shrinks a story that fails, by dropping one piece at a time for as long as it fails in the same way. */

/** A story still makes sense without any member, apart from these. */
const NEEDED = ["seed", "t", "steps", "do", "files", "name", "columns", "rows", "set", "back", "by", "id", "verb"];

export async function shrink(story, failure, play) {
  let best = { story: { ...story, steps: story.steps.slice(0, failure.step + 1) }, failure };
  for (let hasShrunk = true; hasShrunk; ) {
    hasShrunk = false;
    for (let at = 0; at < pathsIn(best.story).length; at++) {
      const smaller = without(best.story, pathsIn(best.story)[at]);
      const { failure: found } = await play(smaller);
      if (found?.kind !== failure.kind) continue;
      best = { story: { ...smaller, steps: smaller.steps.slice(0, found.step + 1) }, failure: found };
      hasShrunk = true;
      at--;
    }
  }
  return best;
}

/** The larger pieces come first. */
function pathsIn(story) {
  const paths = [];
  const visit = (value, path) => {
    if (typeof value !== "object" || value === null || path.at(-1) === "keys") return;
    for (const [name, member] of Object.entries(value)) {
      if (!NEEDED.includes(name)) paths.push([...path, name]);
      visit(member, [...path, name]);
    }
  };
  visit(story, []);
  return paths.sort((a, b) => a.length - b.length || (b[0] === "steps") - (a[0] === "steps"));
}

function without(story, path) {
  const copy = JSON.parse(JSON.stringify(story));
  const parent = path.slice(0, -1).reduce((value, name) => value[name], copy);
  if (Array.isArray(parent)) parent.splice(Number(path.at(-1)), 1);
  else delete parent[path.at(-1)];
  return copy;
}

/** The scratch folder, in memory, since real file calls finish in an order that no seed decides. */

export const files = new Map();
let folders = 0;

export const mkdir = async () => {};
export const mkdtemp = async (prefix) => `${prefix}${folders++}`;
export const statfs = async () => ({ bavail: Infinity, bsize: 1 });
export const realpath = async (path) => path;
export const createReadStream = (path) => [files.get(path)];
export const rename = async (from, to) => void files.set(to, files.get(from));

export async function rm(path) {
  for (const name of files.keys()) if (name === path || name.startsWith(`${path}/`)) files.delete(name);
}

import { execFile } from "node:child_process";
import { promisify } from "node:util";

/** Runs Python that sees `args`, and returns what it assigns to `result`. What JSON lacks comes back as text. */
export async function python(code: string, args?: unknown) {
  // Arrow's threads can abort the interpreter as it shuts down, so it leaves without doing that.
  const program = `import json, os, sys\nargs = json.loads(sys.argv[1])\n${code}\nprint(json.dumps(result, default=str), flush=True)\nos._exit(0)`;
  const { stdout } = await promisify(execFile)(
    ".peers/python/bin/python",
    ["-c", program, JSON.stringify(args ?? null)],
    {
      maxBuffer: 2 ** 28,
    },
  );
  return JSON.parse(stdout);
}

const READ = `
from deltalake import DeltaTable
table = DeltaTable(args["location"], version=args.get("version"), storage_options=args.get("options"))
filters = [tuple(each) for each in args.get("filters", [])] or None
result = table.to_pyarrow_table(filters=filters).to_pylist()`;

/** A table's rows as deltalake reads them. `filters` are triples such as `["id", ">", 1]`. */
export function readWithDeltalake(location: string, { version, filters, options } = {}) {
  return python(READ, { location, version, filters, options });
}

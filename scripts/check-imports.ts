// Fails when an import runs against the layers, or when modules import each other in a cycle.
import { readdirSync, readFileSync } from "node:fs";
import { posix } from "node:path";
import ts from "typescript";

/** From the bottom up. A module may import from its own folder and from earlier rows, not from its row's others. */
const LAYERS: readonly (readonly string[])[] = [
  ["lib/errors.ts"],
  ["lib/units.ts", "lib/concurrently.ts"],
  ["lib/storage/"],
  ["lib/delta/protocol/"],
  ["lib/delta/expression/"],
  ["lib/delta/arrow/"],
  ["lib/delta/engine/"],
  ["lib/delta/log/"],
  ["lib/delta/transaction/"],
  ["lib/delta/data/"],
  ["lib/delta/operations/"],
  ["lib/delta/"],
  ["lib/index.ts"],
  ["lib/service/"],
  ["lib/cdk/", "lib/console/", "lib/local/", "functions/"],
  ["lib/cli/"],
  ["bin/"],
];

/** Packages that only one part may load, so that users of the other parts never pay for them. */
const CONFINED: readonly (readonly [RegExp, RegExp])[] = [
  [/^(aws-cdk-lib|constructs)/, /^(lib\/cdk\/|bin\/app)/],
  [/^@duckdb\//, /^lib\/delta\/engine\//],
  [/^(@middy|@aws-lambda-powertools)\//, /^functions\//],
  [/^dynalite$/, /^lib\/local\//],
];

function layerOf(file: string): { name: string; height: number } | undefined {
  const matches = LAYERS.flatMap((row, height) => row.map((name) => ({ name, height })));
  return matches.filter(({ name }) => file.startsWith(name)).sort((a, b) => b.name.length - a.name.length)[0];
}

/** Types vanish when compiled, so importing one cannot make a cycle at run time. */
function valueImportsOf(file: string, text: string): string[] {
  return ts.createSourceFile(file, text, ts.ScriptTarget.Latest).statements.flatMap((statement) => {
    const isValue = ts.isImportDeclaration(statement)
      ? statement.importClause?.phaseModifier !== ts.SyntaxKind.TypeKeyword
      : ts.isExportDeclaration(statement) && !statement.isTypeOnly;
    const specifier = isValue && (statement as ts.ImportDeclaration).moduleSpecifier;
    return specifier && ts.isStringLiteral(specifier) ? [specifier.text] : [];
  });
}

const files = ["bin", "functions", "lib"].flatMap((folder) =>
  readdirSync(folder, { recursive: true, encoding: "utf8" })
    .map((file) => `${folder}/${file.replaceAll("\\", "/")}`)
    .filter((file) => file.endsWith(".ts") && !file.endsWith(".d.ts")),
);
const faults: string[] = [];
const graph = new Map<string, string[]>();

for (const file of files) {
  const text = readFileSync(file, "utf8");
  const resolve = (specifier: string): string => posix.join(posix.dirname(file), specifier);
  graph.set(file, valueImportsOf(file, text).map(resolve));
  const own = layerOf(file);
  if (!own) faults.push(`${file} is in no layer`);
  for (const { fileName: specifier } of ts.preProcessFile(text).importedFiles) {
    const other = specifier.startsWith(".") ? layerOf(resolve(specifier)) : undefined;
    if (own && other && other.name !== own.name && other.height >= own.height) {
      faults.push(`${file} imports ${resolve(specifier)}, but ${own.name} is not above ${other.name}`);
    }
    if (CONFINED.some(([packages, users]) => packages.test(specifier) && !users.test(file))) {
      faults.push(`${file} imports ${specifier}, which is confined to another part`);
    }
  }
}

const finished = new Set<string>();
function visit(file: string, chain: readonly string[]): void {
  if (chain.includes(file)) faults.push(`Cycle: ${[...chain.slice(chain.indexOf(file)), file].join(" -> ")}`);
  else if (!finished.has(file)) {
    for (const next of graph.get(file) ?? []) visit(next, [...chain, file]);
    finished.add(file);
  }
}
for (const file of files) visit(file, []);

for (const fault of faults) console.error(fault);
console.log(`Checked the imports of ${files.length} files: ${faults.length} faults.`);
process.exitCode = faults.length > 0 ? 1 : 0;

// Writes docs/api-report.txt: every name that a program can use. With --check it fails if the file is out of date.
import { readFileSync, writeFileSync } from "node:fs";
import { isDeepStrictEqual } from "node:util";
import type { Command } from "commander";
import ts from "typescript";
import { z } from "zod";
import { createProgram } from "../lib/cli/program.ts";
import { routeList } from "../lib/service/api/routes.ts";
import { settingsSchema } from "../lib/service/settings/index.ts";

const REPORT = "docs/api-report.txt";
const ENTRIES = { alluvium: "lib/index.ts", "alluvium/cdk": "lib/cdk/index.ts" };

const { options } = ts.parseJsonConfigFileContent(
  ts.readConfigFile("tsconfig.json", ts.sys.readFile).config,
  ts.sys,
  ".",
);
const program = ts.createProgram(Object.values(ENTRIES), options);
const checker = program.getTypeChecker();

function isOurs(symbol: ts.Symbol | undefined): symbol is ts.Symbol {
  return symbol?.declarations?.some((node) => !node.getSourceFile().fileName.includes("node_modules")) ?? false;
}

function spell(type: ts.Type): string {
  return checker.typeToString(
    type,
    undefined,
    ts.TypeFormatFlags.NoTruncation |
      ts.TypeFormatFlags.UseAliasDefinedOutsideCurrentScope |
      ts.TypeFormatFlags.InTypeAlias,
  );
}

/** An entry's exports, and the types of ours that they lead to. */
function declarations(entry: string): string[] {
  const module = checker.getSymbolAtLocation(program.getSourceFile(entry) as ts.SourceFile) as ts.Symbol;
  const exported = checker
    .getExportsOfModule(module)
    .map((each) => (each.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(each) : each));
  const symbols = new Set(exported);
  const follow = (node: ts.Node): void => {
    const named = ts.isTypeReferenceNode(node) ? checker.getTypeFromTypeNode(node) : undefined;
    const symbol = named?.aliasSymbol ?? named?.symbol;
    if (isOurs(symbol) && symbol.flags & (ts.SymbolFlags.Interface | ts.SymbolFlags.TypeAlias)) symbols.add(symbol);
    if (!ts.isBlock(node)) ts.forEachChild(node, follow);
  };
  const lines: string[] = [];
  for (const symbol of symbols) {
    const name = exported.includes(symbol) ? symbol.name : `(${symbol.name})`;
    const members = (type: ts.Type, prefix: string): void => {
      for (const member of type.getProperties()) {
        const [node] = member.declarations ?? [];
        const hidden = node && ts.getCombinedModifierFlags(node) & ts.ModifierFlags.NonPublicAccessibilityModifier;
        if (
          !node ||
          !isOurs(member) ||
          hidden ||
          member.name.startsWith("#") ||
          member.getJsDocTags().some((tag) => tag.name === "internal")
        )
          continue;
        lines.push(
          `${prefix}${member.name.replace(/@\d+$/, "")}${member.flags & ts.SymbolFlags.Optional ? "?" : ""}: ${spell(checker.getTypeOfSymbol(member))}`,
        );
        follow(node);
      }
    };
    if (symbol.flags & ts.SymbolFlags.Class) members(checker.getTypeOfSymbol(symbol), `${name} static `);
    if (symbol.flags & (ts.SymbolFlags.Class | ts.SymbolFlags.Interface))
      members(checker.getDeclaredTypeOfSymbol(symbol), `${name}.`);
    else {
      lines.push(
        `${name}: ${spell(symbol.flags & ts.SymbolFlags.TypeAlias ? checker.getDeclaredTypeOfSymbol(symbol) : checker.getTypeOfSymbol(symbol))}`,
      );
      symbol.declarations?.forEach(follow);
    }
  }
  return lines.sort();
}

function usage(command: Command): string[] {
  return [`${command.name()} ${command.usage()}`, ...command.options.map(({ flags }) => `${command.name()} ${flags}`)];
}

function keysOf(schema: unknown, prefix = ""): string[] {
  const { properties = {}, additionalProperties, anyOf = [], oneOf = [] } = (schema ?? {}) as Record<string, never>;
  const own = Object.entries(properties).flatMap(([name, inner]) => [
    prefix + name,
    ...keysOf(inner, `${prefix}${name}.`),
  ]);
  return [
    ...new Set([
      ...own,
      ...(additionalProperties ? keysOf(additionalProperties, `${prefix}*.`) : []),
      ...[...anyOf, ...oneOf].flatMap((each) => keysOf(each, prefix)),
    ]),
  ];
}

const inputKeys = (schema: unknown): string[] =>
  schema instanceof z.ZodType ? keysOf(z.toJSONSchema(schema, { io: "input" })) : [];
const sections = {
  ...Object.fromEntries(Object.entries(ENTRIES).map(([name, entry]) => [name, declarations(entry)])),
  Commands: createProgram("", () => Promise.reject()).commands.flatMap(usage),
  Settings: inputKeys(settingsSchema),
  Routes: routeList.map(({ key, query, body }) => [key, ...inputKeys(query), ...inputKeys(body)].join(" ")),
};
const report = Object.entries(sections).flatMap(([title, lines]) => [`# ${title}`, ...lines, ""]);

if (!process.argv.includes("--check")) writeFileSync(REPORT, report.join("\n"));
else {
  const committed = readFileSync(REPORT, "utf8").split("\n");
  for (const line of committed) if (!report.includes(line)) console.error(`- ${line}`);
  for (const line of report) if (!committed.includes(line)) console.error(`+ ${line}`);
  if (!isDeepStrictEqual(committed, report)) {
    console.error(
      "The public API has changed. If no program written against the last release breaks, run: npm run api-report",
    );
    process.exitCode = 1;
  }
}

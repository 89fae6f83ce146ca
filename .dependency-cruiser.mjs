// The rules for imports, which `npm run lint` checks.

/** From the bottom up. A module may import from its own part and from earlier rows, but not from its row's others. */
const LAYERS = [
  ["lib/errors.ts"],
  ["lib/units.ts", "lib/concurrently.ts", "lib/patterns.ts"],
  ["lib/storage/", "lib/parquet/"],
  ["lib/delta/"],
  ["lib/load/"],
  ["lib/service/"],
  ["lib/load-files.ts"],
  ["lib/index.ts"],
  ["lib/cdk/", "lib/console/", "lib/local/", "functions/"],
  ["lib/cli/"],
  ["bin/"],
];

/** The folders inside a layer, in the same way. The files beside them stand above them all. */
const FOLDERS = {
  "lib/delta/": "catalogs protocol expression arrow engine log iceberg transaction data operations statements",
  "lib/load/":
    "report schema values engine unpack reading formats presets settings table side-tables modes checks steps distributed computed undo erase",
};

/** The only modules of lib/delta and lib/load that the layers above them import. */
const DOORS = [
  "lib/delta/table.ts",
  "lib/delta/open-log.ts",
  "lib/delta/tasks.ts",
  "lib/delta/data/file-cache.ts",
  "lib/delta/engine/query/named-tables.ts",
  "lib/delta/engine/query/obstacles.ts",
  "lib/delta/iceberg/index.ts",
  "lib/delta/log/index.ts",
  "lib/delta/protocol/index.ts",
  "lib/delta/transaction/index.ts",
  "lib/load/load-files.ts",
  "lib/load/load-paths.ts",
  "lib/load/preview.ts",
  "lib/load/suggest.ts",
  "lib/load/terms.ts",
  "lib/load/distributed/index.ts",
  "lib/load/computed/refresh.ts",
  "lib/load/undo/index.ts",
  "lib/load/apply/index.ts",
  "lib/load/erase/index.ts",
];

/** Packages that only one part may load, so that users of the other parts never pay for them. */
const CONFINED = {
  "aws-cdk-lib|constructs": "lib/cdk/|bin/app",
  "@duckdb": "lib/delta/engine/",
  "@middy|@aws-lambda-powertools": "functions/",
  dynalite: "lib/local/",
};

const anyOf = (paths) => `^(${paths.join("|")})`;
const rule = (name, from, to) => ({ name, severity: "error", from, to });

const layerRules = LAYERS.flatMap((row, height) =>
  row.flatMap((part) => {
    const notBelow = LAYERS.slice(height).flat();
    const others = notBelow.filter((other) => other !== part);
    return others.length > 0 ? rule("imports-run-down", { path: `^${part}` }, { path: anyOf(others) }) : [];
  }),
);

const folderRules = Object.entries(FOLDERS).flatMap(([layer, order]) =>
  order.split(" ").map((folder, height, folders) => {
    const allowed = folders.slice(0, height + 1).map((each) => `${layer}${each}/`);
    return rule("imports-run-down", { path: `^${layer}${folder}/` }, { path: `^${layer}`, pathNot: anyOf(allowed) });
  }),
);

export default {
  forbidden: [
    ...layerRules,
    ...folderRules,
    rule("in-no-layer", { pathNot: anyOf(LAYERS.flat()) }, {}),
    rule(
      "enter-by-a-door",
      { pathNot: "^lib/(delta/|load/|index.ts)" },
      { path: "^lib/(delta|load)/", pathNot: anyOf(DOORS) },
    ),
    // Types vanish when compiled, so importing one cannot make a cycle at run time.
    rule("no-cycle", {}, { circular: true, viaOnly: { dependencyTypesNot: ["type-only"] } }),
    { ...rule("no-folder-cycle", { path: "^lib/service/." }, { circular: true }), scope: "folder" },
    ...Object.entries(CONFINED).map(([packages, users]) =>
      rule("confined-package", { pathNot: `^(${users})` }, { path: `^node_modules/(${packages})/` }),
    ),
  ],
  options: {
    doNotFollow: { path: "node_modules" },
    exclude: { path: "/generated/" },
    tsPreCompilationDeps: true,
    enhancedResolveOptions: { exportsFields: ["exports"], conditionNames: ["import", "node", "default", "types"] },
  },
};

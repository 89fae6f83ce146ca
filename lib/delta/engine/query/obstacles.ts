/** What a query's text alone shows about keeping its result up to date. */

/** Functions, macros and keywords whose value is not decided by their arguments. A test holds this against DuckDB's catalog. */
export const VOLATILE =
  /^(?:(?:get_)?current_\w+|local(?:time|timestamp)|now|today|age|ago|transaction_timestamp|pg_conf_load_time|pg_postmaster_start_time|random|uuid(?:v[47])?|gen_random_uuid|txid_current|currval|nextval|setval|setseed|stats|vector_type)$/i;
/** These parse as columns. */
const KEYWORDS = /^(?:current_(?:date|time|timestamp)|local(?:time|timestamp))$/i;

/** The parts of the tree from `json_serialize_sql` that matter here. */
interface SyntaxNode {
  readonly class?: string;
  readonly type?: unknown;
  readonly function_name?: string;
  readonly column_names?: readonly string[];
  readonly arguments?: readonly unknown[];
  readonly partitions?: readonly unknown[];
  readonly modifiers?: readonly SyntaxNode[];
  readonly group_sets?: readonly unknown[];
  readonly sample?: unknown;
  readonly select_list?: unknown;
  readonly qualify?: unknown;
}

function* nodesIn(part: unknown, entersSubqueries = true): Generator<SyntaxNode> {
  if (typeof part !== "object" || part === null) return;
  yield part;
  if (entersSubqueries || (part as SyntaxNode).class !== "SUBQUERY")
    for (const inner of Object.values(part)) yield* nodesIn(inner, entersSubqueries);
}

/** Why any change of its tables has the query run on all of their rows, as a clause such as "it has a LIMIT". */
export function obstacleIn(serialized: string): string | undefined {
  const outermost: SyntaxNode = JSON.parse(serialized).statements?.[0]?.node ?? {};
  for (const node of nodesIn(outermost)) {
    const { function_name: name = "", column_names: [keyword = "", inner] = [] } = node;
    if (VOLATILE.test(name) && !(/^age$/i.test(name) && node.arguments?.length === 2))
      return `it calls ${name}, whose value changes by itself`;
    if (inner === undefined && KEYWORDS.test(keyword)) return `it reads ${keyword}, whose value changes by itself`;
    if (node.sample) return "it takes a sample";
    if (node.type === "RECURSIVE_CTE_NODE") return "it is recursive";
    if (node.class === "COLLATE") return "it compares text by a collation";
  }
  if (outermost.modifiers?.some(({ type }) => String(type).startsWith("LIMIT"))) return "it has a LIMIT or an OFFSET";
  if ((outermost.group_sets?.length ?? 0) > 1) return "it has a ROLLUP, a CUBE or GROUPING SETS";
  const own = [...nodesIn([outermost.select_list, outermost.qualify], false)];
  const isWhole = own.some((node) => node.class === "WINDOW" && !node.partitions?.length);
  return isWhole ? "it has a window with no PARTITION BY" : undefined;
}

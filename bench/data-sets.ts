/** Generated rows that hang on their id alone. Every set has the columns that the works name. */
export interface DataSet {
  readonly name: string;
  readonly columns: Readonly<Record<string, string>>;
  /** What the works' row counts are multiplied by. */
  readonly size: number;
  /** The columns that a CSV file cannot hold. Both sides fill them with nulls. */
  readonly nested: readonly string[];
  /** The query for the rows of some ids. `salt` gives the same ids other values. */
  rows(ids: string, salt?: number): string;
}

/** Eight flat columns with no nulls. An update leaves three of them, and the key, as they were. */
export const ORDERS: DataSet = {
  name: "orders",
  size: 1,
  nested: [],
  columns: {
    id: "bigint",
    customer_id: "bigint",
    day: "date",
    placed_at: "timestamp",
    status: "string",
    amount: "double",
    quantity: "bigint",
    note: "string",
  },
  rows: (ids, salt = 0) =>
    `SELECT id, (hash(id, 1) % 500000)::BIGINT AS customer_id, DATE '2026-01-01' + (hash(id, 2) % 365)::INT AS day,
    make_timestamptz((1767225600 + hash(id, 3, ${salt}) % 31536000)::BIGINT * 1000000) AS placed_at,
    ['new', 'paid', 'sent', 'returned'][(1 + hash(id, 4, ${salt}) % 4)::INT] AS status,
    (hash(id, 5, ${salt}) % 1000000)::BIGINT / 100 AS amount, (1 + hash(id, 6, ${salt}) % 20)::BIGINT AS quantity,
    'order ' || left(md5(id::VARCHAR), 12) AS note FROM (${ids}) AS ids(id)`,
};

/** Nulls, decimals, long and repeated text, and a struct. An update draws every column but the key again. */
const REVIEWS: DataSet = {
  name: "reviews",
  size: 0.25,
  nested: ["address"],
  columns: {
    id: "bigint",
    customer_id: "bigint",
    placed_at: "timestamp",
    status: "string",
    amount: "decimal(12,2)",
    rate: "decimal(28,8)",
    quantity: "bigint",
    product: "string",
    body: "string",
    address: "struct<city:string,zip:bigint>",
  },
  rows(ids, salt = 0) {
    const draw = (seed: number, below: number): string =>
      `(hash(id + ${(seed * 2 + salt) * 1_000_000_007}) % ${below})::BIGINT`;
    const orNull = (seed: number, percent: number, value: string): string =>
      `CASE WHEN ${draw(seed + 100, 100)} >= ${percent} THEN ${value} END`;
    const sentences = `repeat('It came on time, and it works as the page says. ', 1 + ${draw(9, 8)})`;
    return `SELECT id, ${orNull(1, 5, draw(1, 500_000))} AS customer_id,
      make_timestamptz((1767225600 + ${draw(2, 31_536_000)}) * 1000000) AS placed_at,
      ${orNull(3, 10, `['new', 'paid', 'sent', 'returned'][1 + ${draw(3, 4)}]`)} AS status,
      ${orNull(4, 10, `(${draw(4, 1_000_000)} * 0.01)::DECIMAL(12, 2)`)} AS amount,
      ${orNull(5, 60, `(${draw(5, 1_000_000_000)} * 0.00000001)::DECIMAL(28, 8)`)} AS rate,
      ${orNull(6, 20, `1 + ${draw(6, 20)}`)} AS quantity,
      'Stainless steel kitchen set, catalogue number ' || md5(${draw(7, 3000)}::VARCHAR) AS product,
      ${orNull(8, 30, `md5(${draw(8, 2 ** 40)}::VARCHAR) || ' ' || ${sentences} || md5(${draw(12, 2 ** 40)}::VARCHAR)`)} AS body,
      ${orNull(10, 15, `{city: 'City ' || ${draw(10, 400)}, zip: ${orNull(11, 10, draw(11, 100_000))}}`)} AS address
      FROM (${ids}) AS ids(id)`;
  },
};

export const DATA_SETS: readonly DataSet[] = [ORDERS, REVIEWS];

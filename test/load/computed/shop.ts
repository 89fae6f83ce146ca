/** A shop's tables, steps that change them, and the queries that people compute from such tables. */

const orders = (from, count, salt) => `SELECT range AS id,
  CASE WHEN hash(range, ${salt}, 1) % 11 > 0 THEN (hash(range, ${salt}, 2) % 14)::INT END AS customer_id,
  CASE WHEN hash(range, ${salt}, 3) % 13 > 0 THEN TIMESTAMPTZ '2026-02-25 00:00:00Z' + to_hours((range * 4 + hash(range, ${salt}) % 70)::BIGINT) END AS placed_at,
  ['new', 'paid', 'paid', 'sent', NULL][(1 + hash(range, ${salt}, 4) % 5)::INT] AS status,
  CASE WHEN hash(range, ${salt}, 5) % 7 > 0 THEN ((hash(range, ${salt}, 6) % 9)::INT * 2.5 - 5)::DECIMAL(10, 2) END AS amount,
  [0.0::DOUBLE, -0.0::DOUBLE, 0.5, 2][(1 + hash(range, ${salt}, 7) % 4)::INT] AS weight,
  range(0, (hash(range, ${salt}, 8) % 3)::BIGINT) AS items FROM range(${from}, ${from + count})`;

const customers = (from, count, salt) => `SELECT range AS id, 'customer ' || range AS name,
  ['north', 'south', 'east', NULL][(1 + hash(range, ${salt}) % 4)::INT] AS region, ${salt}::BIGINT AS revision FROM range(${from}, ${from + count})`;

const refunds = (from, count, salt) => `SELECT range + 1000 AS id,
  CASE WHEN hash(range, ${salt}, 1) % 9 > 0 THEN (hash(range, ${salt}) % 70)::BIGINT END AS order_id,
  DATE '2026-02-25' + (hash(range, ${salt}, 2) % 15)::INT AS day, (hash(range, ${salt}, 3) % 4)::DECIMAL(10, 2) AS amount FROM range(${from}, ${from + count})`;

const ROWS = { orders, customers, refunds };
const FIRST = { orders: 60, customers: 12, refunds: 15 };
const UPDATES = {
  orders: [
    "amount = amount + 1",
    "status = 'paid'",
    "customer_id = customer_id + 1",
    "placed_at = placed_at + INTERVAL 20 HOURS",
    "amount = NULL",
    "weight = -weight",
  ],
  customers: ["region = 'west'", "name = upper(name)", "region = NULL"],
  refunds: ["amount = amount + 1", "order_id = order_id + 1", "order_id = NULL"],
};

export async function openShop(lake, random) {
  for (const [name, rows] of Object.entries(ROWS)) {
    const properties = {
      "delta.enableDeletionVectors": `${random(2) > 0}`,
      "delta.enableChangeDataFeed": `${random(2) > 0}`,
    };
    await lake.append(name, rows(0, FIRST[name], 0), { properties });
  }
  const next = { ...FIRST };
  let salt = 0;
  const change = async (name) => {
    const some = `id % ${3 + random(9)} = ${random(3)}`;
    const append = (from) => lake.append(name, ROWS[name](from, 1 + random(5), ++salt));
    const steps = {
      append: () => {
        next[name] += 5;
        return append(next[name] - 5);
      },
      "append again": () => append(random(FIRST[name])),
      "append copies": async () =>
        (await lake.open(name)).append((await lake.open(name)).scan({ where: `id % 17 = ${random(3)}` })),
      update: () => lake.sql(`UPDATE ${name} SET ${UPDATES[name][random(UPDATES[name].length)]} WHERE ${some}`, name),
      delete: () => lake.sql(`DELETE FROM ${name} WHERE id % ${7 + random(9)} = ${random(5)}`, name),
      restore: async () =>
        lake.sql(`RESTORE ${name} TO VERSION AS OF ${random((await lake.open(name)).version + 1)}`, name),
      compact: () => lake.sql(`OPTIMIZE ${name}`, name),
    };
    const kinds = ["append", "append", "update", "update", ...Object.keys(steps)];
    const kind = kinds[random(kinds.length)];
    await steps[kind]();
    return `${kind} ${name}`;
  };
  /** Changes one table, or several. */
  return async () => {
    const done = [];
    do done.push(await change(["orders", "orders", "customers", "refunds"][random(4)]));
    while (random(5) < 2);
    return done.join(", ");
  };
}

const LATEST_CUSTOMER =
  "SELECT * FROM customers QUALIFY row_number() OVER (PARTITION BY id ORDER BY revision DESC, name, region) = 1";

/** Each with how it follows its sources, as `plan` says: those that it names are the ones that it cannot always follow. */
export const QUERIES = {
  filter: ["SELECT id, amount * 2 AS twice, weight, items FROM orders WHERE status = 'paid' AND amount > 0"],
  keyless: ["SELECT upper(status) AS status, weight FROM orders"],
  star: ["SELECT o.id, c.name, c.region, o.amount FROM orders o JOIN customers c ON c.id = o.customer_id"],
  commas: [
    "SELECT r.id, c.name, r.amount FROM customers c, refunds r, orders o WHERE r.order_id = o.id AND o.customer_id = c.id",
  ],
  left_join: [
    "SELECT o.id, c.region FROM orders o LEFT JOIN customers c ON c.id = o.customer_id AND c.region <> 'east'",
  ],
  full_join: [
    "SELECT id, o.amount, r.amount AS refunded FROM orders o FULL JOIN (SELECT order_id AS id, amount FROM refunds) r USING (id)",
  ],
  union_all: ["SELECT id, amount, 'order' AS kind FROM orders UNION ALL SELECT id, -amount, 'refund' FROM refunds"],
  difference: ["SELECT id FROM orders EXCEPT SELECT order_id FROM refunds"],
  latest: [
    "SELECT id, status FROM orders QUALIFY row_number() OVER (PARTITION BY id ORDER BY placed_at DESC, status) = 1",
  ],
  latest_joined: [
    `WITH c AS (${LATEST_CUSTOMER}) SELECT o.id, c.region FROM orders o LEFT JOIN c ON c.id = o.customer_id`,
  ],
  running: ["SELECT customer_id, id, sum(amount) OVER (PARTITION BY customer_id ORDER BY id) AS so_far FROM orders"],
  distinct_on: ["SELECT DISTINCT ON (customer_id) customer_id, id FROM orders ORDER BY customer_id, id DESC"],
  per_customer: [
    "SELECT customer_id, count(*) AS n, sum(amount) AS spent, min(placed_at) AS first, max(amount) AS most FROM orders GROUP BY ALL",
  ],
  no_count: [
    "SELECT status, sum(amount) FILTER (amount > 0) AS taken, sum(id)::BIGINT AS ids FROM orders GROUP BY status",
  ],
  daily: [
    "SELECT placed_at::DATE AS day, count(DISTINCT customer_id) AS buyers, avg(amount) AS mean FROM orders GROUP BY 1",
  ],
  monthly: ["SELECT strftime(placed_at, '%Y-%m') AS month, status, median(amount) AS usual FROM orders GROUP BY ALL"],
  weekly: [
    "SELECT date_trunc('week', placed_at) AS week, sum(weight) + 1 AS weight FROM orders WHERE placed_at >= '2026-02-27' GROUP BY 1",
  ],
  big_spenders: ["SELECT customer_id, sum(amount) AS spent FROM orders GROUP BY 1 HAVING count(*) > 2"],
  by_region: [
    "SELECT c.region, count(*) AS n, sum(o.amount) AS spent FROM orders o JOIN customers c ON c.id = o.customer_id GROUP BY 1",
  ],
  net_daily: [
    "SELECT day, sum(amount) AS net, count(DISTINCT id) AS n FROM (SELECT id, placed_at::DATE AS day, amount FROM orders UNION ALL SELECT id, day, -amount FROM refunds) GROUP BY day",
  ],
  has_refund: [
    "SELECT id FROM orders o WHERE EXISTS (FROM refunds r WHERE r.order_id = o.id AND r.amount <> o.amount)",
  ],
  never_ordered: [
    "SELECT id, name FROM customers c WHERE NOT EXISTS (FROM orders o WHERE o.customer_id = c.id AND o.status = 'sent')",
  ],
  in_list: ["SELECT id, status FROM orders WHERE id IN (SELECT order_id FROM refunds)"],
  counted: ["SELECT id, (SELECT count(*) FROM orders o WHERE o.customer_id = c.id) AS n FROM customers c"],
  above_usual: [
    "SELECT id, customer_id FROM orders o WHERE amount > (SELECT avg(amount) FROM orders p WHERE p.customer_id = o.customer_id)",
  ],
  same_buyer: [
    "SELECT a.id, b.id AS other FROM orders a JOIN orders b ON a.customer_id = b.customer_id AND a.id < b.id",
  ],
  lines: ["SELECT id, item FROM orders, unnest(items) AS t(item)"],
  as_of: ["SELECT o.id, r.day FROM orders o ASOF LEFT JOIN refunds r ON r.order_id = o.id AND o.placed_at >= r.day"],
  total: ["SELECT count(*) AS n, sum(amount) AS spent, max(id) AS last FROM orders", { orders: "appends" }],
  not_in: ["SELECT id, id NOT IN (SELECT order_id FROM refunds) AS is_kept FROM orders", { refunds: "never" }],
  with_total: [
    "SELECT status, count(*) AS n FROM orders GROUP BY 1 UNION ALL SELECT 'refunds', count(*) FROM refunds",
    { refunds: "never" },
  ],
  top: ["SELECT id FROM orders ORDER BY amount DESC, id LIMIT 5", { orders: "never" }],
  shares: ["SELECT id, amount / sum(amount) OVER () AS share FROM orders", { orders: "never" }],
};

# docs/computed-tables.md walks through this project.
tables:
  # Bronze: each supplier's sales, in the form in which it sends them.
  north:
    columns: { sale_id: string not null, customer_id: bigint, sold_at: timestamp, amount: "decimal(12,2)" }
    checks:
      once: { unique: [sale_id] }
  south:
    columns: { Beleg: string not null, Kunde: bigint, Datum: timestamp, Betrag: "decimal(12,2)" }
    csv: { timestampFormat: "dd.MM.yyyy HH:mm", decimalSeparator: "," }
    timeZone: Europe/Berlin
    checks:
      once: { unique: [Beleg] }
  web:
    json: { records: orders }
    columns: { id: string not null, placed: timestamp, cents: bigint }
    checks:
      once: { unique: [id] }

  # Bronze: a change stream, kept as every state of each customer.
  customers:
    mode: merge
    keys: [customer_id]
    sequenceBy: changed_at
    history: true
    deleteWhen: op = 'D'
    exclude: [op]
    columns: { customer_id: bigint not null, changed_at: timestamp }

  # Silver: every sale, with the region that its customer had at that time.
  sales:
    query: |
      WITH sold AS (
        SELECT 'north' AS supplier, sale_id, customer_id, sold_at, amount FROM north
        UNION ALL SELECT 'south', Beleg, Kunde, Datum, Betrag FROM south
        UNION ALL SELECT 'web', id, customer_id, placed, (cents * 0.01)::DECIMAL(12, 2) FROM web
      )
      SELECT sold.*, coalesce(c.region, 'unknown') AS region
      FROM sold LEFT JOIN customers c
        ON c.customer_id = sold.customer_id
        AND sold.sold_at >= c._valid_from AND (c._valid_to IS NULL OR sold.sold_at < c._valid_to)
    constraints: { plausible: amount < 10000 }

  # Gold: revenue for each day and region.
  revenue:
    query: SELECT sold_at::DATE AS day, region, count(*) AS sales, sum(amount) AS amount FROM sales GROUP BY ALL

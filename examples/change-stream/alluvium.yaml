# From this folder:
#   alluvium ingest order_events 1-morning.csv 3-evening.csv 2-noon.csv
#   alluvium export .alluvium/lake/revenue
tables:
  # Bronze: every event as it arrived.
  order_events:
    columns: { order_id: bigint not null, amount: "decimal(12,2)" }
    lineage: true

  # Silver: each order as it stands, in whatever order its events came.
  orders:
    from: order_events
    select: [order_id, upper(country) AS country, amount, changed_at, op]
    mode: merge
    keys: [order_id]
    sequenceBy: changed_at
    deleteWhen: op = 'D'
    exclude: [op]

  # Gold: brought up to date whenever orders changes.
  revenue:
    query: SELECT country, count(*) AS orders, sum(amount) AS amount FROM orders GROUP BY country

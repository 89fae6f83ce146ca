# Each table takes the files under the folder of its name in the landing bucket.
# A folder with no entry here becomes an append table.
tables:
  orders:
    mode: merge
    keys: [order_id]
    sequenceBy: updated_at
    columns:
      order_id: bigint not null
      amount: decimal(12,2)
      updated_at: timestamp
    maintenance:
      schedule: rate(1 hour)
      retention: 7d

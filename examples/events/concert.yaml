# One kind of ticket, on sale as soon as it is applied.
event_id: concert
hold_ttl: 10m # how long a buyer has to pay
tickets:
  - ticket_id: general
    capacity: 10000
    shard_count: 32 # rows that the stock is split over
    per_user_limit: 4
    max_per_order: 3

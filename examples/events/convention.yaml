# Tickets that share capacity. Each day is a pool of places: a day ticket draws on
# one, and the VIP pass on both.
event_id: convention
sale_start_time: 2026-06-01T12:00:00+08:00
per_user_limit: 4 # over all three tickets
hold_ttl: 10m
pools:
  - pool_id: saturday
    capacity: 30000
  - pool_id: sunday
    capacity: 30000
tickets:
  - ticket_id: sat
    draws:
      - {pool_id: saturday, units: 1}
  - ticket_id: sun
    draws:
      - {pool_id: sunday, units: 1}
  - ticket_id: weekend-vip
    capacity: 2000 # a cap of its own, besides the pools'
    per_user_limit: 1
    draws:
      - {pool_id: saturday, units: 1}
      - {pool_id: sunday, units: 1}

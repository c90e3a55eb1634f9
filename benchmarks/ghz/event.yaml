# The sale that the benchmarks and the scenarios beside this file buy from.
event_id: bench
hold_ttl: 1h
tickets:
  - ticket_id: general
    capacity: 1000000000
    per_user_limit: 4

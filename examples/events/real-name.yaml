# Real-name entry. Each ticket names its holder, and a holder gets in once a day,
# whichever tickets and accounts are used.
event_id: expo
pools:
  - {pool_id: saturday, capacity: 8000, per_holder_limit: 1, per_user_limit: 4}
  - {pool_id: sunday, capacity: 8000, per_holder_limit: 1, per_user_limit: 4}
tickets:
  - ticket_id: sat
    draws: [{pool_id: saturday, units: 1}]
  - ticket_id: sun
    draws: [{pool_id: sunday, units: 1}]
  - ticket_id: weekend
    draws: [{pool_id: saturday, units: 1}, {pool_id: sunday, units: 1}]

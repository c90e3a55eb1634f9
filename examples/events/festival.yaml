# A whole on-sale: a members' presale, places kept for sponsors, two waves, and
# real-name entry. The allocations' codes are added with "stockshard codes".
event_id: festival
sale_start_time: 2027-03-03T12:00:00Z
sale_end_time: 2027-03-20T00:00:00Z
per_user_limit: 4
pools:
  - pool_id: saturday
    capacity: 200
    per_holder_limit: 1
    releases: [{time: 2027-03-10T12:00:00Z, quantity: 100}] # the second wave
  - pool_id: sunday
    capacity: 200
    per_holder_limit: 1
    releases: [{time: 2027-03-10T12:00:00Z, quantity: 100}]
tickets:
  - {ticket_id: sat, draws: [{pool_id: saturday}]}
  - {ticket_id: sun, draws: [{pool_id: sunday}]}
  - {ticket_id: weekend, draws: [{pool_id: saturday}, {pool_id: sunday}]}
allocations:
  - allocation_id: members # They buy two days early, from the public's stock.
    start_time: 2027-03-01T12:00:00Z
    end_time: 2027-03-03T12:00:00Z
  - allocation_id: sponsors
    ticket_ids: [weekend]
    set_aside: [{id: saturday, quantity: 20}, {id: sunday, quantity: 20}]
    end_time: 2027-03-15T12:00:00Z # What is left then goes to the public.

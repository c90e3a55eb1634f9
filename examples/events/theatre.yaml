# A theatre on two nights. Adults and children share each night's seats, and a
# season ticket gets the same seat on both. Rows are listed best first, and an
# aisle is two entries with one name.
event_id: theatre
x-house: &house
  - {name: A, first: 1, last: 12}
  - {name: B, first: 1, last: 6}
  - {name: B, first: 7, last: 14}
  - {name: C, first: 1, last: 16}
pools:
  - {pool_id: friday, seat_rows: *house, blocked_seats: [C-8, C-9]} # the sound desk
  - {pool_id: saturday, seat_rows: *house}
tickets:
  - {ticket_id: fri, draws: [{pool_id: friday}]}
  - {ticket_id: fri-child, draws: [{pool_id: friday}]}
  - {ticket_id: sat, draws: [{pool_id: saturday}]}
  - {ticket_id: season, draws: [{pool_id: friday}, {pool_id: saturday}]}

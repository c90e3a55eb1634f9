# The sale of the checkout example. A coupon is one more kind of ticket, so a basket
# takes it together with the seats, or takes neither.
event_id: festival
hold_ttl: 3s # far too short for people, so that the slow card outlasts it
tickets:
  - ticket_id: seat
    capacity: 10
  - ticket_id: coupon
    capacity: 3
    per_user_limit: 1
  # A workshop place names who will attend, and a person can have one place in each session.
  - {ticket_id: morning, capacity: 2, per_holder_limit: 1}
  - {ticket_id: evening, capacity: 2, per_holder_limit: 1}

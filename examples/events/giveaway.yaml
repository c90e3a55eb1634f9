# Stock that arrives day by day, at 10:00 in Shanghai.
event_id: giveaway
sale_end_time: 2027-03-11T00:00:00+08:00
tickets:
  - ticket_id: entry
    max_per_order: 3
    per_user_limit: 3 # over all ten days
    daily_release:
      first_day: 2027-03-01
      days: 10
      time: "10:00"
      time_zone: Asia/Shanghai
      quantity: 1000
      carry_over: true # what one day leaves is on sale the next

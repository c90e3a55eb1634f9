-- Removes orders that MySQL has decided from the log. If an order took no stock, its
-- units go back to the counts. Its id is kept, so that a repeat of it is sent to MySQL.
-- ARGV: for each order its id, ticket, user, quantity, and '1' if it took stock.
for i = 1, #ARGV, 5 do
  local id, ticket, quantity = ARGV[i], ARGV[i + 1], tonumber(ARGV[i + 3])
  if redis.call('ZREM', log, id) == 1 and quantity > 0 then
    redis.call('HSET', orders, id, '')
    add(counts, 'logged:' .. ticket, -quantity)
    if ARGV[i + 4] ~= '1' then
      add(users, ticket .. ':' .. ARGV[i + 2], -quantity)
      if redis.call('HEXISTS', counts, 'left:' .. ticket) == 1 then
        add(counts, 'left:' .. ticket, quantity)
      end
    end
  end
end
return 0

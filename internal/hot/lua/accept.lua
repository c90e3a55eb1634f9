-- Accepts each order that the counts allow, and logs it. Running it twice is harmless,
-- since an id is accepted once.
-- ARGV: the most orders that the log may hold, and then for each order its id, ticket,
-- user, quantity, the user's limit, and its entry.
-- Returns, for each order: 0 if declined, 1 if accepted, or 2 if seen before.
local room = tonumber(ARGV[1]) - redis.call('ZCARD', log)
local verdicts = {}

for i = 2, #ARGV, 6 do
  local id, ticket, quantity, limit = ARGV[i], ARGV[i + 1], tonumber(ARGV[i + 3]), tonumber(ARGV[i + 4])
  local user = ticket .. ':' .. ARGV[i + 2]
  local verdict = 0
  if redis.call('HEXISTS', orders, id) == 1 then
    verdict = 2
  elseif room > 0
    and (number(counts, 'left:' .. ticket) or 0) >= quantity
    and (limit == 0 or (number(users, user) or 0) + quantity <= limit) then
    add(counts, 'left:' .. ticket, -quantity)
    add(counts, 'logged:' .. ticket, quantity)
    add(users, user, quantity)
    redis.call('HSET', orders, id, ARGV[i + 5])
    redis.call('ZADD', log, add(counts, 'sequence', 1), id)
    room, verdict = room - 1, 1
  end
  verdicts[#verdicts + 1] = verdict
end
return verdicts

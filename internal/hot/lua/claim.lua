-- Takes or renews the lease on the log, and reads the log's head without removing it.
-- ARGV: worker, lease in ms, how many orders.
-- Returns nil if another worker has the lease. Otherwise '1' if the counts exist, else
-- '0', and then each order's id and entry.
local counts, log, orders, lease = KEYS[1], KEYS[2], KEYS[3], KEYS[5]
local holder = redis.call('GET', lease)
if holder and holder ~= ARGV[1] then
  return nil
end
redis.call('SET', lease, ARGV[1], 'PX', ARGV[2])

local reply = { tostring(redis.call('HEXISTS', counts, 'calibrated')) }
for _, id in ipairs(redis.call('ZRANGE', log, 0, tonumber(ARGV[3]) - 1)) do
  reply[#reply + 1] = id
  reply[#reply + 1] = redis.call('HGET', orders, id) or ''
end
return reply

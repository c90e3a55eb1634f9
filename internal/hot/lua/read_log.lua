-- Takes or renews the lease on the log, and reads the oldest orders without removing them.
-- ARGV: the replica's name, the length of the lease in ms, and how many orders to read.
-- Returns nil if another replica has the lease. Otherwise it returns '1' if the counts
-- exist or '0' if not, and then each order's id and entry.
local holder = redis.call('GET', lease)
local life = redis.call('PTTL', lease)
if holder ~= ARGV[1] and life > 0 and life <= tonumber(ARGV[2]) then
  return nil
end
-- A full Redis has no room for a lease, but its log must still be emptied.
local taken = redis.pcall('SET', lease, ARGV[1], 'PX', ARGV[2])
if taken.err and not taken.err:find('OOM') then
  return taken
end

local reply = { tostring(redis.call('HEXISTS', counts, 'calibrated')) }
for _, id in ipairs(redis.call('ZRANGE', log, 0, tonumber(ARGV[3]) - 1)) do
  reply[#reply + 1] = id
  reply[#reply + 1] = redis.call('HGET', orders, id) or ''
end
return reply

-- Resets each hot ticket's count to its share in MySQL, less what is still in the log.
-- ARGV: how long the keys are to live in ms, '1' if a difference counts as drift, and
-- then each hot ticket's id and share.
-- Returns, for each ticket, how much too high its count was.
local idle = redis.call('ZCARD', log) == 0
local hot, drifts = {}, {}

for i = 3, #ARGV, 2 do
  local left, logged = 'left:' .. ARGV[i], 'logged:' .. ARGV[i]
  if idle then
    redis.call('HDEL', counts, logged)
  end
  local right = math.max(0, tonumber(ARGV[i + 1]) - math.max(0, number(counts, logged) or 0))
  local drift = (number(counts, left) or right) - right
  redis.call('HSET', counts, left, right)
  if drift ~= 0 and ARGV[2] == '1' then
    redis.call('HSET', counts, 'drift:' .. ARGV[i], drift)
  end
  hot[left], drifts[#drifts + 1] = true, drift
end

for _, field in ipairs(redis.call('HKEYS', counts)) do
  if field:sub(1, 5) == 'left:' and not hot[field] then
    redis.call('HDEL', counts, field)
  end
end
redis.call('HSET', counts, 'calibrated', 1)
for i = 1, 4 do
  redis.call('PEXPIRE', KEYS[i], ARGV[1])
end
return drifts

-- This begins every script. What Redis holds may be damaged in any way, and a script that
-- failed on it would fail for ever. So damaged data is dropped, as if Redis had lost it.
local counts, log, orders, users, lease = unpack(KEYS)

for i, want in ipairs({ 'hash', 'zset', 'hash', 'hash', 'string' }) do
  local found = redis.call('TYPE', KEYS[i]).ok
  if found ~= want and found ~= 'none' then
    redis.call('DEL', KEYS[i])
  end
end

-- Returns nil unless the field is a whole number that Lua holds exactly.
local function number(key, field)
  local text = redis.call('HGET', key, field)
  return text and #text < 15 and text:find('^%-?%d+$') and tonumber(text) or nil
end

local function add(key, field, n)
  local sum = (number(key, field) or 0) + n
  redis.call('HSET', key, field, sum)
  return sum
end


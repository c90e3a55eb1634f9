-- ARGV: reservation ids.
-- Returns, per id: its entry while it is in the log, '' after that, or nil if unknown.
local entries = {}
for i, id in ipairs(ARGV) do
  local entry = redis.call('HGET', orders, id)
  -- An entry that the log has lost would never land.
  entries[i] = entry and (redis.call('ZSCORE', log, id) and entry or '')
end
return entries

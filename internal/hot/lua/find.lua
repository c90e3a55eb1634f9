-- Looks up orders by id.
-- ARGV: reservation ids.
-- Returns, for each id: its entry while it is in the log, '' after that, or nil if unknown.
local entries = {}
for i, id in ipairs(ARGV) do
  local entry = redis.call('HGET', orders, id)
  -- An entry that is missing from the log will never be stored, so it isn't
  -- returned.
  entries[i] = entry and (redis.call('ZSCORE', log, id) and entry or '')
end
return entries

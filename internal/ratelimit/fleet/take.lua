-- Counts a group of calls against rate limits, with the arithmetic of ratelimit's bucket.
-- KEYS: the counts.
-- ARGV: the longest life of a key in ms. Then, for each key, its calls a second, burst and
-- warm-up. Then, for each call, 1 to take or -1 to refund, its number of keys, and their
-- indexes.
-- Returns, for each call: which of its keys refused it, counted from 1, or 0 if none did,
-- and then the wait in microseconds.
local IDLE, ROUNDING = 1 / 3, 1e-6
local time = redis.call('TIME')
local now = time[1] + time[2] / 1e6

local function share(b) return IDLE + (1 - IDLE) * b.warmth end
local function capacity(b) return math.max(1, b.burst * share(b)) end

-- A count that is missing or damaged is full, and has not warmed up.
local function load(key, rate, burst, warmUp)
  local b = {rate = rate, burst = burst, warmUp = warmUp, tokens = math.huge, warmth = 0, busy = 0}
  local text = redis.call('MGET', key)[1] -- GET would fail on a key of another type.
  if text and #text == 32 then
    local at, tokens, warmth, busy = struct.unpack('<dddd', text)
    local elapsed = math.max(0, now - at) -- A failover may set the clock back.
    b.stored, b.warmth = true, warmth
    b.tokens = tokens + elapsed * rate * share(b)
    b.busy = math.max(0, busy - elapsed)
    if warmUp > 0 then
      busy = math.min(elapsed, busy)
      b.warmth = math.max(0, math.min(1, warmth + busy / warmUp) - (elapsed - busy) / warmUp)
    end
  end
  if warmUp == 0 then b.warmth = 1 end
  b.tokens = math.min(b.tokens, capacity(b))
  return b
end

local function take(b)
  local interval = 1 / (b.rate * IDLE)
  b.stored, b.tokens = true, b.tokens - 1
  b.busy = math.min(b.busy + interval, math.max(1, interval))
end

-- A key expires once its bucket is in the same state as a missing one.
local function save(key, b)
  local life = (b.burst - b.tokens) / b.rate
  if b.warmUp > 0 then
    local untilIdle = b.busy + math.min(b.warmUp, b.warmth * b.warmUp + b.busy)
    life = math.max(untilIdle, (math.max(1, b.burst * IDLE) - b.tokens) / (b.rate * IDLE))
  end
  local ms = math.min(tonumber(ARGV[1]), math.ceil(life * 1000) + 1)
  redis.call('SET', key, struct.pack('<dddd', now, b.tokens, b.warmth, b.busy), 'PX', ms)
end

local buckets = {}
for k, key in ipairs(KEYS) do
  buckets[k] = load(key, tonumber(ARGV[3 * k - 1]), tonumber(ARGV[3 * k]), tonumber(ARGV[3 * k + 1]))
end

local answers, i = {}, 3 * #KEYS + 2
while i <= #ARGV do
  local refund, charges, refuser, longest = ARGV[i] == '-1', {}, 0, 0
  for c = 1, tonumber(ARGV[i + 1]) do
    local b = buckets[tonumber(ARGV[i + 1 + c])]
    charges[c] = b
    if refund then
      b.tokens = math.min(b.tokens + 1, capacity(b))
    elseif b.tokens < 1 - ROUNDING then
      local wait = (1 - b.tokens) / (b.rate * share(b))
      if wait > longest then refuser, longest = c, wait end
    end
  end
  if not refund and refuser == 0 then
    for _, b in ipairs(charges) do take(b) end
  end
  answers[#answers + 1] = refuser
  answers[#answers + 1] = math.ceil(longest * 1e6)
  i = i + 2 + #charges
end

for k, b in ipairs(buckets) do
  if b.stored then save(KEYS[k], b) end
end
return answers

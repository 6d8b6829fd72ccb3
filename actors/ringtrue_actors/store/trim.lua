#!lua flags=allow-oom
-- Trims old decisions, but only behind every consumer group, unless they are older still.
--
-- KEYS: the decision stream, the counters.
-- ARGV: the ms that all are kept for, the ms that unread ones are kept for, the counter of drops.

local first = redis.call('XRANGE', KEYS[1], '-', '+', 'COUNT', 1)[1]
if not first then return 0 end

local now = redis.call('TIME')[1] * 1000
local function parts(id)
  local ms, sequence = string.match(id, '(%d+)-(%d+)')
  return tonumber(ms), tonumber(sequence)
end

local safe_ms, safe_sequence = math.max(0, now - ARGV[1]), 0
local function keep_from(ms, sequence)
  if ms < safe_ms or (ms == safe_ms and sequence < safe_sequence) then
    safe_ms, safe_sequence = ms, sequence
  end
end
for _, flat in ipairs(redis.call('XINFO', 'GROUPS', KEYS[1])) do
  local group = {}
  for at = 1, #flat, 2 do group[flat[at]] = flat[at + 1] end
  local ms, sequence = parts(group['last-delivered-id'])
  keep_from(ms, sequence + 1)
  -- From the first entry on: one that was dropped stays pending for ever.
  local pending = redis.call('XPENDING', KEYS[1], group.name, first[1], '+', 1)[1]
  if pending then keep_from(parts(pending[1])) end
end
redis.call('XTRIM', KEYS[1], 'MINID', string.format('%d-%d', safe_ms, safe_sequence))

local dropped = redis.call('XTRIM', KEYS[1], 'MINID', string.format('%d', math.max(0, now - ARGV[2])))
if dropped > 0 then redis.call('HINCRBY', KEYS[2], ARGV[3], dropped) end
return dropped

#!lua flags=allow-oom
-- One decider's heartbeat: renews its leases, and takes free partitions up to its fair share.
--
-- KEYS: the set of deciders, the hash of their standings, the counters, then every partition's
--       lease, then every partition's progress hash.
-- ARGV: the token, the lease in ms, this decider's standing, the counter of leases taken.
-- Returns the fair share, the partitions that it now holds, which may be more, their cursors and
-- counts of commits, the time, and the other deciders' standings.

local token, lease_ms, partitions = ARGV[1], tonumber(ARGV[2]), (#KEYS - 3) / 2
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', now)
redis.call('ZADD', KEYS[1], now + lease_ms, token)
redis.call('PEXPIRE', KEYS[1], lease_ms)

local others = {}
for _, other in ipairs(redis.call('HKEYS', KEYS[2])) do
  if not redis.call('ZSCORE', KEYS[1], other) then
    redis.call('HDEL', KEYS[2], other)
  elseif other ~= token then
    others[#others + 1] = redis.call('HGET', KEYS[2], other)
  end
end
redis.call('HSET', KEYS[2], token, ARGV[3])
redis.call('PEXPIRE', KEYS[2], lease_ms)

local deciders, rank = redis.call('ZRANGE', KEYS[1], 0, -1), 0
for _, other in ipairs(deciders) do
  if other < token then rank = rank + 1 end
end
local share = math.floor(partitions / #deciders) + (rank < partitions % #deciders and 1 or 0)

local held = {}
for partition = 0, partitions - 1 do
  if redis.call('GET', KEYS[partition + 4]) == token then
    redis.call('PEXPIRE', KEYS[partition + 4], lease_ms)
    held[#held + 1] = partition
  end
end
for partition = 0, partitions - 1 do
  if #held < share and redis.call('SET', KEYS[partition + 4], token, 'NX', 'PX', lease_ms) then
    held[#held + 1] = partition
    redis.call('HINCRBY', KEYS[3], ARGV[4], 1)
  end
end

local progress = {}
for at, partition in ipairs(held) do
  local key = KEYS[partitions + partition + 4]
  local cursor, commits = redis.call('HGET', key, 'cursor'), redis.call('HGET', key, 'commits')
  progress[at] = {cursor or '0-0', tonumber(commits or 0)}
end
return {share, held, progress, now, others}

#!lua flags=allow-oom
-- One decider's heartbeat: renews its leases, and takes free partitions up to its fair share.
--
-- KEYS: the set of deciders, then every partition's lease. ARGV: the token, the lease in ms.
-- Returns the fair share, and the partitions that it now holds, which may be more.

local token, lease_ms, partitions = ARGV[1], tonumber(ARGV[2]), #KEYS - 1
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', now)
redis.call('ZADD', KEYS[1], now + lease_ms, token)
redis.call('PEXPIRE', KEYS[1], lease_ms)

local deciders, rank = redis.call('ZRANGE', KEYS[1], 0, -1), 0
for _, other in ipairs(deciders) do
  if other < token then rank = rank + 1 end
end
local share = math.floor(partitions / #deciders) + (rank < partitions % #deciders and 1 or 0)

local held = {}
for partition = 0, partitions - 1 do
  if redis.call('GET', KEYS[partition + 2]) == token then
    redis.call('PEXPIRE', KEYS[partition + 2], lease_ms)
    held[#held + 1] = partition
  end
end
for partition = 0, partitions - 1 do
  if #held < share and redis.call('SET', KEYS[partition + 2], token, 'NX', 'PX', lease_ms) then
    held[#held + 1] = partition
  end
end
return {share, held}

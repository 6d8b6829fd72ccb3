#!lua flags=allow-oom
-- Gives up leases, but only those that are still this decider's.
--
-- KEYS: the leases. ARGV: the token.

for _, lease in ipairs(KEYS) do
  if redis.call('GET', lease) == ARGV[1] then
    redis.call('DEL', lease)
  end
end

#!lua flags=allow-oom
-- Appends a tick, also when memory is full: calls must still close, to free their checkpoints.
--
-- KEYS: the lease, the audio stream. ARGV: the owner's token, the field and its value.

if redis.call('GET', KEYS[1]) ~= ARGV[1] then
  return 'the lease has passed to another owner'
end
redis.call('XADD', KEYS[2], '*', ARGV[2], ARGV[3])
return false

#!lua flags=allow-oom
-- Appends a tick, also when memory is full: calls must still close, to free their checkpoints.
--
-- KEYS: the audio stream. ARGV: the field and its value.

return redis.call('XADD', KEYS[1], '*', ARGV[1], ARGV[2])

#!lua flags=allow-oom
-- Applies one partition's writes together, or not at all. It runs even when memory is full,
-- because only a commit frees audio.
--
-- KEYS: the lease, the progress hash, then every other key that is written.
-- ARGV: the owner's token, the cursor and the count of commits that the writes follow on from, then
--       for each write its command, the index of its key, the number of its arguments, and those
--       arguments.

if redis.call('GET', KEYS[1]) ~= ARGV[1] then
  return 'the lease has passed to another owner'
end
if (redis.call('HGET', KEYS[2], 'cursor') or '0-0') ~= ARGV[2] then
  return 'the cursor has moved'
end
if (redis.call('HGET', KEYS[2], 'commits') or '0') ~= ARGV[3] then
  return 'the last commit is not the one that this follows'
end

-- A script that fails midway is not rolled back, so whatever could fail is checked first.
local types = {XADD = 'stream', XTRIM = 'stream', HSET = 'hash', HDEL = 'hash', HINCRBY = 'hash',
               SET = 'string', ZADD = 'zset', ZREMRANGEBYRANK = 'zset'}
local writes, at = {}, 4
while at <= #ARGV do
  local command, key, last = ARGV[at], KEYS[tonumber(ARGV[at + 1])], at + 2 + ARGV[at + 2]
  local write = {command, key, unpack(ARGV, at + 3, last)}
  local found = redis.call('TYPE', key).ok
  if command ~= 'PEXPIRE' and found ~= 'none' and found ~= types[command] then
    return redis.error_reply('WRONGTYPE ' .. key .. ' is a ' .. found)
  end
  if not redis.acl_check_cmd(unpack(write)) then
    return redis.error_reply('NOPERM this user may not run ' .. command .. ' on ' .. key)
  end
  writes[#writes + 1], at = write, last + 1
end

for _, write in ipairs(writes) do
  redis.call(unpack(write))
end
return false

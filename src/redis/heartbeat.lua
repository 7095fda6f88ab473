-- Says that a node is alive, and tests that this server runs the commands that decisions need.
--   KEYS[1]  the nodes, scored by when each is taken for gone
--   KEYS[2]  a key to try them on
--   ARGV[1]  this node, as FORMAT:ID:WORKERS
-- Returns the time in microseconds, the number of nodes, and the number of their workers.
-- luacheck: read globals redis KEYS ARGV

local GONE_AFTER_MS = 5000

local time = redis.call('TIME')
local now_ms = time[1] * 1000 + math.floor(time[2] / 1000)
-- The first write must be one that Redis refuses when it is out of memory.
redis.call('ZADD', KEYS[1], string.format('%.0f', now_ms + GONE_AFTER_MS), ARGV[1])
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', string.format('%.0f', now_ms))
redis.call('PEXPIRE', KEYS[1], GONE_AFTER_MS)

redis.call('HSET', KEYS[2], 'format', 0)
redis.call('HGETALL', KEYS[2])
redis.call('DEL', KEYS[2])

local nodes, workers = redis.call('ZRANGE', KEYS[1], 0, -1), 0
for _, node in ipairs(nodes) do workers = workers + (tonumber(node:match('%d+$')) or 1) end
return {time[1] * 1e6 + time[2], #nodes, workers}

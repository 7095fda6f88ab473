-- Says that a node is alive, and tests that this server runs the commands that decisions need.
--   KEYS[1]  the nodes, as FORMAT:ID:WORKERS, scored by when each is taken for gone
--   KEYS[2]  a key to try the commands on
--   ARGV[1]  this node, as ID:WORKERS
-- Returns the time in microseconds, the number of nodes and of their workers, and the newest format that all can use.
-- luacheck: read globals redis KEYS ARGV

local GONE_AFTER_MS = 5000

local function runs(...)
    local reply = redis.pcall(...)
    return type(reply) ~= 'table' or not reply.err
end

local time = redis.call('TIME')
local now_ms = time[1] * 1000 + math.floor(time[2] / 1000)

-- The first write must be one that Redis refuses when it is out of memory.
redis.call('HSET', KEYS[2], 'format', 0)
redis.call('PEXPIRE', KEYS[2], GONE_AFTER_MS)
redis.call('HGETALL', KEYS[2])
-- An ACL that was written for format 1 does not allow these.
local takes_strings = runs('SET', KEYS[2], '', 'KEEPTTL') and runs('MGET', KEYS[2]) and runs('GET', KEYS[2])
redis.call('DEL', KEYS[2])

redis.call('ZREM', KEYS[1], (takes_strings and '1:' or '2:') .. ARGV[1])
redis.call('ZADD', KEYS[1], string.format('%.0f', now_ms + GONE_AFTER_MS), (takes_strings and '2:' or '1:') .. ARGV[1])
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', string.format('%.0f', now_ms))
redis.call('PEXPIRE', KEYS[1], GONE_AFTER_MS)

local nodes, workers, format = redis.call('ZRANGE', KEYS[1], 0, -1), 0, 2
for _, node in ipairs(nodes) do
    workers = workers + (tonumber(node:match('%d+$')) or 1)
    format = math.min(format, tonumber(node:match('^%d+')) or 1)
end
return {time[1] * 1e6 + time[2], #nodes, workers, format}

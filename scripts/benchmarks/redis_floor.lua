-- The least that an exact decision costs Redis: a token bucket for each of KEYS, as a packed string.
-- ARGV[1] is two packed doubles: microseconds a token, and microseconds for a full bucket.
-- luacheck: read globals redis struct KEYS ARGV
local t = redis.call('TIME'); local now = t[1]*1000000 + t[2]
local vals = redis.call('MGET', unpack(KEYS)); local out = {}
for i = 1, #KEYS do
  local step, span = struct.unpack('dd', ARGV[1], 1)
  local tat = now
  if vals[i] then local _, x = struct.unpack('Bd', vals[i]); if x > now then tat = x end end
  if tat + step - now <= span then
    tat = tat + step; redis.call('SET', KEYS[i], struct.pack('Bd', 1, tat), 'PX', '600000')
  end
  out[i] = struct.pack('d', tat - now)
end
return table.concat(out)

-- How a counter is stored. docs/redis.md describes both formats.
-- To the rest of the script a counter is a table of strings, as format 1 stores it: `ends` (when all of it is over),
-- `ban`, and a state for each window in use.
-- luacheck: read globals struct cmsgpack

local pack, decode = struct.pack, struct.unpack
local MOST_SLIDING_BUCKETS, LARGEST_TOTAL = 1024, 2 ^ 40 - 1

local function whole(number) return string.format('%d', number) end

local function decode_sliding(value)
    local tag, window, step, total, time, last, newest, at = decode('<c2I6I6I5I7I7I5', value)
    local numbers, count, gap = {total}, 1, 1
    for _, number in ipairs({cmsgpack.unpack(value:sub(at))}) do
        if number < 0 then
            gap = -number
        else
            numbers[count + 1], numbers[count + 2] = time, number
            count, time, gap = count + 2, time + gap * step, 1
        end
    end
    numbers[count + 1], numbers[count + 2] = last, newest
    local state = pack('<' .. string.rep('d', count + 2), unpack(numbers))
    return {ends = whole(last + window), ['sliding/' .. whole(window) .. (tag == '2D' and '/usd' or '')] = state}
end

-- Nil if the state does not fit this layout.
local function encode_sliding(state, rule)
    local count = #state / 8
    if count > 2 * MOST_SLIDING_BUCKETS then return nil end
    local numbers, older = {decode('<' .. string.rep('d', count), state)}, {}
    if numbers[1] > LARGEST_TOTAL then return nil end
    for i = 2, count - 2, 2 do
        local gap = (numbers[i + 2] - numbers[i]) / rule.step
        if gap < 1 or gap % 1 ~= 0 then return nil end
        if gap > 1 then older[#older + 1] = -gap end
        older[#older + 1] = numbers[i + 1]
    end
    local body = #older > 0 and cmsgpack.pack(unpack(older)) or ''
    return pack('<c14I5I7I7I5c0', rule.tag, numbers[1], numbers[2], numbers[count - 1], numbers[count], body)
end

local function decode_bucket(value)
    local _, ends, time, amount, at = decode('<c2I7dd', value)
    return {ends = whole(ends), [value:sub(at)] = pack('<ddd', amount, time, amount)}
end

local function decode_fields(value) return (cmsgpack.unpack(value:sub(3))) end

local decoders = {['2S'] = decode_sliding, ['2D'] = decode_sliding, ['2B'] = decode_bucket, ['2F'] = decode_fields}
local values = {}

-- Nil if it is not of format 2.
function values.decode(value)
    local decoder = decoders[value:sub(1, 2)]
    if not decoder then return nil end
    local succeeded, fields = pcall(decoder, value)
    return succeeded and type(fields) == 'table' and fields or nil
end

-- `rule` is that of a state which has changed, if any has.
function values.encode(fields, rule, now)
    local kept, count = {}, 0
    for field, value in pairs(fields) do
        local is_void = value == '' or value == '0' or field == 'format' or (field == 'ban' and tonumber(value) <= now)
        if not is_void then kept[field], count = value, count + 1 end
    end
    local state = count == 2 and rule and kept[rule.field]
    if state and rule.tag then return encode_sliding(state, rule) or '2F' .. cmsgpack.pack(kept) end
    if state and #state == 24 then
        local _, time, amount = decode('<ddd', state)
        return pack('<c2I7ddc0', '2B', tonumber(kept.ends), time, amount, rule.field)
    end
    return '2F' .. cmsgpack.pack(kept)
end

return values

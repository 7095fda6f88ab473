-- The algorithms of src/limit, function for function; limit/demand.hpp says what each must do.
-- A tally is a string: empty, or the sum of its values and then a time and a value for each notch, all as doubles.
-- A demand holds amount, capacity, cost and member, and the rule: window, step, longest_delay and the calendar.
-- luacheck: read globals struct

local pack, unpack, fmod, min, max = struct.pack, struct.unpack, math.fmod, math.min, math.max
local MAX_VALUE, LONGEST_WAIT, EXACT_BELOW = 2 ^ 51 - 1, 100 * 365 * 86400e6, 2 ^ 53
local CLOCK_LAG, MAX_GAPS = 2e6, 1000

local function divide(value, divisor)
    local rest = fmod(value, divisor)
    return (value - rest) / divisor, rest
end

local function divide_up(value, divisor)
    local whole, rest = divide(value, divisor)
    return rest > 0 and whole + 1 or whole
end

-- a * b as a rounded product and its exact error (Dekker's method: each factor is split into two short halves).
local function multiply(a, b)
    local product, big_a, big_b = a * b, a * 134217729, b * 134217729
    local a_high, b_high = big_a - (big_a - a), big_b - (big_b - b)
    local a_low, b_low = a - a_high, b - b_high
    return product, a_low * b_low - (product - a_high * b_high - a_low * b_high - a_high * b_low)
end

-- value * times / over and the remainder, exactly, for a divisor below 2^51. It saturates at LONGEST_WAIT.
local function scale(value, times, over)
    if value * times / over >= LONGEST_WAIT then return LONGEST_WAIT, 0 end
    if value * times < EXACT_BELOW then return divide(value * times, over) end
    local product, product_error = multiply(value, times)
    local whole = math.floor(product / over)
    local back, back_error = multiply(whole, over)
    local rest = (product - back) + (product_error - back_error)
    while rest < 0 do whole, rest = whole - 1, rest + over end
    while rest >= over do whole, rest = whole + 1, rest - over end
    return whole, rest
end

local function scale_up(value, times, over)
    local whole, rest = scale(value, times, over)
    return rest > 0 and whole + 1 or whole
end

local function size(tally) return tally == '' and 0 or (#tally - 8) / 16 end

local function notch(tally, i)
    if tally == '' then return 0, 0 end
    local time, value = unpack('<dd', tally, i * 16 - 7)
    return time, value
end

local function only(time, value)
    value = min(value, MAX_VALUE)
    return pack('<ddd', value, time, value)
end

-- Takes `count` notches out at `first`, and puts one in their place if it is given.
local function splice(tally, first, count, time, value)
    if time and count == size(tally) then return pack('<ddd', value, time, value) end
    local total = tally == '' and 0 or unpack('<d', tally)
    for i = first, first + count - 1 do total = total - select(2, notch(tally, i)) end
    local added = time and pack('<dd', time, value) or ''
    local notches = tally:sub(9, first * 16 - 8) .. added .. tally:sub((first + count) * 16 - 7)
    return notches == '' and '' or pack('<d', total + (value or 0)) .. notches
end

local function reduce(tally, i, amount)
    local time, value = notch(tally, i)
    if value > amount then return splice(tally, i, 1, time, value - amount) end
    return splice(tally, i, 1)
end

-- How many notches have left the window, and their sum.
local function left_window(tally, demand, now)
    local count, sum = 0, 0
    for i = 1, size(tally) do
        local time, value = notch(tally, i)
        if time + demand.rule.window > now then break end
        count, sum = i, sum + value
    end
    return count, sum
end

local function without_old(tally, demand, now)
    local count = left_window(tally, demand, now)
    return count > 0 and splice(tally, 1, count) or tally
end

local function last_leaves(tally, demand) return notch(tally, size(tally)) + demand.rule.window end

local sliding = {ends = last_leaves}

function sliding.spent(tally, demand, now)
    return tally == '' and 0 or unpack('<d', tally) - select(2, left_window(tally, demand, now))
end

function sliding.until_free(tally, demand, units, now)
    for i = left_window(tally, demand, now) + 1, size(tally) do
        local time, value = notch(tally, i)
        units = units - value
        if units <= 0 then return time + demand.rule.window - now end
    end
    return 0
end

-- Units that are leased count from the end of their lease, since they may be used until then.
function sliding.charge(tally, demand, now, lease)
    tally = without_old(tally, demand, now)
    local last, used_at = size(tally), now + lease
    local time, value = notch(tally, last)
    if last > 0 and time >= used_at then
        return splice(tally, last, 1, time, min(value + demand.cost, MAX_VALUE)), time
    end
    local stamp = divide_up(used_at, demand.rule.step) * demand.rule.step
    return splice(tally, last + 1, 0, stamp, demand.cost), stamp
end

function sliding.refund(tally, demand, mark)
    for i = size(tally), 1, -1 do
        local time = notch(tally, i)
        if time == mark then return reduce(tally, i, demand.cost) end
        if time < mark then break end
    end
    return tally
end

-- A rule's calendar is the starts of a few windows, from number `first_window` on. Others are taken to be `step` long.
local function start_of(rule, window)
    local index = window - rule.first_window + 1
    local known = max(1, min(index, #rule.starts))
    return rule.starts[known] + (index - known) * rule.step
end

-- Worked out once, since time stands still while the script runs.
local function window_at(rule, now)
    if rule.current then return rule.current end
    local known = #rule.starts
    while known > 1 and rule.starts[known] > now do known = known - 1 end
    local beyond = (known == #rule.starts or now < rule.starts[1]) and -divide_up(rule.starts[known] - now, rule.step)
    rule.current = rule.first_window + known - 1 + (beyond or 0)
    return rule.current
end

local function aligned(refills)
    local function current(tally, demand, now)
        local window = window_at(demand.rule, now)
        local held, value = notch(tally, 1)
        if value == 0 then return window, 0 end
        if held >= window then
            if held - window <= 1 + CLOCK_LAG / demand.rule.window then return held, value end
            return window, 0
        end
        return window, refills and max(0, value - (window - held) * demand.amount) or 0
    end

    local meter = {}

    function meter.spent(tally, demand, now) return (select(2, current(tally, demand, now))) end

    function meter.until_free(tally, demand, units, now)
        local windows = refills and divide_up(units, demand.amount) or 1
        return min(start_of(demand.rule, current(tally, demand, now) + windows) - now, LONGEST_WAIT)
    end

    function meter.charge(tally, demand, now)
        local window, value = current(tally, demand, now)
        return only(window, value + demand.cost), window
    end

    function meter.refund(tally, demand, mark, now)
        if tally == '' or current(tally, demand, now) ~= mark then return tally end
        return reduce(tally, 1, demand.cost)
    end

    function meter.ends(tally, demand, now) return now + meter.until_free(tally, demand, unpack('<d', tally), now) end

    function meter.longest_lease(demand, now) return start_of(demand.rule, window_at(demand.rule, now) + 1) - now end

    return meter
end

local token = {}

local function refilled(time, demand, now)
    return now > time and scale(now - time, demand.amount, demand.rule.window) or 0
end

function token.ends(tally, demand)
    local time, value = notch(tally, 1)
    return time + scale_up(value, demand.rule.window, demand.amount)
end

function token.spent(tally, demand, now)
    local time, value = notch(tally, 1)
    return value == 0 and 0 or max(0, value - refilled(time, demand, now))
end

function token.until_free(tally, demand, units, now)
    local time = notch(tally, 1)
    return time + scale_up(refilled(time, demand, now) + units, demand.rule.window, demand.amount) - now
end

-- Tokens that are leased may be used at the end of their lease, so the bucket must not refill them before then.
function token.charge(tally, demand, now, lease)
    local window = demand.rule.window
    local time, value = notch(tally, 1)
    local tokens = value == 0 and 0 or refilled(time, demand, now)
    local held_back = lease > 0 and scale(lease, demand.amount, window) or 0
    if tokens >= value - held_back then
        tally = only(now, held_back + demand.cost)
    else
        local span, rest = scale(tokens, window, demand.amount)
        if rest > 0 then
            local windows = divide(now - time, window)
            span, tokens = windows * window, windows * demand.amount
        end
        tally = splice(tally, 1, 1, time + span, min(value - tokens + demand.cost, MAX_VALUE))
    end
    return tally, token.ends(tally, demand)
end

function token.refund(tally, demand, mark, now)
    if tally == '' or mark <= now then return tally end
    return reduce(tally, 1, min(demand.cost, scale_up(mark - now, demand.amount, demand.rule.window)))
end

local leaky = {ends = token.ends}

function leaky.delay(tally, demand, now) return tally == '' and 0 or max(0, token.ends(tally, demand) - now) end

function leaky.spent(tally, demand, now)
    local length, gaps = token.spent(tally, demand, now), 0
    for i = 2, size(tally) do
        local time, value = notch(tally, i)
        if time > now then gaps = gaps + value end
    end
    return max(length - gaps, min(length, 1))
end

function leaky.until_free(tally, demand, units, now)
    local wait = token.until_free(tally, demand, units, now)
    for i = 2, size(tally) do
        local time, value = notch(tally, i)
        if time > now + wait then break end
        if time > now then
            units = units + value
            wait = token.until_free(tally, demand, units, now)
        end
    end
    return wait
end

function leaky.charge(tally, demand, now)
    while size(tally) > 1 and notch(tally, 2) <= now do tally = splice(tally, 2, 1) end
    return token.charge(tally, demand, now, 0)
end

function leaky.refund(tally, demand, mark, now)
    if tally == '' or mark <= now then return tally end
    if mark < token.ends(tally, demand) then
        local place = size(tally)
        if place > MAX_GAPS then return tally end
        while place > 1 and notch(tally, place) > mark do place = place - 1 end
        return splice(tally, place + 1, 0, mark, demand.cost)
    end
    local leaving = demand.cost
    while select(2, notch(tally, 1)) > leaving do
        tally = reduce(tally, 1, leaving)
        local last = size(tally)
        local time, value = notch(tally, last)
        if last == 1 or time < token.ends(tally, demand) then return tally end
        tally, leaving = splice(tally, last, 1), value
    end
    return ''
end

local distinct = {ends = last_leaves}

local function position_of(tally, member)
    local wanted = pack('<d', member)
    local found = tally:find(wanted, 17, true)
    while found and found % 16 ~= 1 do found = tally:find(wanted, found + 1, true) end
    return found and (found - 1) / 16
end

function distinct.knows(tally, demand, now)
    local position = position_of(tally, demand.member)
    return position and notch(tally, position) + demand.rule.window > now
end

function distinct.spent(tally, demand, now) return size(tally) - left_window(tally, demand, now) end

function distinct.until_free(tally, demand, units, now)
    return notch(tally, left_window(tally, demand, now) + units) + demand.rule.window - now
end

function distinct.charge(tally, demand, now)
    tally = without_old(tally, demand, now)
    local stamp = max(now, (notch(tally, size(tally))))
    local position = position_of(tally, demand.member)
    if position then
        if notch(tally, position) == stamp then stamp = stamp + 1 end
        tally = splice(tally, position, 1)
    end
    return splice(tally, size(tally) + 1, 0, stamp, demand.member), position and -1 or stamp
end

function distinct.refund(tally, demand, mark)
    local position = position_of(tally, demand.member)
    return position and notch(tally, position) == mark and splice(tally, position, 1) or tally
end

return {
    sliding = sliding,
    fixed = aligned(false),
    refill = aligned(true),
    token = token,
    leaky = leaky,
    distinct = distinct,
}

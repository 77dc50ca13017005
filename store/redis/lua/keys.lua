-- An epoch's keys, and those who wait for or watch them.

local function check_prefix(key)
  if #key > MAX_KEY then
    return 'TOO_LARGE', format('the key has %d bytes; the limit is %d', #key, MAX_KEY)
  end
end

local function check_key(key)
  if key == '' then
    return 'INVALID', format('the key is empty; use 1 to %d bytes', MAX_KEY)
  end
  return check_prefix(key)
end

local function serve_checked(kind, check, handler)
  serve[kind] = function(session, request)
    local status, text = check(request.key)
    if status then
      return status, text
    end
    return handler(session, request, epochs.of(session))
  end
end

local function find(epoch, key)
  return redis.call('HGET', epoch.values, key)
end

local function keys_under(epoch, start)
  local low = tuple('key', start)
  local found = redis.call('ZRANGEBYLEX', epoch.relations, '[' .. low,
                           '[' .. low .. string.rep('\255', MAX_KEY))
  for i, text in ipairs(found) do
    found[i] = string.sub(text, #low - #start + 1)
  end
  return found
end

local function tell_watchers(epoch, key, value, members_too)
  for _, length in pairs(job.watched_lengths) do
    if length <= #key then
      answers.each_wait(epoch, 'prefix', string.sub(key, 1, length), function(session, id)
        if members_too or not session.seat then
          answers.give(session, id, {entries = {key, value}})
        end
      end)
    end
  end
end

-- With a session the key is ephemeral, and without it is permanent.
local function set_owner(epoch, key, session)
  local former = epoch:get('owner', key)
  if former then
    epoch:unrelate('owns', former, key)
    epoch:drop('owner', key)
  end
  if session then
    epoch:relate('owns', session.id, key)
    epoch:put(session.id, 'owner', key)
  end
  local change = (session and 1 or 0) - (former and 1 or 0)
  epoch.state.ephemeral_keys = epoch.state.ephemeral_keys + change
end

local function put(epoch, key, value)
  if #value > MAX_VALUE then
    return 'TOO_LARGE', format('the value has %d bytes; the limit is 16 MiB', #value)
  end
  redis.call('HSET', epoch.values, key, value)
  epoch:relate('key', key)
  tell_watchers(epoch, key, value, true)
  answers.each_wait(epoch, 'key', key, function(session, id)
    answers.give(session, id, {entries = {key, value}})
    answers.end_wait(session, id)
  end)
end

local function erase(epoch, key)
  tell_watchers(epoch, key, false, true)
  set_owner(epoch, key, nil)
  epoch:unrelate('key', key)
  redis.call('HDEL', epoch.values, key)
end

local function put_and_answer(session, request, epoch)
  local status, text = put(epoch, request.key, request.value)
  if not status then
    answers.give(session, request.id)
  end
  return status, text
end

serve_checked('SET', check_key, function(session, request, epoch)
  local status, text = put_and_answer(session, request, epoch)
  if not status then
    set_owner(epoch, request.key, request.flag and session)
  end
  return status, text
end)

serve_checked('COMPARE_SET', check_key, function(session, request, epoch)
  local old, expects_value = find(epoch, request.key), request.flag
  if old and not expects_value then
    return 'CONFLICT', 'the key exists already'
  elseif not old and expects_value then
    return 'CONFLICT', 'the key does not exist'
  elseif old and old ~= request.expected then
    return 'CONFLICT', 'the key holds another value'
  end
  return put_and_answer(session, request, epoch)
end)

-- Lua's numbers have 53 bits, so Redis does the sum, in a field of its own. Nil if it overflows.
local function sum(epoch, a, b)
  redis.call('HSET', epoch.records, 'sum', a)
  local fits = type(redis.pcall('HINCRBY', epoch.records, 'sum', b)) == 'number'
  local result = redis.call('HGET', epoch.records, 'sum')
  redis.call('HDEL', epoch.records, 'sum')
  return fits and result or nil
end

serve_checked('ADD', check_key, function(session, request, epoch)
  local sign, digits = string.match(find(epoch, request.key) or '0', '^%s*([+-]?)(%d+)$')
  digits = digits and (string.match(digits, '[1-9]%d*') or '0')
  local before = digits and sum(epoch, (sign == '-' and digits ~= '0' and '-' or '') .. digits, 0)
  if not before then
    return 'INVALID', 'its value is not a 64-bit decimal integer'
  end
  local after = sum(epoch, before, request.number)
  if not after then
    return 'TOO_LARGE', 'the sum does not fit in 64 bits'
  end
  put(epoch, request.key, after)
  answers.give(session, request.id, {number = after})
end)

serve_checked('DELETE', check_key, function(session, request, epoch)
  if redis.call('HEXISTS', epoch.values, request.key) == 0 then
    return 'NO_KEY', 'no such key'
  end
  erase(epoch, request.key)
  answers.give(session, request.id)
end)

local function give_entries(session, id, epoch, names)
  local entries, size = {}, 0
  for i, key in ipairs(names) do
    local value = find(epoch, key)
    size = size + (value and #value or 0)
    if size > MAX_MESSAGE then
      return answers.give(session, id, answers.too_large())
    end
    entries[2 * i - 1], entries[2 * i] = key, value
  end
  answers.give(session, id, {entries = entries})
end

function serve.GET(session, request)
  for _, key in ipairs(request.names) do
    if check_key(key) then
      return check_key(key)
    end
  end
  give_entries(session, request.id, epochs.of(session), request.names)
end

serve_checked('LIST', check_prefix, function(session, request, epoch)
  give_entries(session, request.id, epoch, keys_under(epoch, request.key))
end)

serve_checked('WAIT', check_key, function(session, request, epoch)
  local value = find(epoch, request.key)
  if value then
    answers.give(session, request.id, {entries = {request.key, value}})
  else
    answers.wait(session, request.id, 'key', request.key)
  end
end)

serve_checked('WATCH', check_prefix, function(session, request)
  job.watched_lengths[tostring(#request.key)] = #request.key
  answers.wait(session, request.id, 'prefix', request.key)
  answers.give(session, request.id)
end)

function keys.drop_ephemeral(session)
  for _, number in ipairs(job.epochs) do
    local epoch = epochs.get(number)
    for key in epoch:each('owns', session.id) do
      erase(epoch, key)
    end
  end
end

-- Tells the watchers that have no seat that the epoch's keys are no longer theirs to see.
function keys.withdraw(epoch)
  if #shelf:first(1, 'prefix') > 0 then
    for _, key in ipairs(keys_under(epoch, '')) do
      tell_watchers(epoch, key, false, false)
    end
  end
end

function keys.await_a_run(epoch)
  return epoch.state.live == 0 and redis.call('HLEN', epoch.values) > epoch.state.ephemeral_keys
end

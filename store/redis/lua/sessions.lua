-- The script's entry: one request of one session. request.h has the arguments and the receipt.
--
-- Each request renews its session's lease, and first ends the sessions whose leases have run out. A
-- session numbers its requests, so one that is sent again does nothing. Every key of the job
-- expires with its last lease, when there is nobody left to delete it.
local DONE, NO_SESSION, GAP = 0, 1, 2
local KEYS_AWAIT_A_RUN = 24 * 3600 * 1000

local id, cursor, kind = ARGV[1], tonumber(ARGV[3]), ARGV[4]
local request = {id = ARGV[2], kind = kind, key = ARGV[5], number = ARGV[6],
                 flag = ARGV[7] == '1', value = ARGV[8], expected = ARGV[9], names = {}}
for i = 10, #ARGV do
  request.names[i - 9] = ARGV[i]
end

local function expire(name, moment)
  if moment == math.huge then
    redis.call('PERSIST', name)
  else
    redis.call('PEXPIREAT', name, format('%d', moment))
  end
end

-- When the first (0) or the last (-1) lease runs out.
local function lease_end(place)
  local score = redis.call('ZRANGE', leases, place, place, 'WITHSCORES')[2]
  return score == 'inf' and math.huge or score and tonumber(score)
end

local function end_session(session, cause)
  redis.call('UNLINK', answers.inbox(session.id))
  redis.call('ZREM', leases, session.id)
  redis.call('ZREM', cursors, session.id)
  keys.drop_ephemeral(session)
  claims.depart(session, cause)
  shelf:drop('session', session.id)
end

local function end_the_silent()
  for _, silent in ipairs(redis.call('ZRANGEBYSCORE', leases, '-inf', now)) do
    local session = find_session(silent)
    end_session(session, format('it was silent for %g s', session.timeout / 1000))
  end
end

-- The key is the job's name, and the number the liveness timeout in milliseconds, or 0 for none.
local function open_session()
  local timeout = tonumber(request.number)
  job = job or shelf:put({name = request.key, born = clock[1] * 1000000 + clock[2], serial = 1,
                          epochs = {1}, watched_lengths = {}}, 'job')
  if timeout > 0 and timeout < (job.shortest_timeout or math.huge) then
    job.shortest_timeout = timeout
    for _, other in ipairs(redis.call('ZRANGE', leases, 0, -1)) do
      answers.post(other, 'reminder', 0) -- or it might sleep through the end of this lease
    end
  end
  answers.open_inbox(id)
  return shelf:put({id = id, timeout = timeout, served = 0, since = job.serial}, 'session', id)
end

local function renew(session)
  local moment = session.timeout > 0 and now + session.timeout or math.huge
  redis.call('ZADD', leases, moment == math.huge and '+inf' or format('%d', moment), id)
  redis.call('ZADD', cursors, 'GT', math.max(cursor, session.since), id)
  redis.call('XTRIM', answers.inbox(id), 'MINID', '0-' .. (cursor + 1))
  expire(answers.inbox(id), moment)
end

function serve.OPEN()
end

-- The echo shows that both of the session's connections work.
function serve.BEAT(session)
  answers.post(session.id, 'echo', 0)
end

local function take(session)
  local serial = tonumber(request.id)
  if kind == 'CLOSE' then
    end_session(session, 'its connection closed')
    return DONE
  elseif serial > session.served + 1 then
    return GAP
  end
  renew(session)
  if serial > session.served then
    session.served = serial
    proofs.note_life(session, cursor)
    answers.refuse(session, request.id, serve[kind](session, request))
  end
  return DONE
end

-- False if that was the end of the job.
local function save()
  local last = lease_end(-1)
  if keys.await_a_run(epochs.current()) then
    last = math.max(last or 0, now + KEYS_AWAIT_A_RUN)
  end
  local names = {shelf.records, shelf.relations, leases, cursors, answers.news()}
  epochs.save(names)
  if not last then
    redis.call('UNLINK', unpack(names))
    return false
  end
  shelf:save()
  for _, name in ipairs(names) do
    expire(name, last)
  end
  return true
end

if job then
  end_the_silent()
end
local session = find_session(id) or kind == 'OPEN' and open_session()
local result = session and take(session) or NO_SESSION
local lives = job and save()
local first = lives and lease_end(0) or math.huge
return {result, now, first == math.huge and -1 or first - now, lives and job.born or 0,
        session and session.since or 0}

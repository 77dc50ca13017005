-- What sessions are told, and the waits that stand for answers still owed.
--
-- A session reads two streams: its inbox, and the job's news, where one entry ends a barrier or a
-- round of votes for all. Entries of both are numbered by one counter, which gives them one order.
-- Each holds an array in Redis's own encoding; message.c reads it.

local function encode(fields)
  local parts = {'*' .. #fields .. '\r\n'}
  for i, field in ipairs(fields) do
    if type(field) == 'number' then
      field = format('%d', field)
    end
    parts[i + 1] = field and '$' .. #field .. '\r\n' .. field .. '\r\n' or '$-1\r\n'
  end
  return table.concat(parts)
end

-- `body` may have a status, a text, a number, entries (keys and values in turn) and seats.
local function compose(kind, subject, body)
  local entries = body.entries or {}
  local fields = {kind, subject, body.status or 'OK', body.text or '', body.number or 0,
                  #entries / 2}
  for _, field in ipairs(entries) do
    fields[#fields + 1] = field
  end
  for _, seat in ipairs(body.seats or {}) do
    for _, field in ipairs({seat.name, seat.address, seat.rank, seat.incarnation, seat.sequence,
                            seat.state, seat.cause or '', seat.host, seat.pid}) do
      fields[#fields + 1] = field
    end
  end
  return encode(fields)
end

function answers.inbox(id)
  return prefix .. 'inbox:' .. id
end

function answers.news()
  return prefix .. format('news:%d', job.born)
end

function answers.open_inbox(id)
  redis.call('XADD', answers.inbox(id), 'MAXLEN', 0, '0-' .. fresh(), 'm', '')
end

-- An inbox that has expired stays so.
function answers.post(id, kind, subject, body)
  local message = compose(kind, subject, body or {})
  if #message > MAX_MESSAGE then
    message = compose(kind, subject, answers.too_large())
  end
  redis.call('XADD', answers.inbox(id), 'NOMKSTREAM', '0-' .. fresh(), 'm', message)
end

function answers.too_large()
  return {status = 'TOO_LARGE',
          text = "the answer is past the store's limit of 64 MiB; ask for less at a time"}
end

function answers.give(session, id, body)
  answers.post(session.id, 'answer', id, body)
end

-- Answers the request with a handler's failure, if there was one.
function answers.refuse(session, id, status, text)
  if status then
    answers.give(session, id, {status = status, text = text})
  end
end

-- The request will be answered with the outcome of this topic: a meeting, or a round of votes.
function answers.give_ticket(session, seat, id, topic)
  seat.tickets[id] = topic
  answers.post(session.id, 'ticket', id, {number = topic})
end

function answers.broadcast(topic, body)
  local slowest = redis.call('ZRANGE', cursors, 0, 0, 'WITHSCORES')[2] or job.serial
  redis.call('XADD', answers.news(), 'MINID', '0-' .. (slowest + 1), '0-' .. fresh(), 'm',
             compose('outcome', topic, body))
end

-- `kind` is 'key', 'prefix', 'name', 'rank' or 'proof'.
function answers.wait(session, id, kind, topic, detail)
  shelf:put({kind, topic, detail}, 'wait', session.id, id)
  shelf:relate('waits', session.id, id)
  shelf:relate(kind, topic, session.id, id)
end

function answers.detail_of_wait(session, id)
  local wait = shelf:get('wait', session.id, id)
  return wait and wait[3]
end

function answers.end_wait(session, id)
  local wait = shelf:get('wait', session.id, id)
  if wait then
    shelf:drop('wait', session.id, id)
    shelf:unrelate('waits', session.id, id)
    shelf:unrelate(wait[1], wait[2], session.id, id)
  end
end

-- Calls `visit` for each wait on the topic by a session of this epoch.
function answers.each_wait(epoch, kind, topic, visit)
  for waiter, id in shelf:each(kind, topic) do
    local session = find_session(waiter)
    if epochs.of(session) == epoch then
      visit(session, id)
    end
  end
end

function answers.fail_waits(session, seat, failure)
  for id in shelf:each('waits', session.id) do
    answers.give(session, id, failure)
    answers.end_wait(session, id)
  end
  for id in pairs(seat and seat.tickets or {}) do
    answers.give(session, id, failure) -- the client drops those that it has had
  end
end

function serve.CANCEL(session, request)
  answers.end_wait(session, request.number)
end

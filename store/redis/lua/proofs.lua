-- Waits for proof of life, since a lease outlives a worker that is killed. One that lives gives it
-- at once, and otherwise its lease runs out. Either way the request is then served again, and is
-- given the topic of which there has just been proof, if any: a session, or any member of an epoch.

local function any_of(epoch)
  return 'epoch ' .. epoch.number
end

-- From this seat, or without one from any. False if there is nothing to wait for; a lease that
-- never ends is not worth waiting out.
function proofs.await(session, request, epoch, seat, proof)
  local topic, witness = seat and seat.session or any_of(epoch), seat or seats.lowest_live(epoch)
  if topic == proof or not witness or find_session(witness.session).timeout == 0 then
    return false
  end
  local text = format('worker "%s" (rank %d) of job "%s" is silent; if it was killed, that ' ..
                      'shows when its liveness timeout has passed', witness.name,
                      witness.rank, job.name)
  answers.post(witness.session, 'reminder', 0)
  answers.wait(session, request.id, 'proof', topic,
               {request = request, text = text, reminder = job.serial})
  return true
end

-- With a cursor, only those whose reminders it has passed.
local function serve_again(topic, proof, cursor)
  for waiter, id in shelf:each('proof', topic) do
    local session = find_session(waiter)
    local detail = answers.detail_of_wait(session, id)
    if not cursor or cursor >= detail.reminder then
      answers.end_wait(session, id)
      answers.refuse(session, id, serve[detail.request.kind](session, detail.request, proof))
    end
  end
end

-- A request that was made before the reminder may have been the worker's last.
function proofs.note_life(session, cursor)
  if session.seat then
    local any = any_of(epochs.of(session))
    serve_again(session.id, session.id, cursor)
    serve_again(any, any)
  end
end

function proofs.note_departure(epoch, session)
  serve_again(session.id, nil)
  if epoch.state.live == 0 then
    serve_again(any_of(epoch), nil)
  end
end

function proofs.progress(session, id)
  local detail = answers.detail_of_wait(session, id)
  return detail and detail.text
end

-- A LOOKUP by name that is answered only once the worker's fate is certain.
function serve.VERIFY(session, request, proof)
  local epoch = epochs.of(session)
  local seat = seats.by_name(epoch, request.key)
  if not (seats.is_live(seat) and proofs.await(session, request, epoch, seat, proof)) then
    return serve.LOOKUP(session, request)
  end
end

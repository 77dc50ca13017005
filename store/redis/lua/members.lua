-- Looking members up, and telling the sessions that did what becomes of them.

local function answer_lookup(epoch, session, id, seat)
  epoch:relate('follower', seat.sequence, session.id)
  epoch:relate('follows', session.id, seat.sequence)
  answers.give(session, id, {seats = {seat}})
end

local function unfollow(epoch, follower, sequence)
  epoch:unrelate('follower', sequence, follower)
  epoch:unrelate('follows', follower, sequence)
end

function serve.LOOKUP(session, request)
  local epoch, name = epochs.of(session), request.key
  local kind, topic = 'name', name
  if name == '' then
    kind, topic = 'rank', request.number
  end
  local seat = seats.get(epoch, epoch:get(kind, topic))
  if seats.is_live(seat) then
    answer_lookup(epoch, session, request.id, seat)
  elseif request.flag then
    answers.wait(session, request.id, kind, topic)
  elseif seat then
    return seats.fate(seat)
  else
    return seats.unknown(epoch, name)
  end
end

function serve.MEMBERS(session, request)
  local live = {}
  for seat in seats.each_live(epochs.of(session)) do
    live[#live + 1] = seat
  end
  answers.give(session, request.id, {seats = live})
end

function serve.WATCH_MEMBERS(session, request)
  serve.MEMBERS(session, request)
  shelf:relate('watcher', session.id)
end

-- Tells those who wait for, follow or watch a seat that it has been taken or vacated.
function members.announce(epoch, seat)
  if epoch.state.sealed then
    return
  end
  local told = {}
  local function tell(id)
    if not told[id] then
      told[id] = true
      answers.post(id, 'member', 0, {seats = {seat}})
    end
  end
  for id in shelf:each('watcher') do
    if epochs.of(find_session(id)) == epoch then
      tell(id)
    end
  end
  if seats.is_live(seat) then
    local function finish(session, id)
      answer_lookup(epoch, session, id, seat)
      answers.end_wait(session, id)
    end
    answers.each_wait(epoch, 'name', seat.name, finish)
    answers.each_wait(epoch, 'rank', seat.rank, finish)
    return
  end
  for id in epoch:each('follower', seat.sequence) do
    tell(id)
    unfollow(epoch, id, seat.sequence)
  end
end

-- A sealed epoch announces nothing, so what it holds can wait to go with it.
function members.forget(session)
  local epoch = epochs.of(session)
  shelf:unrelate('watcher', session.id)
  if not epoch.state.sealed then
    for sequence in epoch:each('follows', session.id) do
      unfollow(epoch, session.id, sequence)
    end
  end
end

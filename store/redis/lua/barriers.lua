-- Barriers, the join among them.
--
-- A barrier is a name and a set of workers, and each use of it is a meeting. An arrival goes to the
-- oldest meeting that its worker has not been to. Arrivals are marked on the seats, and a meeting
-- only counts them, so that it ends at a cost that does not grow with the job.

local function is_join(barrier)
  return barrier.name == ''
end

local function is_of_all(barrier)
  return #barrier.names == 0
end

-- The names under which a barrier hears of departures.
local function parties(barrier)
  return is_of_all(barrier) and {''} or barrier.names
end

local function find_or_make(epoch, name, names)
  local id = redis.sha1hex(tuple(name, table.concat(names, '\0')))
  local barrier = epoch:get('barrier', id)
  if not barrier then
    barrier = epoch:put({id = id, name = name, names = names, meetings = {}}, 'barrier', id)
    epoch:relate('barrier', id)
    for _, party in ipairs(parties(barrier)) do
      epoch:relate('party', party, id)
    end
  end
  return barrier
end

local function free_meeting(epoch, barrier, meeting)
  epoch:drop('meeting', meeting.topic)
  for i, topic in ipairs(barrier.meetings) do
    if topic == meeting.topic then
      table.remove(barrier.meetings, i)
    end
  end
  if #barrier.meetings == 0 then
    epoch:drop('barrier', barrier.id)
    epoch:unrelate('barrier', barrier.id)
    for _, party in ipairs(parties(barrier)) do
      epoch:unrelate('party', party, barrier.id)
    end
  end
end

local function expected_count(epoch, barrier)
  if not is_of_all(barrier) then
    return #barrier.names
  end
  return epoch.state.world_size > 0 and epoch.state.world_size or epoch.state.live
end

local function live_count(epoch, barrier)
  local count = is_of_all(barrier) and epoch.state.live or 0
  for _, name in ipairs(barrier.names) do
    count = count + (seats.is_live(seats.by_name(epoch, name)) and 1 or 0)
  end
  return count
end

local function has_arrived(meeting, seat)
  return seat ~= nil and seat.arrivals[tostring(meeting.topic)] ~= nil
end
barriers.has_arrived = has_arrived

local function awaits(meeting, seat)
  return not has_arrived(meeting, seat) and
         (not meeting.failure or seat.sequence <= meeting.horizon)
end

local function tell_outcome(epoch, barrier, meeting, body)
  if is_of_all(barrier) and meeting.count > 0 then
    answers.broadcast(meeting.topic, body)
  end
  for _, name in ipairs(barrier.names) do
    local seat = seats.by_name(epoch, name)
    if has_arrived(meeting, seat) then
      answers.post(seat.session, 'outcome', meeting.topic, body)
    end
  end
end

local function fail_join(epoch, status, text)
  epoch.state.join, epoch.state.join_failure = 'failed', {status = status, text = text}
end

local function fail_meeting(epoch, barrier, meeting, status, text)
  meeting.failure, meeting.horizon = {status = status, text = text}, epoch.state.last_sequence
  meeting.unaware = is_join(barrier) and 0 or live_count(epoch, barrier) - meeting.count
  tell_outcome(epoch, barrier, meeting, meeting.failure)
  if is_join(barrier) then
    fail_join(epoch, status, text) -- which remembers it for all who come later
  end
end

local function settle(epoch, barrier, meeting)
  if meeting.failure then
    if meeting.unaware == 0 then
      free_meeting(epoch, barrier, meeting)
    end
  elseif meeting.count == expected_count(epoch, barrier) then
    if is_join(barrier) then
      epoch.state.join = 'passed'
    end
    tell_outcome(epoch, barrier, meeting, {})
    free_meeting(epoch, barrier, meeting)
  end
end

-- Why a new meeting could never pass, if it could not.
local function check_participants(epoch, barrier)
  local size = epoch.state.world_size
  local vacancy = is_of_all(barrier) and size > 0 and seats.oldest_vacancy(epoch)
  if vacancy then
    return seats.fate(vacancy)
  end
  for _, name in ipairs(barrier.names) do
    local seat = seats.by_name(epoch, name)
    if seat and not seats.is_live(seat) then
      return seats.fate(seat)
    elseif not seat and size > 0 and epoch.state.live == size then
      local status, text = seats.unknown(epoch, name)
      return status, format('"%s" cannot take part: %s', name, text)
    end
  end
end

local function next_meeting(epoch, barrier, seat)
  for _, topic in ipairs(barrier.meetings) do
    local meeting = epoch:get('meeting', topic)
    if is_join(barrier) or awaits(meeting, seat) then
      return meeting
    end
  end
  local topic = fresh()
  local meeting = epoch:put({topic = topic, barrier = barrier.id, count = 0}, 'meeting', topic)
  barrier.meetings[#barrier.meetings + 1] = topic
  local status, text = check_participants(epoch, barrier)
  if status then
    fail_meeting(epoch, barrier, meeting, status, text)
  end
  return meeting
end

-- Drops what the seat holds of meetings and rounds that are over.
function barriers.tidy(epoch, seat)
  for topic in pairs(seat.arrivals) do
    if not epoch:get('meeting', topic) then
      seat.arrivals[topic] = nil
    end
  end
  for id, topic in pairs(seat.tickets) do
    if not seat.arrivals[tostring(topic)] and topic ~= epoch.state.ballot then
      seat.tickets[id] = nil
    end
  end
end

local function gather(request)
  local names, seen = {}, {}
  for _, name in ipairs(request.names) do
    if not seen[name] then
      names[#names + 1], seen[name] = name, true
    end
  end
  table.sort(names)
  return names, seen
end

function serve.ARRIVE(session, request)
  local epoch, seat = epochs.of(session), seats.of(session)
  local names, takes_part = gather(request)
  if not seat then
    return 'INVALID', 'this session is no member of the job'
  elseif #names > 0 and request.key == '' then
    return 'INVALID', 'the join is for all'
  elseif #names > 0 and not takes_part[seat.name] then
    return 'INVALID', format('worker "%s" is not among those that it says take part', seat.name)
  elseif request.key == '' and epoch.state.join ~= 'pending' then
    return answers.give(session, request.id, epoch.state.join_failure)
  end

  barriers.tidy(epoch, seat)
  local barrier = find_or_make(epoch, request.key, names)
  local meeting = next_meeting(epoch, barrier, seat)
  if awaits(meeting, seat) then
    seat.arrivals[tostring(meeting.topic)] = true
    meeting.count = meeting.count + 1
    meeting.unaware = meeting.failure and meeting.unaware - 1
    epochs.touch(epoch)
  end
  if meeting.failure then
    answers.give(session, request.id, meeting.failure)
  else
    answers.give_ticket(session, seat, request.id, meeting.topic)
  end
  settle(epoch, barrier, meeting)
end

local function note_departure(epoch, barrier, seat)
  for _, topic in ipairs({unpack(barrier.meetings)}) do
    local meeting = epoch:get('meeting', topic)
    if meeting.failure and awaits(meeting, seat) then
      meeting.unaware = meeting.unaware - 1
    end
    if has_arrived(meeting, seat) then
      seat.arrivals[tostring(topic)] = nil
      meeting.count = meeting.count - 1
    end
    if not meeting.failure and (not is_of_all(barrier) or epoch.state.world_size > 0) then
      fail_meeting(epoch, barrier, meeting, seats.fate(seat))
    end
    settle(epoch, barrier, meeting)
  end
end

function barriers.note_departure(epoch, seat)
  if epoch.state.join == 'pending' then
    fail_join(epoch, seats.fate(seat))
  end
  for _, party in ipairs({'', seat.name}) do
    for id in epoch:each('party', party) do
      note_departure(epoch, epoch:get('barrier', id), seat)
    end
  end
end

-- Calls visit(seat, name, rank) for each who is missing, with whichever of those is known, until it
-- returns true.
local function each_missing(epoch, barrier, meeting, visit)
  local function offer(seat, name, rank)
    return (not seat or seats.is_live(seat)) and not has_arrived(meeting, seat) and
           visit(seat, name, rank)
  end
  if not is_of_all(barrier) then
    for _, name in ipairs(barrier.names) do
      if offer(seats.by_name(epoch, name), name, nil) then
        return
      end
    end
  elseif epoch.state.world_size == 0 then
    for seat in seats.each_live(epoch) do
      if offer(seat) then
        return
      end
    end
  else
    -- No arrival is undone here without failing the meeting, so the scan need not start over.
    meeting.scanned = meeting.scanned or 0
    for rank = meeting.scanned, epoch.state.world_size - 1 do
      local seat = seats.by_rank(epoch, rank)
      if rank == meeting.scanned and has_arrived(meeting, seat) then
        meeting.scanned = rank + 1
      elseif offer(seat, nil, rank) then
        return
      end
    end
  end
end

local function write_progress(epoch, meeting)
  local barrier = epoch:get('barrier', meeting.barrier)
  local expected = expected_count(epoch, barrier)
  local missing, roll = expected - meeting.count, Roll.new()
  each_missing(epoch, barrier, meeting, function(seat, name, rank)
    if seat and not is_join(barrier) then
      roll:add_seat(seat, seat.voted and 'in shutdown')
    else
      roll:add(name and format('"%s" (has not joined)', name) or tostring(rank))
    end
    return roll:full() or #roll == missing
  end)
  local label = not is_join(barrier) and '' or missing == 1 and 'rank ' or 'ranks '
  return format('%d of %d workers arrived; missing %s%s%s', meeting.count, expected, label,
                roll:finish(missing), is_join(barrier) and epoch.state.refusal or '')
end

function barriers.progress(epoch, meeting)
  return epochs.report(epoch, meeting.topic, function()
    return write_progress(epoch, meeting)
  end)
end

-- The topic of the request's target, and its meeting if that is still open.
local function find_target(session, request)
  local seat = seats.of(session)
  local topic = seat and seat.tickets[request.number]
  local meeting = topic and epochs.of(session):get('meeting', topic)
  return topic, meeting and not meeting.failure and meeting
end

function serve.PROGRESS(session, request)
  local epoch, topic, meeting = epochs.of(session), find_target(session, request)
  local text = meeting and barriers.progress(epoch, meeting) or
               topic == epoch.state.ballot and votes.progress(epoch) or
               proofs.progress(session, request.number)
  answers.give(session, request.id, {text = text})
end

function serve.GIVE_UP(session, request)
  local epoch, _, meeting = epochs.of(session), find_target(session, request)
  if meeting then
    local barrier = epoch:get('barrier', meeting.barrier)
    fail_meeting(epoch, barrier, meeting, 'TIMED_OUT',
                 string.sub(request.key, 1, 200) .. ': ' .. barriers.progress(epoch, meeting))
    settle(epoch, barrier, meeting)
  end
  answers.give(session, request.id)
end

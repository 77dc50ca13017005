-- The rounds of votes by which a job agrees that it has gone quiet. A round's topic is its ballot.

local function list_dead(epoch)
  local roll, count, first = Roll.new(), 0, nil
  for seat in seats.each_vacancy(epoch) do
    if seat.state == 'dead' then
      roll:add_seat(seat)
      count, first = count + 1, first or seat
    end
  end
  local total = count + epoch.state.forgotten_deaths
  if total == 0 then
    return ''
  elseif count == 0 then
    return format("%d of the job's workers died, too long ago to be named", total)
  end
  return total == 1 and select(2, seats.fate(first)) or
         format('workers %s died', roll:finish(total))
end

local function count_votes(epoch)
  local state = epoch.state
  if state.votes < state.live or state.live == 0 then
    return
  end
  if state.unsettled then
    state.round, state.votes, state.unsettled = state.round + 1, 0, false
    answers.broadcast(state.ballot, {number = state.round})
  else
    state.sealed = true
    answers.broadcast(state.ballot, {text = list_dead(epoch)})
  end
  state.ballot = fresh()
end

function serve.VOTE(session, request)
  local epoch, seat = epochs.of(session), seats.of(session)
  local state = epoch.state
  if not seat then
    return 'INVALID', 'only a member of the job may vote'
  elseif state.sealed then
    return answers.give(session, request.id, {text = list_dead(epoch)})
  end
  barriers.tidy(epoch, seat)
  answers.give_ticket(session, seat, request.id, state.ballot)
  -- "Has not moved" means nothing from a voter that did not see this round begin.
  if request.flag or not seat.voted or tonumber(request.number) ~= state.round then
    state.unsettled = true
  end
  state.votes = state.votes + (seat.voted ~= state.round and 1 or 0)
  seat.voted = state.round
  epochs.touch(epoch)
  count_votes(epoch)
end

function votes.note_departure(epoch, seat)
  local state = epoch.state
  if not state.sealed then
    state.votes = state.votes - (seat.voted == state.round and 1 or 0)
    state.unsettled = true
    count_votes(epoch)
  end
end

function votes.progress(epoch)
  local state = epoch.state
  return epochs.report(epoch, state.ballot, function()
    local roll, missing = Roll.new(), state.live - state.votes
    for seat in seats.each_live(epoch) do
      if roll:full() or #roll == missing then
        break
      elseif seat.voted ~= state.round then
        roll:add_seat(seat, seat.voted and 'in shutdown')
      end
    end
    return format('%d of %d workers arrived; missing %s', state.votes, state.live,
                  roll:finish(missing))
  end)
end

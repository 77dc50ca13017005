-- A look at the job from outside, which changes nothing.

local function attendance(epoch, names, is_present)
  local lines = {}
  for i, name in ipairs(names) do
    local seat = seats.by_name(epoch, name)
    lines[i] = (seat and is_present(seat) and '+' or '-') .. name .. '\n'
  end
  return table.concat(lines)
end

function serve.SURVEY(session, request)
  local epoch, holders, live, entries, is_voting = epochs.current(), {}, {}, {}, false
  local state = epoch.state
  local function report(key, names, is_present)
    entries[#entries + 1] = key
    entries[#entries + 1] = attendance(epoch, #names > 0 and names or live, is_present)
  end

  for rank in epoch:each('held') do
    local seat = seats.by_rank(epoch, tonumber(rank))
    holders[#holders + 1] = seat
    if seats.is_live(seat) then
      live[#live + 1], is_voting = seat.name, is_voting or seat.voted
    end
  end
  for id in epoch:each('barrier') do
    local barrier = epoch:get('barrier', id)
    for _, topic in ipairs(barrier.meetings) do
      local meeting = epoch:get('meeting', topic)
      if barrier.name ~= '' and not meeting.failure then
        report(barrier.name, barrier.names, function(seat)
          return barriers.has_arrived(meeting, seat)
        end)
      end
    end
  end
  if is_voting and not state.sealed then
    report('', live, function(seat)
      return seat.voted == state.round
    end)
  end
  answers.give(session, request.id, {seats = holders, entries = entries, number = state.world_size})
end

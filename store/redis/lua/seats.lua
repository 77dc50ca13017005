-- An epoch's members, past and present, by name and by rank.
local MAX_SUGGESTED_RANK, PAST_SEATS_KEPT = 1024, 256

function seats.get(epoch, sequence)
  return sequence and epoch:get('seat', sequence)
end

function seats.of(session)
  return session.seat and seats.get(epochs.of(session), session.seat)
end

-- Each gives the latest holder, live or not.
function seats.by_name(epoch, name)
  return seats.get(epoch, epoch:get('name', name))
end

function seats.by_rank(epoch, rank)
  return seats.get(epoch, epoch:get('rank', rank))
end

function seats.is_live(seat)
  return seat ~= nil and seat.state == 'live'
end

-- Each iterates, loading a seat only when it comes to it: the live by rank, and those that have
-- ended and not been replaced, oldest first.
local function each_seat(epoch, relation)
  local following = epoch:each(relation)
  return function()
    return seats.get(epoch, (select(2, following())))
  end
end

function seats.each_live(epoch)
  return each_seat(epoch, 'live')
end

function seats.each_vacancy(epoch)
  return each_seat(epoch, 'vacancy')
end

local function first_of(epoch, relation)
  local first = epoch:first(1, relation)[1]
  return first and seats.get(epoch, first[2])
end

function seats.lowest_live(epoch)
  return first_of(epoch, 'live')
end

function seats.oldest_vacancy(epoch)
  return first_of(epoch, 'vacancy')
end

-- The lowest rank, from `start` up, that has no live holder. By bisection.
function seats.free_rank(epoch, start)
  local low, high = start, start + epoch.state.live
  while low < high do
    local middle = math.floor((low + high) / 2)
    local taken = redis.call('ZLEXCOUNT', epoch.relations, '[' .. tuple('live', ordinal(start)),
                             '(' .. tuple('live', ordinal(middle + 1)))
    if taken == middle + 1 - start then
      low = middle + 1
    else
      high = middle
    end
  end
  return low
end

-- A seat's place in a queue, 'vacancy' or 'past', is in its field of that name.
local function enqueue(epoch, seat, queue)
  seat[queue] = fresh()
  epoch:relate(queue, ordinal(seat[queue]), seat.sequence)
  epoch.state.past = epoch.state.past + (queue == 'past' and 1 or 0)
end

local function dequeue(epoch, seat, queue)
  if seat[queue] then
    epoch:unrelate(queue, ordinal(seat[queue]), seat.sequence)
    epoch.state.past = epoch.state.past - (queue == 'past' and 1 or 0)
    seat[queue] = nil
  end
end

local function free_seat(epoch, seat)
  dequeue(epoch, seat, 'past')
  dequeue(epoch, seat, 'vacancy')
  epoch:drop('seat', seat.sequence)
end

-- A worker is replaced by whoever takes its rank in a job of fixed size, and its name otherwise.
local function release_name(epoch, seat)
  seat.holds_name = false
  if not seat.holds_rank then
    free_seat(epoch, seat)
  elseif epoch.state.world_size == 0 then
    dequeue(epoch, seat, 'vacancy')
  end
end

local function release_rank(epoch, seat)
  seat.holds_rank = false
  if not seat.holds_name then
    free_seat(epoch, seat)
  elseif epoch.state.world_size > 0 then
    dequeue(epoch, seat, 'vacancy')
    enqueue(epoch, seat, 'past') -- not before, since barriers of all must know of an empty rank
  end
end

local function forget_oldest(epoch)
  local seat, state = first_of(epoch, 'past'), epoch.state
  state.has_forgotten = true
  if seat.vacancy and seat.state == 'dead' then
    state.forgotten_deaths = state.forgotten_deaths + 1
  end
  if seat.holds_rank then
    epoch:drop('rank', seat.rank)
    epoch:unrelate('held', ordinal(seat.rank))
  end
  if seat.holds_name then
    epoch:drop('name', seat.name)
  end
  free_seat(epoch, seat)
end

-- Seats a member whose name and rank have no live holder.
function seats.take(epoch, session, seat)
  local state = epoch.state
  local namesake = seats.by_name(epoch, seat.name)
  if namesake then
    release_name(epoch, namesake)
  end
  local predecessor = seats.by_rank(epoch, seat.rank)
  if predecessor then
    release_rank(epoch, predecessor)
  end
  state.last_sequence = state.last_sequence + 1
  seat.sequence, seat.state, seat.session = state.last_sequence, 'live', session.id
  seat.holds_name, seat.holds_rank, seat.arrivals, seat.tickets = true, true, {}, {}
  epoch:put(seat, 'seat', seat.sequence)
  epoch:put(seat.sequence, 'name', seat.name)
  epoch:put(seat.sequence, 'rank', seat.rank)
  epoch:relate('held', ordinal(seat.rank))
  epoch:relate('live', ordinal(seat.rank), seat.sequence)
  state.live = state.live + 1
  state.most_live = math.max(state.most_live, state.live)
  while state.past > PAST_SEATS_KEPT + state.most_live do
    forget_oldest(epoch)
  end
  epochs.touch(epoch)
end

-- With a cause it died, and otherwise it left.
function seats.vacate(epoch, seat, cause)
  seat.state, seat.cause = cause and 'dead' or 'left', cause
  enqueue(epoch, seat, 'vacancy')
  if epoch.state.world_size == 0 then
    enqueue(epoch, seat, 'past')
  end
  epoch:unrelate('live', ordinal(seat.rank), seat.sequence)
  epoch.state.live = epoch.state.live - 1
  epochs.touch(epoch)
end

function seats.fate(seat)
  local who = format('worker "%s" (rank %d)', seat.name, seat.rank)
  if seat.state == 'left' then
    return 'LEFT', who .. ' left the job'
  end
  return 'DIED', who .. ' died: ' .. seat.cause
end

-- Levenshtein's, or more than `limit` if it is.
local function edit_distance(a, b, limit)
  local row = {}
  for j = 0, #b do
    row[j] = j
  end
  for i = 1, #a do
    local diagonal, least, letter = row[0], i, string.byte(a, i)
    row[0] = i
    for j = 1, #b do
      local replaced = diagonal + (letter == string.byte(b, j) and 0 or 1)
      diagonal, row[j] = row[j], math.min(replaced, row[j] + 1, row[j - 1] + 1)
      least = math.min(least, row[j])
    end
    if least > limit then
      return least
    end
  end
  return row[#b]
end

local function suggest(epoch, name)
  local best, limit = nil, #name < 4 and 1 or 2
  for _, live in ipairs(epoch:first(MAX_SUGGESTED_RANK, 'live')) do
    local candidate = seats.get(epoch, live[2]).name
    local distance = edit_distance(string.lower(name), string.lower(candidate), limit)
    if distance < limit or (distance == limit and (not best or candidate < best)) then
      best, limit = candidate, distance
    end
  end
  return best
end

function seats.unknown(epoch, name)
  local best = name ~= '' and suggest(epoch, name)
  return 'NO_WORKER', format('no such worker in job "%s"%s%s', job.name,
                             epoch.state.has_forgotten and ', unless it ended long ago' or '',
                             best and format(' (did you mean "%s"?)', best) or '')
end

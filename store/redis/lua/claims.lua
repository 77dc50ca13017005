-- How a session becomes a member, and how it stops being one.

local function describe(claim)
  if claim.name == '' then
    return claim.rank >= 0 and format('rank %d', claim.rank) or 'this worker'
  end
  return format('worker "%s"', claim.name) ..
         (claim.rank >= 0 and format(' (rank %d)', claim.rank) or '')
end

local function describe_size(size)
  return size == 0 and 'an elastic job' or format('a world size of %d', size)
end

-- The first worker of the next run is known by claiming what a finished worker held.
local function starts_next_run(epoch, claim)
  local state = epoch.state
  if not state.sealed and state.join ~= 'failed' then
    return false
  elseif claim.name == '' and claim.rank < 0 then
    return seats.oldest_vacancy(epoch) or (state.sealed and state.world_size > 0)
  end
  local function has_finished(seat)
    return seat and (state.sealed or not seats.is_live(seat))
  end
  return has_finished(seats.by_name(epoch, claim.name)) or
         has_finished(seats.by_rank(epoch, claim.rank))
end

local function choose_rank(epoch, name)
  local former = seats.by_name(epoch, name)
  if former and not seats.is_live(seats.by_rank(epoch, former.rank)) then
    return former.rank
  end
  local rank = seats.free_rank(epoch, 0)
  while name == '' and seats.is_live(seats.by_name(epoch, 'worker' .. rank)) do
    rank = seats.free_rank(epoch, rank + 1)
  end
  return rank
end

local function find_conflict(epoch, claim, wanted, size, limit)
  local state = epoch.state
  if state.live > 0 and size ~= state.world_size then
    return format('%s expects %s, but worker "%s" began job "%s" with %s; give all workers the ' ..
                  'same size, or give another job another name', describe(claim),
                  describe_size(size), state.founder, job.name, describe_size(state.world_size))
  end
  for _, contested in ipairs({'name', 'rank'}) do
    local holder = seats.get(epoch, epoch:get(contested, wanted[contested]))
    if seats.is_live(holder) then
      return format('%s claims a %s that %s holds in job "%s"; give each worker its own, or ' ..
                    'give another job another name', describe(claim.rank < 0 and claim or wanted),
                    contested, describe(holder), job.name), holder
    end
  end
  if wanted.rank >= limit then
    return format('%s needs a rank, but all %d in job "%s" are taken; start fewer workers or ' ..
                  'raise the world size', describe(claim), limit, job.name)
  end
end

function serve.CLAIM(session, request, proof)
  local name, address, rank, incarnation, host, pid = unpack(request.names)
  local claim, size = {name = name, rank = tonumber(rank)}, tonumber(request.number)
  local limit = size > 0 and size or MAX_WORLD_SIZE
  if session.seat then
    return 'INVALID', 'this session has joined already'
  elseif size < 0 or size > MAX_WORLD_SIZE then
    return 'INVALID', 'the claim is malformed'
  elseif claim.rank < -1 or claim.rank >= limit then
    return 'INVALID', format('rank %d is not between 0 and %d', claim.rank, limit - 1)
  end
  if starts_next_run(epochs.current(), claim) then
    epochs.advance()
  end
  local epoch = epochs.current()
  local state = epoch.state
  if state.sealed then
    return 'SHUT_DOWN', format('job "%s" has shut down', job.name)
  end

  local seat = {address = address, incarnation = incarnation, host = host, pid = pid}
  seat.rank = claim.rank >= 0 and claim.rank or choose_rank(epoch, name)
  seat.name = name ~= '' and name or 'worker' .. seat.rank
  local conflict, holder = find_conflict(epoch, claim, seat, size, limit)
  -- A claim is not refused for the sake of the killed, nor let into a run that has only those.
  local needs_proof = conflict or state.join == 'passed'
  if needs_proof and proofs.await(session, request, epoch, holder, proof) then
    return
  elseif conflict then
    -- It is likely the worker that the others are waiting for. They are told the cause, not the
    -- remedy.
    state.refusal = format(' (one was refused: %s)', string.match(conflict, '^[^;]*'))
    epochs.touch(epoch)
    return 'CONFLICT', conflict
  end
  seats.take(epoch, session, seat)
  session.epoch, session.seat = epoch.number, seat.sequence
  if seat.sequence == 1 then
    state.founder, state.world_size = seat.name, size
    state.join = size > 0 and 'pending' or 'passed'
  end
  state.unsettled = true
  answers.give(session, request.id, {seats = {seat}, number = job.born + epoch.number})
  members.announce(epoch, seat)
end

-- Ends the session's waits, and its membership if it has one: with a cause, as a death.
function claims.depart(session, cause)
  local epoch, seat = epochs.of(session), seats.of(session)
  members.forget(session)
  answers.fail_waits(session, seat, {status = 'SHUT_DOWN', text = 'this worker has left the job'})
  if not seat then
    return
  end
  session.epoch, session.seat = nil, nil
  seats.vacate(epoch, seat, not epoch.state.sealed and cause or nil)
  members.announce(epoch, seat)
  barriers.note_departure(epoch, seat)
  votes.note_departure(epoch, seat)
  if epoch.state.live == 0 then
    epochs.finish(epoch)
  end
  proofs.note_departure(epoch, session)
end

function serve.LEAVE(session, request)
  if session.seat then
    claims.depart(session, nil)
  end
  answers.give(session, request.id)
end

-- The epochs that keep one run of a job from the next. Each is a shelf, with `state` for its
-- counters and `values` for the hash of its keys. Earlier ones last until their members have gone.
local opened = {}

function epochs.get(number)
  if not opened[number] then
    local start = prefix .. 'epoch:' .. number .. ':'
    local epoch = Shelf.open(start)
    epoch.number, epoch.values = number, start .. 'values'
    opened[number] = epoch
  end
  local epoch = opened[number]
  epoch.state = epoch.state or epoch:get('state') or epoch:put({
    version = 0, world_size = 0, last_sequence = 0, live = 0, most_live = 0, past = 0,
    forgotten_deaths = 0, ephemeral_keys = 0, join = 'pending', refusal = '', round = 1, votes = 0,
    ballot = fresh(),
  }, 'state')
  return epoch
end

function epochs.current()
  return epochs.get(job.epochs[#job.epochs])
end

function epochs.of(session)
  return session.epoch and epochs.get(session.epoch) or epochs.current()
end

function epochs.advance()
  keys.withdraw(epochs.current())
  job.epochs[#job.epochs + 1] = fresh()
end

-- Its last live member has gone.
function epochs.finish(epoch)
  if epoch == epochs.current() then
    epochs.advance()
  end
  for i, number in ipairs(job.epochs) do
    if number == epoch.number then
      table.remove(job.epochs, i)
    end
  end
  opened[epoch.number] = nil
  redis.call('UNLINK', epoch.records, epoch.relations, epoch.values)
end

-- Writes every epoch back, and adds its Redis keys to the list.
function epochs.save(names)
  for _, number in ipairs(job.epochs) do
    local epoch = epochs.get(number)
    epoch:save()
    for _, name in ipairs({epoch.records, epoch.relations, epoch.values}) do
      names[#names + 1] = name
    end
  end
end

-- The latest progress report is kept, so that thousands of askers share one scan.
function epochs.report(epoch, topic, write)
  local latest = epoch:get('progress')
  if not (latest and latest.topic == topic and latest.version == epoch.state.version) then
    latest = epoch:put({topic = topic, version = epoch.state.version, text = write()}, 'progress')
  end
  return latest.text
end

function epochs.touch(epoch)
  epoch.state.version = epoch.state.version + 1
end

-- Records and ordered relations in two Redis keys, so that a job has few keys to renew and to
-- delete.
--
-- A record is a table in a hash. It is read once in a run of the script, changed in place, and
-- written back at the end if it differs. A relation is a tuple of strings in a sorted set, found by
-- its start.
local Shelf = {}
Shelf.__index = Shelf

local function tuple(...)
  return table.concat({...}, '\0')
end

-- A number in a tuple, such that it sorts by value.
local function ordinal(number)
  return string.format('%012d', number)
end

local function split(text, start)
  local parts = {}
  for part in string.gmatch(string.sub(text, start) .. '\0', '(%Z*)%z') do
    parts[#parts + 1] = part
  end
  return parts
end

function Shelf.open(prefix)
  return setmetatable({records = prefix .. 'records', relations = prefix .. 'relations',
                       loaded = {}, stored = {}}, Shelf)
end

function Shelf:get(...)
  local field = tuple(...)
  if self.loaded[field] == nil then
    local packed = redis.call('HGET', self.records, field)
    self.stored[field] = packed
    self.loaded[field] = packed and cmsgpack.unpack(packed)
  end
  return self.loaded[field] or nil
end

function Shelf:put(record, ...)
  self.loaded[tuple(...)] = record
  return record
end

function Shelf:drop(...)
  self.loaded[tuple(...)] = false
end

function Shelf:save()
  for field, record in pairs(self.loaded) do
    local packed = record and cmsgpack.pack(record)
    if packed and packed ~= self.stored[field] then
      redis.call('HSET', self.records, field, packed)
    elseif not packed and self.stored[field] ~= false then
      redis.call('HDEL', self.records, field)
    end
  end
end

function Shelf:relate(...)
  redis.call('ZADD', self.relations, 0, tuple(...))
end

function Shelf:unrelate(...)
  redis.call('ZREM', self.relations, tuple(...))
end

-- The rest of each tuple that starts so, in order. A limit of -1 is none.
function Shelf:first(limit, ...)
  local start = tuple(...)
  local found = redis.call('ZRANGEBYLEX', self.relations, '[' .. start .. '\0',
                           '(' .. start .. '\1', 'LIMIT', 0, limit)
  for i, text in ipairs(found) do
    found[i] = split(text, #start + 2)
  end
  return found
end

-- Iterates over those as they are now, giving up to two parts of each.
function Shelf:each(...)
  local found, i = self:first(-1, ...), 0
  return function()
    i = i + 1
    if found[i] then
      return found[i][1], found[i][2]
    end
  end
end

-- What every part of the script shares. CMakeLists.txt joins the parts, and those after this one
-- see only these names of each other's. They follow the native service, store/*.c, file for file.
local MAX_KEY, MAX_VALUE, MAX_MESSAGE, MAX_WORLD_SIZE = 1024, 16 * 2^20, 64 * 2^20, 2^20

local format = string.format
local prefix = string.sub(KEYS[1], 1, -#'records' - 1)
local leases, cursors = prefix .. 'leases', prefix .. 'cursors'
local shelf = Shelf.open(prefix)
local job = shelf:get('job')

local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)

local answers, epochs, keys, seats = {}, {}, {}, {}
local members, barriers, votes, claims, proofs = {}, {}, {}, {}, {}

-- serve.KIND(session, request) answers or makes a wait, or else returns a failure's status and
-- text.
local serve = {}

-- A number that the job has not used yet.
local function fresh()
  job.serial = job.serial + 1
  return job.serial
end

local function find_session(id)
  return shelf:get('session', id)
end

-- Lists workers in a message: up to 16, and then "and N more".
local Roll = {}
Roll.__index = Roll

function Roll.new()
  return setmetatable({length = 0}, Roll)
end

function Roll:full()
  return #self == 16 or self.length > 640
end

function Roll:add(text)
  if not self:full() then
    self[#self + 1] = text
    self.length = self.length + #text + 2
  end
end

function Roll:add_seat(seat, remark)
  self:add(format('"%s" (rank %d%s)', seat.name, seat.rank, remark and ', ' .. remark or ''))
end

function Roll:finish(total)
  return table.concat(self, ', ') .. (total > #self and format(' and %d more', total - #self) or '')
end

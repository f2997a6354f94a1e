-- `send` and `receive` on a TCP, Unix or TLS connection.
--
-- - Tasks take turns in each direction, so one `send` is never split by another.
-- - A cancelled `receive` loses nothing. But the library above has not seen the cancellation, and
--   would take the late reply for that of its next request. So a client that sends before it has
--   received again is closed.
-- - A `send` that is cancelled halfway resets the connection, since nobody learns its count.
local wk, _, import = ...
local common, input = import "adapter/common", import "adapter/input"
local object = import "luasocket/object"
local RAISED, check_number, truncate = common.RAISED, common.check_number, common.truncate

local transfer, methods = {}, {}
transfer.methods = methods

local function fill(self)
  if self.has_shut_input and self.handle and not self.handle:readable(0) then
    return nil
  end
  local chunk, message, code = object.call(self, self.read_started, "read_some")
  self.received = self.received + #(chunk or "")
  return chunk, message, code
end

---Adds what a connection needs to the fields of a new object.
---@param fields table
---@return table fields
function transfer.prepare(fields)
  fields.data, fields.at, fields.fill = "", 1, fill
  fields.received, fields.sent, fields.birthday = 0, 0, wk.time()
  fields.read_turn, fields.write_turn = wk.mutex(), wk.mutex()
  return fields
end

---@param turn wakeful.Lock
---@param started number?
---@return any ok, any message, string? code
local function take_turn(self, turn, started)
  if turn:try_acquire() then
    return true
  end
  return common.within(object.time_left(self, started), turn.acquire, turn)
end

---@param wanted "wantread"|"wantwrite" LuaSec's word for a timeout
---@return string
local function explain(self, wanted, message, code)
  if self.explain and code ~= RAISED then
    return self:explain(wanted, message, code)
  end
  return (select(2, object.fail(message, code)))
end

---@param name string
local function check_connection(self, name)
  if not (type(self) == "table" and self.explain) then
    object.check_state(self, "{client}", name)
  end
end

---@param pattern "*l"|"*a"|number
---@return string?, any message, string? code
local function read(self, pattern)
  if self.is_unsecured then
    return nil, "closed", "ECLOSED"
  elseif pattern == "*l" then
    return input.line(self)
  elseif pattern ~= "*a" then
    return input.count(self, pattern)
  end
  local _, message, code = input.gather(self, math.huge)
  if (code == "EEOF" or code == "ECLOSED") and input.size(self) > 0 then
    return input.rest(self)
  end
  return nil, message, code
end

function methods:receive(pattern, prefix)
  check_connection(self, "receive")
  prefix = prefix == nil and "" or common.check_string(prefix, 2, "receive")
  local count = tonumber(pattern or false)
  if count then
    pattern = count >= 0 and math.max(truncate(count) - #prefix, 0)
  else
    pattern = pattern == nil and "*l" or common.check_string(pattern, 1, "receive"):match "^%*[la]"
  end
  if not pattern then
    common.bad_argument(1, "receive", "invalid receive pattern")
  end
  local started = object.start(self)
  local data, message, code = take_turn(self, self.read_turn, started)
  if not data then
    return nil, explain(self, "wantread", message, code), prefix
  end
  self.read_started = started
  data, message, code = read(self, pattern)
  self.is_reply_due = code == RAISED and self.is_caller and self.sent > 0
  local partial = not data and code ~= RAISED and input.rest(self, pattern == "*l")
  self.read_turn:release()
  if data then
    return prefix .. data, nil, nil
  end
  return nil, explain(self, "wantread", message, code), prefix .. partial
end

---@param data string
---@param last integer the index of the last byte that has gone
---@param stop integer
---@param started number?
---@return integer last, any message, string? code
local function write(self, data, last, stop, started)
  if self.is_unsecured then
    return last, "closed", "ECLOSED"
  end
  while last < stop do
    local count, message, code = object.call(self, started, "write_some", data, last + 1, stop)
    if not count then
      return last, message, code
    end
    last, self.sent = last + count, self.sent + count
  end
  return last
end

function methods:send(data, first, stop)
  check_connection(self, "send")
  data = common.check_string(data, 1, "send")
  first = truncate(check_number(first, 2, "send", 1))
  stop = truncate(check_number(stop, 3, "send", -1))
  first = math.max(first < 0 and #data + first + 1 or first, 1)
  stop = math.min(stop < 0 and #data + stop + 1 or stop, #data)
  if self.is_reply_due then
    self:close()
    self.data, self.at = "", 1
  end
  local last, started = first - 1, object.start(self)
  local has_turn, message, code = take_turn(self, self.write_turn, started)
  if has_turn then
    last, message, code = write(self, data, last, stop, started)
    self.write_turn:release()
  end
  if not code then
    return last + 0.0, nil, nil
  elseif code == RAISED and last >= first and self.handle then
    self.handle:set_option("reset_on_close", true)
    self:close()
  end
  return nil, explain(self, "wantwrite", message, code), last + 0.0
end

function methods:dirty()
  local handle = self.handle
  return input.size(self) > 0 or handle ~= nil and handle.buffered ~= nil and handle:buffered() > 0
end

function methods:getstats()
  check_connection(self, "getstats")
  return self.received - input.size(self) + 0.0, self.sent + 0.0, wk.time() - self.birthday
end

function methods:setstats(received, sent, age)
  local old_received, old_sent, old_age = self:getstats()
  self.received = truncate(check_number(received, 1, "setstats", old_received)) + input.size(self)
  self.sent = truncate(check_number(sent, 2, "setstats", old_sent))
  self.birthday = wk.time() - check_number(age, 3, "setstats", old_age)
  return 1.0
end

return transfer

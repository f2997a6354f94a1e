-- ngx.socket.tcp: sending and receiving. connection.lua has the other methods.
--
-- A call that is cancelled closes the connection, as ngx.thread.kill does in nginx. The library
-- above knows nothing of it, and would take the late reply for that of its next request.
local wk, _, import = ...
local common, input = import "adapter/common", import "adapter/input"
local socket, links = import "ngx/socket", import "ngx/connection"
local attempt, RAISED, fail, to_bytes = common.attempt, common.RAISED, socket.fail, socket.to_bytes
local read_line, read_count, gather = input.line, input.count, input.gather
local size, take, protect = input.size, input.take, wk.pcall
local find, sub, floor, huge, type = string.find, string.sub, math.floor, math.huge, type
local Tcp = links.Tcp

---@return wakeful.ngx.Connection?, string? message
local function for_reading(self)
  local connection = self.connection
  if not connection then
    return links.establish(self)
  elseif connection.read_closed then
    return nil, "closed"
  elseif connection.is_reading then
    return nil, "socket busy reading"
  end
  return connection
end

---Ends one direction after its failure, and the connection with the second.
---@param connection wakeful.ngx.Connection
---@param half "read_closed"|"write_closed"
---@param code string?
local function close_half(self, connection, half, code)
  connection[half] = true
  local is_over = code == RAISED or connection.read_closed and connection.write_closed
  if is_over and self.connection == connection then
    links.close(self)
  end
end

---@param connection wakeful.ngx.Connection
---@param partial string
---@return nil, string message, string partial
local function fail_read(self, connection, partial, message, code)
  if code == "ETIMEOUT" then
    connection.has_timed_out = true
  else
    close_half(self, connection, "read_closed", code)
  end
  return nil, select(2, fail(message, code)), partial
end

---@param connection wakeful.ngx.Connection
---@param pattern any
---@return string?, any message, string? code
local function read_other(connection, pattern)
  local count = tonumber(pattern or false)
  if count and count > -1 then
    return read_count(connection, common.truncate(count))
  elseif pattern ~= "*a" then
    local shown = type(pattern) == "string" and not find(pattern, "^%*.$") and ": " .. pattern
    common.bad_argument(1, "receive", "bad pattern argument" .. (shown or ""))
  end
  local _, message, code = gather(connection, huge)
  if code ~= "EEOF" then
    return nil, message, code
  end
  connection.has_ended = true
  return input.rest(connection)
end

function Tcp:receive(pattern)
  local connection, problem = for_reading(self)
  if not connection then
    return nil, problem
  end
  local is_line = pattern == nil or pattern == "*l"
  local data, message, code
  if is_line then
    data, message, code = read_line(connection)
  elseif type(pattern) == "number" and pattern >= 0 then
    data, message, code = read_count(connection, floor(pattern))
  else
    data, message, code = read_other(connection, pattern)
  end
  if data then
    return data
  end
  return fail_read(self, connection, input.rest(connection, is_line), message, code)
end

function Tcp:receiveany(most)
  local connection, problem = for_reading(self)
  if not connection then
    return nil, problem
  end
  most = floor(tonumber(most or 0) or 0)
  if most < 1 or most ~= most then
    common.bad_argument(1, "receiveany", "bad max argument")
  elseif size(connection) == 0 then
    local ok, message, code = gather(connection, 1)
    if not ok then
      return fail_read(self, connection, "", message, code)
    end
  end
  return take(connection, math.min(most, size(connection)), 0)
end

---How many of the buffered bytes cannot be the start of `delimiter`, which is not among them.
---@param connection wakeful.ngx.Connection
---@param delimiter string
---@return integer
local function count_settled(connection, delimiter)
  local held = math.min(#delimiter - 1, size(connection))
  while held > 0 and sub(connection.data, -held) ~= sub(delimiter, 1, held) do
    held = held - 1
  end
  return size(connection) - held
end

---Waits for `delimiter`, or for `most` bytes that come before it.
---@param connection wakeful.ngx.Connection
---@param delimiter string
---@param most number
---@return integer? length, any found_or_message, string? code
local function scan(connection, delimiter, most)
  while true do
    local data, at = connection.data, connection.at
    local reach = most + #delimiter - 1
    local is_cut = reach < size(connection)
    if is_cut then
      data, at = sub(data, at, at + reach - 1), 1
    end
    local start = find(data, delimiter, at, true)
    if start then
      return start - at, true
    elseif is_cut or count_settled(connection, delimiter) >= most then
      return most, false
    end
    local ok, message, code = gather(connection, math.max(most, size(connection) + 1), delimiter)
    if not ok then
      return nil, message, code
    end
  end
end

function Tcp:receiveuntil(delimiter, options)
  if options ~= nil and type(options) ~= "table" then
    common.bad_argument(2, "receiveuntil", "table expected, got " .. type(options))
  end
  local inclusive = options and options.inclusive
  if inclusive ~= nil and type(inclusive) ~= "boolean" then
    common.bad_argument(2, "receiveuntil", 'bad "inclusive" option value type: ' .. type(inclusive))
  end
  delimiter = common.check_string(delimiter, 1, "receiveuntil")
  if delimiter == "" then
    return nil, "pattern is empty"
  end
  local kept, is_finished = inclusive and #delimiter or 0, false
  return function(most)
    most = floor(common.check_number(most, 1, "iterator", 0))
    local connection, problem = for_reading(self)
    if not connection then
      return nil, problem
    elseif is_finished then
      is_finished = false
      return nil, nil, nil
    end
    local length, found, code = scan(connection, delimiter, most > 0 and most or huge)
    if not length then
      local partial = take(connection, count_settled(connection, delimiter), 0)
      return fail_read(self, connection, partial, found, code)
    elseif not found then
      return take(connection, length, 0)
    end
    is_finished = most > 0
    return take(connection, length + kept, #delimiter - kept)
  end
end

---The timeout is for each part, as in nginx.
---@param stream wakeful.Stream
---@param data string
---@param sent integer
---@return integer?, string? message, string? code
local function write_rest(stream, data, sent)
  while sent < #data do
    local count, message, code = stream:write_some(data, sent + 1)
    if not count then
      return nil, message, code
    end
    sent = sent + count
  end
  return sent
end

function Tcp:send(data)
  local connection, problem = self.connection, "closed"
  if not connection then
    connection, problem = links.establish(self)
  end
  if not connection or connection.write_closed then
    return nil, problem
  elseif connection.is_writing then
    return nil, "socket busy writing"
  end
  data = to_bytes(data)
  local stream = connection.stream
  connection.is_writing, connection.last_did = true, "send"
  -- This is `attempt`, without the cost of passing on any number of values.
  local returned, sent, message, code = protect(stream.write_some, stream, data)
  if not returned then
    sent, message, code = nil, sent, RAISED
  elseif sent and sent < #data then
    sent, message, code = attempt(write_rest, stream, data, sent)
    if not sent then
      stream:set_option("reset_on_close", true) -- a clean end would pass half a request as whole
    end
  end
  connection.is_writing = false
  if sent then
    return sent
  end
  close_half(self, connection, "write_closed", code)
  return fail(message, code)
end

function Tcp:settimeouts(connect, send, read)
  self.connect_timeout, self.send_timeout, self.read_timeout =
    socket.to_seconds(connect), socket.to_seconds(send), socket.to_seconds(read)
  if self.connection then
    self.connection.stream:set_timeout(self.read_timeout, self.send_timeout)
  end
end

function Tcp:settimeout(milliseconds)
  self:settimeouts(milliseconds, milliseconds, milliseconds)
end

return function()
  local timeout = socket.DEFAULT_TIMEOUT
  return setmetatable({
    connection = false,
    connect_timeout = timeout,
    send_timeout = timeout,
    read_timeout = timeout,
  }, Tcp)
end

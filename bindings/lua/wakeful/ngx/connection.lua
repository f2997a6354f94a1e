-- How a TCP socket of ngx.socket gets a connection, secures it and gives it up.
--
-- - A connection goes into a pool only if nothing suggests that a reply is still to come.
-- - `connect` cannot know which TLS identity will be asked for. So if the pool has connections with
--   TLS, or its name has been used with TLS, the socket stays `is_deferred`, with no connection,
--   until its next call shows what it needs. `sslhandshake` exchanges a pooled connection that has
--   another identity.
local wk, native, import = ...
local common, input, tls = import "adapter/common", import "adapter/input", import "adapter/tls"
local socket, pool, settings = import "ngx/socket", import "ngx/pool", import "ngx/settings"
local attempt, within, fail = common.attempt, common.within, socket.fail
local cancellations, current, protect = native.cancellations, wk.current, wk.pcall

local DEFAULT_POOL_SIZE, DEFAULT_IDLE_MILLISECONDS = 30, 60000

local OPTIONS = {
  keepalive = "keepalive",
  reuseaddr = "reuse_address",
  ["tcp-nodelay"] = "nodelay",
  sndbuf = "send_buffer",
  rcvbuf = "receive_buffer",
}

---@class wakeful.ngx.Connection: wakeful.adapter.Input
---@field stream wakeful.Stream
---@field identity string|false what its handshake asked for; false without TLS
---@field reused integer
---@field is_reading boolean
---@field is_writing boolean
---@field read_closed boolean
---@field write_closed boolean
---@field has_timed_out boolean
---@field has_ended boolean? the peer has closed
---@field last_did "nothing"|"send"|"receive" since it left the pool
---@field reader wakeful.Task? that received last since then
---@field cancellations integer how many the state had seen when it left the pool
---@field expiry number? when it has been idle for too long
---@field pool_size integer? of the pool that it was in
---@field limit wakeful.ngx.Limit? kept alive while it is idle
---@field usage wakeful.ngx.Usage? likewise

local Tcp = {}
Tcp.__index = Tcp

local links = { Tcp = Tcp }

---This is `attempt`, without the cost of passing on any number of values.
---@param self wakeful.ngx.Connection
local function fill(self)
  self.is_reading, self.reader = true, current()
  local returned, chunk, message, code = protect(self.stream.read_some, self.stream)
  self.is_reading, self.last_did = false, "receive"
  if not returned then
    return nil, chunk, common.RAISED
  end
  return chunk, message, code
end

---@param connection wakeful.ngx.Connection
local function attach(self, connection)
  connection.stream:set_timeout(self.read_timeout, self.send_timeout)
  connection.last_did, connection.cancellations = "nothing", cancellations()
  self.connection, self.is_deferred = connection, false
end

---Leaves the socket closed, and returns the connection that it had.
---@return wakeful.ngx.Connection?
local function detach(self)
  local connection = self.connection
  self.connection, self.is_deferred = false, false
  if self.limit then
    pool.leave(self.limit, self)
  end
  return connection
end

local function close(self)
  local connection = detach(self)
  if connection then
    connection.stream:close()
  end
end

links.close = close

---@param identity string|false
---@return boolean
local function reuse(self, identity)
  local connection = pool.take(self.key, identity)
  if connection then
    connection.reused = connection.reused + 1
    attach(self, connection)
  end
  return connection ~= nil
end

---Makes a new connection.
---@return 1?, string? message
local function dial(self)
  local target = self.target
  local stream, message, code
  self.is_connecting = true
  if target.path then
    stream, message, code = within(self.connect_timeout, wk.unix.connect, target.path)
  else
    local options = { local_host = self.local_host, local_port = self.local_port }
    stream, message, code =
      within(self.connect_timeout, wk.tcp.connect, target.host, target.port, options)
  end
  self.is_connecting = false
  if not stream then
    detach(self)
    return fail(message, code, target.host)
  end
  attach(self, {
    stream = stream,
    data = "",
    at = 1,
    fill = fill,
    identity = false,
    reused = 0,
    is_reading = false,
    is_writing = false,
    read_closed = false,
    write_closed = false,
    has_timed_out = false,
  })
  return 1
end

---Gets a connection from the pool that has `identity`, or else a new one.
---@param identity string|false
---@return 1?, string? message
local function obtain(self, identity)
  if not self.wants_new and reuse(self, identity) then
    return 1
  end
  return dial(self)
end

---For a call that needs a connection where the socket has none.
---@return wakeful.ngx.Connection?, string? message
function links.establish(self)
  if self.is_connecting then
    return nil, "socket busy connecting"
  elseif not self.is_deferred then
    return nil, "closed"
  end
  local ok, message = obtain(self, false)
  return ok and self.connection, message
end

---@return string? message
local function why_busy(self)
  local connection = self.connection
  return self.is_connecting and "socket busy connecting"
    or connection and connection.is_reading and "socket busy reading"
    or connection and connection.is_writing and "socket busy writing"
    or nil
end

---@param options table
---@param name string
---@param least integer
---@return integer?
local function check_count(options, name, least)
  local value = options[name]
  local count = tonumber(value or false)
  if value ~= nil and not count then
    common.bad_argument(3, "connect", ('bad "%s" option type: %s'):format(name, type(value)))
  elseif count and (count < least or count ~= count) then
    common.bad_argument(3, "connect", ('bad "%s" option value: %s'):format(name, count))
  end
  return count and math.floor(count)
end

function Tcp:connect(host, port, options)
  host = common.check_string(host, 1, "connect")
  options = type(options) == "table" and options or type(port) == "table" and port or {}
  local size, backlog = check_count(options, "pool_size", 1), check_count(options, "backlog", 0)
  local name = options.pool
  if name ~= nil and type(name) ~= "string" and type(name) ~= "number" then
    common.bad_argument(3, "connect", 'bad "pool" option type: ' .. type(name))
  end
  local target, problem = socket.parse_target(host, port)
  problem = problem or why_busy(self)
  if problem then
    return nil, problem
  elseif not wk.current() then
    native.misuse "ngx.socket connect called outside a task; call it inside wakeful.run"
  end
  close(self)
  local address = target.path and host or host .. ":" .. target.port
  local key = name and name .. "" or address
  self.address, self.usage = address, pool.usage(key, address)
  self.target, self.key, self.pool_size, self.wants_new = target, key, size, false
  self.limit = pool.limit(key, size or DEFAULT_POOL_SIZE, backlog)
  if self.limit then
    self.is_connecting = true
    local ok, message, code = pool.enter(self.limit, self, self.connect_timeout)
    self.is_connecting = false
    if not ok then
      return fail(message, code)
    end
  end
  if pool.has_live(key, name and (self.usage.is_mixed or self.usage.identity)) then
    self.is_deferred, self.has_named_pool = true, name ~= nil
    return 1
  end
  return obtain(self, false)
end

function Tcp:bind(address, port)
  if not common.family_of(common.check_string(address, 1, "bind")) then
    return nil, "bad address"
  end
  self.local_host, self.local_port = address, port
  return 1
end

---The caller may skip the handshake on a reused connection. Only the name of a pool can vouch for
---that, and only while all its users have wanted the same of this server.
---@return string|false|nil
local function implied_identity(self)
  local identity = self.has_named_pool and not self.usage.is_mixed and self.usage.identity
  return identity and identity:find(self.certificate or "", 1, true) and identity
end

function Tcp:getreusedtimes()
  if self.is_deferred and not self.is_connecting then
    local identity = not self.wants_new and implied_identity(self)
    if not (identity and reuse(self, identity)) then
      -- It will now greet the server, which a used connection would not expect.
      self.wants_new = true
      return 0
    end
  elseif not self.connection then
    return nil, "closed"
  end
  return self.connection.reused
end

function Tcp:close()
  local problem = why_busy(self) or not (self.connection or self.is_deferred) and "closed"
  if problem then
    return nil, problem
  end
  close(self)
  return 1
end

Tcp.__close = Tcp.close

---A cancellation between two calls leaves no mark on the connection, although it may have come
---between a request and its reply. So any in this task counts; and any at all after a send, or
---after another task's receive.
---@param connection wakeful.ngx.Connection
---@return boolean
local function may_be_interrupted(connection)
  local in_state, in_task = cancellations()
  local any_counts = connection.last_did == "send" or (connection.reader or current()) ~= current()
  return (any_counts and in_state or in_task) > connection.cancellations
end

function Tcp:setkeepalive(milliseconds, size)
  local connection = self.connection
  milliseconds = common.check_number(milliseconds, 1, "setkeepalive", DEFAULT_IDLE_MILLISECONDS)
  size = common.check_number(size, 2, "setkeepalive", DEFAULT_POOL_SIZE)
  if size < 1 then
    common.bad_argument(2, "setkeepalive", 'bad "pool_size" option value: ' .. size)
  elseif not connection then
    return self:close()
  elseif connection.read_closed or connection.write_closed or connection.has_ended then
    return nil, "closed"
  elseif why_busy(self) then
    return nil, why_busy(self)
  elseif input.size(connection) > 0 then
    return nil, "unread data in buffer"
  end
  local problem = connection.has_timed_out and "invalid connection"
    or not pool.is_quiet(connection) and "connection in dubious state"
  if problem then
    close(self)
    return nil, problem
  elseif may_be_interrupted(connection) then
    -- Only a doubt, which must not fail a caller who asserts the result.
    return self:close()
  end
  connection.reader = nil
  connection.expiry = milliseconds > 0 and wk.now() + milliseconds / 1000 or math.huge
  connection.limit, connection.usage = self.limit, self.usage
  pool.note_identity(self.usage, connection.identity)
  pool.put(self.key, detach(self), connection.pool_size or self.pool_size or size)
  return 1
end

function Tcp:setclientcert(certificate, key)
  if (certificate or key) and not (certificate and key) then
    return nil, "client certificate must be supplied with corresponding private key"
  elseif certificate and not (type(certificate) == "table" and certificate.certificate) then
    return nil, "bad cert arg: the result of ngx.ssl.parse_pem_cert expected"
  elseif key and not (type(key) == "table" and key.key) then
    return nil, "bad pkey arg: the result of ngx.ssl.parse_pem_priv_key expected"
  end
  self.certificate, self.private_key = certificate and certificate.certificate, key and key.key
  return true
end

-- nginx puts OpenSSL's number before the reason, and programs look for either.
local VERIFY_ERRORS = {
  ["certificate is not yet valid"] = 9,
  ["certificate has expired"] = 10,
  ["self-signed certificate"] = 18,
  ["self-signed certificate in certificate chain"] = 19,
  ["unable to get local issuer certificate"] = 20,
  ["unable to verify the first certificate"] = 21,
}

---@param message string
---@return string
local function explain_handshake(message)
  if message:find "hostname mismatch" or message:find "IP address mismatch" then
    return "certificate host mismatch"
  end
  for reason, number in pairs(VERIFY_ERRORS) do
    if message:sub(-#reason) == reason then
      return number .. ": " .. reason
    end
  end
  return "handshake failed"
end

---Gets the socket a connection that has `identity` already, or one that is fit for a handshake.
---@param identity string
---@return 1?, string? message
local function find_connection(self, identity)
  local held = self.connection
  if held and held.identity == identity then
    return 1
  elseif held and (held.reused == 0 or held.last_did ~= "nothing") then
    if held.identity then
      return nil, "the connection was secured with another server name, check or certificate"
    end
    return 1
  elseif held then
    self.connection, held.reused = false, held.reused - 1
    pool.put(self.key, held, held.pool_size)
  end
  return obtain(self, identity)
end

function Tcp:sslhandshake(session, server_name, verify)
  local held = self.connection
  local is_open = self.is_deferred or held and not (held.read_closed or held.write_closed)
  local problem = why_busy(self) or not is_open and "closed"
  if problem then
    return nil, problem
  end
  server_name = server_name and common.check_string(server_name, 2, "sslhandshake")
  verify = (verify or settings.verify) and true or false
  local ca = verify and settings.ca or nil
  local names = tls.names(server_name, self.target.host, settings.verify or not ca)
  local identity = table.concat({
    verify and "verified for " .. tostring(names.host) or "unverified",
    server_name or "",
    self.address,
    ca or "",
    self.certificate or "",
    self.private_key or "",
  }, "\0")
  pool.note_identity(self.usage, identity)
  local found, message = find_connection(self, identity)
  if not found then
    return nil, message
  end
  local connection = self.connection
  if not connection.identity then
    -- Bytes that came before the handshake must not pass for secured ones.
    if input.size(connection) > 0 then
      close(self)
      return nil, "unread data in buffer"
    end
    local context, secured, code
    context, message = tls.context("client", {
      verify = verify,
      ca = ca,
      certificate = self.certificate,
      key = self.private_key,
      allow_truncation = true,
    })
    if context then
      local stream = connection.stream
      stream:set_timeout(self.connect_timeout)
      self.connection, self.is_connecting = false, true
      secured, message, code = attempt(stream.start_tls, stream, context, names)
      self.connection, self.is_connecting = connection, false
      stream:set_timeout(self.read_timeout, self.send_timeout)
    end
    if not secured then
      close(self)
      return fail(code == "ETLS" and explain_handshake(message) or message, code)
    end
    connection.identity, connection.last_did = identity, "receive"
  end
  -- Sessions are not resumed, but callers expect one to keep.
  return session == false or session or {}
end

---@param name any
---@return wakeful.ngx.Connection?, string? message
local function connection_for_option(self, name)
  if name == nil then
    return nil, 'missing the "option" argument'
  elseif not OPTIONS[name] then
    return nil, "unsupported option " .. tostring(name)
  elseif self.connection then
    return self.connection
  end
  return links.establish(self)
end

function Tcp:setoption(name, value)
  local connection, problem = connection_for_option(self, name)
  if not connection or value == nil then
    return nil, problem or 'missing the "value" argument'
  elseif name ~= "sndbuf" and name ~= "rcvbuf" then
    value = value ~= false and value ~= 0
  end
  local ok, message, code = connection.stream:set_option(OPTIONS[name], value)
  if not ok then
    return fail(message, code)
  end
  return true
end

function Tcp:getoption(name)
  local connection, problem = connection_for_option(self, name)
  if not connection then
    return nil, problem
  end
  local value, message, code = connection.stream:get_option(OPTIONS[name])
  if value == nil then
    return fail(message, code)
  end
  return value == true and 1 or value or 0
end

return links

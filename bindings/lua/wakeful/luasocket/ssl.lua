-- LuaSec's `ssl` module.
--
-- `wrap` moves the stream into a new object. A handshake that times out must be able to go on at
-- the next `dohandshake`, so one with a timeout runs in a task of its own.
local wk, _, import = ...
local common, tls = import "adapter/common", import "adapter/tls"
local object, transfer = import "luasocket/object", import "luasocket/transfer"
local to_certificate = import "luasocket/certificate"

local ssl = { settings = {} }

local Context = { __name = "SSL:Context" }

-- Wakeful has no TLS before 1.2, so the names of older versions mean any.
local PROTOCOLS = { any = true, sslv23 = true, tlsv1 = true, tlsv1_1 = true }
PROTOCOLS.tlsv1_2, PROTOCOLS.tlsv1_3 = "1.2", "1.3"
local VERIFY_FLAGS = { none = true, peer = true, client_once = true, fail_if_no_peer_cert = true }

---@param words string|string[]|nil
---@return table<string, true>
local function to_set(words)
  local set = {}
  for _, word in ipairs(type(words) == "table" and words or { words }) do
    set[word] = true
  end
  return set
end

---@param config table LuaSec's
---@param flags table<string, true>
---@return boolean|"optional"|"report"
local function choose_verify(config, flags)
  if config.mode == "client" and ssl.settings.verify then
    return true
  elseif not flags.peer then
    return config.mode == "client" and (config.cafile or config.capath) and "report" or false
  elseif to_set(config.verifyext).lsec_continue then
    return "report"
  end
  return config.mode == "client" or flags.fail_if_no_peer_cert or "optional"
end

---@param config table LuaSec's
---@return table? settings Wakeful's, string? message
local function translate(config)
  local flags, options = to_set(config.verify), to_set(config.options)
  if not PROTOCOLS[config.protocol or false] then
    return nil, "invalid protocol (" .. tostring(config.protocol) .. ")"
  elseif config.mode ~= "client" and config.mode ~= "server" then
    return nil, "invalid mode (" .. tostring(config.mode) .. ")"
  elseif type(config.alpn) == "function" then
    return nil, "wakeful.luasocket takes a list of ALPN names, and no function"
  elseif config.dane then
    return nil, "wakeful.luasocket has no DANE"
  end
  for flag in pairs(flags) do
    if not VERIFY_FLAGS[flag] then
      return nil, "invalid verify option (" .. tostring(flag) .. ")"
    end
  end
  for check in pairs(to_set(config.verifyext)) do
    if check:find "^crl_check" then
      return nil, "wakeful.luasocket checks no revocation lists"
    end
  end
  local version = PROTOCOLS[config.protocol] ~= true and PROTOCOLS[config.protocol] or nil
  local own, further = config.certificates and config.certificates[1] or config, nil
  for index = 2, config.certificates and #config.certificates or 0 do
    local entry = config.certificates[index]
    further = further or {}
    further[index - 1] = { certificate = entry.certificate, key = entry.key }
  end
  -- ssl.https passes the whole request, whose password is for HTTP.
  local password = own.key and own.password
  password = type(password) == "function" and password() or password
  local verify = choose_verify(config, flags)
  local has_own_ca = config.cafile or config.capath or config.mode == "server"
  return {
    verify = verify,
    ca = verify and (config.cafile or not has_own_ca and ssl.settings.ca) or nil,
    ca_directory = verify and config.capath or nil,
    depth = config.depth,
    certificate = own.certificate,
    key = own.certificate and own.key,
    password = password,
    certificates = further,
    min_version = version or options.no_tlsv1_2 and "1.3" or nil,
    max_version = version or options.no_tlsv1_3 and "1.2" or nil,
    ciphers = config.ciphers,
    ciphersuites = config.ciphersuites,
    groups = config.curveslist or config.curve,
    alpn = type(config.alpn) == "string" and { config.alpn } or config.alpn,
    allow_truncation = options.ignore_unexpected_eof,
  }
end

---@param config table
---@return table? context, string? message
local function newcontext(config)
  local settings, message = translate(config)
  local context
  if settings then
    context, message = tls.context(config.mode, settings)
  end
  if not context then
    return nil, message
  end
  return setmetatable({ mode = config.mode, settings = settings, context = context }, Context)
end

local methods = {}

---@param wanted "wantread"|"wantwrite"
---@return string
local function explain(self, wanted, message, code)
  if code == "ETIMEOUT" then
    self.wants = wanted:sub(5)
    return wanted
  elseif code ~= "ETLS" then
    return (select(2, object.fail(message, code)))
  elseif message:find "close_notify" then
    return "unexpected eof while reading"
  end
  return message:find "certificate verify failed" and "certificate verify failed"
    or message:match "^.*: (.*)$"
    or message
end

function methods:sni(name)
  if self.context.mode == "client" then
    self.server_name = common.check_string(name, 1, "sni")
    return
  end
  -- A server presents the certificate that is valid for the name, which is what such a map says.
  local settings, names = { certificates = {} }, {}
  for key, value in pairs(self.context.settings) do
    settings[key] = settings[key] or value
  end
  for key in pairs(name) do
    names[#names + 1] = key
  end
  table.sort(names)
  for index, key in ipairs(names) do
    local other = name[key].settings
    settings.certificates[index] = { certificate = other.certificate, key = other.key }
  end
  local context = assert(tls.context("server", settings))
  self.context = { mode = "server", settings = settings, context = context }
end

---Closes the stream once the result has been collected.
---@param stream wakeful.Stream
---@return any
local function guard(stream)
  local function close()
    stream:close()
  end
  if not newproxy then
    return setmetatable({}, { __gc = close })
  end
  local proxy = newproxy(true)
  getmetatable(proxy).__gc = close
  return proxy
end

---@param seconds number?
---@return any ok, any message, string? code
local function await_handshake(self, seconds)
  if not self.handshake then
    local stream, context = self.handle, self.context
    local is_strict = ssl.settings.verify
      or not (context.settings.ca or context.settings.ca_directory)
    local names = context.mode == "client" and tls.names(self.server_name, self.host, is_strict)
      or nil
    stream:set_timeout(nil)
    if not seconds then
      return common.attempt(stream.start_tls, stream, context.context, names)
    end
    -- ssl.https drops a socket whose handshake has timed out, and the task must not outlive that.
    self.guard = guard(stream)
    self.handshake =
      wk.spawn_named("ssl handshake", stream.start_tls, stream, context.context, names)
  end
  return common.within(seconds, self.handshake.join, self.handshake)
end

function methods:dohandshake()
  if not self.handle then
    return false, "closed"
  elseif not self.is_unsecured then
    return true
  end
  local ok, message, code = await_handshake(self, object.time_left(self, object.start(self)))
  if code ~= "ETIMEOUT" then
    self.handshake, self.is_unsecured = nil, not ok
    if not ok then
      self:close()
    end
  end
  if not ok then
    return false, explain(self, "wantread", message, code)
  end
  self.wants = nil
  return true
end

function methods:close()
  object.methods.close(self)
end

function methods:want()
  return self.handle and self.wants or "nothing"
end

---@return table? info nil unless the connection is open and secured
local function get_info(self)
  return self.handle and not self.is_unsecured and self.handle:tls_info() or nil
end

function methods:getpeerchain()
  if not get_info(self) then
    return nil, "closed"
  end
  local chain = self.handle:peer_chain() or {}
  for index, fields in ipairs(chain) do
    chain[index] = to_certificate(fields)
  end
  return chain
end

function methods:getpeercertificate(index)
  index = common.check_number(index, 1, "getpeercertificate", 1)
  local chain, message = self:getpeerchain()
  if not chain or index < 1 then
    return nil, message or "invalid certificate index"
  end
  return chain[index]
end

function methods:getpeerverification()
  local info = get_info(self)
  if info and (info.verified or not info.peer and self.context.mode == "server") then
    return true
  end
  return false, not info and "closed" or info.verify_error or "the certificate was not checked"
end

for method, field in pairs {
  getalpn = "protocol",
  getsniname = "server_name",
  getfinished = "finished",
  getpeerfinished = "peer_finished",
} do
  methods[method] = function(self)
    return (get_info(self) or {})[field]
  end
end

function methods:info(field)
  local own = get_info(self)
  if not own then
    return nil, "closed"
  end
  local bits = own.bits + 0.0
  local info = { cipher = own.cipher, protocol = own.version, bits = bits, algbits = bits }
  info.key, info.authentication, info.encryption, info.mac =
    own.cipher_description:match "Kx=(%S+)%s+Au=(%S+)%s+Enc=(%S+)%s+Mac=(%S+)"
  info.export = false
  if field then
    return info[field]
  end
  return info
end

local Connection = object.class("SSL connection", transfer.methods, methods, {
  settimeout = object.methods.settimeout,
  getfd = object.methods.getfd,
})

---@param socket any
---@return wakeful.luasocket.Object? ours, also behind a wrapper that has `getfd`
local function find_own(socket)
  if type(socket) == "table" and rawget(socket, "serial") and rawget(socket, "read_turn") then
    return socket
  end
  return object.by_fd[math.floor(socket:getfd())]
end

local function wrap(socket, config)
  local context, message = config, nil
  if getmetatable(config) ~= Context then
    context, message = newcontext(config)
  end
  if not context then
    return nil, message
  end
  local plain = find_own(socket)
  if not plain or plain.handle and not plain.handle.start_tls then
    return nil, "ssl.wrap needs a connected socket that was made after wakeful.luasocket.install()"
  end
  local self = object.new(Connection, transfer.prepare {
    handle = plain.handle,
    host = plain.host,
    is_caller = plain.is_caller,
    context = context,
    explain = explain,
    is_unsecured = true,
  })
  plain.handle = nil
  return self
end

ssl.module = {
  _VERSION = "1.2.0",
  _COPYRIGHT = "LuaSec's interface, on Wakeful",
  newcontext = newcontext,
  wrap = wrap,
  loadcertificate = function(pem)
    return to_certificate((wk.tls.certificate(pem)))
  end,
  config = {
    options = to_set { "all", "ignore_unexpected_eof", "no_tlsv1_2", "no_tlsv1_3" },
    protocols = to_set { "tlsv1_2", "tlsv1_3" },
    algorithms = to_set "ec",
    capabilities = to_set { "alpn", "curves_list" },
    curves = {},
  },
}

return ssl

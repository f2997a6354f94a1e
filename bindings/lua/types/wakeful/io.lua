---@meta
-- The I/O part of `require "wakeful"`. A call that can fail gives nil, a message and a code.

---@class wakeful
---@field stdin wakeful.Stream
---@field stdout wakeful.Stream
---@field stderr wakeful.Stream
local wk = {}

--- A connection, a pipe or an open file.
---@class wakeful.Stream
local Stream = {}

---@alias wakeful.Format integer|"l"|"L"|"n"|"a"|"*l"|"*L"|"*n"|"*a"

--- Reads as `io.read` does: "l" by default. Gives nil at the end of the stream, except for "a".
---@async
---@param ... wakeful.Format
---@return any data
---@return any ... the other formats' values; or after a failure, its message and code
function Stream:read(...) end

--- Reads what has come, and at least one byte. Gives nil at the end of the stream.
---@async
---@param most? integer 65536 by default, and at most
---@return string? data, string? message, string? code
function Stream:read_some(most) end

--- Reads up to `delimiter`, which is consumed and left out. If the stream ends after some bytes
--- and before it, fails with `"EEOF"` and leaves them to be read.
---@async
---@param delimiter string
---@return string? data, string? message, string? code
function Stream:read_until(delimiter) end

--- Like `read "l"`, but a failure raises.
---@async
---@return string? line
function Stream:next_line() end

--- Iterates with `read`, but a failure raises.
---@param ... wakeful.Format
---@return async fun(stream: wakeful.Stream): any, ...
---@return wakeful.Stream
function Stream:lines(...) end

--- Moves an open file's position, and gives it.
---@async
---@param whence? "set"|"cur"|"end" "cur" by default
---@param offset? integer
---@return integer? position, string? message, string? code
function Stream:seek(whence, offset) end

--- Writes all the parts as one, and waits while the peer is not reading.
---@async
---@param ... string|number
---@return wakeful.Stream? self, string? message, string? code
function Stream:write(...) end

--- Tells the peer that no more will be written.
---@async
---@return true? ok, string? message, string? code
function Stream:shutdown() end

--- Never waits: what was written is delivered in the background. Only a file's close can fail.
---@return true? ok, string? message, string? code
function Stream:close() end

--- Sets how long a result of `read` or `read_until` may be: 64 MiB at first.
---@param bytes integer
function Stream:set_limit(bytes) end

--- This end's host and port, or its path.
---@return string host nil on a failure
---@return integer port absent for a path; on a failure, the message
---@return string? code
function Stream:address() end

--- The other end's host and port, or its path.
---@return string host nil on a failure
---@return integer port absent for a path; on a failure, the message
---@return string? code
function Stream:peer() end

---@return integer? fd, string? message, string? code
function Stream:fileno() end

--- Secures a connection in place. If that fails or is cancelled, the stream is closed.
---@async
---@param context wakeful.TlsContext
---@param host? string what a client checks the certificate against
---@return true? ok, string? message, string? code
function Stream:start_tls(context, host) end

--- Gives nil for a stream without TLS.
---@return wakeful.TlsInfo? info, string? message, string? code
function Stream:tls_info() end

---@async
---@param fd integer
---@return true? ok, string? message, string? code
function wk.readable(fd) end

---@async
---@param fd integer
---@return true? ok, string? message, string? code
function wk.writable(fd) end

--- A stream on a duplicate of `fd`.
---@param fd integer
---@return wakeful.Stream? stream, string? message, string? code
function wk.fdopen(fd) end

---@class wakeful.Listener
local Listener = {}

---@async
---@return wakeful.Stream? stream, string? message, string? code
function Listener:accept() end

---@return string host nil on a failure
---@return integer port absent for a path; on a failure, the message
---@return string? code
function Listener:address() end

---@return true
function Listener:close() end

---@class wakeful.BufferOptions
---@field send_buffer? integer
---@field receive_buffer? integer

---@class wakeful.TcpOptions: wakeful.BufferOptions
---@field nodelay? boolean true by default
---@field keepalive? integer idle seconds before the peer is probed

---@class wakeful.BindOptions
---@field reuse_port? boolean
---@field ipv6_only? boolean

---@class wakeful.ListenOptions: wakeful.TcpOptions, wakeful.BindOptions
---@field backlog? integer

---@class wakeful.ConnectOptions: wakeful.TcpOptions
---@field local_host? string

wk.tcp = {}

--- Waits only if `host` is a name other than "localhost".
---@param host string "*" for every address
---@param port integer 0 for a free one
---@param options? wakeful.ListenOptions
---@return wakeful.Listener? listener, string? message, string? code
function wk.tcp.listen(host, port, options) end

--- Tries each address of `host` in turn.
---@async
---@param host string
---@param port integer
---@param options? wakeful.ConnectOptions
---@return wakeful.Stream? stream, string? message, string? code
function wk.tcp.connect(host, port, options) end

wk.unix = {}

--- Closing the listener removes `path`.
---@param path string
---@param options? { backlog: integer? }
---@return wakeful.Listener? listener, string? message, string? code
function wk.unix.listen(path, options) end

---@async
---@param path string
---@return wakeful.Stream? stream, string? message, string? code
function wk.unix.connect(path) end

--- Two streams that are connected to each other.
---@return wakeful.Stream? first, wakeful.Stream|string second_or_message, string? code
function wk.unix.pair() end

---@class wakeful.Udp
local Udp = {}

---@async
---@param data string
---@param host? string an address or a name; by default the connected peer
---@param port? integer
---@return true? ok, string? message, string? code
function Udp:send(data, host, port) end

---@async
---@return string? data
---@return string host on a failure, the message
---@return integer port on a failure, the code
function Udp:recv() end

---@param host string an address, or a name, which may need a wait
---@param port integer
---@return true? ok, string? message, string? code
function Udp:connect(host, port) end

---@return string host nil on a failure
---@return integer port absent for a path; on a failure, the message
---@return string? code
function Udp:address() end

---@return true
function Udp:close() end

---@class wakeful.UdpOptions: wakeful.BufferOptions, wakeful.BindOptions
---@field broadcast? boolean

wk.udp = {}

---@param host string as for wk.tcp.listen
---@param port integer
---@param options? wakeful.UdpOptions
---@return wakeful.Udp? socket, string? message, string? code
function wk.udp.bind(host, port, options) end

wk.dns = {}

---@async
---@param host string
---@param family? "any"|"ipv4"|"ipv6"
---@return string[]? addresses, string? message, string? code
function wk.dns.resolve(host, family) end

---@async
---@param address string
---@return string? name, string? message, string? code
function wk.dns.reverse(address) end

---@class wakeful.TlsContext

---@class wakeful.TlsInfo
---@field version string
---@field cipher string
---@field protocol? string what ALPN chose
---@field server_name? string what the client asked for
---@field peer? string the subject of its certificate

---@class wakeful.TlsOptions
---@field certificate? string a PEM file
---@field key? string a PEM file; by default the certificate's
---@field ca? string a PEM file of the authorities to trust
---@field alpn? string[]
---@field allow_truncation? boolean

---@class wakeful.TlsClientOptions: wakeful.TlsOptions
---@field verify? boolean true by default

---@class wakeful.TlsServerOptions: wakeful.TlsOptions
---@field certificates? { certificate: string, key: string? }[] more, chosen by SNI

---@class wakeful.TlsConnectOptions: wakeful.TlsClientOptions
---@field context? wakeful.TlsContext in place of the options of a new one
---@field server_name? string the name to verify, if it is not `host`
---@field socket? wakeful.ConnectOptions

wk.tls = {}

--- False in a build without OpenSSL.
---@type boolean
wk.tls.supported = true

---@async
---@param host string
---@param port integer
---@param options? wakeful.TlsConnectOptions
---@return wakeful.Stream? stream, string? message, string? code
function wk.tls.connect(host, port, options) end

---@param options? wakeful.TlsClientOptions
---@return wakeful.TlsContext? context, string? message, string? code
function wk.tls.client(options) end

---@param options wakeful.TlsServerOptions
---@return wakeful.TlsContext? context, string? message, string? code
function wk.tls.server(options) end

return wk

---@meta
-- The I/O part of `require "wakeful"`. A call that can fail returns nil, a message and a code.

---@class wakeful
---@field stdin wakeful.Stream Standard input. It shares no buffer with `io.stdin`.
---@field stdout wakeful.Stream Standard output. It shares no buffer with `io.stdout`.
---@field stderr wakeful.Stream Standard error.
local wk = {}

---@alias wakeful.FlagOption "nodelay"|"keepalive"|"reuse_address"|"reuse_port"|"ipv6_only"
---|"broadcast"|"dont_route"|"multicast_loop"|"fast_open_connect"|"reset_on_close"
---@alias wakeful.NumberOption "send_buffer"|"receive_buffer"|"keepalive_idle"|"keepalive_interval"
---|"keepalive_count"|"ttl"|"multicast_ttl"|"defer_accept"|"fast_open"

--- What every kind of socket has.
---@class wakeful.HasOptions
local HasOptions = {}

--- Sets an option of the socket.
---@param name wakeful.FlagOption|wakeful.NumberOption
---@param value boolean|integer
---@return true? ok, string? message, string? code
function HasOptions:set_option(name, value) end

--- "error" returns false, or the message and the code of the pending failure.
---@param name wakeful.FlagOption|wakeful.NumberOption|"error"
---@return boolean|integer|string|nil value, string? message, string? code
function HasOptions:get_option(name) end

--- What streams, listeners and datagram sockets have.
---@class wakeful.HasTimeouts: wakeful.HasOptions
local HasTimeouts = {}

--- Later calls fail with "ETIMEOUT" after this long. With nil they never do, with 0 at once.
---@param for_reads? number seconds
---@param for_writes? number left out, it is the same
function HasTimeouts:set_timeout(for_reads, for_writes) end

--- A connection, a pipe or an open file.
---@class wakeful.Stream: wakeful.HasTimeouts
local Stream = {}

---@alias wakeful.Format integer|"l"|"L"|"n"|"a"|"*l"|"*L"|"*n"|"*a"

--- Reads as `io.read` does: "l" by default. Returns nil at the end of the stream, except for "a".
---@async
---@param ... wakeful.Format
---@return any data
---@return any ... the other formats' values; or after a failure, its message and code
function Stream:read(...) end

--- Reads what has come, and at least one byte. Returns nil at the end of the stream.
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

--- As `read(count)`, but consumes nothing.
---@async
---@param count integer
---@return string? data, string? message, string? code
function Stream:peek(count) end

--- Returns how many bytes can be read without asking the system.
---@return integer count of the bytes that were read ahead
function Stream:buffered() end

--- Returns once `read_some` would not wait.
---@async
---@param seconds? number after which it fails with "ETIMEOUT"; 0 never waits
---@return true? ok, string? message, string? code
function Stream:readable(seconds) end

--- Returns once `write_some` would not wait.
---@async
---@param seconds? number after which it fails with "ETIMEOUT"; 0 never waits
---@return true? ok, string? message, string? code
function Stream:writable(seconds) end

--- Waits for the outcome of `begin_connect`.
---@async
---@return true? ok, string? message, string? code
function Stream:connected() end

--- Like `read "l"`, but a failure raises.
---@async
---@return string? line
function Stream:next_line() end

--- Iterates with `read`, but a failure raises.
---@param ... wakeful.Format
---@return async fun(stream: wakeful.Stream): any, ...
---@return wakeful.Stream
function Stream:lines(...) end

--- Moves an open file's position, and returns it.
---@async
---@param whence? "set"|"cur"|"end" "cur" by default
---@param offset? integer
---@return integer? position, string? message, string? code
function Stream:seek(whence, offset) end

--- Reads from an open file without moving its position: fewer bytes at its end, and nil past that.
---@async
---@param offset integer
---@param count integer
---@return string? data, string? message, string? code
function Stream:read_at(offset, count) end

--- Writes to an open file without moving its position.
---@async
---@param offset integer
---@param data string
---@return true? ok, string? message, string? code
function Stream:write_at(offset, data) end

--- Cuts an open file to `size` bytes, or extends it with zeros.
---@async
---@param size integer
---@return true? ok, string? message, string? code
function Stream:truncate(size) end

--- Waits until what was written to an open file is on the disk.
---@async
---@param options? { data_only: boolean? }
---@return true? ok, string? message, string? code
function Stream:sync(options) end

--- Writes all the parts as one, and waits while the peer is not reading.
---@async
---@param ... string|number
---@return wakeful.Stream? self, string? message, string? code
function Stream:write(...) end

--- Writes a first part of `data:sub(first, last)`. If it is cancelled, nothing was sent.
---@async
---@param data string
---@param first? integer
---@param last? integer
---@return integer? count, string? message, string? code
function Stream:write_some(data, first, last) end

--- Tells the peer that no more will be written.
---@async
---@return true? ok, string? message, string? code
function Stream:shutdown() end

--- Waits only for a file that is open for writing, and only that can fail. On any other stream,
--- what was written is delivered in the background.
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

--- Returns the fd, which stays the stream's.
---@return integer? fd, string? message, string? code
function Stream:fileno() end

--- Secures a connection in place. If that fails or is cancelled, the stream is closed.
---@async
---@param context wakeful.TlsContext
---@param host? string|{ host: string|false, server_name: string|false|nil } what a client verifies
---@return true? ok, string? message, string? code
function Stream:start_tls(context, host) end

--- Returns nil for a stream without TLS.
---@return wakeful.TlsInfo? info, string? message, string? code
function Stream:tls_info() end

--- Returns nil if the peer has sent none.
---@return wakeful.Certificate? certificate, string? message, string? code
function Stream:peer_certificate() end

--- The certificates that the peer has sent, its own first.
---@return wakeful.Certificate[]? chain, string? message, string? code
function Stream:peer_chain() end

--- Waits until `fd` can be read. Fails with "EBADF" if it is closed meanwhile.
---@async
---@param fd integer
---@return true? ok, string? message, string? code
function wk.readable(fd) end

--- Waits until `fd` can be written. Fails with "EBADF" if it is closed meanwhile.
---@async
---@param fd integer
---@return true? ok, string? message, string? code
function wk.writable(fd) end

--- A stream on a duplicate of `fd`.
---@param fd integer
---@return wakeful.Stream? stream, string? message, string? code
function wk.fdopen(fd) end

--- A socket that accepts connections.
---@class wakeful.Listener: wakeful.HasTimeouts
local Listener = {}

--- Waits for the next connection. A cancelled call loses none.
---@async
---@return wakeful.Stream? stream, string? message, string? code
function Listener:accept() end

--- Returns the host and port that it listens on, or its path.
---@return string host nil on a failure
---@return integer port absent for a path; on a failure, the message
---@return string? code
function Listener:address() end

--- Returns once a connection waits.
---@async
---@param seconds? number after which it fails with "ETIMEOUT"; 0 never waits
---@return true? ok, string? message, string? code
function Listener:readable(seconds) end

--- Returns the fd, which stays the listener's.
---@return integer? fd, string? message, string? code
function Listener:fileno() end

--- Stops listening. Waiting and later calls fail with "ECLOSED".
---@return true
function Listener:close() end

--- A stream socket before its listen or connect. A Unix one takes a path, and no port.
---@class wakeful.Socket: wakeful.HasOptions
local Socket = {}

--- Binds the socket to a local address.
---@param address string numeric, "localhost" or "*"
---@param port? integer
---@return true? ok, string? message, string? code
function Socket:bind(address, port) end

--- Moves the fd to a listener.
---@param backlog? integer
---@return wakeful.Listener? listener, string? message, string? code
function Socket:listen(backlog) end

--- Moves the fd to a stream.
---@async
---@param host string
---@param port? integer
---@return wakeful.Stream? stream, string? message, string? code
function Socket:connect(host, port) end

--- The same without the wait: see `Stream:connected`.
---@param address string numeric, or "localhost"
---@param port? integer
---@return wakeful.Stream? stream, string? message, string? code
function Socket:begin_connect(address, port) end

--- Returns the host and port that it is bound to, or its path.
---@return string host nil on a failure
---@return integer port absent for a path; on a failure, the message
---@return string? code
function Socket:address() end

--- Returns the fd, which stays the socket's.
---@return integer? fd, string? message, string? code
function Socket:fileno() end

--- Closes the socket.
---@return true
function Socket:close() end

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
---@field local_port? integer

wk.tcp = {}

--- Waits only if `host` is a name other than "localhost".
---@param host string "*" for every address
---@param port integer 0 for a free one
---@param options? wakeful.ListenOptions
---@return wakeful.Listener? listener, string? message, string? code
function wk.tcp.listen(host, port, options) end

--- Makes a TCP socket that neither listens nor is connected.
---@param family? "ipv4"|"ipv6" "ipv4" by default
---@return wakeful.Socket? socket, string? message, string? code
function wk.tcp.socket(family) end

--- Tries the addresses of `host` side by side.
---@async
---@param host string
---@param port integer
---@param options? wakeful.ConnectOptions
---@return wakeful.Stream? stream, string? message, string? code
function wk.tcp.connect(host, port, options) end

wk.unix = {}

--- Makes a Unix stream socket that neither listens nor is connected.
---@return wakeful.Socket? socket, string? message, string? code
function wk.unix.socket() end

--- Makes a Unix datagram socket that is not bound yet.
---@return wakeful.Udp? socket, string? message, string? code
function wk.unix.datagram() end

--- Replaces the socket file of a dead server. Closing the listener removes `path`.
---@param path string an abstract name if it starts with "\0"
---@param options? { backlog: integer? }
---@return wakeful.Listener? listener, string? message, string? code
function wk.unix.listen(path, options) end

--- Connects to the Unix socket at `path`.
---@async
---@param path string
---@return wakeful.Stream? stream, string? message, string? code
function wk.unix.connect(path) end

--- Two streams that are connected to each other.
---@return wakeful.Stream? first, wakeful.Stream|string second_or_message, string? code
function wk.unix.pair() end

--- A datagram socket. A Unix one takes and returns a path, and no port.
---@class wakeful.Udp: wakeful.HasTimeouts
local Udp = {}

--- Sends one datagram.
---@async
---@param data string
---@param host? string an address or a name; by default the connected peer
---@param port? integer
---@return true? ok, string? message, string? code
function Udp:send(data, host, port) end

--- Waits for a datagram, and returns it with its sender. A cancelled call loses none.
---@async
---@param most? integer bytes; the rest of the datagram is discarded
---@return string? data
---@return string host on a failure, the message
---@return integer port on a failure, the code
function Udp:recv(most) end

--- Has the socket hear only this peer, and send to it by default.
---@param host string an address, or a name, which may need a wait
---@param port? integer
---@return true? ok, string? message, string? code
function Udp:connect(host, port) end

--- Returns the host and port that it is bound to, or its path.
---@return string host nil on a failure
---@return integer port absent for a path; on a failure, the message
---@return string? code
function Udp:address() end

--- Takes `connect` back.
---@return true? ok, string? message, string? code
function Udp:disconnect() end

--- Binds a socket that is not bound yet.
---@param address string numeric, "localhost" or "*"
---@param port? integer
---@return true? ok, string? message, string? code
function Udp:bind(address, port) end

--- Returns once `recv` would not wait.
---@async
---@param seconds? number after which it fails with "ETIMEOUT"; 0 never waits
---@return true? ok, string? message, string? code
function Udp:readable(seconds) end

--- Returns once `send` would not wait.
---@async
---@param seconds? number after which it fails with "ETIMEOUT"; 0 never waits
---@return true? ok, string? message, string? code
function Udp:writable(seconds) end

--- Joins a multicast group.
---@param group string
---@param interface? string|integer a name, an index, or for IPv4 a local address
---@return true? ok, string? message, string? code
function Udp:join(group, interface) end

--- Leaves a multicast group.
---@param group string
---@param interface? string|integer a name, an index, or for IPv4 a local address
---@return true? ok, string? message, string? code
function Udp:leave(group, interface) end

--- Chooses where multicasts are sent.
---@param interface? string|integer a name, an index, or for IPv4 a local address
---@return true? ok, string? message, string? code
function Udp:set_multicast_interface(interface) end

--- Returns the host and port that it is connected to, or the path.
---@return string host nil on a failure
---@return integer port absent for a path; on a failure, the message
---@return string? code
function Udp:peer() end

--- Returns the fd, which stays the socket's.
---@return integer? fd, string? message, string? code
function Udp:fileno() end

--- Closes the socket. Waiting and later calls fail with "ECLOSED".
---@return true
function Udp:close() end

---@class wakeful.UdpOptions: wakeful.BufferOptions, wakeful.BindOptions
---@field broadcast? boolean
---@field reuse_address? boolean

wk.udp = {}

--- Makes a UDP socket and binds it.
---@param host string as for wk.tcp.listen
---@param port integer
---@param options? wakeful.UdpOptions
---@return wakeful.Udp? socket, string? message, string? code
function wk.udp.bind(host, port, options) end

--- A socket that is not bound yet.
---@param family? "ipv4"|"ipv6" "ipv4" by default
---@return wakeful.Udp? socket, string? message, string? code
function wk.udp.socket(family) end

wk.dns = {}

--- Looks up the numeric addresses of `host`, best first. Fails with "EDNS".
---@async
---@param host string
---@param family? "any"|"ipv4"|"ipv6"
---@return string[]? addresses, string? message, string? code
function wk.dns.resolve(host, family) end

--- Looks up the name of a numeric address.
---@async
---@param address string
---@return string? name, string? message, string? code
function wk.dns.reverse(address) end

--- Looks up the canonical name of `host`.
---@async
---@param host string
---@return string? name, string? message, string? code
function wk.dns.canonical(host) end

--- Looks up the port of a service.
---@async
---@param service string such as "http"
---@return integer? port, string? message, string? code
function wk.dns.port(service) end

--- Returns the port's digits if it has no name.
---@async
---@param port integer
---@return string? name, string? message, string? code
function wk.dns.service(port) end

--- Returns this machine's name.
---@return string? name, string? message, string? code
function wk.dns.hostname() end

wk.hash = {}

--- Hashes `data` with one of OpenSSL's algorithms.
---@param algorithm string such as "sha256"
---@param data string
---@return string? bytes, string? message, string? code
function wk.hash.digest(algorithm, data) end

--- Computes the HMAC of `data` under `key`.
---@param algorithm string
---@param key string
---@param data string
---@return string? bytes, string? message, string? code
function wk.hash.hmac(algorithm, key, data) end

---@class wakeful.TlsContext

---@class wakeful.TlsInfo
---@field version string
---@field cipher string
---@field cipher_description string
---@field bits integer
---@field verified boolean whether the peer's certificate passed
---@field verify_error? string if not, why
---@field protocol? string what ALPN chose
---@field server_name? string what the client asked for
---@field peer? string the subject of its certificate
---@field finished? string
---@field peer_finished? string

---@class wakeful.Certificate
---@field der string
---@field pem string
---@field subject string such as "/O=Example/CN=example.org"
---@field issuer string
---@field subject_parts { oid: string, name: string, value: string }[]
---@field issuer_parts { oid: string, name: string, value: string }[]
---@field dns_names string[]
---@field ip_addresses string[]
---@field not_before integer seconds since 1970
---@field not_after integer
---@field serial string hexadecimal
---@field signature string such as "RSA-SHA256"
---@field public_key string PEM
---@field key_type string
---@field key_bits integer

---@class wakeful.TlsOptions
---@field certificate? string a PEM file, or PEM text
---@field key? string likewise; by default it is with the certificate
---@field password? string of an encrypted key
---@field ca? string the authorities to trust, as a PEM file or PEM text
---@field ca_directory? string
---@field depth? integer the most intermediate certificates
---@field alpn? string[]
---@field min_version? "1.2"|"1.3"
---@field max_version? "1.2"|"1.3"
---@field ciphers? string
---@field ciphersuites? string
---@field groups? string
---@field allow_truncation? boolean

---@class wakeful.TlsClientOptions: wakeful.TlsOptions
---@field verify? boolean|"report" true by default

---@class wakeful.TlsServerOptions: wakeful.TlsOptions
---@field verify? boolean|"optional"|"report" by default, whether it has authorities
---@field certificates? { certificate: string, key: string? }[] more, chosen by SNI

---@class wakeful.TlsConnectOptions: wakeful.TlsClientOptions
---@field context? wakeful.TlsContext in place of the options of a new one
---@field server_name? string the name to verify, if it is not `host`
---@field socket? wakeful.ConnectOptions

wk.tls = {}

--- False in a build without OpenSSL.
---@type boolean
wk.tls.supported = true

--- Connects and secures the connection. By default it checks the certificate and the name.
---@async
---@param host string
---@param port integer
---@param options? wakeful.TlsConnectOptions
---@return wakeful.Stream? stream, string? message, string? code
function wk.tls.connect(host, port, options) end

--- Makes a context for any number of clients. It blocks while it reads files.
---@param options? wakeful.TlsClientOptions
---@return wakeful.TlsContext? context, string? message, string? code
function wk.tls.client(options) end

--- Makes a context for a server's connections. It blocks while it reads files.
---@param options wakeful.TlsServerOptions
---@return wakeful.TlsContext? context, string? message, string? code
function wk.tls.server(options) end

--- Describes a certificate.
---@param encoded string PEM or DER
---@return wakeful.Certificate? certificate, string? message, string? code
function wk.tls.certificate(encoded) end

return wk

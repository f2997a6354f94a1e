"""The servers that Lua's network libraries are tried against. All listen on loopback."""

import base64
import contextlib
import hashlib
import http.server
import socket
import socketserver
import ssl
import struct
import subprocess
import threading
import time


def make_certificates(folder):
    """ca.pem signs localhost.pem and client.pem. stranger.pem signs itself."""

    def make(name, subject, *more):
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-keyout", f"{name}.key"]
        command = ["openssl", "req", "-x509", "-nodes", *key, "-subj", subject, *more]
        subprocess.run(
            [*command, "-out", f"{name}.pem"], cwd=folder, check=True, capture_output=True
        )

    signed = ["-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"]
    local = ["-addext", "subjectAltName=DNS:localhost"]
    make("ca", "/CN=Test authority")
    make("localhost", "/O=Tests/CN=localhost", *signed, *local)
    make("client", "/CN=client", *signed)
    make("stranger", "/CN=localhost", *local)


def tls_context(folder, name="localhost"):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / f"{name}.pem", folder / f"{name}.key")
    return context


class Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, handler, folder, secure):
        super().__init__(("127.0.0.1", 0), handler)
        self.folder, self.port = folder, self.server_address[1]
        self.context = tls_context(folder) if secure else None
        self.seen = []

    def finish_request(self, request, address):
        # Clients refuse the certificate, and hang up halfway, on purpose.
        with contextlib.suppress(OSError):
            request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if self.context:
                request = self.context.wrap_socket(request, server_side=True)
            with request:
                super().finish_request(request, address)


@contextlib.contextmanager
def serving(handler, folder, secure=False):
    with Server(handler, folder, secure) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.shutdown()


class Puppet(socketserver.StreamRequestHandler):
    """Each line names a method, with its argument in base64. So is the answer, once it is done."""

    def handle(self):
        self.peers, self.afterwards = [], None
        with socket.create_server(("127.0.0.1", 0)) as self.listener:
            for line in self.rfile:
                command, _, argument = line.decode().partition(" ")
                answer = getattr(self, f"do_{command}")(base64.b64decode(argument))
                self.wfile.write(base64.b64encode(answer or b"") + b"\n")
                if self.afterwards:
                    self.afterwards, action = None, self.afterwards
                    with contextlib.suppress(OSError):
                        action()
        for peer in self.peers:
            peer.close()

    def do_listen(self, _):
        return b"%d" % self.listener.getsockname()[1]

    def do_stop_listening(self, _):
        self.listener.close()

    def do_accept(self, _):
        self.peers.append(self.listener.accept()[0])
        self.peers[-1].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def do_tls(self, _, name="localhost"):
        def shake_hands():
            context = tls_context(self.server.folder, name)
            self.peers[-1] = context.wrap_socket(self.peers[-1], server_side=True)

        self.afterwards = shake_hands

    def do_tls_as_stranger(self, _):
        self.do_tls(_, "stranger")

    def do_send(self, data):
        self.peers[-1].sendall(data)

    def do_drip(self, data):
        def drip():
            for start in range(0, len(data), 3):
                time.sleep(0.001)
                self.do_send(data[start : start + 3])

        self.afterwards = drip

    def do_receive(self, count):
        with self.peers[-1].makefile("rb") as file:
            return file.read(int(count))

    def do_close(self, _):
        self.peers[-1].close()

    def do_reset(self, _):
        self.peers[-1].setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.peers[-1].close()

    def do_echo_datagrams(self, _):
        echo = socket.socket(type=socket.SOCK_DGRAM)
        echo.bind(("127.0.0.1", 0))
        self.peers.insert(0, echo)

        def serve():
            for _ in range(5):
                echo.sendto(*echo.recvfrom(65536))

        threading.Thread(target=serve, daemon=True).start()
        return b"%d" % echo.getsockname()[1]


class Web(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    CROWD = 8

    def log_message(self, *_):
        pass

    def reply(self, body, status=200, **headers):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def do_POST(self):
        self.reply(self.rfile.read(int(self.headers["Content-Length"])).upper())

    def do_GET(self):
        self.server.seen.append(self.path)
        match self.path:
            case "/together":  # answered only once the whole crowd is waiting
                vars(self.server).setdefault("crowd", threading.Barrier(self.CROWD)).wait()
                self.reply(b"together")
            case "/moved":
                self.reply(b"", 302, Location="/")
            case "/chunked":
                self.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
                self.wfile.write(b"3\r\none\r\n4\r\n two\r\n0\r\n\r\n")
            case "/cut":  # no length, and no close_notify
                self.close_connection = True
                self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\nhalf")
            case "/never":
                self.close_connection = True
                self.rfile.read()
            case "/socket":
                self.echo_frames()
            case "/":
                self.reply(b'<a href="/flaky"></a> <a href="missing#top"></a> <a href="/"></a>')
            case "/flaky" if self.server.seen.count("/flaky") < 3:
                self.reply(b"", 503)
            case "/flaky":
                self.reply(b'<a href="chunked"></a> <a href="mailto:nobody"></a>')
            case _:
                self.reply(b"", 404)

    def echo_frames(self):
        key = self.headers["Sec-WebSocket-Key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
        accept = base64.b64encode(hashlib.sha1(key.encode()).digest()).decode()
        self.reply(b"", 101, Upgrade="websocket", **{"Sec-WebSocket-Accept": accept})
        while heading := self.rfile.read(2):
            size = heading[1] & 127
            long_size = self.rfile.read(2 if size == 126 else 0)
            mask = self.rfile.read(4)
            masked = self.rfile.read(int.from_bytes(long_size) or size)
            payload = bytes(byte ^ mask[index % 4] for index, byte in enumerate(masked))
            kind = 0x8A if heading[0] == 0x89 else heading[0]  # a ping gets a pong
            self.wfile.write(bytes([kind, size]) + long_size + payload)


class Mail(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 ready\r\n")
        for line in self.rfile:
            if line == b"DATA\r\n":
                self.wfile.write(b"354 go on\r\n")
                self.server.seen.append(b"".join(iter(self.rfile.readline, b".\r\n")))
            self.wfile.write(b"221 bye\r\n" if line == b"QUIT\r\n" else b"250 fine\r\n")


@contextlib.contextmanager
def redis(folder):
    """Gives its port, which is held meanwhile so that nothing else is given it."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        port = holder.getsockname()[1]
        command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
            try:
                assert any("Ready to accept" in line for line in server.stdout)
                yield port
            finally:
                server.kill()

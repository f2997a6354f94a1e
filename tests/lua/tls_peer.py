"""The other end of a TLS connection, for tls_spec.lua. It runs in the certificates' directory."""

import socket
import ssl
import sys


def serve(identity, ending):
    """Answers one line with what was negotiated, and then ends cleanly or cuts the connection."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(f"{identity}.pem", f"{identity}.key")
    context.set_alpn_protocols(["h2"])
    names = []
    context.sni_callback = lambda _connection, name, _context: names.append(name)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        print(listener.getsockname()[1], flush=True)
        with context.wrap_socket(listener.accept()[0], server_side=True) as connection:
            line = connection.makefile().readline().strip()
            connection.sendall(f"{line} {names[0]} {connection.selected_alpn_protocol()}".encode())
            if ending == "clean":
                connection.unwrap()


def ask(port, name, ending):
    """Sends a request, and prints the reply."""
    context = ssl.create_default_context(cafile="authority.pem")
    context.set_alpn_protocols(["http/1.1", "h2"])
    plain = socket.create_connection(("127.0.0.1", int(port)))
    with context.wrap_socket(plain, server_hostname=name, suppress_ragged_eofs=False) as connection:
        connection.sendall(b"request\n")
        reply = connection.makefile()
        print(reply.read() if ending == "clean" else reply.readline(), end="")


if __name__ == "__main__":
    {"serve": serve, "ask": ask}[sys.argv[1]](*sys.argv[2:])

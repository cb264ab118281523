"""Any HTTPS host on loopback: a model server with an authority of its own, behind the user's own proxy."""

import contextlib
import select
import socket
import socketserver
import threading

from evalgate.replay.proxy.authority import Authority
from tests.helpers.model_server import ModelServer

HOSTS = [".com", ".ai", ".co", ".example", "localhost"]


class _Tunnel(socketserver.StreamRequestHandler):
    rbufsize = 0

    def handle(self):
        address = self.rfile.readline().split()[1].decode()
        head = b"".join(iter(self.rfile.readline, b"\r\n")).decode()
        self.server.owner.tunnels.append((address, head))
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        with (
            socket.create_connection(("127.0.0.1", self.server.owner.port)) as server,
            contextlib.suppress(OSError),
        ):
            other = {server: self.connection, self.connection: server}
            while data := (ready := select.select(other, [], [])[0][0]).recv(65536):
                other[ready].sendall(data)


class Internet(ModelServer):
    """`variables` lead there, and trust it. `tunnels` has each CONNECT that the user's proxy has got."""

    def __init__(self, folder):
        super().__init__()
        self.authority, self.tunnels, self.port = Authority(HOSTS), [], self._listener.server_port
        self.forger = Authority(HOSTS)  # It vouches for the hosts that start with "forged".
        context = self.authority.context_for("localhost")
        context.sni_callback = self._choose_certificate
        self._listener.socket = context.wrap_socket(
            self._listener.socket, server_side=True, do_handshake_on_connect=False
        )
        self._proxy = socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Tunnel)
        self._proxy.owner, self._proxy.daemon_threads = self, True
        self.trust = folder / "authority.pem"
        self.trust.write_text(self.authority.certificate)
        self.variables = {"HTTPS_PROXY": f"http://me:mine@127.0.0.1:{self._proxy.server_address[1]}"}
        self.variables |= dict.fromkeys(
            ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"), str(self.trust)
        )

    def _choose_certificate(self, connection, host, _):
        connection.context = (self.forger if host.startswith("forged") else self.authority).context_for(host)

    def __enter__(self):
        threading.Thread(target=self._proxy.serve_forever, args=(0.02,), daemon=True).start()
        return super().__enter__()

    def __exit__(self, *_):
        self._proxy.shutdown()
        self._proxy.server_close()
        super().__exit__()

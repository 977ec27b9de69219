"""A TCP load balancer whose choice a test can foresee: the first of its relays that takes the connection."""

import socket
import socketserver
import threading
from contextlib import contextmanager, suppress


def _copy(source, target):
    with suppress(OSError):
        while chunk := source.recv(65536):
            target.sendall(chunk)
    with suppress(OSError):
        target.shutdown(socket.SHUT_RDWR)


@contextmanager
def balancer(urls):
    """Yield its address."""

    class Forward(socketserver.BaseRequestHandler):
        def handle(self):
            for url in urls:
                with suppress(OSError), socket.create_connection(("127.0.0.1", url.rpartition(":")[2])) as relay:
                    for end in (relay, self.request):
                        end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=_copy, args=(relay, self.request), daemon=True).start()
                    _copy(self.request, relay)
                    return

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Forward) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()

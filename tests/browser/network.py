"""A phone's unreliable network: a loopback proxy in front of a relay."""

import math
import socket
import threading
from contextlib import ExitStack, suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer
from urllib.parse import urlsplit


class Network(ThreadingTCPServer):
    """Only WebSockets suffer, so that the page itself can always be reloaded."""

    daemon_threads = True
    request_queue_size = 64

    def __init__(self, relay):
        super().__init__(("127.0.0.1", 0), _Line)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.relay = ("127.0.0.1", urlsplit(relay).port)
        self.files = self.relay
        """Where the app's files come from."""
        self.lines = set()
        self.down = False
        self.allowance = math.inf
        """How many more bytes the phone can send before it is cut off, once."""
        threading.Thread(target=self.serve_forever, kwargs={"poll_interval": 0.02}, daemon=True).start()

    def __exit__(self, *exception):
        self.cut()
        self.shutdown()
        self.server_close()

    def cut(self):
        """Drop every connection, and let no new one through until `mend`."""
        self.down = True
        for line in list(self.lines):
            line.hang_up()

    def spend(self, count):
        self.allowance -= count
        if self.allowance < 0:
            self.allowance = math.inf
            self.cut()

    def mend(self):
        self.down = False

    def lose_answers(self):
        """On the connections that are open now, requests still arrive and nothing comes back, not even a close."""
        for line in list(self.lines):
            line.deaf = True


class _Line(BaseRequestHandler):
    deaf = False

    def handle(self):
        with suppress(OSError), ExitStack() as stack:
            head = self.request.recv(65536)
            is_line = b"/v1/connect/" in head
            relay = stack.enter_context(socket.create_connection(self.server.relay if is_line else self.server.files))
            if is_line:
                self.server.lines.add(self)
                if self.server.down:
                    return
            relay.sendall(head)
            threading.Thread(target=self._carry_answers, args=(relay,), daemon=True).start()
            while data := self.request.recv(65536):
                relay.sendall(data)
                self.server.spend(len(data))
            relay.shutdown(socket.SHUT_RDWR)

    def finish(self):
        self.server.lines.discard(self)

    def hang_up(self):
        with suppress(OSError):
            self.request.shutdown(socket.SHUT_RDWR)

    def _carry_answers(self, relay):
        with suppress(OSError):
            while data := relay.recv(65536):
                if not self.deaf:
                    self.request.sendall(data)
        if not self.deaf:
            self.hang_up()

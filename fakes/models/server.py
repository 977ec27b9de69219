"""The HTTP server: it records each model call and streams the scripted answer."""

import json
import threading
from collections.abc import Iterator
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Self

from fakes.models import anthropic, completions, gemini, openai, script
from fakes.models.plan import Plan
from fakes.models.request import ModelRequest
from fakes.wire import Json, encode

APIS = {"/v1/messages": anthropic, "/v1/responses": openai, "/v1/chat/completions": completions}


class ModelServer(ThreadingHTTPServer):
    """Serves on a free loopback port for the length of a `with` block."""

    request_queue_size = 128  # Many agents may start a turn at once.

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests: list[ModelRequest] = []
        self.plan: Plan | None = None
        self._changed = threading.Condition()
        self._released: set[str] = set()
        self._closed = False

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, kwargs={"poll_interval": 0.02}, daemon=True).start()
        return self

    def __exit__(self, *exc_info: object) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        self.shutdown()
        self.server_close()

    def wait_for(self, text: str, timeout: float = 30) -> ModelRequest:
        """Return the first request whose prompt holds `text`, waiting for it if need be."""
        with self._changed:
            found = self._changed.wait_for(lambda: next((r for r in self.requests if text in r.prompt), None), timeout)
        if found is None:
            raise TimeoutError(f"No prompt held {text!r}. The model saw {[r.prompt[:80] for r in self.requests]}.")
        return found

    def release(self, key: str) -> None:
        """Let every answer held by `HOLD: key` go on, now and in future."""
        with self._changed:
            self._released.add(key)
            self._changed.notify_all()

    def _record(self, request: ModelRequest) -> None:
        with self._changed:
            self.requests.append(request)
            self._changed.notify_all()

    def _hold(self, key: str) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._closed or key in self._released)


class _Handler(BaseHTTPRequestHandler):
    server: ModelServer
    disable_nagle_algorithm = True

    def log_message(self, format: str, *args: object) -> None:
        pass

    def handle(self) -> None:
        with suppress(ConnectionError):  # An interrupted harness hangs up.
            super().handle()

    def end_headers(self) -> None:
        for name, value in self.server.plan.headers().items() if self.server.plan else ():
            self.send_header(name, str(value))
        super().end_headers()

    def do_GET(self) -> None:
        if self.server.plan and (limits := self.server.plan.asked_at(self.path)):
            self._send_json(200, limits)
        else:
            self.send_error(404)

    def do_CONNECT(self) -> None:
        """As a harness's HTTPS proxy, it answers for the host that was meant. Nothing is passed on."""
        if not (self.server.plan and self.server.plan.tls):
            return self.send_error(403)
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        with suppress(OSError), self.server.plan.tls.wrap_socket(self.connection, server_side=True) as tunnel:
            _Handler(tunnel, self.client_address, self.server)
        self.close_connection = True
        return None

    def do_POST(self) -> None:
        length = int(self.headers.get("content-length", 0))
        body = self.rfile.read(length)
        if len(body) < length:
            return
        named = gemini.PATH.match(self.path)
        api = gemini if named else APIS.get(self.path.partition("?")[0])
        if api is None:
            self._send_json(404, {"error": {"type": "not_found_error", "message": self.path}})
            return
        request = api.read(json.loads(body) | (named.groupdict() if named else {}), self.headers)
        if named and named["method"] != "streamGenerateContent":
            self._send_json(200, gemini.side_reply())
            return
        if completions.asks_for_title(request):
            self._stream(api.events(request, script.Answer(completions.TITLE)), None)
            return
        if not (named or request.body.get("stream")):
            self._send_json(200, anthropic.probe_reply(request.model))
            return
        self.server._record(request)
        answer = script.answer(request, api.translate)
        if self.server.plan and self.server.plan.is_used_up:
            answer.status = 429
        if answer.status == 200:
            self._stream(api.events(request, answer), answer.hold)
        else:
            self._send_json(answer.status, api.failure(answer.status))

    def _send_json(self, status: int, body: Json) -> None:
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("x-should-retry", "false")  # Claude Code would otherwise back off for minutes.
        self.end_headers()
        self.wfile.write(encode(body))

    def _stream(self, events: Iterator[Json], hold: str | None) -> None:
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        for event in events:
            name = b"event: %s\n" % event["type"].encode() if "type" in event else b""
            self.wfile.write(b"%sdata: %s\n" % (name, encode(event)))
            if hold is not None and not event.keys().isdisjoint(("delta", "choices", "candidates")):
                self.server._hold(hold)

"""Serves the phone app from a fixed table, so that no request can name any other file."""

import gzip
from functools import cache
from http import HTTPStatus
from pathlib import Path
from typing import Self

from websockets.datastructures import Headers
from websockets.http11 import Request, Response

BUNDLE = Path(__file__).parents[1] / "web" / "bundle"

CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data: blob:; "
    # Any WebSocket: one app pairs with computers on several relays.
    "connect-src 'self' ws: wss:; manifest-src 'self'; worker-src 'self'; media-src 'self' blob:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_SAFETY_HEADERS = {
    "Content-Security-Policy": CONTENT_SECURITY_POLICY,
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Connection": "close",
}
_CONTENT_TYPES = {
    ".css": "text/css; charset=utf-8",
    ".html": "text/html; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".png": "image/png",
    ".svg": "image/svg+xml",
    ".txt": "text/plain; charset=utf-8",
    ".webmanifest": "application/manifest+json",
}


class AppFiles:
    def __init__(self) -> None:
        files = (file for file in BUNDLE.rglob("*") if file.suffix in _CONTENT_TYPES)
        self._files = {f"/{file.relative_to(BUNDLE).as_posix()}": str(file) for file in files}

    def read_ahead(self) -> Self:
        """For a process whose files an upgrade may replace. A node runs from a copy, and saves the memory."""
        for file in self._files.values():
            _compressed(file)
        return self

    def response_for(self, request: Request) -> Response:
        path = request.path.partition("?")[0]
        file = self._files.get("/index.html" if path == "/" else path)
        if file is None:
            return _response(HTTPStatus.NOT_FOUND, b"Not found.\n", {"Content-Type": _CONTENT_TYPES[".txt"]})
        headers = {
            "Content-Type": _CONTENT_TYPES[Path(file).suffix],
            # An asset's name holds a hash of its content.
            "Cache-Control": "public, max-age=31536000, immutable" if path.startswith("/assets/") else "no-cache",
            "Vary": "Accept-Encoding",
        }
        if "gzip" in ",".join(request.headers.get_all("Accept-Encoding")):
            return _response(HTTPStatus.OK, _compressed(file), headers | {"Content-Encoding": "gzip"})
        return _response(HTTPStatus.OK, gzip.decompress(_compressed(file)), headers)


@cache
def _compressed(file: str) -> bytes:
    return gzip.compress(Path(file).read_bytes(), 6)


def _response(status: HTTPStatus, body: bytes, headers: dict[str, str]) -> Response:
    return Response(
        status, status.phrase, Headers(_SAFETY_HEADERS | headers | {"Content-Length": str(len(body))}), body
    )

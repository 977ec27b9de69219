"""The app-server's framing: JSON-RPC without the `jsonrpc` field."""

import asyncio
import itertools
from collections.abc import Callable

from fakes import runtime
from fakes.wire import Json, now_ms, parse_lines

INVALID_REQUEST = -32600  # Codex gives every error this code.

_request_ids = itertools.count()
_answers: dict[int, asyncio.Future[Json]] = {}


class Refused(Exception):
    """Becomes the error reply to the request being handled."""


async def serve(handle: Callable[[str, Json], Json]) -> None:
    async for line in runtime.input_lines():
        match parse_lines(line):
            case [{"id": request_id, "method": method} as request]:
                try:
                    runtime.emit({"id": request_id, "result": handle(method, request.get("params") or {})})
                except Refused as refusal:
                    runtime.emit({"id": request_id, "error": {"code": INVALID_REQUEST, "message": str(refusal)}})
            case [{"id": request_id} as reply] if request_id in _answers and not _answers[request_id].done():
                _answers[request_id].set_result(reply.get("result") or {})
        await asyncio.sleep(0)  # A turn must have begun before the next line can interrupt it.


def notify(method: str, **params: object) -> None:
    runtime.emit({"method": method, "params": params, "emittedAtMs": now_ms()})


def notify_soon(method: str, **params: object) -> None:
    """Notify once the current step is over: after the reply to a request, or after the end of a turn."""
    asyncio.get_running_loop().call_soon(lambda: notify(method, **params))


async def ask(method: str, params: Json) -> Json:
    """Return the client's result, which is empty if it replied with an error."""
    request_id = next(_request_ids)
    _answers[request_id] = asyncio.get_running_loop().create_future()
    runtime.emit({"id": request_id, "method": method, "params": params})
    resolved = {"threadId": params["threadId"], "requestId": request_id}
    try:
        result = await _answers[request_id]
    except asyncio.CancelledError:
        notify_soon("serverRequest/resolved", **resolved)
        raise
    finally:
        del _answers[request_id]
    notify("serverRequest/resolved", **resolved)
    return result

"""JSON-RPC 2.0 framing."""

import itertools
import re
from dataclasses import dataclass
from typing import Any

import msgspec
from msgspec import UNSET, UnsetType

from relay_protocol.errors import ErrorCode, RelayError

MAX_MESSAGE_BYTES = 16 * 2**20
MAX_BATCH_LENGTH = 100
MAX_NESTING = 32
MAX_VALUES = 10_000
_STRUCTURE = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|[][{},]', re.DOTALL)

Id = str | int | float | None
Json = dict[str, Any]


@dataclass(frozen=True)
class Request:
    method: str
    params: Json | list[Any]
    id: Id | UnsetType
    """Unset in a notification, which gets no answer. Null is an id like any other."""


@dataclass(frozen=True)
class Malformed:
    """Something that is not a request. It is answered even if it has no id."""

    error: RelayError
    id: Id = None


def parse(data: bytes) -> Request | Malformed | list[Request | Malformed]:
    """Read one message from a client. A list is a batch."""
    if excess := _excess_in(data):
        return _invalid(excess)
    try:
        value = msgspec.json.decode(data)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        return Malformed(RelayError(ErrorCode.PARSE_ERROR, f"The message is not valid JSON: {error}."))
    if not isinstance(value, list):
        return _parse_request(value)
    if not 0 < len(value) <= MAX_BATCH_LENGTH:
        return _invalid(f"A batch holds 1 to {MAX_BATCH_LENGTH} requests.")
    return [_parse_request(member) for member in value]


def _excess_in(data: bytes) -> str | None:
    """Look before decoding: 16 MiB of tiny values would take seconds, and many times the memory."""
    if data.count(b"[") + data.count(b"{") <= MAX_NESTING and data.count(b",") < MAX_VALUES:
        return None
    depth = values = 0
    # A value is at most a key, a string and a comma, so text with more tokens than that is no JSON.
    for token in itertools.islice(_STRUCTURE.finditer(data), 4 * MAX_VALUES):
        first = data[token.start()]
        depth += (first in b"[{") - (first in b"]}")
        values += first in b",[{"
        if depth > MAX_NESTING:
            return f"A message is nested at most {MAX_NESTING} deep."
        if values >= MAX_VALUES:
            return f"A message holds at most {MAX_VALUES:,} values."
    return None


def _parse_request(value: object) -> Request | Malformed:
    if not isinstance(value, dict):
        return _invalid("A request is a JSON object.")
    id = value.get("id")
    if isinstance(id, bool | list | dict):
        return _invalid("`id` is a string, a number or null.")
    if value.get("jsonrpc") != "2.0":
        return _invalid('`jsonrpc` must be "2.0".', id)
    if not isinstance(value.get("method"), str):
        return _invalid("`method` must be a string.", id)
    params = value.get("params", {})
    if not isinstance(params, dict | list):
        return _invalid("`params` is an object, an array or left out.", id)
    return Request(value["method"], params, id if "id" in value else UNSET)


def _invalid(message: str, id: Id = None) -> Malformed:
    return Malformed(RelayError(ErrorCode.INVALID_REQUEST, message), id)


def request(id: Id, method: str, params: object) -> Json:
    return {"jsonrpc": "2.0", "id": id, "method": method, "params": params}


def notification(method: str, params: object) -> Json:
    return {"jsonrpc": "2.0", "method": method, "params": params}


def success(id: Id, result: object) -> Json:
    return {"jsonrpc": "2.0", "id": id, "result": result}


def failure(id: Id, error: RelayError) -> Json:
    data = {"code": error.code, **error.data}
    body = {"code": ErrorCode(error.code).number, "message": error.message, "data": data}
    return {"jsonrpc": "2.0", "id": id, "error": body}


def result_of(response: Json) -> Any:
    """Return a response's result, or raise its error."""
    if "error" not in response:
        return response["result"]
    error = response["error"]
    data = dict(error.get("data") or {})
    standard = next((code for code in ErrorCode if code.number == error["code"]), ErrorCode.INTERNAL_ERROR)
    raise RelayError(data.pop("code", standard), error["message"], **data)

"""Every way a request can fail: a name for programs, a stable number, and a sentence for people."""

from enum import StrEnum
from typing import Any, Self


class ErrorCode(StrEnum):
    """The value of `data.code` in a JSON-RPC error."""

    number: int

    def __new__(cls, name: str, number: int = 0) -> Self:
        code = str.__new__(cls, name)
        code._value_ = name
        code.number = number
        return code

    PARSE_ERROR = "parse_error", -32700
    INVALID_REQUEST = "invalid_request", -32600
    METHOD_NOT_FOUND = "method_not_found", -32601
    INVALID_INPUT = "invalid_input", -32602
    INTERNAL_ERROR = "internal_error", -32603

    SPAWN_INVALID_INPUT = "spawn_invalid_input", -32602
    SPAWN_FORK_REFUSED = "spawn_fork_refused", 1001
    SPAWN_FORK_UNSUPPORTED = "spawn_fork_unsupported", 1002
    SPAWN_FORK_NOT_FOUND = "spawn_fork_not_found", 1003
    SPAWN_FORK_UNAVAILABLE = "spawn_fork_unavailable", 1004
    SPAWN_AGENT_NAME_IN_USE = "spawn_agent_name_in_use", 1005
    SPAWN_CAPACITY_EXCEEDED = "spawn_capacity_exceeded", 1006
    SPAWN_FAILED = "spawn_failed", 1007

    REFUSED = "refused", 1101
    NOT_FOUND = "not_found", 1102
    UNAVAILABLE = "unavailable", 1103
    HARNESS_FAILED = "harness_failed", 1104
    PAIRING_FAILED = "pairing_failed", 1105
    LIMIT_EXCEEDED = "limit_exceeded", 1106
    STORAGE_FAILED = "storage_failed", 1107
    MERGE_CONFLICT = "merge_conflict", 1108
    NEEDS_CONFIRMATION = "needs_confirmation", 1109

    # Raised on the caller's own side; a node never sends these.
    UNREACHABLE = "unreachable", 1201
    NOT_PAIRED = "not_paired", 1202
    CANNOT_START = "cannot_start", 1203


class RelayError(Exception):
    """A failure that says what happened and what to do next.

    `code` is an `ErrorCode`, or a plain string when a newer node sent one that this version does not know.
    """

    def __init__(self, code: str, message: str, /, **data: Any) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.data = data

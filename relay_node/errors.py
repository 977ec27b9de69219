"""The refusals that many parts make, and the error inside a group."""

from typing import TypeVar, cast

from relay_protocol import ErrorCode, RelayError

E = TypeVar("E", bound=BaseException)


def invalid(message: str, **data: object) -> RelayError:
    """The request is wrong."""
    return RelayError(ErrorCode.INVALID_INPUT, message, **data)


def unavailable(reason: str, message: str, **data: object) -> RelayError:
    """The request is right, but cannot be met as things are. `reason` is for programs."""
    return RelayError(ErrorCode.UNAVAILABLE, message, reason=reason, **data)


def just_removed(name: str) -> RelayError:
    return RelayError(ErrorCode.NOT_FOUND, f"{name} has just been removed.")


def first_in(error: E) -> E:
    """A task group wraps what its tasks raise."""
    return first_in(cast(E, error.exceptions[0])) if isinstance(error, BaseExceptionGroup) else error

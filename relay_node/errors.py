"""The two refusals that every part makes, in short."""

from relay_protocol import ErrorCode, RelayError


def invalid(message: str, **data: object) -> RelayError:
    """The request is wrong."""
    return RelayError(ErrorCode.INVALID_INPUT, message, **data)


def unavailable(reason: str, message: str, **data: object) -> RelayError:
    """The request is right, but cannot be met as things are. `reason` is for programs."""
    return RelayError(ErrorCode.UNAVAILABLE, message, reason=reason, **data)

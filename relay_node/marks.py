"""A mark stands for what a person was shown, so that their word cannot count for anything else."""

import hashlib

from relay_protocol import ErrorCode, RelayError


def mark_of(shown: object) -> str:
    """All that matters of it must be in its `repr`. A merge that waits is stored with its mark."""
    return hashlib.sha256(repr(shown).encode()).hexdigest()[:32]


def check_mark(given: str | None, now: str | None, preview: object, done: str) -> None:
    """With no mark `given`, the caller takes things as they are."""
    if given is not None and given != now:
        message = f"Things have changed since that preview, so nothing was {done}. Look at it again."
        raise RelayError(ErrorCode.NEEDS_CONFIRMATION, message, reason="changed", preview=preview)

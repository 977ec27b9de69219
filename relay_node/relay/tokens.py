"""The tokens with which nodes may register. No message here quotes one."""

import hashlib
import hmac
import re
from collections.abc import Sequence
from pathlib import Path

from relay_node.relay.renewable import Renewable
from relay_protocol import ErrorCode, RelayError

_TOKEN = re.compile(r"[!-~]{16,500}")
_ADVICE = "`openssl rand -hex 32` makes one"


class Tokens:
    def __init__(self, file: Path) -> None:
        self._digests = Renewable(_read, file)

    def accept(self, authorization: Sequence[str]) -> bool:
        """Judge a request by the values of its Authorization header."""
        scheme, _, token = ",".join(authorization).partition(" ")
        shown = _digest(token.strip())
        return scheme.lower() == "bearer" and any(hmac.compare_digest(shown, each) for each in self._digests.current())


def _read(file: Path) -> list[bytes]:
    try:
        text = file.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        # Not even the path: it may be the token itself, given by mistake.
        raise _unusable(f"{error.strerror}. Give the path of a file that this user can read") from None
    digests = []
    for number, line in enumerate(map(str.strip, text.splitlines()), start=1):
        if line and not line.startswith("#"):
            if not _TOKEN.fullmatch(line):
                raise _unusable(f"line {number} is not 16 to 500 ASCII characters without spaces. {_ADVICE}")
            digests.append(_digest(line))
    if not digests:
        raise _unusable(f"it holds no token. Put one on each line; {_ADVICE}")
    return digests


def _digest(token: str) -> bytes:
    """Of one length, so that the time a comparison takes says nothing."""
    return hashlib.sha256(token.encode(errors="replace")).digest()


def _unusable(why: str) -> RelayError:
    return RelayError(ErrorCode.CANNOT_START, f"Cannot use --token-file: {why}.")

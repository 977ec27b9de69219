"""Pairing links: `<relay>/#pair=<node key>.<token>`. Browsers never send a fragment, so no relay sees the token."""

import re
from dataclasses import dataclass, field
from typing import Self

from relay_protocol.errors import ErrorCode, RelayError
from relay_protocol.keys import KEY_PATTERN, key_from_text, key_to_text
from relay_protocol.routing import relay_url

_LINK = re.compile(rf"(?P<relay>[^#]+)#pair=(?P<key>{KEY_PATTERN})\.(?P<token>[A-Za-z0-9_-]{{22}})")
TOKEN_BYTES = 16


@dataclass(frozen=True)
class PairingLink:
    relay: str
    node_key: bytes
    token: str = field(repr=False)

    @classmethod
    def parse(cls, text: str) -> Self:
        # Terminals wrap long lines, and chat apps put links in brackets.
        match = _LINK.fullmatch("".join(text.split()).strip("<>\"'"))
        try:
            if match:
                return cls(relay_url(match["relay"]), key_from_text(match["key"]), match["token"])
        except ValueError:
            pass
        raise RelayError(
            ErrorCode.INVALID_INPUT,
            "That is not a whole pairing link. Run `relay-node pair` on the computer and copy all of the link.",
        )

    def format(self) -> str:
        return f"{self.relay}/#pair={key_to_text(self.node_key)}.{self.token}"

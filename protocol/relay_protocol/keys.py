"""X25519 keys. A node's public key, as text, is its address."""

import base64
import re
from dataclasses import dataclass, field
from typing import Self

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

KEY_PATTERN = r"[A-Za-z0-9_-]{43}"


def key_to_text(key: bytes) -> str:
    return base64.urlsafe_b64encode(key).rstrip(b"=").decode()


def key_from_text(text: str) -> bytes:
    if not re.fullmatch(KEY_PATTERN, text):
        raise ValueError("a key is 43 characters of base64url")
    return base64.urlsafe_b64decode(text + "=")


@dataclass(frozen=True)
class KeyPair:
    private: bytes = field(repr=False)
    public: bytes

    @classmethod
    def generate(cls) -> Self:
        return cls.from_private(X25519PrivateKey.generate().private_bytes_raw())

    @classmethod
    def from_private(cls, private: bytes) -> Self:
        return cls(private, X25519PrivateKey.from_private_bytes(private).public_key().public_bytes_raw())

"""TLS for a relay with no proxy in front of it. A renewed certificate is used from the next connection on."""

import asyncio.sslproto
import ssl
from pathlib import Path
from typing import NoReturn

from relay_node.relay.renewable import Renewable
from relay_protocol import ErrorCode, RelayError

_RECORD_BYTES = 17 * 1024


def server_context(certificate: Path, key: Path) -> ssl.SSLContext:
    # asyncio keeps a buffer of this size for each connection. Its own, 256 KiB, is ten times all the rest.
    asyncio.sslproto.SSLProtocol.max_size = _RECORD_BYTES
    contexts = Renewable(_load, certificate, key)

    def use_newest(connection: ssl.SSLSocket | ssl.SSLObject, name: str | None, first: object) -> None:
        connection.context = contexts.current()

    context = contexts.current()
    context.sni_callback = use_newest
    return context


def _load(certificate: Path, key: Path) -> ssl.SSLContext:
    def refuse(why: str) -> NoReturn:
        raise RelayError(ErrorCode.CANNOT_START, f"Cannot use TLS: {why}.") from None

    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        for file in (certificate, key):
            file.open().close()  # OpenSSL would not say which one it cannot read.
        context.load_cert_chain(certificate, key, lambda: refuse(f"{key} has a passphrase. Give a key without one"))
    except ssl.SSLError as error:
        if error.reason in ("KEY_VALUES_MISMATCH", "NO_CERTIFICATE_ASSIGNED"):
            refuse(f"{key} is not the key of {certificate}. Give the pair that was issued together")
        refuse("--tls-cert takes a certificate chain, and --tls-key its private key, both as PEM")
    except OSError as error:
        refuse(f"{error.filename}: {error.strerror}. Give a file that this user can read")
    return context

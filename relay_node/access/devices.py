"""Paired devices, and the one-use tokens that pair them."""

import hashlib
import secrets
import sqlite3
import time
from collections.abc import Callable
from typing import NamedTuple

from relay_node.events import Events
from relay_node.store import Database
from relay_protocol import ErrorCode, RelayError, names
from relay_protocol.links import TOKEN_BYTES
from relay_protocol.messages import Device, DevicePaired, DeviceRevoked, DeviceRole


class _Offer(NamedTuple):
    role: DeviceRole
    expires_at: float


class Devices:
    def __init__(self, database: Database, events: Events, clock: Callable[[], float] = time.time) -> None:
        self._database = database
        self._events = events
        self._clock = clock  # Wall time: a link must also expire while the laptop sleeps.
        self._offers: dict[bytes, _Offer] = {}

    def invite(self, role: DeviceRole, seconds: float) -> tuple[str, float]:
        """Return a token and the time at which it expires. Stopping the node ends it too."""
        now = self._clock()
        self._offers = {digest: offer for digest, offer in self._offers.items() if offer.expires_at > now}
        token = secrets.token_urlsafe(TOKEN_BYTES)
        self._offers[_digest(token)] = _Offer(role, now + seconds)
        return token, now + seconds

    def pair(self, key: bytes, token: str, name: str) -> Device:
        """Spend a token. The key that spent it may ask again, in case it never heard the answer."""
        digest, now = _digest(token), self._clock()
        if device := self._find("key = ? AND token_hash = ?", key, digest):
            return device
        offer = self._offers.pop(digest, None)
        if offer is None or offer.expires_at <= now:
            raise RelayError(
                ErrorCode.PAIRING_FAILED,
                "This pairing link has been used or has expired. Run `relay-node pair` on the computer for a new one.",
            )
        [row] = self._database.execute(
            """INSERT INTO devices VALUES (:id, :key, :name, :role, :digest, :now, :now)
            ON CONFLICT (key) DO UPDATE SET name = :name, role = :role, token_hash = :digest RETURNING *""",
            {"id": secrets.token_hex(4), "key": key, "name": " ".join(name.split()) or "device"}
            | {"role": offer.role, "digest": digest, "now": now},
        )
        self._events.publish(DevicePaired(_device(row)))
        return _device(row)

    def with_key(self, key: bytes) -> Device | None:
        return self._find("key = ?", key)

    def seen(self, key: bytes) -> None:
        self._database.execute("UPDATE devices SET last_seen_at = ? WHERE key = ?", (self._clock(), key))

    def all(self) -> list[Device]:
        return [_device(row) for row in self._database.execute("SELECT * FROM devices ORDER BY paired_at")]

    def revoke(self, reference: str) -> tuple[Device, bytes]:
        """Forget a device, and return it with the key that it had."""
        wanted, devices = names.folded(reference), self.all()
        matches = [d for d in devices if d.id == wanted] or [d for d in devices if names.folded(d.name) == wanted]
        if not matches:
            raise RelayError(ErrorCode.NOT_FOUND, f"No device is called {reference}. `relay-node devices` lists them.")
        if len(matches) > 1:
            raise RelayError(
                ErrorCode.INVALID_INPUT,
                f"{len(matches)} devices are called {reference}. Use an id: {', '.join(d.id for d in matches)}.",
                candidates=matches,
            )
        [row] = self._database.execute("DELETE FROM devices WHERE id = ? RETURNING key", (matches[0].id,))
        self._events.publish(DeviceRevoked(matches[0].id))
        return matches[0], row["key"]

    def _find(self, condition: str, *values: bytes) -> Device | None:
        row = self._database.execute(f"SELECT * FROM devices WHERE {condition}", values).fetchone()
        return _device(row) if row else None


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode()).digest()


def _device(row: sqlite3.Row) -> Device:
    return Device(row["id"], row["name"], row["role"], row["paired_at"], row["last_seen_at"])

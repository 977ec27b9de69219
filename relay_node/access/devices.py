"""Paired devices, and the one-use tokens that pair them."""

import hashlib
import secrets
import sqlite3
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import msgspec

from relay_node.access.gate import LOCAL_OWNER
from relay_node.errors import invalid
from relay_node.net.events import Events
from relay_node.net.rates import Budget
from relay_node.storage.database import Database, storage_problem
from relay_protocol import ErrorCode, RelayError, names
from relay_protocol.channel import pass_for
from relay_protocol.links import TOKEN_BYTES
from relay_protocol.messages import Device, DevicePaired, DeviceRevoked, DeviceRole

FAILED_PAIRINGS_PER_MINUTE = 30
_SEEN_PRECISION_SECONDS = 60


class _Offer(NamedTuple):
    role: DeviceRole
    expires_at: float
    shown_pass: bytes
    made_by: str | None


class Devices:
    """The gate asks about each request and event, so devices are held in memory as well."""

    def __init__(self, database: Database, events: Events, clock: Callable[[], float] = time.time) -> None:
        self._database = database
        self._events = events
        self._clock = clock  # Wall time: a link must also expire while the laptop sleeps.
        self._offers: dict[bytes, _Offer] = {}
        self._failures = Budget.per_minute(FAILED_PAIRINGS_PER_MINUTE)
        self._by_key = {row["key"]: _device(row) for row in database.execute("SELECT * FROM devices")}
        self._barred: set[str] = set()

    def invite(self, role: DeviceRole, seconds: float, made_by: str | None = None) -> tuple[str, float]:
        """Return a token and when it expires. It also ends with the node, or when its maker is an owner no more."""
        now = self._clock()
        self._offers = {digest: offer for digest, offer in self._offers.items() if offer.expires_at > now}
        token = secrets.token_urlsafe(TOKEN_BYTES)
        self._offers[_digest(token)] = _Offer(role, now + seconds, pass_for(token.encode()), made_by)
        return token, now + seconds

    def pair(self, key: bytes, token: str, name: str, *, keep_owner: bool = False) -> Device:
        """Spend a token. The key that spent it may ask again, in case it never heard the answer."""
        digest, now = _digest(token), self._clock()
        spent = self._database.execute("SELECT 1 FROM devices WHERE key = ? AND token_hash = ?", (key, digest))
        if spent.fetchone() and (device := self.with_key(key)):
            return device
        offer = self._offers.get(digest)
        if offer is None or offer.expires_at <= now:
            if not self._failures.take():
                raise RelayError(
                    ErrorCode.LIMIT_EXCEEDED, "Too many links have failed. Get a new one, which will work."
                )
            raise RelayError(
                ErrorCode.PAIRING_FAILED,
                "This pairing link has been used or has expired. Run `relay-node pair` on the computer for a new one.",
            )
        if keep_owner and offer.role != "owner" and (known := self.with_key(key)) and known.role == "owner":
            raise RelayError(
                ErrorCode.NEEDS_CONFIRMATION,
                "This device is an owner, and the link would make it a viewer. The link has not been used.",
                reason="demotion",
            )
        [row] = self._database.execute(
            """INSERT INTO devices VALUES (:id, :key, :name, :role, :digest, :now, :now)
            ON CONFLICT (key) DO UPDATE SET name = :name, role = :role, token_hash = :digest RETURNING *""",
            {"id": secrets.token_hex(4), "key": key, "name": " ".join(name.split()) or "device"}
            | {"role": offer.role, "digest": digest, "now": now},
        )
        del self._offers[digest]
        device = self._by_key[key] = _device(row)
        self._barred.discard(device.id)
        if device.role != "owner":
            self._end_offers_of(device)
        self._events.publish(DevicePaired(device))
        return device

    def with_key(self, key: bytes) -> Device | None:
        device = self._by_key.get(key)
        return None if device is None or device.id in self._barred else device

    def is_owner(self, device_id: str) -> bool:
        return any(d.id == device_id and d.role == "owner" for d in self.all()) and device_id not in self._barred

    def is_still_owner(self, caller_id: str) -> bool:
        """What an owner has left the node to do ends with that owner's rights."""
        return caller_id == LOCAL_OWNER.id or self.is_owner(caller_id)

    def knows_pass(self, shown: bytes) -> bool:
        offered = (offer.shown_pass for offer in self._offers.values())
        return any(secrets.compare_digest(shown, own) for own in (*map(pass_for, self._by_key), *offered))

    def seen(self, key: bytes) -> None:
        device, now = self.with_key(key), self._clock()
        if device and now - device.last_seen_at > _SEEN_PRECISION_SECONDS:
            self._by_key[key] = msgspec.structs.replace(device, last_seen_at=now)
            with suppress(sqlite3.Error):  # A full disk must not keep the owner out.
                self._database.execute("UPDATE devices SET last_seen_at = ? WHERE key = ?", (now, key))

    def all(self) -> list[Device]:
        return sorted(self._by_key.values(), key=lambda device: device.paired_at)

    def named(self, reference: str) -> Device:
        wanted, devices = names.folded(reference), self.all()
        matches = [d for d in devices if d.id == wanted] or [d for d in devices if names.folded(d.name) == wanted]
        if not matches:
            raise RelayError(ErrorCode.NOT_FOUND, f"No device is called {reference}. `relay-node devices` lists them.")
        if len(matches) > 1:
            raise invalid(
                f"{len(matches)} devices are called {reference}. Use an id: {', '.join(d.id for d in matches)}.",
                candidates=matches,
            )
        return matches[0]

    def rename(self, reference: str, name: str) -> Device:
        device = self.named(reference)
        renamed = msgspec.structs.replace(device, name=" ".join(name.split()))
        self._database.execute("UPDATE devices SET name = ? WHERE id = ?", (renamed.name, device.id))
        self._by_key = {key: renamed if each is device else each for key, each in self._by_key.items()}
        return renamed

    def revoke(self, reference: str, cut_off: Callable[[bytes], None]) -> Device:
        """Forget a device. `cut_off` is given its key at once, even if the database then fails."""
        device = self.named(reference)
        [key] = [key for key, each in self._by_key.items() if each is device]
        self._barred.add(device.id)
        self._end_offers_of(device)
        cut_off(key)
        try:
            self._database.execute("DELETE FROM devices WHERE id = ?", (device.id,))
        except sqlite3.Error as error:
            raise RelayError(
                ErrorCode.STORAGE_FAILED,
                f"{device.name} is cut off only until the node restarts. {storage_problem(error)}",
            ) from None
        del self._by_key[key]
        self._barred.discard(device.id)
        self._events.publish(DeviceRevoked(device.id))
        return device

    def _end_offers_of(self, device: Device) -> None:
        self._offers = {digest: offer for digest, offer in self._offers.items() if offer.made_by != device.id}


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode()).digest()


def _device(row: sqlite3.Row) -> Device:
    return Device(row["id"], row["name"], row["role"], row["paired_at"], row["last_seen_at"])

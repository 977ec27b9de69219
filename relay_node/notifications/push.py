"""Which devices want notifications, and sending to them."""

from collections.abc import Callable
from typing import NamedTuple

import anyio
import msgspec
import structlog

from relay_node.access.devices import Devices
from relay_node.errors import invalid
from relay_node.notifications.outcomes import Outcome
from relay_node.storage.database import Database
from relay_node.storage.logs import logged
from relay_node.storage.settings import PushSettings
from relay_protocol.messages import Check, PushMuteParams, PushNotice, PushStatus, PushSubscribeParams

log = structlog.get_logger()
_RETRY_SECONDS = (2, 10, 60)


class _Failure(NamedTuple):
    endpoint: str
    outcome: Outcome


class Push:
    """`web_push` is imported where it is used: its libraries are large, and many nodes never need them."""

    def __init__(self, database: Database, devices: Devices, settings: PushSettings) -> None:
        self._devices = devices
        self._database = database
        self._settings = settings
        self._failures: dict[str, _Failure] = {}

    def subscribe(self, device_id: str, subscription: PushSubscribeParams) -> None:
        from relay_node.notifications import web_push

        self._check_paired(device_id)
        try:
            web_push.check(subscription, self._settings.allow_loopback)
        except ValueError as error:
            raise invalid(f"This push subscription cannot be used: {error}.") from None
        stored = msgspec.json.encode(subscription).decode()
        self._database.execute("INSERT OR REPLACE INTO push_subscriptions VALUES (?, ?)", (device_id, stored))
        # The app gives the same one again at each connection, which mends nothing.
        if (failure := self._failures.get(device_id)) and failure.endpoint != subscription.endpoint:
            del self._failures[device_id]

    def unsubscribe(self, device_id: str) -> None:
        self._database.execute("DELETE FROM push_subscriptions WHERE device_id = ?", (device_id,))
        self._failures.pop(device_id, None)

    def mute(self, device_id: str, params: PushMuteParams) -> None:
        self._check_paired(device_id)
        if params.muted:
            self._database.execute("INSERT OR IGNORE INTO push_mutes VALUES (?, ?)", (device_id, params.id))
        else:
            self._database.execute("DELETE FROM push_mutes WHERE (device_id, subject) = (?, ?)", (device_id, params.id))

    def status(self, device_id: str) -> PushStatus:
        muted = self._database.execute("SELECT subject FROM push_mutes WHERE device_id = ?", (device_id,))
        return PushStatus(
            device_id in self.subscriptions(), [row["subject"] for row in muted], self.failure_of(device_id)
        )

    def subscriptions(self) -> dict[str, PushSubscribeParams]:
        """By device. A device that has been paired again as a viewer has none."""
        rows = self._database.execute("SELECT device_id, subscription FROM push_subscriptions")
        return {
            id: msgspec.json.decode(stored, type=PushSubscribeParams)
            for id, stored in rows
            if self._devices.is_owner(id)
        }

    def failure_of(self, device_id: str) -> Check | None:
        """Why the last notification for a device was not sent."""
        failure = self._failures.get(device_id)
        return failure.outcome.check() if failure and self._devices.is_owner(device_id) else None

    def is_wanted_by(self, device_id: str) -> bool:
        """It still is when the service has ended the subscription."""
        return device_id in self.subscriptions() or self.failure_of(device_id) is not None

    def checks(self) -> list[Check]:
        """For `doctor`."""
        checks, advice = [], "`relay-node test-push` sends a test."
        for device in self._devices.all():
            if failure := self.failure_of(device.id):
                detail = f"the last notification for {device.name} was not sent. {failure.detail}"
                checks.append(Check("push", "problem", detail, f"{failure.advice} {advice}"))
            elif self.is_wanted_by(device.id):
                checks.append(Check("push", "ok", f"{device.name} has notifications on", advice))
        return checks

    async def notify(self, device_id: str, notice: PushNotice, holds: Callable[[], bool]) -> None:
        """It is tried again only while it `holds`."""
        with logged("push.failed"):
            for delay in (0, *_RETRY_SECONDS):
                await anyio.sleep(delay)
                # Read for each try: the device may have been revoked meanwhile.
                subscription = self.subscriptions().get(device_id)
                if subscription is None or notice.id in self.status(device_id).muted or (delay and not holds()):
                    return
                if not (await self.post(device_id, subscription, notice)).may_pass:
                    return

    async def post(self, device_id: str, subscription: PushSubscribeParams, notice: PushNotice) -> Outcome:
        """Try once, and remember what came of it."""
        from relay_node.notifications import web_push

        settings = self._settings
        outcome = await web_push.post(
            subscription, msgspec.json.encode(notice), settings.contact, settings.allow_loopback
        )
        if not outcome.accepted:
            log.warning("push.not_sent", device=device_id, status=outcome.status, reason=outcome.reason)
        if self.subscriptions().get(device_id) != subscription:  # It has been renewed meanwhile.
            return outcome
        if outcome.gone:
            self.unsubscribe(device_id)
        if outcome.accepted:
            self._failures.pop(device_id, None)
        else:
            self._failures[device_id] = _Failure(subscription.endpoint, outcome)
        return outcome

    def _check_paired(self, device_id: str) -> None:
        if not self._database.execute("SELECT 1 FROM devices WHERE id = ?", (device_id,)).fetchone():
            raise invalid("Notifications go to paired devices. Turn them on in the app.")

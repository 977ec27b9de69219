"""Noticing other code or settings on disk, and agreeing to become them once they have checked themselves."""

import subprocess
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

import anyio
import msgspec
import structlog

from relay_node.errors import unavailable
from relay_node.process.keepers import Keepers
from relay_node.storage.settings import Settings
from relay_node.system import builds
from relay_node.system.launch import Launch
from relay_protocol import ErrorCode, RelayError
from relay_protocol.messages import Check, NodeStatus, Restarting

log = structlog.get_logger()
CHECK_SECONDS = 120
_REINSTALL = "Install a build that works, then restart again."


class _OnDisk(NamedTuple):
    build: str
    settings: Settings | str
    """Or why they cannot be used."""


class _Verdict(msgspec.Struct):
    version: str | None = None
    error: Mapping[str, object] | None = None


class Restarter:
    """`launch` is None for a node inside another program, which cannot be replaced."""

    def __init__(self, launch: Launch | None, settings: Settings, keepers: Keepers) -> None:
        self.started_at = time.time()
        self.agreed = anyio.Event()
        self.stopping = False
        self.has_successor = False
        self._launch = launch
        self._settings = settings
        self._keepers = keepers
        self._one_at_a_time = anyio.Lock()
        self._answer: Restarting | None = None
        self._refused: tuple[_OnDisk, str] | None = None

    async def status(self) -> NodeStatus:
        if not self._launch:
            return NodeStatus(False, False)
        now = await _on_disk(self._launch)
        problem = self._refused[1] if self._refused and self._refused[0] == now else None
        return NodeStatus(now.build != self._launch.build, now.settings != self._running(self._launch), problem)

    async def check(self) -> list[Check]:
        status = await self.status()
        if status.problem:
            return [Check("restart", "problem", status.problem)]
        news = ["another build of relay-node is installed"] * status.new_code
        news += ["config.toml has changed"] * status.new_settings
        advice = "Run `relay-node restart` to use that. No turn is cut."
        return [Check("restart", "warning", f"{', and '.join(news)}.", advice)] if news else []

    async def agree(self, *, from_afar: bool) -> Restarting:
        """Those who ask at the same time share one restart."""
        if not (launch := self._launch):
            raise RelayError(ErrorCode.UNAVAILABLE, "This node runs inside another program. Restart that.")
        async with self._one_at_a_time:
            if self._answer:
                return self._answer
            self._check_is_staying()
            before = await _on_disk(launch)
            if from_afar and isinstance(before.settings, Settings) and _moves(self._running(launch), before.settings):
                raise unavailable(
                    "address_changed",
                    "config.toml now gives the node another address, where this device would not find it. "
                    "Run `relay-node restart` on the computer, then pair again.",
                )
            version, problem = await _self_check(launch, self._keepers.versions())
            if not problem and await _on_disk(launch) != before:
                problem = "Its code or settings changed during their check. Try again once that has finished."
            self._check_is_staying()
            if problem:
                self._refused = (before, f"The node was not restarted, and runs on as it was. {problem}")
                log.warning("node.restart_refused", problem=problem)
                raise unavailable("check_failed", self._refused[1])
            self._answer = Restarting(version, self.started_at)
            self.agreed.set()
            return self._answer

    def _running(self, launch: Launch) -> Settings:
        return msgspec.structs.replace(self._settings, port=self._settings.port or launch.port or 0)

    def _check_is_staying(self) -> None:
        if self.stopping:
            raise RelayError(ErrorCode.UNAVAILABLE, "The node has been told to stop. Start it again once it has.")


def _moves(old: Settings, new: Settings) -> bool:
    """Whether a way in is gone. One more does no harm."""
    if old.relay or new.relay:
        return old.relay != new.relay
    if old.tailscale:
        return (old.tailscale, old.tailscale_port) != (new.tailscale, new.tailscale_port)
    if old.public_url:
        return (old.public_url, old.port) != (new.public_url, new.port)
    return old.port != new.port or (old.lan and not new.lan)


async def _on_disk(launch: Launch) -> _OnDisk:
    def look() -> _OnDisk:
        try:
            return _OnDisk(builds.fingerprint(), launch.settings())
        except RelayError as error:  # Newer code may know a key that this does not.
            return _OnDisk(builds.fingerprint(), error.message)

    return await anyio.to_thread.run_sync(look)


async def _self_check(launch: Launch, keeper_versions: set[int]) -> tuple[str, str | None]:
    """Return the version on disk, or else what is wrong with it."""
    try:
        with anyio.fail_after(CHECK_SECONDS):
            done = await anyio.run_process(
                launch.command("--check", "--json"),
                stdin=subprocess.DEVNULL,
                env=launch.environment(keeper_versions),
                check=False,
                start_new_session=True,
            )
    except TimeoutError:
        return "", f"The code on disk did not finish its check in {CHECK_SECONDS} seconds. {_REINSTALL}"
    except OSError as error:
        advice = "Install relay-node there again, or run `relay-node down` and start the one that you have."
        return "", f"Its Python, {launch.command()[0]}, cannot be run: {error.strerror}. {advice}"
    with suppress(msgspec.DecodeError, IndexError):
        verdict = msgspec.json.decode(done.stdout.splitlines()[-1], type=_Verdict)
        if verdict.version and not done.returncode:
            return verdict.version, None
        if "--check" in (message := str((verdict.error or {}).get("message", ""))):
            return "", "The build on disk is too old to take over. To use it, run `relay-node down` and start it."
        if message:
            return "", message
    last = done.stderr.decode(errors="replace").strip().splitlines()[-1:] or [f"it ended with status {done.returncode}"]
    return "", f"The code on disk does not start: {last[0][:500].rstrip('.')}. {_REINSTALL}"

"""What `doctor` checks."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from relay_node.access import membership as workspace
from relay_node.access.devices import Devices
from relay_node.harnesses.interface import Harness
from relay_node.harnesses.program import HarnessError, Program
from relay_node.harnesses.versions import is_before
from relay_node.net.dialing import RelayStatus
from relay_node.notifications.push import Push
from relay_node.storage.database import check_database, storage_explained
from relay_node.storage.home import Home
from relay_node.storage.settings import Settings, load_settings
from relay_node.system.staying_awake import StayAwake
from relay_node.terminals.setup import HOW_TO_INSTALL
from relay_node.terminals.surveying import SHARED_ELSEWHERE, Survey
from relay_protocol import RelayError
from relay_protocol.messages import Check, Device, Membership, Sharing

_LOW_DISK_BYTES = 200 * 2**20
_BY_FOLDER = "It is a version manager's shim, so an agent gets the version that is chosen for its folder."


@dataclass
class Doctor:
    _settings: Settings
    _home: Home
    _harnesses: Mapping[str, Harness]
    _relay: RelayStatus
    _membership: workspace.Membership
    _devices: Devices
    _push: Push
    _stay_awake: StayAwake
    _survey: Survey
    _as_service: bool

    async def check(self) -> list[Check]:
        harnesses = await check_harnesses(self._harnesses)
        return [
            *harnesses,
            *check_service(self._as_service, harnesses),
            *check_terminals(await self._survey.status()),
            *([await self._relay.tunnel.check()] if self._relay.tunnel else []),
            check_relay(self._relay),
            *check_workspace(self._membership.describe()),
            check_devices(self._devices.all()),
            *self._push.checks(),
            *check_settings(self._home),
            check_storage(self._home),
            check_sleep(self._settings, self._stay_awake),
        ]


async def check_harnesses(harnesses: Mapping[str, Harness]) -> list[Check]:
    any_installed = any(harness.program.installed for harness in harnesses.values())
    return [check for harness in harnesses.values() for check in await _check_harness(harness, any_installed)]


async def _check_harness(harness: Harness, any_installed: bool) -> list[Check]:
    program, remarks = harness.program, None
    try:
        version = await program.ask_version()
        remarks = _check_version(program, version)
        await harness.check_login()
    except HarnessError as error:
        detail, _, advice = str(error).rpartition(". ")
        detail, advice = (f"{detail}.", advice) if detail else (advice, "")
        if remarks is None and program.installed and program.is_shim:
            return [Check(program.name, "warning", f"{detail} {_BY_FOLDER}", advice or None)]
        optional = any_installed and not program.installed
        return [Check(program.name, "warning" if optional else "problem", detail, advice or None), *(remarks or ())]
    detail = f"{await program.title()}, logged in, at {program.path()}"
    return [Check(program.name, "ok", detail, _BY_FOLDER if program.is_shim else None), *remarks]


def _check_version(program: Program, version: str | None) -> list[Check]:
    known, which = program.versions, f"{program.label} {version}"
    if not known.newest_tested:
        return []
    tested = f"relay-node is tested with {' and '.join(dict.fromkeys((known.oldest_tested, known.newest_tested)))}"
    if not version:
        advice = "It runs all the same. If a launcher stands in its place, have that pass `--version` on."
        return [Check("version", "warning", f"`{program.name} --version` does not say which it is; {tested}", advice)]
    if is_before(known.newest_tested, version):
        advice = f"It runs all the same. If something fails, update relay-node, or go back to {known.newest_tested}."
        return [Check("version", "ok", f"{which} is newer than those known; {tested}", advice)]
    remarks = known.lacked_by(version)
    if is_before(version, known.oldest_tested):
        remarks.insert(0, f"It runs, but {tested}.")
    return (
        [Check("version", "warning", f"{which} is old. {' '.join(remarks)}", program.how_to_update)] if remarks else []
    )


def check_terminals(sharing: Sharing) -> list[Check]:
    """Sharing is the person's choice, so nothing is wrong until they have installed it."""
    if sharing.installed:
        ready = ", ".join(each.cli for each in sharing.harnesses if each.shared) or "no harness"
        checks = [Check("terminals", "ok", f"sharing is installed for {ready}")]
        checks += [
            Check("terminals", "warning", f"those of {each.cli} are not shared", each.detail)
            for each in sharing.harnesses
            if not each.shared
        ]
    else:
        checks = [Check("terminals", "ok", "sharing is not installed", HOW_TO_INSTALL)]
    for each in sharing.terminals:
        which = f"{each.cli} “{each.name}” in {each.cwd}"
        fine = each.id or not sharing.installed or each.why_not == SHARED_ELSEWHERE
        detail = f"{which} is shared as {each.id}" if each.id else f"{which} is not shared"
        checks.append(Check("terminal", "ok" if fine else "warning", detail, each.why_not))
    return checks


def check_relay(relay: RelayStatus) -> Check:
    if relay.problem:
        advice = "The node keeps trying. Check the address, and that the relay runs."
        return Check("relay", "problem", f"{relay.url}: {relay.problem}", advice)
    if relay.reach == "computer":
        advice = "For a phone, start `up` with --tailscale, --lan, --public-url or --relay."
        return Check("relay", "ok", f"{relay.url}, reachable from this computer only", None if relay.tunnel else advice)
    return Check("relay", "ok", f"{relay.url}, connected")


def check_workspace(membership: Membership) -> list[Check]:
    if membership.problem:
        detail, _, advice = membership.problem.partition(". ")
        where = f"{membership.url}: " if membership.url else ""
        return [Check("workspace", "problem", f"{where}{detail.rstrip('.')}.", advice or None)]
    if not membership.joined:
        return []
    facts = f"connected as {membership.name}, owner {membership.owner}, up to `{membership.permissions}`"
    return [Check("workspace", "ok", f"{membership.url}, {facts}, {len(membership.shared)} shared")]


def check_devices(devices: Sequence[Device]) -> Check:
    if not devices:
        return Check("devices", "ok", "none paired", "Run `relay-node pair` to add one.")
    return Check("devices", "ok", ", ".join(f"{device.name} ({device.role})" for device in devices))


def check_service(as_service: bool, harnesses: Sequence[Check]) -> list[Check]:
    if not as_service:
        return []
    advice = (
        "If a harness works in your terminal and not here, run `relay-node service install` there again, "
        "with --env NAME for each variable that it needs."
    )
    failing = any(check.status == "problem" for check in harnesses)
    return [
        Check("service", "ok", "the node runs as a service, without your shell's variables", advice * failing or None)
    ]


def check_settings(home: Home) -> list[Check]:
    """The file may have changed since the node read it."""
    try:
        load_settings(home.settings_file)
    except RelayError as error:
        advice = "Correct it on the computer. Until then the node cannot start again, or make a backup."
        return [Check("settings", "problem", error.message, advice)]
    return []


def check_storage(home: Home) -> Check:
    try:
        with storage_explained():
            if home.database_file.exists():
                check_database(home.database_file)
    except RelayError as error:
        return Check("storage", "problem", error.message)
    free = shutil.disk_usage(next(folder for folder in (home.path, *home.path.parents) if folder.exists())).free
    if free < _LOW_DISK_BYTES:
        advice = "Free some space: on a full disk, no agent can be started or sent a message."
        return Check("storage", "warning", f"{home.path}, only {free / 2**20:,.0f} MiB free", advice)
    return Check("storage", "ok", f"{home.path}, {free / 2**30:,.1f} GiB free")


def check_sleep(settings: Settings, stay_awake: StayAwake) -> Check:
    if not settings.keep_awake or not stay_awake.command:
        why = "this system offers no way to stop that" if settings.keep_awake else "`keep_awake` is off"
        return Check("sleep", "ok", f"the computer may sleep while an agent works: {why}")
    if stay_awake.problem:
        advice = "Turn automatic sleep off in the system's settings."
        return Check(
            "sleep", "warning", f"{stay_awake.command[0]} was refused: {stay_awake.problem.rstrip('.')}.", advice
        )
    return Check("sleep", "ok", f"{stay_awake.command[0]} keeps the computer awake while an agent works")

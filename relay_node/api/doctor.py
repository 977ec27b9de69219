"""What `doctor` checks."""

from collections.abc import Mapping, Sequence

from relay_node.api.services import RelayStatus
from relay_node.harnesses.interface import Harness
from relay_node.harnesses.program import HarnessError
from relay_protocol.messages import Check, Device


async def check_harnesses(harnesses: Mapping[str, Harness]) -> list[Check]:
    any_installed = any(harness.program.installed for harness in harnesses.values())
    return [await _check_harness(harness, any_installed) for harness in harnesses.values()]


async def _check_harness(harness: Harness, any_installed: bool) -> Check:
    program = harness.program
    try:
        version = await program.version()
        await harness.check_login()
    except HarnessError as error:
        detail, _, advice = str(error).rpartition(". ")
        optional = any_installed and not program.installed
        return Check(
            program.name,
            "warning" if optional else "problem",
            f"{detail}." if detail else advice,
            advice if detail else None,
        )
    return Check(program.name, "ok", f"{program.label} {version}, logged in, at {program.path()}")


def check_relay(relay: RelayStatus) -> Check:
    if relay.problem:
        advice = "The node keeps trying. Check the address, and that the relay runs."
        return Check("relay", "problem", f"{relay.url}: {relay.problem}", advice)
    if relay.reach == "computer":
        advice = "For a phone, start `up` with --lan, --public-url or --relay."
        return Check("relay", "ok", f"{relay.url}, reachable from this computer only", advice)
    return Check("relay", "ok", f"{relay.url}, connected")


def check_devices(devices: Sequence[Device]) -> Check:
    if not devices:
        return Check("devices", "ok", "none paired", "Run `relay-node pair` to add one.")
    return Check("devices", "ok", ", ".join(f"{device.name} ({device.role})" for device in devices))

"""The owner gate. A caller comes from the transport alone, never from anything in a request."""

from typing import Any

from relay_protocol import RelayError
from relay_protocol.messages import CallerDescription, Device
from relay_protocol.methods import Method

Caller = CallerDescription
LOCAL_OWNER = Caller("owner", "local", "this computer")
STRANGER = Caller("stranger", "unknown", "unknown")

_WHY = {
    "viewer": "this device is paired as a viewer. Pair it again with `relay-node pair` to make it an owner",
    "agent": "this request comes from an agent. Ask the owner to do it",
    "workspace": "this request comes from an Agent Relay workspace. Use a paired device",
    "stranger": "this device is not paired",
}


def caller_for(device: Device | None) -> Caller:
    return Caller(device.role, device.id, device.name) if device else STRANGER


def admit(caller: Caller, method: Method[Any, Any]) -> None:
    """Refuse unless the method's declaration names the caller's role."""
    if caller.role not in method.callers:
        raise RelayError(method.refused, f"Only the owner may call `{method.name}`, and {_WHY[caller.role]}.")

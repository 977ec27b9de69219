"""The commands that agents have running, and the ports that those listen on."""

from relay_protocol.messages.base import Params, Reference, Result


class CommandListParams(Params, frozen=True):
    """Without an `agent`, it gives those of all agents and shared terminals."""

    agent: Reference | None = None


class StopCommandParams(Params, frozen=True):
    agent: Reference
    id: Reference


class ListeningPort(Result, frozen=True):
    """Of TCP. If it is `local`, only the computer itself can connect."""

    port: int
    local: bool


class RunningCommand(Result, frozen=True):
    """A process with all that descends from it. Its `id` never comes to mean a later process with the same `pid`."""

    id: str
    agent: str
    agent_id: str
    command: str
    pid: int
    started_at: float
    ports: tuple[ListeningPort, ...]

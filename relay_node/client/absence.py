"""How long to wait for a node that has gone, and how often to look for it."""

import math
import random
from collections.abc import Callable, Mapping
from typing import Literal

import anyio

from relay_node.net.backoff import backoff
from relay_node.storage.home import Home
from relay_protocol import ErrorCode, RelayError

Fate = Literal["restarting", "stopped", "crashed", "unknown"]
"""What has become of a node. Through a relay, that is unknown."""
Patience = Mapping[Fate, float]
"""In seconds, by the node's fate."""

RESTART_SECONDS = 60
KEEPER_SECONDS = 600
"""As long as agents work on without a node."""
_RETRY_SECONDS = 8
# Not at once: a service manager restarts a node by stopping it, which looks like any other stop.
_STOPPED_SECONDS = 2

ONLY_A_RESTART: Patience = {"restarting": RESTART_SECONDS}
FOR_AN_ANSWER: Patience = {
    **ONLY_A_RESTART,
    "stopped": _STOPPED_SECONDS,
    "crashed": _RETRY_SECONDS,
    "unknown": _RETRY_SECONDS,
}
AFTER_A_DRAIN: Patience = dict.fromkeys(FOR_AN_ANSWER, RESTART_SECONDS)
FOR_A_PIECE: Patience = {**AFTER_A_DRAIN, "stopped": _STOPPED_SECONDS}
FOR_A_TURN: Patience = {**dict.fromkeys(FOR_AN_ANSWER, KEEPER_SECONDS), "stopped": _STOPPED_SECONDS}
FOR_EVER: Patience = dict.fromkeys(FOR_AN_ANSWER, math.inf)

_LOCAL_DELAYS, _RELAY_DELAYS = (0.03, 0.25), (0.1, 3.0)
_SHARE_OF_THE_GAP = 0.2


def fate_of(home: Home) -> Fate:
    """A node takes back its announcement when it stops, and leaves it when it restarts or crashes."""
    from relay_node.process.processes import still_runs  # Only a client that misses its node pays for the import.

    announced = home.running_node()
    if (announced and still_runs(announced.pid, announced.started_at)) or home.holding_process():
        return "restarting"
    return "crashed" if announced else "stopped"


class Absence:
    """One spell without a node. `fate` is None for one that is reached through a relay."""

    def __init__(self, name: str, fate: Callable[[], Fate] | None) -> None:
        self._name, self._fate = name, fate
        self._began = anyio.current_time()
        self._when_busy = backoff()
        self._stopped_after: float | None = None

    @property
    def seconds(self) -> float:
        return anyio.current_time() - self._began

    def delay_after(self, error: RelayError, patience: Patience) -> float:
        """How long to wait before the next try. Raises if there is no point in one."""
        reason = error.data.get("reason")
        # One that is there, and does not answer or has no room, is not restarting.
        fate = self._fate() if self._fate and reason not in ("busy", "silent") else "unknown"
        if reason == "blocked" or not patience.get(fate):
            raise error
        # A stop counts from when the process has gone, however long that took.
        self._stopped_after = (self._stopped_after or self.seconds) if fate == "stopped" else None
        if self.seconds - (self._stopped_after or 0) >= patience[fate]:
            raise self._given_up(error, fate)
        if reason == "busy" or (self.seconds > KEEPER_SECONDS and not self._fate):
            return next(self._when_busy)
        # A share of the gap so far: a short one is hardly made longer, and a long one costs few tries.
        shortest, longest = _LOCAL_DELAYS if self._fate else _RELAY_DELAYS
        delay = min(max(self.seconds * _SHARE_OF_THE_GAP, shortest), longest)
        return random.uniform(delay / 2, delay)

    def _given_up(self, error: RelayError, fate: Fate) -> RelayError:
        messages: dict[Fate, str] = {
            "stopped": "was stopped, and its agents with it. `relay-node up` starts it again.",
            "crashed": "ended unexpectedly, and has not come back. `relay-node up` starts it again.",
            "restarting": "has not come back from its restart. `relay-node logs` says why.",
        }
        if fate not in messages:
            return error
        return RelayError(ErrorCode.UNREACHABLE, f"The node {self._name} {messages[fate]}", reason=fate)

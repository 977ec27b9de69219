"""What a caller's spawn may touch. The owner's own devices have no bounds but the computer's ceiling."""

from collections.abc import Callable
from dataclasses import dataclass

from relay_protocol.messages import Level


@dataclass(frozen=True)
class Bounds:
    ceiling: Level = "full"
    """It caps what is asked for and what is inherited, as the computer's own does."""
    find_source: Callable[[str], str | None] | None = None
    """Gives the id of the agent that a name means to this caller. Any other source is not found."""
    on_commit: Callable[[str], None] = lambda agent_id: None
    """Called in the transaction that stores the new agent."""


UNBOUNDED = Bounds()

"""The older prompts of a converted thread, which share one of Codex's turns.

Codex indexes each turn as it opens a thread, so that 200 would take longer than all the rest of a fork. Its model and
its terminal get every message all the same. But it can only cut between turns, so the node cuts before these itself.
"""

from relay_node.harnesses.codex.items import CONVERTED
from relay_node.harnesses.codex.rollouts import Record

OWN_TURNS = 10
JOINED = f"{CONVERTED}joined-"
"""How the id of such a prompt's item begins. That id is also the mark of the place before it."""


def mark_of(record: Record) -> str | None:
    """The item that is shown comes before the model's, so nothing of the prompt precedes this record."""
    item = record.payload.get("item") if record.event == "item_completed" else None
    mark = str(item.get("id")) if isinstance(item, dict) else ""
    return mark if mark.startswith(JOINED) else None

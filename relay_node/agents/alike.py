"""Telling that several forks of one fan-out ask for the same thing, each in its own worktree."""

import hashlib

import msgspec

from relay_node.harnesses.edits import Card
from relay_node.worktrees.records import WorktreeRecord


def likeness_of(card: Card, own: WorktreeRecord | None) -> str | None:
    """The same for cards that differ only in the worktree's path and the model's reason.

    What reaches a node's own files, or cannot be shown in full, is always looked at by itself.
    """
    ask = card.ask
    if not own or not own.fanout or ask.kind not in ("command", "edit", "tool") or ask.protected or card.unseen:
        return None
    # A summary may be cut short inside a path. An edit's repeats its files, and a command's its detail after a verb.
    # A tool's counts in full, since an MCP server's question may be nowhere else.
    lead = "" if ask.files else ask.summary.partition(": ")[0] if ask.kind == "command" else ask.summary
    shown = msgspec.json.encode(msgspec.structs.replace(ask, summary=lead, reason=None))
    root = msgspec.json.encode(own.place.root)[1:-1]
    return hashlib.sha256(b"\0".join([own.fanout.encode(), *shown.split(root)])).hexdigest()[:32]

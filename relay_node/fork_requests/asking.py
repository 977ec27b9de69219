"""From the text that an agent wrote to a request that the owner can be shown."""

import time
from collections.abc import Collection
from typing import Annotated

import msgspec
from msgspec import Meta

from relay_node.errors import invalid
from relay_node.profiles.permissions import narrower
from relay_protocol import messages as m
from relay_protocol import names
from relay_protocol.messages.base import Effort, Label, ModelName
from relay_protocol.methods import Method


class _Fork(m.Params, frozen=True):
    task: Annotated[str, Meta(pattern=r"\S")]
    harness: Label | None = None
    model: ModelName | None = None
    effort: Effort | None = None
    computer: Label | None = None

    def __post_init__(self) -> None:
        m.SpawnParams(task=self.task, fork_from="itself")


class _Asked(m.Params, frozen=True):
    forks: Annotated[tuple[_Fork, ...], Meta(min_length=1, max_length=8)]
    reason: Annotated[str, Meta(max_length=2000)] = ""
    isolated: bool = True
    permissions: m.Level | None = None


_FILE = Method("", "Its errors are worded like those of any request.", _Asked, m.ForkRequest)


def request_in(text: str, id: str, asker: m.Agent, level: m.Level, harnesses: Collection[str]) -> m.ForkRequest:
    """`level` is the widest that the asker passes on. Raises a RelayError that tells it what to mend."""
    try:
        written = msgspec.json.decode(text.strip("`").removeprefix("json"))  # Models like to fence it.
    except (msgspec.DecodeError, RecursionError):
        raise invalid("what follows its address is not JSON. The skill ask-for-forks shows the form.") from None
    asked = _FILE.decode_params(written)
    if asked.permissions and narrower(asked.permissions, level) != asked.permissions:
        raise invalid(f"your forks can have at most `{level}` permissions, as you do.")
    forks = tuple(_requested(fork, asker, harnesses) for fork in asked.forks)
    if not asked.isolated and any(fork.computer for fork in forks):
        raise invalid("a fork on another computer cannot share your folder. Leave `isolated` out.")
    usual = narrower(level, "edit") if asked.isolated else level  # With `full`, nothing keeps a fork in its worktree.
    fanout = f"fanout-{id}" if asked.isolated and len(forks) > 1 else None
    return m.ForkRequest(
        id,
        asker.name,
        asker.id,
        asker.cli,
        time.time(),
        asked.reason.strip(),
        forks,
        asked.isolated,
        asked.permissions or usual,
        fanout,
    )


def _requested(fork: _Fork, asker: m.Agent, harnesses: Collection[str]) -> m.RequestedFork:
    harness, computer = names.folded(fork.harness or "") or asker.cli, names.bare(fork.computer or "")
    if names.folded(computer) == names.folded(asker.node):
        computer = ""
    if harness not in harnesses and not computer:
        raise invalid(f"`harness` is one of {', '.join(harnesses)}, not {harness}.")
    return m.RequestedFork(fork.task.strip(), harness, fork.model, fork.effort, computer or None)

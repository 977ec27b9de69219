"""Who keeps files from being changed in a folder: whoever works there, and terminals that wait on a prompt there."""

from collections.abc import AsyncIterator, Collection
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from relay_node.agents.agent import Agent
from relay_node.agents.roster import Roster
from relay_node.conversations.catalog import Catalog, reading
from relay_node.errors import unavailable
from relay_node.git.repository import Place
from relay_node.harnesses.display import one_line
from relay_protocol import RelayError
from relay_protocol.messages import WaitingTerminal


@dataclass(frozen=True)
class Holdup:
    """Either a `worker` or, only if nobody works, the terminals `at_prompt`."""

    worker: str | None = None
    at_prompt: tuple[WaitingTerminal, ...] = ()

    def refusal(self, go_ahead: str | None) -> RelayError:
        """`go_ahead` is the command that would, if there is one."""
        if self.worker:
            message = f"{self.worker} is working, so the files may be half done. Wait for it, or stop it."
            return unavailable("working", message)
        who = " and ".join(terminal.title or terminal.name for terminal in self.at_prompt)
        waits = "is waiting on a prompt in a terminal" if len(self.at_prompt) == 1 else "wait on prompts in terminals"
        advice = "Answer there" + (f", or go ahead with `{go_ahead} --despite-prompts`." if go_ahead else " first.")
        message = f"{who} {waits}, so nothing was changed. {advice}"
        # Released clients offer to wait on this reason, and on no other.
        return unavailable("working", message, at_prompt=self.at_prompt)


def agents_in(roster: Roster, places: Collection[Place]) -> list[Agent]:
    return [agent for agent in roster.all() if _lies_in(agent.record.cwd, places)]


async def holdup_in(
    roster: Roster, catalog: Catalog, places: Collection[Place], *, despite_prompts: bool
) -> Holdup | None:
    def in_terminals() -> Holdup | None:
        states, at_prompt = catalog.live(), []
        busy = (t for t, state in states.items() if state in ("working", "needs_you") and t.session_id not in awake)
        for found in catalog.summarized(busy):
            transcript, agent = found.transcript, pinned.get(found.transcript.session_id)
            if not agent and not _lies_in(found.summary.cwd, places):
                continue
            name = agent.name if agent else one_line(found.name)
            title, id = (agent.called, agent.id) if agent else (found.title or name, None)
            if states[transcript] == "working":
                return Holdup(worker=title)
            at_prompt.append(WaitingTerminal(name, transcript.cli, transcript.session_id, id, title))
        return Holdup(at_prompt=tuple(at_prompt)) if at_prompt and not despite_prompts else None

    records = [agent.record for agent in agents_in(roster, places)]
    if worker := next((record.called for record in records if record.working), None):
        return Holdup(worker)
    awake = {agent.record.session_id for agent in roster.all() if agent.awake}
    pinned = {record.session_id: record for record in records}
    return await reading(in_terminals)


@asynccontextmanager
async def kept_quiet(
    roster: Roster, catalog: Catalog, places: Collection[Place], *, despite_prompts: bool, go_ahead: str | None
) -> AsyncIterator[None]:
    """Refuse if anyone works in these folders, and keep the node's own agents there from starting to."""
    async with AsyncExitStack() as locks:
        for agent in agents_in(roster, places):
            if agent.record.ready:
                await locks.enter_async_context(agent.undisturbed())
        if holdup := await holdup_in(roster, catalog, places, despite_prompts=despite_prompts):
            raise holdup.refusal(go_ahead)
        yield


def _lies_in(folder: str, places: Collection[Place]) -> bool:
    return any(Path(folder).is_relative_to(place.root) for place in places)

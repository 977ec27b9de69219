"""What the owner can do to an agent, apart from talking to it."""

from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from relay_node.agents.agent import Agent
from relay_node.agents.delivery import Delivery
from relay_node.agents.equipment import Equipment
from relay_node.agents.lifecycle import Request
from relay_node.agents.roster import Roster
from relay_node.conversations.catalog import reading
from relay_node.errors import unavailable
from relay_node.harnesses.display import FROM_NODE
from relay_node.profiles.classes import Classes
from relay_node.profiles.profile import Profile
from relay_node.storage.database import Database
from relay_protocol import ErrorCode
from relay_protocol import messages as m

_TRY_AGAIN = f"{FROM_NODE}The last turn failed before it was answered. The owner asks you to try again."


@dataclass
class Controls:
    _roster: Roster
    _delivery: Delivery
    _equipment: Equipment
    _classes: Classes
    _database: Database

    async def compact(self, agent: Agent) -> None:
        check_able(agent, "compact", "compact a conversation")
        async with self._delivery.awake(agent, Request.COMPACT) as session:
            if not agent.record.has_history:
                raise unavailable("no_history", f"Nothing has been said in {agent.record.name} yet.")
            await session.compact()

    async def interrupt(self, agent: Agent) -> None:
        """What waits is dropped, which is the way out when a message keeps crashing it."""
        agent.start.stop()
        waiting = [*agent.outbox.that_are("in_doubt"), *agent.outbox.that_are("unsent") * (not agent.record.working)]
        if waiting:
            agent.outbox.remove(waiting)
            agent.history_replaced(agent.record.last_words)
        await agent.interrupt()
        await agent.retire_old_level()

    async def configure(self, agent: Agent, params: m.ConfigureParams) -> None:
        changes = await self._profile_changes(agent, params)
        async with agent.undisturbed():
            profile = replace(agent.chosen, **changes)
            # A class and persistence are the node's own business.
            for_harness = replace(profile, agent_class=agent.chosen.agent_class, persistent=agent.chosen.persistent)
            if for_harness != agent.chosen:
                await agent.ask(Request.ADJUST)
                profile = await _put_into_effect(agent, profile)
            group = agent.record.group_name if params.group is None else self._roster.spelling_of_group(params.group)
            with self._database.transaction():
                agent.amend(profile=profile, group_name=group)
            await agent.retire_old_level()

    async def clear(self, agent: Agent) -> None:
        """The conversation that it leaves stays one of its branches."""
        async with agent.undisturbed():
            was_awake = agent.awake
            await agent.ask(Request.CLEAR)
            if was_awake:
                await agent.ask(Request.WAKE)

    async def options(self, agent: Agent) -> m.AgentOptions:
        async with self._delivery.awake(agent) as session:
            return await session.options()

    async def pause(self, agent: Agent) -> None:
        agent.start.stop()
        await agent.ask(Request.PAUSE)

    async def resume(self, agent: Agent) -> None:
        async with agent.undisturbed():
            trouble = agent.record.trouble
            model_failed = trouble and trouble == agent.record.last_turn and trouble.outcome != "cut_off"
            unanswered = model_failed and not agent.failures and not agent.outbox
            async with self._delivery.awake(agent, Request.RESUME):
                if unanswered:
                    self._delivery.post(agent, _TRY_AGAIN)
                    await self._delivery.hand_over_unsent(agent)

    async def _profile_changes(self, agent: Agent, params: m.ConfigureParams) -> dict[str, Any]:
        if params.permissions not in (None, "full") and (why := agent.harness.why_only_full):
            raise unavailable("unsupported", why)
        arguments, directories = params.arguments, params.directories
        changes = {
            key: value
            for key in ("model", "effort", "permissions", "persistent")
            if (value := getattr(params, key)) is not None
        }
        if (name := params.agent_class) is not None:
            changes["agent_class"] = self._classes.get(name, ErrorCode.INVALID_INPUT).name if name.strip() else None
        if arguments is not None:
            changes["arguments"] = tuple(await reading(lambda: self._equipment.arguments(agent.record.cli, arguments)))
        if directories is not None:
            changes["directories"] = await reading(lambda: self._equipment.directories(directories))
        return changes


def check_able(agent: Agent, ability: str, to: str) -> None:
    if ability not in agent.harness.abilities:
        raise unavailable("unsupported", f"{agent.harness.program.label} cannot {to}.")


async def _put_into_effect(agent: Agent, profile: Profile) -> Profile:
    """All but a level that the running turn cannot take. Return it with the model as the harness names it."""
    if (session := agent.session) is None:
        return profile
    as_started = (profile.arguments, profile.directories) == (agent.chosen.arguments, agent.chosen.directories)
    taken = as_started and await session.configure(profile)
    if as_started and not taken and agent.record.working:
        taken = await session.configure(profile.at(session.profile.permissions))
    if not taken:
        await agent.ask(Request.RESTART)
        return profile
    return replace(
        profile, model=session.profile.model, provider=session.profile.provider, effort=session.profile.effort
    )

"""The second half of the spawn path: record the intent, start the harness, brief, check, answer."""

import functools
import secrets
import time
from collections.abc import Callable

import anyio
import structlog

from relay_node.access.audit import Audit
from relay_node.access.gate import Caller
from relay_node.agents.agent import Agent
from relay_node.agents.brief import brief_for
from relay_node.agents.outcomes import Outcomes
from relay_node.agents.planning import Plan, Planner
from relay_node.agents.records import AgentRecord
from relay_node.agents.roster import Roster
from relay_node.conversations.catalog import reading
from relay_node.harnesses.interface import Resume
from relay_node.harnesses.program import HarnessError
from relay_node.store import Database, transaction
from relay_protocol import ErrorCode, RelayError, names
from relay_protocol.messages import Message, Spawned, SpawnParams
from relay_protocol.methods import SPAWN

log = structlog.get_logger()
SAVE_SECONDS = 30
_SAVE_POLL_SECONDS = 0.02


class Spawner:
    def __init__(self, planner: Planner, roster: Roster, outcomes: Outcomes, audit: Audit, database: Database) -> None:
        self._planner = planner
        self._roster = roster
        self._outcomes = outcomes
        self._audit = audit
        self._database = database

    async def spawn(self, caller: Caller, params: SpawnParams) -> Spawned:
        """The caller has passed the gate. On failure no name, process or conversation is left behind."""
        try:
            return await self._outcomes.once(caller, SPAWN, params, functools.partial(self._spawn, caller, params))
        except RelayError as error:
            self._audit.record("spawn_failed", caller, code=error.code)
            raise

    async def _spawn(self, caller: Caller, params: SpawnParams, remember: Callable[[Spawned], None]) -> Spawned:
        plan = await self._planner.plan(params)
        # Record first: after a crash, a row with no process is easy to drop, while a process with no row works unseen.
        agent = self._roster.add(self._record(params, plan))
        try:
            async with agent.lock:
                await _bring_up(agent, plan, params)
                result = _result(agent, plan, params)
                with transaction(self._database):
                    agent.record.ready = True
                    agent.changed()
                    remember(result)
        except BaseException as error:
            with anyio.CancelScope(shield=True):
                await agent.undo()
            self._roster.drop(agent)
            if isinstance(error, HarnessError):
                raise RelayError(ErrorCode.SPAWN_FAILED, str(error)) from None
            raise
        source = plan.forked_from.session_id if plan.forked_from else None
        facts = {"agent": result.id, "cli": result.cli, "session_id": result.session_id, "source": source}
        self._audit.record("spawned", caller, name=result.name, cwd=result.cwd, permissions=result.permissions, **facts)
        log.info("agent.spawned", **facts)
        return result

    def _record(self, params: SpawnParams, plan: Plan) -> AgentRecord:
        adopted = plan.origin.transcript.session_id if isinstance(plan.origin, Resume) else None
        if adopted and (rival := self._roster.pinned_to(adopted)):
            raise RelayError(ErrorCode.SPAWN_INVALID_INPUT, f"{rival.record.name} has just adopted that conversation.")
        return AgentRecord(
            id=f"a-{secrets.token_hex(6)}",
            name=names.bare(params.name) if params.name else self._roster.free_name(plan.name_stem),
            cli=plan.cli,
            harness_home=str(plan.home),
            session_id=adopted,
            cwd=str(plan.cwd),
            profile=plan.profile,
            forked_from=plan.forked_from,
            has_history=params.source is not None,
            created_at=time.time(),
            updated_at=time.time(),
        )


async def _bring_up(agent: Agent, plan: Plan, params: SpawnParams) -> None:
    session = await agent.start(plan.origin)
    if plan.forked_from:
        unfinished = plan.cut_before.text if plan.cut_before and not params.fork_before else None
        await session.brief(brief_for(agent.record.name, plan.forked_from.name, unfinished))
        await _check_memory(agent, plan)
    if params.task and params.task.strip():
        await agent.deliver(session, params.task)


async def _check_memory(agent: Agent, plan: Plan) -> None:
    """Wait until the brief is on disk, then make sure that what lies before it is what the fork should remember."""

    def inherited_correctly() -> bool | None:
        transcript = agent.transcript()
        messages = agent.harness.transcripts.messages(transcript) if transcript else iter(())
        brief = next((message for message in messages if message.role != "note"), None)
        if not brief or brief.role != "brief" or f"Your name is @{agent.record.name}." not in brief.text:
            return None
        for message in messages:
            if plan.cut_before and message.id == plan.cut_before.id:
                return False
            if _same(message, plan.newest_inherited):
                return True
        return plan.newest_inherited is None

    label = agent.harness.program.label
    with anyio.move_on_after(SAVE_SECONDS):
        while (correct := await reading(inherited_correctly)) is None:  # noqa: ASYNC110
            await anyio.sleep(_SAVE_POLL_SECONDS)
        if correct:
            return
        raise HarnessError(f"{label} made a fork that does not have the source's history, so it was thrown away.")
    raise HarnessError(f"{label} did not save the fork within {SAVE_SECONDS} seconds, so it was thrown away.")


def _same(message: Message, other: Message | None) -> bool:
    # By words: not every harness keeps ids in a fork.
    return other is not None and (message.role, message.text) == (other.role, other.text)


def _result(agent: Agent, plan: Plan, params: SpawnParams) -> Spawned:
    described = agent.describe()
    return Spawned(
        spawned=True,
        ready=True,
        id=described.id,
        name=described.name,
        node=described.node,
        cli=described.cli,
        session_id=described.session_id or "",
        cwd=described.cwd,
        forked_from=described.forked_from,
        draft=plan.cut_before.text if plan.cut_before and params.fork_before else None,
        warnings=list(plan.warnings),
        model=described.model,
        effort=described.effort,
        permissions=described.permissions,
    )

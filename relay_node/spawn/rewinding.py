"""The same agent goes on from an earlier message, or on a branch that it left. Nothing is ever deleted."""

import itertools
from dataclasses import dataclass

from relay_node.agents import brief
from relay_node.agents.agent import Agent
from relay_node.agents.controls import check_able
from relay_node.agents.lifecycle import Request
from relay_node.agents.missing import no_transcript
from relay_node.conversations.catalog import reading
from relay_node.harnesses.history import Inheritance, Transcript
from relay_node.harnesses.session import Fork, Resume
from relay_node.spawn.checking import Expected, tell_and_check
from relay_node.spawn.inheriting import PERMISSION_GUESSES, inheritance_before
from relay_node.spawn.sources import CHECK_SECONDS, FOR_READING, Sources, lookup_limit
from relay_protocol import ErrorCode
from relay_protocol.messages import Notice, RewindParams, Rewound


@dataclass(frozen=True)
class _Cut:
    inheritance: Inheritance
    expected: Expected
    told: str
    warnings: tuple[Notice, ...]


async def rewind(agent: Agent, params: RewindParams, sources: Sources, news: str = brief.REWOUND) -> Rewound:
    check_able(agent, "fork", "go back in a conversation")
    async with agent.undisturbed():
        await agent.ask(Request.REWIND)
        if (transcript := (await sources.to_read(agent.record.id, params.branch)).transcript) is None:
            raise no_transcript(agent)
        with lookup_limit(FOR_READING, CHECK_SECONDS):
            before = params.before
            cut = await reading(lambda: _plan_cut(agent, transcript, before, news)) if before else None
        await agent.ask(Request.REST)
        try:
            await _go_on(agent, transcript, cut)
        except BaseException:
            await agent.start.abandon()
            agent.amend(layers_told=agent.record.forgetful().layers_told)
            raise
        agent.history_replaced(await reading(agent.saved_last_words))
    draft = cut.inheritance.cut_before if cut else None
    warnings = [warning for warning in cut.warnings if warning.code not in PERMISSION_GUESSES] if cut else []
    return Rewound(agent.describe(), draft.text if draft else None, warnings)


def _plan_cut(agent: Agent, transcript: Transcript, before: str, news: str) -> _Cut:
    reader, record = agent.harness.history, agent.record
    inheritance = inheritance_before(reader, transcript, before, record.name, ErrorCode.INVALID_INPUT)
    id = inheritance.cut_before.id if inheritance.cut_before else None
    dropped = itertools.takewhile(lambda message: message.id != id, reader.messages(transcript))
    from_node = [message for message in dropped if message.role in ("brief", "note")]
    told = brief.note(news)
    if record.forked_from and any(message.role == "brief" for message in from_node):
        told = brief.brief_for(agent.describe())
    elif any(message.kind == "node" for message in from_node):
        told = brief.note(f"{news} {brief.own_name(record.name)}")
    warnings = (*inheritance.warnings, *reader.check_whole(transcript, id, None))
    return _Cut(inheritance, Expected.of(reader, transcript, inheritance.cut_before), told, warnings)


async def _go_on(agent: Agent, transcript: Transcript, cut: _Cut | None) -> None:
    mark = cut.inheritance.mark if cut else None
    in_place = cut is None or agent.harness.branches
    session = await agent.start.on(Resume(transcript, mark) if in_place else Fork(transcript, mark) if mark else None)
    if cut:
        await tell_and_check(agent, session, cut.told, cut.expected)
    # Only now, so that a failure or a crash leaves the agent where it was.
    agent.start.pin(session, transcript.session_id)
    agent.start.commit()
    if cut and not mark and agent.record.title:  # Its first words have gone too.
        agent.amend(title="")

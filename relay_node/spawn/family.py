"""The tree of a source's relatives: its branches, what it was forked from, and every fork of those."""

from collections.abc import Iterator

from relay_node.agents.agent import Agent
from relay_node.agents.roster import Roster
from relay_node.conversations.catalog import Catalog, Found
from relay_node.harnesses.history import Transcript
from relay_node.spawn.branches import Line, branches_of, line_id
from relay_node.spawn.sources import Source
from relay_protocol.messages import Branch, Origin

Member = Agent | Transcript


def family_tree(source: Source, roster: Roster, catalog: Catalog) -> list[Branch]:
    """Each branch comes after its parent. It blocks: call it through `reading`."""
    if (start := source.agent or source.transcript) is None:
        return []

    root: Member = start if isinstance(start, Agent) else roster.with_branch(start.session_id) or start
    climbed = {root}
    while isinstance(root, Agent) and (origin := root.record.forked_from):
        older = roster.with_branch(origin.session_id) or _transcript_of(origin, root, catalog)
        if older is None or older in climbed:
            break
        climbed.add(root := older)

    branches: dict[str, Branch] = {}
    members = [root]
    for member in members:
        agent = member if isinstance(member, Agent) else None
        reader = catalog.reader(member.record.cli if isinstance(member, Agent) else member.cli)
        lines = branches_of(agent, None if isinstance(member, Agent) else member, reader)
        for line in lines:
            for found in catalog.summarized([line.transcript]):
                branches[line.id] = _describe(line, found, agent, _parent(line, branches), first=line is lines[0])
        sessions = {line.transcript.session_id for line in lines}
        forks = (a for a in roster.all() if a.record.forked_from and a.record.forked_from.session_id in sessions)
        members += [fork for fork in forks if fork not in members]
    return list(_depth_first(branches))


def _transcript_of(origin: Origin, fork: Agent, catalog: Catalog) -> Transcript | None:
    if not origin.converted_from:
        return fork.transcript(origin.session_id)
    found = (each.transcript for each in catalog.matching(origin.session_id))
    return next((each for each in found if each.session_id == origin.session_id), None)


def _parent(line: Line, known: dict[str, Branch]) -> str | None:
    session, within = line.transcript.session_id, line.within
    if within and line_id(session, within.parent) in known:
        return line_id(session, within.parent)
    if not (line.pin and line.pin.parent):
        return None
    # A fork keeps the ids of its source's branches.
    copied = (line_id(line.pin.parent, branch) for branch in ((within.id, within.parent) if within else ()))
    any_of_source = (id for id in known if id.partition("/")[0] == line.pin.parent)
    return next((id for id in copied if id in known), None) or next(any_of_source, None)


def _describe(line: Line, found: Found, agent: Agent | None, parent: str | None, *, first: bool) -> Branch:
    within, pin = line.within, line.pin
    forked = first and agent is not None and agent.record.forked_from is not None
    opening = pin.opening if pin and pin.parent else within.opening if within else found.summary.first_prompt
    last_words = within.last_words if within else found.summary.last_words
    return Branch(
        id=line.id,
        parent=parent,
        kind="fork" if forked else "rewind" if parent else "start",
        source=agent.record.id if agent else line.transcript.session_id,
        name=agent.record.name if agent else found.name,
        agent_id=agent.record.id if agent else None,
        active=line.active,
        opening=opening,
        last_words=last_words if opening else "",  # Until it has a prompt of its own, those are its parent's.
        updated_at=within.updated_at if within else found.modified,
        title=agent.record.called if agent else found.title or None,
    )


def _depth_first(branches: dict[str, Branch]) -> Iterator[Branch]:
    children: dict[str | None, list[Branch]] = {}
    for branch in branches.values():
        children.setdefault(branch.parent, []).append(branch)
    waiting = children.get(None, [])[::-1]
    while waiting:
        yield (branch := waiting.pop())
        waiting += children.get(branch.id, [])[::-1]

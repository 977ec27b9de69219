"""What was found, as the agents and conversations that people know."""

from relay_node.agents.records import AgentRecord, by_conversation
from relay_node.agents.roster import Roster
from relay_node.errors import invalid
from relay_node.harnesses.display import title_from
from relay_node.search import words
from relay_node.search.finding import Finder, Finding, Wanted
from relay_node.spawn.branches import line_id
from relay_protocol.messages import Hit, Match, Search, SearchParams


async def search(finder: Finder, roster: Roster, params: SearchParams) -> Search:
    if not (typed := words.words_of(params.words)):
        raise invalid("There is nothing to look for. Give a word, or part of one.")
    agents = [agent.record for agent in roster.all() if agent.record.ready]
    owners = by_conversation(agents)
    names = {agent.session_id: _known_by(agent) for agent in agents if agent.session_id}
    being_made = roster.conversations() - owners.keys()
    findings, progress = await finder.find(Wanted(typed, params.limit, names, being_made), params.wait)

    hits: dict[str, Hit] = {}
    for finding in findings:
        hit = _hit(finding, owners.get(finding.conversation.id))
        # A rewind leaves a copy of what came before it, which is not worth showing.
        if hit.source not in hits or _worth(hit) > _worth(hits[hit.source]):
            hits[hit.source] = hit
    for agent in agents:
        if agent.id not in hits and all(map(words.folded(_known_by(agent)).__contains__, typed)):
            hits[agent.id] = Hit(agent.id, None, agent.called, agent.id, None, None)
    return Search(list(hits.values())[: params.limit], progress)


def _known_by(agent: AgentRecord) -> str:
    facts = (agent.name, agent.title, agent.id, agent.identity, agent.group_name, agent.cwd, agent.session_id)
    return " ".join(filter(None, facts))


def _worth(hit: Hit) -> tuple[bool, bool]:
    return hit.match is not None, hit.branch is None


def _hit(finding: Finding, agent: AgentRecord | None) -> Hit:
    conversation, spot, match, branch = finding.conversation, finding.spot, None, None
    if spot:
        said, sentence = spot.said, "".join(finding.parts)
        match = Match(said.id, said.role, said.at, sentence, finding.parts, spot.fork_before, said.inherited)
        if spot.left or (agent and agent.session_id != conversation.id):
            branch = line_id(conversation.id, spot.branch)
    if agent:
        return Hit(agent.id, branch, agent.called, agent.id, conversation, match)
    return Hit(
        conversation.id, branch, title_from(conversation.name or conversation.preview), None, conversation, match
    )

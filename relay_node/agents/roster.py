"""All of a node's agents."""

import itertools

from relay_node.agents.agent import Agent, Surroundings
from relay_node.agents.records import AgentRecord
from relay_protocol import ErrorCode, RelayError, names
from relay_protocol.messages import AnswerParams, Approval


class Roster:
    def __init__(self, around: Surroundings) -> None:
        self._around = around
        self._agents = {record.id: self._agent(record) for record in around.records.load()}

    def all(self) -> list[Agent]:
        return list(self._agents.values())

    def named(self, reference: str) -> Agent | None:
        """Find an agent by its name or its id."""
        wanted = names.folded(reference)
        by_name = (agent for agent in self._agents.values() if names.folded(agent.record.name) == wanted)
        return next(by_name, None) or self._agents.get(wanted)

    def get(self, reference: str) -> Agent:
        if agent := self.named(reference):
            return agent
        raise RelayError(
            ErrorCode.NOT_FOUND, f"No agent is called {names.bare(reference)}. `relay-node ls` lists them."
        )

    def pinned_to(self, session_id: str) -> Agent | None:
        return next((agent for agent in self._agents.values() if agent.record.session_id == session_id), None)

    def with_branch(self, session_id: str) -> Agent | None:
        """Find the agent that is on a conversation, or has left it and can return."""
        return self.pinned_to(session_id) or next((a for a in self.all() if a.record.has_pin(session_id)), None)

    def free_name(self, stem: str) -> str:
        stem = stem[: names.MAX_NAME_LENGTH - 6]
        candidates = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
        taken = {names.folded(agent.record.name) for agent in self._agents.values()}
        return next(name for name in candidates if names.folded(name) not in taken)

    def add(self, record: AgentRecord) -> Agent:
        """Take a name and a place. Nothing here awaits, so two spawns cannot both get the last of either."""
        if self.named(record.name):
            raise RelayError(
                ErrorCode.SPAWN_AGENT_NAME_IN_USE,
                f"An agent is already called {record.name}. Choose another, such as {self.free_name(record.name)}.",
            )
        self._check_room(ErrorCode.SPAWN_CAPACITY_EXCEEDED)
        agent = self._agent(record)
        agent.changed()
        self._agents[record.id] = agent
        return agent

    def drop(self, agent: Agent) -> None:
        if self._agents.pop(agent.record.id, None):
            agent.forget()

    async def remove(self, agent: Agent) -> None:
        async with agent.lock:
            await agent.stop()
            self.drop(agent)

    def approvals(self) -> list[Approval]:
        pending = (approval for agent in self._agents.values() for approval in agent.activity.approvals.values())
        return sorted(pending, key=lambda approval: approval.asked_at)

    async def answer(self, answer: AnswerParams) -> Approval:
        for agent in self._agents.values():
            for key, approval in agent.activity.approvals.items():
                if approval.id == names.folded(answer.id):
                    _check_answers(approval, answer)
                    await agent.answer(key, answer)
                    return approval
        raise RelayError(
            ErrorCode.NOT_FOUND,
            f"No approval {answer.id} is waiting; it may be settled. `relay-node approvals` lists them.",
        )

    def _agent(self, record: AgentRecord) -> Agent:
        return Agent(record, self._around, lambda: self._check_room(ErrorCode.LIMIT_EXCEEDED))

    def _check_room(self, code: ErrorCode) -> None:
        limit = self._around.settings.max_agents
        if sum(agent.awake for agent in self._agents.values()) >= limit:
            raise RelayError(
                code, f"This node runs its limit of {limit} agents. Pause or remove one, or raise `max_agents`."
            )


def _check_answers(approval: Approval, answer: AnswerParams) -> None:
    given = {id for id, labels in (answer.answers or {}).items() if labels}
    if answer.decision != "deny" and given != {question.id for question in approval.questions}:
        questions = "; ".join(question.text for question in approval.questions)
        needs = f"needs one answer to each question: {questions}" if questions else "has no questions to answer."
        raise RelayError(ErrorCode.INVALID_INPUT, f"Approval {approval.id} {needs}")

"""All that waits for the owner to settle it, whoever asks."""

import hmac
import secrets
import time
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, field

import anyio
import msgspec
from anyio.abc import TaskGroup

from relay_node.agents.alike import likeness_of
from relay_node.errors import invalid
from relay_node.harnesses.edits import Card, Proposal
from relay_node.harnesses.program import HarnessError
from relay_node.net.events import Events
from relay_node.worktrees.register import Worktrees
from relay_protocol import ErrorCode, RelayError, names
from relay_protocol.messages import AnswerParams, Approval, ApprovalClosed, ApprovalOpened, Ask, Level

MAX_APPROVALS = 100
_IDENTIFYING = ("kind", "summary", "detail", "diff", "cwd", "reason", "questions", "files", "protected")
"""What a card's id follows from. A field added here would change the ids of open cards in an upgrade."""


@dataclass(eq=False)
class Question:
    """`settle` acts on the answer, and withdraws the question. `changed` hears when it is shown or goes."""

    agent_id: str
    agent_name: str
    ask: Ask | Proposal
    settle: Callable[[AnswerParams], Awaitable[None]]
    changed: Callable[[], None] = lambda: None
    guard: Callable[[], AbstractAsyncContextManager[object]] = nullcontext
    """It is held from the last look at the question until that is settled."""
    shown: Approval | None = None
    """An edit is shown once its files have been read, and is then its `card`."""
    card: Card | None = None
    salt: str = field(default_factory=lambda: secrets.token_hex(16))
    """A secret from which its id and its mark follow, so that the next node can give it the same."""
    asked_at: float = field(default_factory=time.time)
    key: str = field(default="", init=False)


class Approvals:
    def __init__(self, events: Events, tasks: TaskGroup, ceiling: Level, worktrees: Worktrees) -> None:
        self._events = events
        self._tasks = tasks
        self._ceiling = ceiling
        self._worktrees = worktrees
        self._by_asker: dict[str, dict[str, Question]] = {}

    def all(self) -> list[Approval]:
        return sorted((shown for asker in self._by_asker for shown in self.of(asker)), key=lambda each: each.asked_at)

    def of(self, asker: str) -> list[Approval]:
        return [question.shown for question in self._by_asker.get(asker, {}).values() if question.shown]

    def questions_of(self, asker: str) -> list[Question]:
        return list(self._by_asker.get(asker, {}).values())

    def ask(self, asker: str, key: str, question: Question) -> None:
        """`key` is the asker's own name for it. One that is `shown` already keeps its id."""
        questions = self._by_asker.setdefault(asker, {})
        if len(questions) >= MAX_APPROVALS:
            raise HarnessError(f"it asked for over {MAX_APPROVALS} approvals at once.")
        questions[key], question.key = question, key
        if question.shown:
            self._events.publish(ApprovalOpened(question.shown))
        elif isinstance(question.ask, Proposal):
            self._tasks.start_soon(self._renew, asker, question)
        else:
            self._show(question, Card(question.ask))

    def withdraw(self, asker: str, key: str) -> bool:
        """Return whether it was still open."""
        if question := self._by_asker.get(asker, {}).pop(key, None):
            if not self._by_asker[asker]:
                del self._by_asker[asker]
            self._close(question)
            question.changed()
        return question is not None

    def withdraw_all(self, asker: str) -> None:
        for key in list(self._by_asker.get(asker, ())):
            self.withdraw(asker, key)

    async def answer(self, answer: AnswerParams) -> Approval:
        asker, question, approval = self._find(answer.id)
        _check_answers(approval, answer)
        if answer.decision != "deny" and approval.kind == "plan" and self._ceiling == "read-only":
            raise invalid("This computer's ceiling is read-only, so no plan can run.")
        if approval.protected and answer.decision == "allow_session":
            answer = msgspec.structs.replace(answer, decision="allow")
        async with question.guard():
            if checked := answer.decision != "deny" and answer.mark is not None:
                await self._renew(asker, question)
            if not question.shown:
                raise RelayError(ErrorCode.NOT_FOUND, "That approval has just been settled.")
            if checked and question.shown.mark != answer.mark:
                raise RelayError(
                    ErrorCode.NEEDS_CONFIRMATION,
                    "A file has changed since this edit was shown, so nothing was allowed. Look at it again.",
                    reason="changed",
                    approval=msgspec.to_builtins(question.shown),
                )
            await question.settle(answer)
        return approval

    def _find(self, id: str) -> tuple[str, Question, Approval]:
        for asker, questions in self._by_asker.items():
            for question in questions.values():
                if question.shown and question.shown.id == names.folded(id):
                    return asker, question, question.shown
        raise RelayError(
            ErrorCode.NOT_FOUND, f"No approval {id} is waiting; it may be settled. `relay-node approvals` lists them."
        )

    async def _renew(self, asker: str, question: Question) -> None:
        """Read an edit's files. If its card is no longer true, one with a new id and mark takes its place."""
        if isinstance(question.ask, Proposal):
            card = await anyio.to_thread.run_sync(question.ask.card, abandon_on_cancel=True)
            if question in self._by_asker.get(asker, {}).values() and card != question.card:
                self._close(question)
                question.card, renewed = card, question.card is not None
                self._show(question, card, renewed=renewed)

    def _show(self, question: Question, card: Card, *, renewed: bool = False) -> None:
        # Keyed, or a viewer could guess from it what a short file holds.
        fields = {name: getattr(card.ask, name) for name in _IDENTIFYING}
        shown = msgspec.json.encode([question.key, fields, repr(card.unseen)], order="sorted")
        digest = hmac.digest(question.salt.encode(), shown, "sha256").hex()
        question.shown = Approval(
            **msgspec.structs.asdict(card.ask),
            id=digest[:8],
            agent=question.agent_name,
            agent_id=question.agent_id,
            asked_at=time.time() if renewed else question.asked_at,
            mark=digest[8:24] if question.card else None,
            renewed=renewed,
            alike=likeness_of(card, self._worktrees.owned_by(question.agent_id)),
        )
        self._events.publish(ApprovalOpened(question.shown))
        question.changed()

    def _close(self, question: Question) -> None:
        if question.shown:
            self._events.publish(ApprovalClosed(question.agent_id, question.shown.id))
            question.shown = None


def _check_answers(approval: Approval, answer: AnswerParams) -> None:
    given = {id for id, labels in (answer.answers or {}).items() if labels}
    if answer.decision != "deny" and given != {question.id for question in approval.questions}:
        questions = "; ".join(question.text for question in approval.questions)
        needs = f"needs one answer to each question: {questions}" if questions else "has no questions to answer."
        raise invalid(f"Approval {approval.id} {needs}")

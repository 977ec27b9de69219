"""What the commands that wait for a reply share."""

from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

import anyio
import msgspec

from relay_node.cli import output
from relay_node.cli.approvals import print_approval
from relay_node.cli.running import Run
from relay_node.client.turns import OnApproval
from relay_protocol import ErrorCode, RelayError
from relay_protocol.messages import Agent, Approval, Spawned, TurnResult

A = TypeVar("A", Agent, Spawned)
Turns = dict[str, TurnResult | RelayError]
"""By agent id."""


class ShownApprovals:
    def __init__(self) -> None:
        self.plans: list[str] = []
        """Codex's plan is also its reply."""
        self._latest: dict[str, Approval] = {}
        """By agent. An earlier one has most likely been answered."""

    async def show(self, approval: Approval) -> None:
        self._latest.pop(approval.agent_id, None)
        print_approval(
            approval, [each for each in self._latest.values() if each.alike and each.alike == approval.alike]
        )
        self._latest[approval.agent_id] = approval
        if approval.kind == "plan":
            self.plans.append(approval.detail)


def check_succeeded(run: Run, result: TurnResult, name: str) -> None:
    if result.problem:
        way_on = (
            f"\nTo go on in another harness: relay-node fork {output.as_argument(name)} --into HARNESS"
            f"\nTo go on at the reset: relay-node go-on {output.as_argument(name)}"
        )
        message = result.problem + way_on * (result.outcome == "out_of_quota" and not run.as_json)
        raise RelayError(ErrorCode.HARNESS_FAILED, message, outcome=result.outcome)


async def turns_of(
    run: Run,
    agents: Sequence[A],
    turn: Callable[[A, OnApproval | None], Awaitable[TurnResult]],
    *,
    always_named: bool = False,
) -> Turns:
    """Wait for all at once, whatever becomes of one. A person sees each reply as it comes."""
    turns: Turns = {}
    asked = ShownApprovals()

    async def wait_for(agent: A) -> None:
        try:
            turns[agent.id] = await turn(agent, None if run.as_json else asked.show)
        except RelayError as error:
            if error.code == ErrorCode.UNREACHABLE:
                raise
            turns[agent.id] = error
        if not run.as_json:
            _print_turn(agent.name, turns[agent.id], asked, named=always_named or len(agents) > 1)

    async with anyio.create_task_group() as tasks:
        for agent in agents:
            tasks.start_soon(wait_for, agent)
    return {agent.id: turns[agent.id] for agent in agents}


def as_fields(turn: TurnResult | RelayError) -> dict[str, object]:
    return output.failure(turn) if isinstance(turn, RelayError) else msgspec.structs.asdict(turn)


def exit_status(run: Run, turns: Turns) -> int:
    completed = (isinstance(turn, TurnResult) and turn.outcome == "completed" for turn in turns.values())
    return int(not run.as_json and not all(completed))


def _print_turn(name: str, turn: TurnResult | RelayError, asked: ShownApprovals, *, named: bool) -> None:
    called = output.called(name)
    if isinstance(turn, RelayError):
        output.warn(f"{called}: {turn.message}")
    elif turn.outcome != "completed":
        output.warn(f"{called}: {turn.problem or 'The turn was interrupted.'}")
    elif not turn.reply or turn.reply in asked.plans:
        output.remark(f"{called} is not working.")
    elif named:
        output.say(f"{called}:", bold=True)
        output.say(f"{output.quoted(turn.reply)}\n")
    else:
        output.say(turn.reply)

"""What the agent that asked is told."""

from relay_node.harnesses.display import one_line
from relay_protocol import messages as m

MAX_RESULT_CHARACTERS = 16_000


def answer_to(request: m.ForkRequest, reason: str | None) -> str:
    lines = [f'- "{one_line(fork.task, 60)}": {_fate_of(fork)}' for fork in request.forks]
    if any(fork.made for fork in request.forks):
        lines.append("Leave those tasks to them. Each one's result will come as mail.")
    if reason and reason.strip():
        lines.append(f"The owner's reason: {reason.strip()}")
    return "\n".join(["The owner has answered your request for forks.", *lines])


def result_of(fork: m.RequestedFork, result: m.TurnResult) -> str:
    ending = "" if result.outcome == "completed" else f"It did not finish. {result.problem or 'It was stopped.'}"
    words = "\n\n".join(filter(None, (ending, result.reply))) or "It finished without a word."
    cut = "\n[The rest is left out.]" * (len(words) > MAX_RESULT_CHARACTERS)
    return f'This is the result of "{one_line(fork.task, 60)}".\n\n{words[:MAX_RESULT_CHARACTERS]}{cut}'


def _fate_of(fork: m.RequestedFork) -> str:
    if fork.made:
        where = f", on {one_line(fork.made.node, 64)}" if fork.computer else ""
        return f"@{one_line(fork.made.name, 64)} works on it{where}."
    return f"it could not be made. {one_line(fork.problem, 300)}" if fork.problem else "declined."

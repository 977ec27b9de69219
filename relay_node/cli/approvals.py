"""Seeing and settling what agents put to their owner."""

from collections.abc import Sequence

import click
import msgspec

from relay_node.cli import output
from relay_node.cli.running import Run, with_client
from relay_protocol import ErrorCode, RelayError, methods, names
from relay_protocol.messages import Approval, Question
from relay_protocol.messages.approvals import FileEdit

_DIFF_COLOURS = {"+": "green", "-": "red"}
_PROTECTED = "This may change relay-node's own settings, keys or instructions. It can be allowed only once."


@click.command()
@with_client
async def approvals(run: Run) -> None:
    """List what waits for your answer, and how to give it."""
    waiting = await run.from_every_node(methods.APPROVAL_LIST)
    if run.as_json:
        return output.print_json(waiting)
    agents = [agent async for node in run.client.nodes() for agent in await node.call(methods.AGENT_LIST)]
    asking = [agent for agent in agents if any(request.waits for request in agent.fork_requests)]
    if not waiting:
        output.say("No approval is waiting." if asking else "Nothing is waiting for you.")
    groups: dict[object, list[Approval]] = {}
    for number, approval in enumerate(waiting):
        groups.setdefault(approval.alike or number, []).append(approval)
    for approval, *alike in groups.values():
        print_approval(approval, alike)
    for agent in asking:
        output.hint_at_fork_requests(agent)
    return None


def print_approval(approval: Approval, alike: Sequence[Approval] = ()) -> None:
    """`alike` are the same request from other forks of its fan-out."""
    output.say(f"{output.called(approval.agent)} needs you: {approval.summary}", colour="yellow", bold=True)
    if approval.reason:
        output.say(output.quoted(f"Its reason: {approval.reason}"), dim=True)
    if approval.protected:
        output.say(output.quoted(_PROTECTED), colour="red", bold=True)
    for file in approval.files:
        output.say(output.quoted(_about(file)), bold=file.action in ("delete", "replace"))
    if not approval.files and not approval.summary.endswith(approval.detail):
        output.say(output.quoted(approval.detail))
    for line in approval.diff.split("\n") if approval.diff else []:
        output.say(output.quoted(line), colour=_DIFF_COLOURS.get(line[:1]))
    for question in approval.questions:
        if question.text != approval.summary:
            output.say(output.quoted(question.text))
        for number, choice in enumerate(question.choices, start=1):
            output.say(
                output.quoted(f"{number}. {choice.label}" + f": {choice.description}" * bool(choice.description))
            )
    accept = (
        f"answer {approval.id}" + " ANSWER" * len(approval.questions)
        if approval.questions
        else f"approve {approval.id}"
    )
    output.say(f"relay-node {accept}   or   relay-node deny {approval.id} [REASON]", dim=True)
    if alike:
        others, ids = ", ".join(each.agent for each in alike), ",".join(each.id for each in (approval, *alike))
        output.say(f"The same request waits in {others}. For all {len(alike) + 1}:", colour="yellow")
        output.say(f"relay-node approve {ids}   or   relay-node deny {ids} [REASON]", dim=True)
    output.say()


def _about(file: FileEdit) -> str:
    verb = "Replaces all of" if file.action == "replace" else f"{file.action.capitalize()}s"
    where = f" to {file.moved_to}" if file.moved_to else ""
    link = f", which leads to {file.leads_to}" if file.leads_to else ""
    counts = f" (+{file.added} -{file.removed})" if file.added is not None else ""
    return f"{verb} {file.path}{link}{where}{counts}" + (f". It cannot be shown: {file.unshown}." * bool(file.unshown))


@click.command()
@click.argument("id")
@click.option("--session", is_flag=True, help="Also allow the same command or file until the agent's process ends.")
@with_client
async def approve(run: Run, id: str, session: bool) -> int:
    """Allow a command, an edit or a plan.

    If a file has changed since an edit was asked for, this shows the edit as it now is and allows nothing.
    Several ids, with commas between, allow each of them.
    """
    return await _decide(run, "Allowed", id, decision="allow_session" if session else "allow")


@click.command()
@click.argument("id")
@click.argument("words", metavar="[REASON]", required=False)
@click.option("--reason", help="The same as REASON.")
@with_client
async def deny(run: Run, id: str, words: str | None, reason: str | None) -> int:
    """Refuse, and tell the agent why.

    Several ids, with commas between, refuse each of them.
    """
    return await _decide(run, "Denied", id, decision="deny", reason=reason or words)


@click.command()
@click.argument("id")
@click.argument("answers", nargs=-1, required=True)
@with_client
async def answer(run: Run, id: str, answers: tuple[str, ...]) -> None:
    """Answer an agent's questions.

    Give one answer for each: a choice's number or label, several of them with commas between, or your own words.
    """
    given = {}
    if approval := await _waiting(run, id):
        if len(answers) != len(approval.questions):
            counts = f"{len(approval.questions)} questions, and you gave {len(answers)} answers"
            raise RelayError(ErrorCode.INVALID_INPUT, f"Approval {id} has {counts}. Put each answer in quotes.")
        given = {q.id: _labels(q, text) for q, text in zip(approval.questions, answers, strict=True)}
    answered = await run.ask(methods.APPROVAL_ANSWER, id=id, decision="allow", answers=given)
    run.show(answered, _settled("Answered", answered))


async def _waiting(run: Run, id: str) -> Approval | None:
    waiting = await run.from_every_node(methods.APPROVAL_LIST)
    return next((approval for approval in waiting if approval.id == names.folded(id)), None)


def _labels(question: Question, typed: str) -> list[str]:
    # Labels last, so that a choice called "2" wins over the second choice.
    known = {str(number): choice.label for number, choice in enumerate(question.choices, start=1)}
    known |= {names.folded(choice.label): choice.label for choice in question.choices}
    parts = [typed] if names.folded(typed) in known or not question.multiple else typed.split(",")
    labels = [known.get(names.folded(part)) for part in parts]
    return [label for label in labels if label] if all(labels) else [typed]


async def _decide(run: Run, verb: str, typed: str, *, decision: str, reason: str | None = None) -> int:
    """Of several, one that fails does not keep the others from their answer."""
    ids = list(dict.fromkeys(filter(None, map(str.strip, typed.split(","))))) or [typed]
    # A card that changes gets another id, so these are the marks of what was shown under these.
    waiting = await run.from_every_node(methods.APPROVAL_LIST) if decision != "deny" else []
    marks, outcomes = {approval.id: approval.mark for approval in waiting}, list[object]()
    for id in ids:
        try:
            mark = marks.get(names.folded(id))
            approval = await run.ask(methods.APPROVAL_ANSWER, id=id, decision=decision, reason=reason, mark=mark)
        except RelayError as error:
            if error.code == ErrorCode.NEEDS_CONFIRMATION and not run.as_json:
                print_approval(msgspec.convert(error.data["approval"], Approval))
            if "," not in typed:
                raise
            outcomes.append({"id": id, **output.failure(error)})
            if not run.as_json:
                output.warn(error.message)
        else:
            outcomes.append(approval)
            if not run.as_json:
                output.say(_settled(verb, approval))
    if run.as_json:
        output.print_json(outcomes if "," in typed else outcomes[0])
    return int(not run.as_json and not all(isinstance(outcome, Approval) for outcome in outcomes))


def _settled(verb: str, approval: Approval) -> str:
    return f"{verb} for {output.called(approval.agent)}: {approval.summary}"

"""`fanout`."""

import hashlib
import shlex
import textwrap
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import anyio
import click
import msgspec
from msgspec.structs import replace

from relay_node.cli import efforts, output
from relay_node.cli.attachments import attach_option, progress_line
from relay_node.cli.comparing import who_runs
from relay_node.cli.ignored import offer_first
from relay_node.cli.running import Run, agent_argument, branch_option, params_for, permissions_option, with_client
from relay_node.cli.sections import Sectioned
from relay_node.cli.spawning import before_option, print_progress, request_id_option
from relay_node.cli.waiting import Turns, as_fields, exit_status, turns_of
from relay_node.client.turns import OnApproval
from relay_protocol import RelayError, methods, names
from relay_protocol.messages import AttemptError, AttemptResult, FanoutParams, SourceParams, Spawned, TurnResult

_FOR_EACH = {"fork_into": "--into", "model": "--model", "effort": "--effort", "to": "--to", "name": "--name"}


@click.command(
    cls=Sectioned,
    sections={
        "For all ways, or for each": "--into --model --effort --to",
        "With --to": "--with-ignored --allow-settings",
        "Seldom needed": "--name --branch --prepare",
    },
)
@agent_argument("source", or_terminal=True)
@click.argument("tasks", metavar="TASK TASK...", nargs=-1)
@click.option("--into", "fork_into", multiple=True, metavar="HARNESS", help="Convert it for another, such as codex.")
@click.option("--model", multiple=True, help="A model, in the harness's own words.")
@click.option(
    "--effort", multiple=True, type=str.lower, metavar="TEXT", help="A reasoning effort, such as low or high."
)
@click.option("--to", multiple=True, metavar="NODE", help="Carry it to another computer.")
@click.option("--with-ignored", multiple=True, metavar="PATH", help="An ignored file or folder to take along.")
@click.option("--allow-settings", is_flag=True, help="Allow its hooks, settings and set-up there.")
@click.option("--name", multiple=True, help="A fork's name. Give it once for each way.")
@permissions_option
@before_option
@branch_option("fork_branch")
@click.option("--prepare", is_flag=True, help="Only get them ready, so that the same fan-out is quick for a while.")
@attach_option
@request_id_option
@click.option("--wait", is_flag=True, help="Wait for all the replies, and print each as it comes.")
@with_client
async def fanout(
    run: Run,
    source: str,
    tasks: tuple[str, ...],
    attach: tuple[Path, ...],
    with_ignored: tuple[str, ...],
    allow_settings: bool,
    prepare: bool,
    wait: bool,
    **options: str | None,
) -> int:
    """Try 2 to 8 ways at once: an isolated fork for each TASK.

    All start from the same point. If some fail, the others go on. Without --json, it then exits with 1.

    TASK, --into, --model, --effort and --to are each given once for all ways, or once for each, where '' is the
    usual. So one task can go to several: fanout builder "Fix it" --into claude --into codex
    """
    attempts = _attempts(tasks, {field: options.pop(field) or () for field in _FOR_EACH})
    places = await _places(run, source, [attempt.pop("to", None) for attempt in attempts])
    if prepare:
        if wait:
            raise click.UsageError("--prepare starts no turn, so there is nothing to --wait for.")
        if not (here := [each | {"number": index + 1} for index, each in enumerate(attempts) if not places[index]]):
            raise click.UsageError("Only forks on the source's own computer can be prepared.")
        early = params_for(methods.FANOUT_PREPARE, fork_from=source, attempts=here, **options)
        done = f"Prepared {output.counted(len(here), 'fork')} of {names.bare(source)}."
        run.show(result := await run.client.prepare(early), result.reason or done)
        return 0
    options["request_id"] = request_id = options["request_id"] or str(uuid.uuid4())
    params = params_for(methods.FANOUT, fork_from=source, attempts=attempts, **options)
    if not all(places):
        await offer_first(run, source)
    async with anyio.create_task_group() as waiting:
        if not run.as_json:
            await _print_cost(run, params)
            waiting.start_soon(print_progress, run, f"{request_id}/1")
        if any(places):
            results = await _across_computers(run, params, places, attach, with_ignored, allow_settings)
        else:
            results = await run.client.fanout(params, attach=attach, on_upload=progress_line(attach))
        waiting.cancel_scope.cancel()
    made = [result.agent for result in results if result.agent]
    if not run.as_json:
        _print_attempts([attempt.task for attempt in params.attempts], results)
    for attempt, outcome in zip(params.attempts, results, strict=True):
        if outcome.agent:
            await efforts.warn_if_unknown(run, outcome.agent.id, attempt.effort)

    async def turn(agent: Spawned, on_approval: OnApproval | None) -> TurnResult:
        return await run.client.wait(agent, on_approval=on_approval)

    turns = await turns_of(run, made, turn, always_named=True) if wait else {}
    if run.as_json:
        output.print_json([_attempt_as_json(result, turns) for result in results])
        return 0
    if made:
        output.say(f"Next: relay-node compare {shlex.join(agent.name for agent in made)}")
    return int(len(made) < len(results)) or exit_status(run, turns)


async def _places(run: Run, source: str, named: list[str | None]) -> list[str | None]:
    """None stands for the source's own computer, also where that was named."""
    if not any(named):
        return named
    try:
        home, _ = await run.find(methods.CONVERSATION_GET, source=source)
    except RelayError:  # The fork itself says what is wrong with a source.
        return named
    return [name if name and names.folded(name) != names.folded(home.name) else None for name in named]


async def _across_computers(
    run: Run,
    params: FanoutParams,
    places: list[str | None],
    attach: Sequence[Path],
    ignored: Sequence[str],
    allow_settings: bool,
) -> list[AttemptResult]:
    from relay_node.cli.travelling import fork_to

    fanout = f"fanout-{hashlib.sha256(str(params.request_id).encode()).hexdigest()[:12]}"
    here = [index for index, place in enumerate(places) if not place]
    results: dict[int, AttemptResult] = {}
    on_upload = progress_line(attach)

    @contextmanager
    def failing_alone(*indexes: int) -> Iterator[None]:
        try:
            yield
        except RelayError as error:
            results.update(
                dict.fromkeys(indexes, AttemptResult(None, AttemptError(error.code, error.message, error.data)))
            )

    async def start_here() -> None:
        attempts = tuple(replace(params.attempts[index], number=index + 1) for index in here)
        with failing_alone(*here):
            share = replace(params, attempts=attempts, fanout=fanout)
            made = await run.client.fanout(share, attach=attach, on_upload=on_upload)
            results.update(zip(here, made, strict=True))

    async def carry(index: int, node: str) -> None:
        own = replace(params.spawns()[index], request_id=f"{params.request_id}/far/{index + 1}")
        with failing_alone(index):
            made = await fork_to(
                run,
                node,
                own,
                attach=attach,
                on_upload=on_upload,
                ignored=ignored,
                allow_settings=allow_settings,
                fanout=fanout,
                number=index + 1,
            )
            results[index] = AttemptResult(made, None)

    async with anyio.create_task_group() as tasks:
        if here:
            tasks.start_soon(start_here)
        for index, place in enumerate(places):
            if place:
                tasks.start_soon(carry, index, place)
    return [results[index] for index in range(len(places))]


def _attempts(tasks: Sequence[str], chosen: Mapping[str, Sequence[str]]) -> list[dict[str, str]]:
    count = len(tasks) if len(tasks) > 1 else max(map(len, chosen.values()))
    if not 2 <= count <= 8:
        raise click.UsageError("Give 2 to 8 tasks, each in quotes, or one task and 2 to 8 of --into, --model or --to.")
    for field, values in chosen.items():
        if len(values) not in (0, count) and (len(values) > 1 or field == "name"):
            once = "" if field == "name" else "once, or "
            raise click.UsageError(f"Give {_FOR_EACH[field]} {once}once for each of the {count} ways.")
    given = {field: values for field, values in {"task": tasks, **chosen}.items() if values}
    return [
        {field: value for field, values in given.items() if (value := values[index % len(values)])}
        for index in range(count)
    ]


def _attempt_as_json(result: AttemptResult, turns: Turns) -> object:
    if result.error:
        return {"spawned": False, **output.failure(result.error)}
    if result.agent and result.agent.id in turns:
        return msgspec.to_builtins(result.agent) | as_fields(turns[result.agent.id])
    return result.agent


async def _print_cost(run: Run, params: FanoutParams) -> None:
    with suppress(RelayError):  # The fork itself says what is wrong with a source.
        _, source = await run.client.find(methods.CONVERSATION_GET, SourceParams(params.fork_from, params.fork_branch))
        if tokens := source.context_tokens:
            count, about = len(params.attempts), "up to" if params.fork_before else "about"
            output.remark(
                f"Each of the {count} forks starts by reading {about} {tokens:,} tokens: {count * tokens:,} in all."
            )


def _print_attempts(tasks: Sequence[str], results: list[AttemptResult]) -> None:
    made = [result.agent for result in results if result.agent]
    is_mixed = len({(agent.cli, agent.model, agent.effort, agent.node) for agent in made}) > 1
    apart = len({agent.node for agent in made}) > 1
    for task, result in zip(tasks, results, strict=True):
        if result.agent:
            output.say(f"{result.agent.name}  ", bold=True, end="")
            output.say(textwrap.shorten(task, 70, placeholder="…"))
            if is_mixed:
                output.say(f"  {who_runs(result.agent, with_node=apart)}", dim=True)
        elif result.error:
            output.warn(f"Not started: {textwrap.shorten(task, 40, placeholder='…')}: {result.error.message}")
    output.warn_of(dict.fromkeys(warning for agent in made for warning in agent.warnings))

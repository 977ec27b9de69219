"""The commands that make an agent."""

import functools
import sys
import uuid
from collections.abc import Awaitable, Callable
from contextlib import redirect_stdout, suppress
from pathlib import Path

import anyio
import click
import msgspec

from relay_node.cli import efforts, output
from relay_node.cli.attachments import attach_option, progress_line
from relay_node.cli.ignored import offer_first
from relay_node.cli.running import (
    Run,
    agent_argument,
    branch_option,
    class_option,
    params_for,
    profile_options,
    text_or_stdin,
    together,
    tuning_options,
    wait_option,
    whole_path,
    with_client,
)
from relay_node.cli.sections import Sectioned
from relay_node.cli.waiting import ShownApprovals, as_fields, check_succeeded
from relay_protocol import ErrorCode, RelayError, methods, names
from relay_protocol.messages import (
    ConversationListParams,
    Spawned,
    SpawnParams,
    TurnResult,
)

_PROGRESS_SECONDS = 1
_RECENT_CONVERSATIONS = 10
_SET_UP_SECTIONS = {"In a fleet": "--class --group", "Seldom needed": "--add-dir --arguments --persistent --start"}
_Carry = Callable[..., Awaitable[Spawned]]

task_argument = click.argument("task", required=False)
name_option = click.option("--name", help="The agent's name. Default: one from its source or folder.")
compact_option = click.option(
    "--compact", is_flag=True, default=None, help="Compact the conversation before the task, to free its context."
)
group_option = click.option("--group", metavar="NAME", help="Its group on the roster. Default: its source's.")
start_option = click.option("--start/--no-start", default=None, help="With --no-start, it is made paused.")
worktree_option = click.option(
    "--worktree/--no-worktree", default=None, help="Give it a copy of the files, in a git worktree of its own."
)
before_option = click.option(
    "--before", "fork_before", metavar="ID", help="Fork from just before this message; see `history`."
)
request_id_option = click.option(
    "--request-id", metavar="ID", help="Running again with the same id starts no second agent."
)
set_up_options = together(class_option, group_option, profile_options, worktree_option, start_option)


@click.command(
    cls=Sectioned,
    sections={
        "With --to": "--cwd --with-ignored --allow-settings --confirm",
        "In a fleet": "--role --class --group",
        "Seldom needed": "--branch --compact --cli --prepare",
    },
)
@agent_argument("source", or_terminal=True)
@task_argument
@name_option
@tuning_options
@before_option
@worktree_option
@click.option("--into", "fork_into", metavar="HARNESS", help="Convert it, to go on in another, such as codex.")
@click.option("--to", metavar="NODE", help="Carry it to another computer, with the files.")
@click.option("--with-ignored", multiple=True, metavar="PATH", help="An ignored file or folder to take along.")
@click.option("--allow-settings", is_flag=True, help="Allow its hooks, settings and set-up there.")
@click.option("--confirm", metavar="MARK", help="Allow just those that a refusal showed.")
@click.option("--role", metavar="TEXT", help="Make it a specialist, which takes over this part of the work for good.")
@class_option
@group_option
@branch_option("fork_branch")
@compact_option
@click.option("--cli", help="The harness that SOURCE must belong to.")
@click.option(
    "--cwd", metavar="FOLDER", help="The project's clone there. Without --to, the folder that SOURCE must be in."
)
@click.option("--prepare", is_flag=True, help="Only get it ready, so that the same fork is quick for a while.")
@attach_option
@request_id_option
@wait_option
@with_client
async def fork(
    run: Run,
    source: str,
    prepare: bool,
    wait: bool,
    to: str | None,
    with_ignored: tuple[str, ...],
    allow_settings: bool,
    confirm: str | None,
    **options: str | None,
) -> None:
    """Fork a conversation: a new agent that remembers it.

    SOURCE is an agent's name, a terminal's id, or a conversation's id, title or id prefix (see `ls --all`). It is left
    untouched. The fork works in the same folder, with the same model and permissions, unless you choose otherwise.
    With --into, it gets that harness's default model.
    """
    if to is not None and not prepare:
        from relay_node.cli.travelling import fork_to

        carry = functools.partial(
            fork_to, run, to, ignored=with_ignored, allow_settings=allow_settings, confirmed=confirm
        )
        return await _spawn(run, wait, carry, fork_from=source, **options)
    if to is not None:
        raise click.UsageError("Only a fork on the source's own computer can be prepared.")
    if with_ignored or allow_settings or confirm:
        raise click.UsageError("--with-ignored, --allow-settings and --confirm need --to.")
    if not prepare:
        return await _spawn(run, wait, fork_from=source, **options)
    if wait:
        raise click.UsageError("--prepare starts no turn, so there is nothing to --wait for.")
    del options["attach"]  # Like the task, it plays no part in starting the harness.
    options["cwd"] = options["cwd"] and whole_path(options["cwd"])
    result = await run.client.prepare(params_for(methods.SPAWN_PREPARE, fork_from=source, **options))
    return run.show(result, f"A fork of {names.bare(source)} is prepared." if result.prepared else result.reason or "")


@click.command(cls=Sectioned, sections=_SET_UP_SECTIONS)
@task_argument
@click.option("--cli", help="The harness, such as claude. Default: the class's, or the one last used.")
@click.option("--cwd", metavar="FOLDER", help="Where it works. Default: the class's folder, or here.")
@name_option
@set_up_options
@attach_option
@request_id_option
@wait_option
@with_client
async def spawn(run: Run, cwd: str | None, cli: str | None, wait: bool, **options: str | None) -> None:
    """Start an agent on a new conversation."""
    wanted = names.folded(options["agent_class"] or "")
    classes = await run.ask_first(methods.CLASS_LIST) if wanted and not (cwd and cli) else []
    picked = next((each for each in classes if names.folded(each.name) == wanted), None)
    if not cli and (not wanted or (picked and not picked.cli)):
        cli = await _harness_last_used(run)
    await _spawn(run, wait, cli=cli, cwd=cwd or (None if picked and picked.cwd else "."), **options)


async def _harness_last_used(run: Run) -> str:
    """By an agent or in a terminal, of those that are installed."""
    node = await run.client.first()
    if not (installed := (await node.describe()).usable_harnesses):
        message = f"{node.name} has no usable coding agent. `relay-node doctor` says what to do."
        raise RelayError(ErrorCode.SPAWN_FAILED, message)
    uses = []
    with suppress(RelayError):  # The spawn says so itself, if this caller may not start an agent.
        uses += [(agent.updated_at, agent.cli) for agent in await node.call(methods.AGENT_LIST)]
        saved = await node.call(methods.CONVERSATION_LIST, ConversationListParams(limit=_RECENT_CONVERSATIONS))
        uses += [(conversation.updated_at, conversation.cli) for conversation in saved]
    return max((use for use in uses if use[1] in installed), default=(0, installed[0]))[1]


@click.command(cls=Sectioned, sections=_SET_UP_SECTIONS)
@agent_argument("source")
@task_argument
@click.option("--profile", is_flag=True, help="Also copy its own AGENTS.md and skills.")
@name_option
@click.option("--cli", help="Another harness. Only settings that both have carry over.")
@click.option("--cwd", metavar="FOLDER", help="Another folder.")
@set_up_options
@attach_option
@request_id_option
@wait_option
@with_client
async def clone(run: Run, source: str, profile: bool, wait: bool, **options: str | None) -> None:
    """Start an agent with another's set-up, and no memory."""
    await _spawn(run, wait, clone=source, clone_mode="profile" if profile else None, **options)


@click.command()
@click.argument("source")
@task_argument
@name_option
@tuning_options
@compact_option
@attach_option
@request_id_option
@wait_option
@with_client
async def adopt(run: Run, source: str, wait: bool, **options: str | None) -> None:
    """Carry on a closed conversation, under its own id."""
    await _spawn(run, wait, adopt=source, **options)


async def _spawn(run: Run, wait: bool, carry: _Carry | None = None, /, **options: str | None) -> None:
    task, cwd, attach = options.pop("task"), options.pop("cwd", None), tuple(map(Path, options.pop("attach") or ()))
    request_id = options.pop("request_id") or str(uuid.uuid4())
    folder = None if cwd is None else whole_path(cwd or ".")
    params = params_for(methods.SPAWN, task=task and text_or_stdin(task), cwd=folder, request_id=request_id, **options)
    if params.fork_from and params.worktree and not carry:
        await offer_first(run, params.fork_from)
    async with anyio.create_task_group() as tasks:
        if not run.as_json and not carry:
            tasks.start_soon(print_progress, run, request_id)
        spawned = await (carry or run.client.spawn)(params, attach=attach, on_upload=progress_line(attach))
        tasks.cancel_scope.cancel()
    await efforts.warn_if_unknown(run, spawned.id, params.effort)
    has_turn = bool((params.task or "").strip() or params.role)
    if wait and has_turn:
        return await _print_reply(run, spawned, params)
    if run.as_json:
        return output.print_json(
            msgspec.to_builtins(spawned) | (as_fields(TurnResult("completed", "")) if wait else {})
        )
    _print_spawned(spawned, params)
    then = "resume {}" if not spawned.ready else "watch {}" if has_turn else 'send {} "…" --wait'
    return output.say(f"Next: relay-node {then.format(spawned.name)}")


async def _print_reply(run: Run, spawned: Spawned, params: SpawnParams) -> None:
    asked = ShownApprovals()
    if not run.as_json:
        with redirect_stdout(sys.stderr):  # So that a pipe gets the reply alone, as from `send`.
            _print_spawned(spawned, params)
    try:
        result = await run.client.wait(spawned, on_approval=None if run.as_json else asked.show)
        check_succeeded(run, result, spawned.name)
    except RelayError as error:
        error.data |= {"id": spawned.id, "name": spawned.name}  # The agent is there all the same.
        raise
    if result.reply not in asked.plans:
        words = result.reply if result.outcome == "completed" else "The turn was interrupted."
        run.show(msgspec.to_builtins(spawned) | as_fields(result), words)


async def print_progress(run: Run, request_id: str) -> None:
    shown = None
    while True:
        await anyio.sleep(_PROGRESS_SECONDS)
        if (progress := await run.client.progress(request_id)) and progress != shown:
            output.remark(progress.message)
            shown = progress


def _print_spawned(agent: Spawned, asked: SpawnParams) -> None:
    if origin := agent.forked_from:
        source = f"“{origin.title}”" if origin.title else origin.name
        made = f"Split {agent.name} off {source}" if asked.role else f"Forked {source} as {agent.name}"
    elif asked.clone:
        made = f"Cloned {names.bare(asked.clone)} as {agent.name}"
    else:
        made = f"{'Adopted' if asked.adopt else 'Started' if agent.ready else 'Made'} {agent.name}"
    output.say(f"{made} on {agent.node}.", bold=True)
    identity = agent.identity if agent.specialty else None
    facts = (identity, agent.cli, agent.model, f"{agent.permissions} permissions", output.short_path(agent.cwd))
    output.say("  " + " · ".join(filter(None, facts)), dim=True)
    if own := agent.worktree:
        copied = f"{own.came_from.folder} on {own.came_from.node}" if own.came_from else output.short_path(own.source)
        output.say(f"  a copy of {copied} · port {own.port}", dim=True)
    output.warn_of(agent.warnings)
    if agent.draft:
        output.say(f"It has not seen this message:\n{agent.draft}")
    if specialty := agent.specialty:
        output.say(f"It is unconfirmed until it checks in. They share {output.short_path(specialty.shared)}.")
        if specialty.heads_up:
            output.say("The node cannot type into its source. Paste this there:\n", bold=True)
            output.say(f"{specialty.heads_up}\n")

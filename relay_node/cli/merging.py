"""`merge`, `resolve` and `recover`."""

import functools
import time
from contextlib import suppress

import anyio
import click
import msgspec

from relay_node.cli import output
from relay_node.cli.comparing import print_files, warn_of_prompts
from relay_node.cli.running import Run, agent_argument, params_for, whole_path, with_client
from relay_node.cli.sections import Sectioned
from relay_node.cli.travelling import far_fork
from relay_node.client import Node
from relay_protocol import RelayError, methods
from relay_protocol import messages as m

_FILES_SHOWN = 40
_POLL_SECONDS = 1


@click.command(cls=Sectioned, sections={"After a refusal": "--allow-settings --despite-prompts"})
@agent_argument()
@click.option("--preview", is_flag=True, help="Only say what would change.")
@click.option("--wait", is_flag=True, help="Wait until neither the fork nor its source is working.")
@click.option("--allow-settings", is_flag=True, help="Also take its changes to harness settings and hooks.")
@click.option("--despite-prompts", is_flag=True, help="Go ahead although a terminal there waits on a prompt.")
@click.option("--undo", is_flag=True, help="Take its last merge back out.")
@click.option("--mark", help="From --preview: change what that showed, or nothing.")
@click.option("--cancel", is_flag=True, help="Call off a merge that waits.")
@with_client
async def merge(
    run: Run,
    name: str,
    preview: bool,
    wait: bool,
    allow_settings: bool,
    despite_prompts: bool,
    undo: bool,
    mark: str | None,
    cancel: bool,
) -> None:
    """Bring an isolated fork's changes into its source's folder.

    What the source has done meanwhile is kept, and nothing is committed. A conflict changes nothing.
    """
    if cancel:
        if preview or wait or allow_settings or despite_prompts or undo or mark:
            raise click.UsageError("--cancel goes with no other option.")
        agent = await run.ask(methods.WORKTREE_CANCEL, agent=name)
        return run.show(agent, f"No merge of {agent.name} is waiting now.")
    if undo:
        if wait or allow_settings:
            raise click.UsageError("--undo goes only with --preview, --mark and --despite-prompts.")
        how = {"preview": preview, "despite_prompts": despite_prompts}
        undoing, far = params_for(methods.WORKTREE_UNDO, agent=name, mark=mark, **how), await far_fork(run, name)
        merged = await far.undo(undoing) if far else (await run.client.find(methods.WORKTREE_UNDO, undoing))[1]
        return run.show(merged, _print_undo_preview if preview else _print_undone)
    how = {"preview": preview or allow_settings, "wait": wait, "despite_prompts": despite_prompts}
    params = params_for(methods.WORKTREE_MERGE, agent=name, mark=mark, **how)
    node, _ = await run.client.find(methods.AGENT_GET, m.AgentParams(name))
    far = await far_fork(run, name)
    merging = far.merge if far else functools.partial(node.call, methods.WORKTREE_MERGE)
    async with anyio.create_task_group() as beside:
        if wait:
            beside.start_soon(_tell_of_prompts, node, name)
        merged = await merging(params)
        if allow_settings and not preview:
            allowed = msgspec.structs.replace(params, preview=False, confirm=merged.confirmation)
            merged = await merging(allowed)
        beside.cancel_scope.cancel()
    return run.show(merged, _print_preview if preview else _print_merged)


@click.command()
@agent_argument()
@with_client
async def resolve(run: Run, name: str) -> None:
    """Ask an isolated fork to resolve its conflicts."""
    far = await far_fork(run, name)
    merged = await (far.resolve() if far else run.ask(methods.WORKTREE_RESOLVE, agent=name))
    asked = f"Asked {merged.agent} to resolve {', '.join(merged.conflicts)}."
    run.show(merged, f"{asked}\nNext: relay-node merge {merged.agent} --wait")


@click.command()
@click.argument("name", required=False)
@click.option("--moved-to", "folder", metavar="FOLDER", help="Only say where its project, or its own folder, is now.")
@with_client
async def recover(run: Run, name: str | None, folder: str | None) -> None:
    """Bring back a removed isolated fork, or list those kept."""
    if folder is not None:
        if name is None:
            raise click.UsageError("--moved-to needs the name of a fork.")
        moved = await run.ask(methods.WORKTREE_RELOCATE, agent=name, folder=whole_path(folder))
        return run.show(moved, f"What was in {output.short_path(moved.old)} is now in {output.short_path(moved.new)}.")
    if name is None:
        return run.show(await run.from_every_node(methods.WORKTREE_REMOVED), _print_removed)
    agent = await run.ask(methods.WORKTREE_RECOVER, agent=name)
    return run.show(agent, f"{agent.name} is back, in {output.short_path(agent.cwd)}.")


async def _tell_of_prompts(node: Node, name: str) -> None:
    """Nothing ends such a wait but the person, who may not know of it."""
    told: tuple[m.WaitingTerminal, ...] = ()
    while True:
        await anyio.sleep(_POLL_SECONDS)
        with suppress(RelayError):  # The merge reports what is wrong.
            agent = await node.call(methods.AGENT_GET, m.AgentParams(name))
            if agent.worktree and agent.worktree.merge_at_prompt != told:
                warn_of_prompts(agent)
                told = agent.worktree.merge_at_prompt


def _print(merged: m.Merged, doing: str) -> None:
    output.say(f"{doing} {output.short_path(merged.into)}:", bold=True)
    print_files(merged.files, merged.file_count, _FILES_SHOWN)
    if merged.overrides:
        output.warn(f"Both sides changed these, and the fork's version wins: {', '.join(merged.overrides)}")
    if merged.again:
        output.remark("The source had lost work that was merged before, and this brings it back.")
    elif merged.lacking:
        output.warn(f"The source has lost earlier work in {', '.join(merged.lacking)}. One more merge brings it back.")


def _print_undone(merged: m.Merged) -> None:
    _print(merged, f"Took {merged.agent} back out of")


def _print_undo_preview(merged: m.Merged) -> None:
    if merged.conflicts:
        return output.say(f"It cannot be undone: the same lines have changed again in {', '.join(merged.conflicts)}.")
    _print(merged, f"Undoing {merged.agent} would change")
    return output.say(f"For just this: relay-node merge {merged.agent} --undo --mark {merged.mark}", dim=True)


def _print_merged(merged: m.Merged) -> None:
    if not merged.file_count:
        return output.say(f"{merged.agent} has nothing that {output.short_path(merged.into)} lacks.")
    _print(merged, f"Merged {merged.agent} into")
    return output.say(f"Nothing is committed. `relay-node merge {merged.agent} --undo` takes it back.", dim=True)


def _print_preview(merged: m.Merged) -> None:
    if not merged.file_count and not merged.conflicts:
        return _print_merged(merged)
    if merged.conflicts:
        return output.say(
            f"Nothing would be merged: {merged.agent} conflicts with its source in {', '.join(merged.conflicts)}."
        )
    _print(merged, f"{merged.agent} would change")
    if merged.guarded:
        output.warn(f"Harness settings or hooks: {', '.join(merged.guarded)}")
    return output.say(f"For just this: relay-node merge {merged.agent} --mark {merged.mark}", dim=True)


def _print_removed(forks: list[m.RemovedFork]) -> None:
    if not forks:
        return output.say("No removed fork is being kept.")
    rows = [
        (
            fork.name,
            fork.id,
            "unmerged" if fork.unmerged else "merged" if fork.merged else "none",
            output.short_path(fork.source),
            output.ago(fork.removed_at),
            time.strftime("%Y-%m-%d %H:%M", time.localtime(fork.expires_at)),
        )
        for fork in forks
    ]
    return output.print_table(("FORK", "ID", "WORK", "FOLDER", "REMOVED", "KEPT UNTIL"), rows, squeeze=["FOLDER"])

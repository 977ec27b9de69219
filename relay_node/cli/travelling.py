"""What the commands do differently when a fork is, or is to be, on another computer."""

import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import anyio
import click

from relay_node.cli import output
from relay_node.cli.running import Run, params_for
from relay_node.client import Node
from relay_node.client.client import OnUpload
from relay_node.client.travelling import FarFork, OnProgress
from relay_protocol import ErrorCode, RelayError, methods
from relay_protocol import messages as m

_PROGRESS_SECONDS = 1
_one_question = anyio.Lock()


async def fork_to(
    run: Run,
    node: str,
    params: m.SpawnParams,
    *,
    attach: Sequence[Path] = (),
    on_upload: OnUpload | None = None,
    ignored: Sequence[str] = (),
    allow_settings: bool = False,
    confirmed: str | None = None,
    fanout: str | None = None,
    number: int | None = None,
) -> m.Spawned:
    async def confirm(held: m.Held) -> bool:
        if allow_settings or held.confirmation == confirmed:
            return True
        if run.as_json:
            return False
        async with _one_question:
            _print_held(held)
            if not sys.stdin.isatty():
                output.remark(f"To allow just this, run it again with --confirm {held.confirmation}")
                return False
            output.remark(f"Allow this on {held.node}? [y/N]")
            answer = await anyio.to_thread.run_sync(sys.stdin.readline, abandon_on_cancel=True)
            return answer.strip().lower() in ("y", "yes")

    show = _progress_printer(run)
    return await run.client.fork_to(
        node,
        params,
        ignored=ignored,
        fanout=fanout,
        number=number,
        on_progress=show,
        confirm=confirm,
        attach=attach,
        on_upload=on_upload,
    )


async def far_fork(run: Run, name: str) -> FarFork | None:
    """None for any other agent, and for a name that is nobody's."""
    try:
        node, agent = await run.find(methods.AGENT_GET, agent=name)
    except RelayError as error:
        if error.code == ErrorCode.NOT_FOUND:
            return None
        raise
    return FarFork.of(run.client, node, agent, _progress_printer(run))


async def check_merged(run: Run, node: Node, agent: m.Agent) -> None:
    """A source that is out of reach does not stop a removal."""
    with suppress(RelayError):
        if far := FarFork.of(run.client, node, agent):
            await far.check_merged()


async def forks_to_compare(run: Run, references: Sequence[str]) -> dict[Node, m.CompareParams]:
    """A source and a fan-out also stand for their forks on other computers."""
    params = params_for(methods.WORKTREE_COMPARE, agents=references)
    if len(nodes := [node async for node in run.client.nodes()]) == 1:
        return {nodes[0]: params}
    run.warn_of_unreachable_nodes()
    isolated = [(node, agent) for node in nodes for agent in await node.call(methods.AGENT_LIST) if agent.worktree]
    asked: dict[Node, list[str]] = {}
    for reference in references:
        meant = [(node, agent.id) for node, agent in isolated if agent.worktree and agent.worktree.fanout == reference]
        for node, each in meant or await _meant_by(run, reference, isolated):
            asked.setdefault(node, []).append(each)
    return {node: params_for(methods.WORKTREE_COMPARE, agents=agents) for node, agents in asked.items()}


async def _meant_by(run: Run, reference: str, isolated: list[tuple[Node, m.Agent]]) -> list[tuple[Node, str]]:
    home, source = await run.find(methods.CONVERSATION_GET, source=reference)
    ids = {source.agent_id, source.session_id} - {None}
    if any(agent.id == source.agent_id for _, agent in isolated):
        return [(home, reference)]
    forks = [(node, a) for node, a in isolated if (of := a.forked_from) and ids & {of.agent_id, of.session_id}]
    far = [(node, agent.id) for node, agent in forks if node is not home and agent.state != "starting"]
    return [(home, reference)] * (not far or any(node is home for node, _ in forks)) + far


def _progress_printer(run: Run) -> OnProgress:
    """A step that is over within a second is not worth a line."""
    last = time.monotonic()

    def show(progress: m.Progress) -> None:
        nonlocal last
        if not run.as_json and time.monotonic() - last >= _PROGRESS_SECONDS:
            output.remark(progress.message)
            last = time.monotonic()

    return show


def _print_held(held: m.Held) -> None:
    if held.files:
        output.warn(f"These could run commands on {held.node} unasked, or lead out of the project:")
        for path in held.files:
            output.remark(f"  {path}".replace("\n", "\\n"))
        click.echo(output.plain(held.diff), err=True)
        if held.shortened:
            output.warn(f"That is not all: there are {held.file_count:,} files. Read them in the source's folder.")
    if held.setup:
        output.warn(f"The set-up command of {held.node} would run on the carried files: {held.setup}")

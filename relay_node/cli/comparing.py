"""`compare`."""

import textwrap
from collections.abc import Sequence

import anyio
import click

from relay_node.cli import output
from relay_node.cli.running import Run, complete_agent, with_client
from relay_node.cli.travelling import forks_to_compare
from relay_node.client import Node
from relay_protocol import messages as m
from relay_protocol import methods

_FILES_SHOWN = 10
_OUTPUT_LINES = 8


@click.command()
@click.argument("names", metavar="NAME...", nargs=-1, required=True, shell_complete=complete_agent)
@click.option("--check", is_flag=True, help="First run the project's checks in each.")
@with_client
async def compare(run: Run, names: tuple[str, ...], check: bool) -> None:
    """Show isolated forks side by side. A source's name stands for all of its own."""
    asked = await forks_to_compare(run, names)

    async def compared() -> list[tuple[Node, m.Comparison]]:
        return [(node, fork) for node in asked for fork in await node.call(methods.WORKTREE_COMPARE, asked[node])]

    forks = await compared()
    if check:
        if not run.as_json:
            output.remark(f"Running the checks in {output.counted(len(forks), 'worktree')}.")
        async with anyio.create_task_group() as tasks:
            for node, fork in forks:
                tasks.start_soon(node.call, methods.WORKTREE_CHECK, m.CheckParams(fork.agent.id))
        forks = await compared()
    run.show([fork for _, fork in forks], _print_comparison)


def print_files(files: Sequence[m.FileChange], count: int, limit: int) -> None:
    for file in files[:limit]:
        lines = "binary" if file.added is None else f"+{file.added} -{file.removed}"
        output.say(f"  {file.status:8}{file.path}  ".replace("\n", "\\n"), end="")
        output.say(lines, dim=True)
    if count > len(files[:limit]):
        output.say(f"  and {count - len(files[:limit]):,} more", dim=True)


def who_runs(fork: m.Agent | m.Spawned, *, with_node: bool) -> str:
    return " · ".join(filter(None, (fork.cli, f"on {fork.node}" * with_node, fork.model, fork.effort)))


def _print_comparison(forks: list[m.Comparison]) -> None:
    apart = len({fork.agent.node for fork in forks}) > 1 or any(
        fork.agent.worktree and fork.agent.worktree.came_from for fork in forks
    )
    rows = [
        (
            fork.agent.name,
            output.state_words(fork.agent.state),
            _verdict(fork.checks),
            f"{output.counted(fork.file_count, 'file')}, +{fork.added:,} -{fork.removed:,}"
            + ", merged" * (fork.merged and not fork.unmerged),
            f"{fork.usage.input + fork.usage.output:,}",
            _duration(fork.seconds),
            who_runs(fork.agent, with_node=apart),
        )
        for fork in forks
    ]
    output.print_table(
        ("FORK", "STATE", "CHECKS", "CHANGES", "TOKENS", "TIME", "RUN BY"), rows, squeeze=["RUN BY"], drop=["RUN BY"]
    )
    read, cached, written = (sum(getattr(fork.usage, kind) for fork in forks) for kind in ("input", "cached", "output"))
    output.say(f"In all, {read:,} tokens read ({cached:,} from the cache) and {written:,} written.", dim=True)
    is_mixed = len({row[-1] for row in rows}) > 1
    for fork in forks:
        _print_details(fork, who_runs(fork.agent, with_node=apart) if is_mixed else None)
    output.say("\n`relay-node diff NAME` shows the changes, and `relay-node merge NAME` takes them.", dim=True)


def warn_of_prompts(fork: m.Agent) -> None:
    for terminal in fork.worktree.merge_at_prompt if fork.worktree else ():
        output.warn(
            f"The merge is held up: {terminal.name} is waiting on a prompt in a terminal. "
            f"Answer there, or go ahead with `relay-node merge {fork.name} --despite-prompts`."
        )


def _print_details(fork: m.Comparison, run_by: str | None) -> None:
    output.say(f"\n{fork.agent.name}  ", bold=True, end="")
    output.say(textwrap.shorten(fork.task, 70, placeholder="…"), dim=True)
    if run_by:  # The table may have had no room for it.
        output.say(f"  {run_by}", dim=True)
    if fork.last_answer:
        output.say(output.quoted(textwrap.fill(textwrap.shorten(fork.last_answer, 300, placeholder="…"), 76)))
    print_files(fork.files, fork.file_count, _FILES_SHOWN)
    worktree = fork.agent.worktree
    if worktree and worktree.merge_waiting:
        output.say(f"  It is merged when it is done. `relay-node merge {fork.agent.name} --cancel` calls that off.")
        warn_of_prompts(fork.agent)
    for problem in (fork.problem or (fork.merged and fork.at_stake), worktree and worktree.merge_problem):
        if problem:
            output.warn(f"  {problem}")
    for check in fork.checks:
        if check.outcome in ("failed", "timed_out"):
            output.say(f"  {check.name} {output.state_words(check.outcome)}", colour="red")
            if check.output.strip():
                output.say(output.quoted("\n".join(check.output.strip().split("\n")[-_OUTPUT_LINES:])), dim=True)


def _verdict(checks: Sequence[m.CheckRun]) -> str:
    worst_first = ("failed", "timed_out", "running", "not_run", "passed")
    worst = min((check.outcome for check in checks), key=worst_first.index, default="none")
    return output.state_words(worst) + " before" * any(check.stale for check in checks)


def _duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}m {rest:02}s" if minutes else f"{rest}s"

"""`diff`."""

import itertools
import sys
from typing import Any

import click
import msgspec

from relay_node.cli import output
from relay_node.cli.paths import from_the_top
from relay_node.cli.running import Run, agent_argument, params_for, with_client
from relay_node.cli.travelling import far_fork
from relay_node.client import Node
from relay_protocol import ErrorCode, RelayError, methods
from relay_protocol import messages as m

_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


class WithTurn(click.Command):
    """Its `--turn` takes the next word only if that is a number, so that a name or a path may follow it."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        pairs = itertools.pairwise([*args, ""])
        return super().parse_args(ctx, ["--turn=last" if a == "--turn" and not b.isdigit() else a for a, b in pairs])


@click.command(cls=WithTurn)
@agent_argument(or_terminal=True)
@click.argument("path", required=False)
@click.option("--turn", is_flag=False, flag_value="last", metavar="[N]", help="Only the last turn, or turn N.")
@click.option("--stat", is_flag=True, help="List the files, without the patch.")
@click.option("--turns", "listing", is_flag=True, help="List the turns, with their numbers.")
@click.option("--uncommitted", is_flag=True, help="Show all that is uncommitted in its folder, by anyone.")
@click.option("--merge", is_flag=True, help="For an isolated fork, show what a merge would change now.")
@with_client
async def diff(
    run: Run, name: str, path: str | None, turn: str | None, stat: bool, listing: bool, uncommitted: bool, merge: bool
) -> None:
    """Show what an agent has changed, without your own edits.

    PATH is from the top of the repository, or from here. For a conversation that the node has not followed, it shows
    the uncommitted changes in its folder.
    """
    if sum(map(bool, (turn, listing, uncommitted, merge))) > 1 or (merge and stat):
        advice = "Give only one of --turn, --turns, --uncommitted and --merge. `merge --preview` lists a merge's files."
        raise RelayError(ErrorCode.INVALID_INPUT, advice)
    if listing:
        return run.show(await run.ask(methods.TURN_LIST, source=name), _print_turns)
    if path:
        [path] = await from_the_top(run, name, [path])
    if merge:
        return await _show_forks(run, name, path, "merge")
    wanted = {"source": name, "turn": turn, "of": "uncommitted" if uncommitted else None}
    try:
        node, changes = await run.find(methods.CHANGES_LIST, **wanted)
    except RelayError as error:
        if error.code != ErrorCode.METHOD_NOT_FOUND or turn or stat or uncommitted:
            raise
        return await _show_forks(run, name, path, None)  # An older node has only this.
    changes = _only_of(changes, path) if path else changes
    if stat:
        return run.show(changes, lambda changes: _print_stat(changes, path))
    found = await _whole_patch(node, {**wanted, "path": path, "mark": changes.mark})
    if not run.as_json:
        _print_heading(changes)
    return run.show(msgspec.structs.asdict(found) | msgspec.structs.asdict(changes), lambda _: _print_diff(found, path))


async def _show_forks(run: Run, name: str, path: str | None, of: str | None) -> None:
    if of and (far := await far_fork(run, name)):
        await far.bring_home(unfinished=True)
        params = params_for(methods.WORKTREE_DIFF, agent=far.trip, path=path, of=of)
        found = await far.home.call(methods.WORKTREE_DIFF, params)
    else:
        found = await run.ask(methods.WORKTREE_DIFF, agent=name, path=path, of=of)
    run.show(found, lambda found: _print_diff(found, path))


async def _whole_patch(node: Node, wanted: dict[str, Any]) -> m.Diff:
    pages: list[m.Patch] = []
    while not pages or pages[-1].next_offset:
        params = params_for(methods.CHANGES_DIFF, **wanted, offset=pages[-1].next_offset if pages else 0)
        pages.append(await node.call(methods.CHANGES_DIFF, params))
    return m.Diff("".join(page.text for page in pages), pages[-1].shortened)


def _only_of(changes: m.Changes, path: str) -> m.Changes:
    files = [each for each in changes.files if path in ("./", ".") or f"{each.path}/".startswith(f"{path}/")]
    added, removed = sum(each.added or 0 for each in files), sum(each.removed or 0 for each in files)
    return msgspec.structs.replace(changes, files=files, file_count=len(files), added=added, removed=removed)


def _print_heading(changes: m.Changes) -> None:
    """Not on stdout, which is to be a patch and no more."""
    if changes.of != "fork":
        output.remark(changes.label)
    output.warn_of(changes.warnings)


def _print_diff(found: m.Diff, path: str | None) -> None:
    if sys.stdout.isatty():
        for line in found.text.removesuffix("\n").split("\n") if found.text else ():
            output.say(line.removesuffix("\r"), colour=_DIFF_COLOURS.get(line[:1]))
    else:
        output.say(found.text, end="")
    if not found.text:
        output.remark(_unchanged(path))
    elif found.shortened:
        output.remark("There is more: ask for one PATH at a time.")


def _unchanged(path: str | None) -> str:
    return f"{path} has not changed." if path else "Nothing has changed."


def _print_stat(changes: m.Changes, path: str | None) -> None:
    output.say(changes.label, bold=True)
    for file in changes.files:
        name = f"{file.old_path} -> {file.path}" if file.old_path else file.path
        output.say(f"  {file.status:8}{name}  ".replace("\n", "\\n"), end="")
        output.say("binary" if file.added is None else f"+{file.added} -{file.removed}", dim=True)
    if more := changes.file_count - len(changes.files):
        output.say(f"  and {more:,} more", dim=True)
    output.say(_size_of(changes) if changes.file_count else _unchanged(path))
    output.warn_of(changes.warnings)


def _print_turns(turns: list[m.TurnChanges]) -> None:
    def outcome(turn: m.TurnChanges) -> str:
        if turn.ended_at is None or not turn.known:
            return "no checkpoint" if turn.ended_at else "running"
        size = _size_of(turn) if turn.file_count else "none"
        return size + ", inexact" * turn.inexact + ", not alone" * bool(turn.others and turn.file_count)

    rows = [(str(turn.number), outcome(turn), turn.prompt or "(begun by the harness)") for turn in turns]
    if rows:
        output.print_table(("TURN", "CHANGES", "MESSAGE"), rows, squeeze=["MESSAGE"])
    else:
        output.remark("No turn is on record.")


def _size_of(changes: m.Changes | m.TurnChanges) -> str:
    return f"{output.counted(changes.file_count, 'file')}, +{changes.added:,} -{changes.removed:,}"

"""`ignored`, and the offer that comes before a project's first isolated fork."""

import re
from collections.abc import Collection, Sequence

import click

from relay_node.cli import keyboard, output
from relay_node.cli.paths import from_the_top
from relay_node.cli.running import Run, agent_argument, params_for, with_client
from relay_protocol import RelayError, methods
from relay_protocol.messages import IgnoredFile, IgnoredFiles, IgnoredParams

_OFFERED = 20


@click.command()
@agent_argument("source", or_terminal=True)
@click.option("--copy", multiple=True, metavar="PATH", help="Give isolated forks this file or folder. Repeatable.")
@click.option("--leave", multiple=True, metavar="PATH", help="Stop giving them this one. Repeatable.")
@click.option("--settings", is_flag=True, help="Give them all that looks like settings.")
@with_client
async def ignored(run: Run, source: str, copy: tuple[str, ...], leave: tuple[str, ...], settings: bool) -> None:
    """Choose which ignored files, such as .env, isolated forks get.

    The choice is for SOURCE's project, and the node remembers it. PATH is from the top of the repository, or from here.
    """
    node, found = await run.find(methods.IGNORED_LIST, source=source)
    if copy or leave or settings:
        taken, left = await from_the_top(run, source, copy), await from_the_top(run, source, leave)
        taken += [f.path for f in found.files if settings and f.settings and f.path.rstrip("/") not in left]
        await node.call(
            methods.IGNORED_CHOOSE, params_for(methods.IGNORED_CHOOSE, source=source, copy=taken, leave=left)
        )
        found = await node.call(methods.IGNORED_LIST, IgnoredParams(source))
    run.show(found, _print_choice)


async def offer_first(run: Run, source: str) -> None:
    """Only to a person, and only once for a project."""
    if run.as_json or not keyboard.person_is_there():
        return
    try:
        node, found = await run.find(methods.IGNORED_LIST, source=source)
    except RelayError:  # The fork itself says what is wrong with a source.
        return
    files = [file for file in found.files if not file.always][:_OFFERED]
    if found.chosen or not files:
        return
    ticked = {file.path for file in files if file.settings}
    output.say(f"Git ignores these in {output.short_path(found.project)}. Forks get a copy of those that are ticked.")
    while True:
        _print_files(files, ticked, found.count - sum(file.always for file in found.files), numbered=True)
        if not (typed := (await keyboard.read_answer("Numbers to tick or untick, or Enter to go on:")).strip()):
            break
        by_number = {str(number): file.path for number, file in enumerate(files, start=1)}
        if (numbers := set(re.split(r"[\s,]+", typed))) <= by_number.keys():
            ticked ^= {by_number[number] for number in numbers}
        else:
            output.warn(f"Give numbers from 1 to {len(files)}, or press Enter.")
    choice = {"copy": sorted(ticked), "leave": [file.path for file in files if file.path not in ticked]}
    await node.call(methods.IGNORED_CHOOSE, params_for(methods.IGNORED_CHOOSE, source=source, **choice))
    output.remark(f"The node remembers this. `relay-node ignored {output.as_argument(source)}` changes it.")


def _print_choice(found: IgnoredFiles) -> None:
    project = output.short_path(found.project)
    if not found.count:
        return output.say(f"Git ignores nothing in {project}.")
    output.say(f"Git ignores these in {project}. Isolated forks get a copy of those that are ticked.")
    _print_files(found.files, {file.path for file in found.files if file.copied}, found.count, numbered=False)
    return output.say("Change that with --copy PATH, --leave PATH or --settings.", dim=True)


def _print_files(files: Sequence[IgnoredFile], ticked: Collection[str], count: int, *, numbered: bool) -> None:
    for number, file in enumerate(files, start=1):
        box = f"[{'x' if file.path in ticked else ' '}]"
        output.say(f"{f'{number:4}' if numbered else ' '} {box} {file.path}  ".replace("\n", "\\n"), end="")
        why = ", by .worktreeinclude" if file.always else ", looks like settings" * file.settings
        output.say(f"{'over ' * file.more}{output.size(file.size)}{why}", dim=True)
        if file.points_at_source and file.path in ticked:
            output.warn(f"    A copy still points at the source's folder, in {file.points_at_source}.")
    if count > len(files):
        output.say(f"  and {count - len(files):,} more", dim=True)

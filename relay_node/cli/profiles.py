"""Classes, instructions and the roster's export."""

import tempfile
from typing import TextIO

import anyio
import click
import msgspec

from relay_node.cli import output
from relay_node.cli.running import Run, complete_agent, params_for, profile_options, whole_path, with_client
from relay_protocol import RelayError, methods, names
from relay_protocol.messages import AgentClass, Layer

_SETTINGS = [field for field in AgentClass.__struct_fields__ if field not in ("name", "mark")]


@click.group("class")
def classes() -> None:
    """Name a set of settings, instructions and skills for agents."""


@classes.command("ls")
@with_client
async def list_classes(run: Run) -> None:
    """List the classes."""
    run.show(await run.ask_first(methods.CLASS_LIST), _print_classes)


def _print_classes(found: list[AgentClass]) -> None:
    if not found:
        return output.say("No classes yet. `relay-node class set NAME --cli claude` makes one.")
    rows = [
        (c.name, c.cli or "", c.model or "", c.permissions or "", output.short_path(c.cwd or ""), c.description)
        for c in found
    ]
    headings = ("CLASS", "CLI", "MODEL", "PERMISSIONS", "FOLDER", "DESCRIPTION")
    return output.print_table(headings, rows, squeeze=["FOLDER", "DESCRIPTION"])


@classes.command("set")
@click.argument("name")
@click.option("--description", help="What it is for.")
@click.option("--cli", help="The harness, such as claude.")
@click.option("--cwd", metavar="FOLDER", help="Where its agents work.")
@profile_options
@click.option("--worktree/--no-worktree", default=None, help="Whether each gets a git worktree of its own.")
@click.option(
    "--unset", multiple=True, type=click.Choice(_SETTINGS), metavar="SETTING", help="Leave one to each agent."
)
@with_client
async def set_class(run: Run, name: str, cwd: str | None, unset: tuple[str, ...], **changes: object) -> None:
    """Make a class, or show or change one. Agents that exist keep their settings."""
    node = await run.client.first()
    known = [each for each in await node.call(methods.CLASS_LIST) if names.folded(each.name) == names.folded(name)]
    values = msgspec.structs.asdict(known[0]) if known else {"name": name}
    values |= {key: value for key, value in {**changes, "cwd": cwd and whole_path(cwd)}.items() if value is not None}
    params = params_for(methods.CLASS_SAVE, **values | dict.fromkeys(unset))
    # This command reads the class itself and changes only what it is given, so nobody needs the mark that follows.
    run.show(msgspec.structs.replace(await node.call(methods.CLASS_SAVE, params), mark=None), _print_class)


def _print_class(saved: AgentClass) -> None:
    def words(value: object) -> object:
        if isinstance(value, bool):
            return "yes" if value else "no"
        return ", ".join(value) if isinstance(value, tuple) else value

    output.say(f"The class {saved.name}", bold=True)
    output.print_facts({setting: words(getattr(saved, setting)) for setting in _SETTINGS})
    output.say(f"Next: relay-node instructions --class {saved.name} --edit, or relay-node spawn --class {saved.name}")


@classes.command("rm")
@click.argument("name")
@with_client
async def remove_class(run: Run, name: str) -> None:
    """Remove a class that no agent is in, with its instructions and skills."""
    removed = await run.ask(methods.CLASS_REMOVE, name=name)
    run.show(removed, f"Removed the class {removed.name}.")


@click.command()
@click.argument("agent", required=False, shell_complete=complete_agent)
@click.option("--class", "agent_class", metavar="NAME", help="A class's, in place of an agent's.")
@click.option(
    "--set",
    "file",
    metavar="FILE",
    type=click.File(encoding="utf-8-sig", errors="replace"),
    help="Replace them with a file's text; - is standard input.",
)
@click.option("--edit", is_flag=True, help="Open them in your editor.")
@click.option("--mark", help="Save only if they are still as --json showed them with this mark.")
@with_client
async def instructions(run: Run, file: TextIO | None, edit: bool, mark: str | None, **which: str | None) -> None:
    """Show or change the instructions of an agent, a class or all.

    A running agent gets a change with its next turn. Skills are folders that you put beside the instructions.
    """
    node, layer = await run.find(methods.LAYER_GET, **which)
    text = file.read() if file else layer.instructions
    if edit:
        edited = await anyio.to_thread.run_sync(lambda: click.edit(text, extension=".md"))
        text = text if edited is None else edited
    if text != layer.instructions:
        params = params_for(methods.LAYER_WRITE, instructions=text, mark=mark or layer.mark, **which)
        try:
            layer = await node.call(methods.LAYER_WRITE, params)
        except RelayError as error:
            if error.data.get("reason") != "changed":
                raise
            raise _with_both_texts(error, text, as_json=run.as_json) from None
    run.show(layer, _print_layer)


def _with_both_texts(changed: RelayError, own: str, *, as_json: bool) -> RelayError:
    """What came from an editor or a pipe is nowhere else, so it is kept in a file."""
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", prefix="instructions-", suffix=".md", delete=False) as kept:
        kept.write(own)
    if not as_json:
        for heading, text in (("As they are now", changed.data["layer"]["instructions"]), ("Yours, not saved", own)):
            output.say(heading, bold=True)
            output.say(output.quoted(text))
    message = f"{changed.message} Yours are kept in {kept.name}, which --set takes."
    return RelayError(changed.code, message, **changed.data, kept_in=kept.name)


def _print_layer(layer: Layer) -> None:
    whose = {"common": "all agents", "class": f"the class {layer.name}", "instance": layer.name}[layer.kind]
    folder = output.short_path(layer.folder)
    output.say(f"Instructions for {whose}", bold=True, end="")
    output.say(f"  {folder}/AGENTS.md", dim=True)
    output.say(output.quoted(layer.instructions) if layer.instructions.strip() else "  None. --edit writes some.")
    output.say("Skills", bold=True, end="")
    output.say(f"  {folder}/.agents/skills/NAME/SKILL.md", dim=True)
    output.print_facts({skill.name: skill.description or "(no description)" for skill in layer.skills})
    if not layer.skills:
        output.say("  None.")


@click.command("export-roster")
@with_client
async def export_roster(run: Run) -> None:
    """Print all agents' settings, classes and instructions as JSON."""
    exported = await run.ask_first(methods.ROSTER_EXPORT)
    output.print_json(exported, indent=0 if run.as_json else 2)

"""The commands that read a conversation."""

import os

import click
import msgspec

from relay_node.cli import output
from relay_node.cli.running import (
    Run,
    agent_argument,
    agent_or_none,
    branch_option,
    is_terminal,
    params_for,
    with_client,
)
from relay_node.cli.transcript import print_message
from relay_protocol import messages as m
from relay_protocol import methods

_PAGE = 500


@click.command()
@agent_argument("source", or_terminal=True)
@click.option("--limit", type=int, default=50, show_default=True, help="How many of the newest messages.")
@click.option("--tools", is_flag=True, help="Include tool calls.")
@click.option("--full", is_flag=True, help="Include tool calls with all of their output.")
@branch_option()
@with_client
async def history(run: Run, source: str, limit: int, tools: bool, full: bool, branch: str | None) -> None:
    """Print a conversation. Its ids work with `fork --before` and `rewind`."""
    params = params_for(
        methods.CONVERSATION_HISTORY, source=source, limit=min(limit, _PAGE), tools=tools or full, branch=branch
    )
    node, page = await run.client.find(methods.CONVERSATION_HISTORY, params)
    messages = page.messages
    while page.more and len(messages) < limit:
        older = msgspec.structs.replace(params, before=messages[0].id, limit=min(limit - len(messages), _PAGE))
        page = await node.call(methods.CONVERSATION_HISTORY, older)
        messages = page.messages + messages
    messages = [await node.whole(message, m.SourceParams(source, branch), tools=full) for message in messages]
    if run.as_json:
        return output.print_json(messages)
    if page.more or not messages:
        output.say(
            "There are older messages: raise --limit.\n" if page.more else "Nothing has been said yet.", dim=True
        )
    for message in messages:
        print_message(message, with_id=True, with_output=full)
    return None


@click.command()
@agent_argument("source", or_terminal=True)
@branch_option()
@with_client
async def show(run: Run, source: str, branch: str | None) -> None:
    """Say how full a conversation is, and what it is doing."""
    node, details = await run.find(methods.CONVERSATION_GET, source=source, branch=branch)
    reference = details.agent_id or details.session_id or source
    live = None if run.as_json or branch else await agent_or_none(node, reference)
    run.show(msgspec.structs.replace(details, name=live.name, title=live.title) if live else details, _print_details)
    if live:
        _print_terminal(live)


def _print_terminal(agent: m.Agent) -> None:
    if live := agent.terminal:
        facts = (output.state_words(live.state), agent.model, f"{live.permissions} permissions")
        where = f"Shared from a terminal as {agent.id}" if is_terminal(agent) else "Attached, and shared"
        output.say(f"{where}: {' · '.join(filter(None, facts))}")
        if live.takes_no_message:
            output.say(live.takes_no_message, colour="yellow")


def _print_details(source: m.SourceDetails) -> None:
    tokens, window = source.context_tokens, source.context_window
    output.say(source.title or source.name, bold=True)
    output.say(
        "  " + " · ".join(filter(None, (source.cli, output.short_path(source.cwd), source.session_id))), dim=True
    )
    if tokens is None:
        output.say("Context: not known until its next reply.")
    else:
        output.say(f"Context: {tokens:,} tokens" + (f" of {window:,} ({tokens / window:.0%} full)." if window else "."))
        output.say("A fork starts just as full, unless you give it --compact.", dim=True)
    if source.unfinished:
        output.say(f"In the middle of: {source.unfinished}")


@click.command()
@agent_argument("source", or_terminal=True)
@with_client
async def tree(run: Run, source: str) -> None:
    """Show a conversation's branches and forks together."""
    run.show(await run.ask(methods.CONVERSATION_TREE, source=source), _print_tree)


def _print_tree(branches: list[m.Branch]) -> None:
    if not branches:
        return output.say("Nothing has been said yet.")
    last_child = {branch.parent: branch.id for branch in branches}
    rails: dict[str | None, str] = {}
    rows = []
    for branch in branches:
        rail, last = rails.get(branch.parent), last_child[branch.parent] == branch.id
        rails[branch.id] = "" if rail is None else rail + ("  " if last else "│ ")
        twig = "" if rail is None else rail + ("└ " if last else "├ ")
        mark = "●" if branch.active else "○"
        opening = f"“{branch.opening}”" if branch.opening else ""
        rows.append(
            (
                f"{twig}{mark} {branch.name if branch.agent_id else branch.title or branch.name}",
                branch.kind,
                _short_id(branch),
                output.ago(branch.updated_at),
                opening,
            )
        )
    output.print_table(("CONVERSATION", "KIND", "BRANCH", "WRITTEN", "BEGINS WITH"), rows, squeeze=["BEGINS WITH"])
    if not all(branch.active for branch in branches):
        output.say("\n○ was left. `history NAME --branch ID` reads it; `rewind NAME --branch ID` returns.", dim=True)
    return None


def _short_id(branch: m.Branch) -> str:
    session, _, within = branch.id.partition("/")
    return within or output.short_id(session)


@click.command()
@agent_argument("source", or_terminal=True)
@click.option("-o", "--output", "file", metavar="FILE", help="Default: a new file in the node's `exports` folder.")
@click.option("--tools", is_flag=True, help="Include tool calls, with their output and the files that they show.")
@click.option("--preview", is_flag=True, help="Only say what is inside.")
@branch_option()
@with_client
async def export(run: Run, source: str, file: str | None, tools: bool, preview: bool, branch: str | None) -> None:
    """Write a conversation as Markdown, on its own computer. Nothing is uploaded."""
    path = file and os.path.abspath(file)  # noqa: ASYNC240
    params = params_for(methods.CONVERSATION_EXPORT, source=source, branch=branch, tools=tools, path=path, preview=True)
    node, result = await run.client.find(methods.CONVERSATION_EXPORT, params)
    if not run.as_json:
        _print_contents(result, tools)
    if not preview:
        result = await node.call(methods.CONVERSATION_EXPORT, msgspec.structs.replace(params, preview=False))
    run.show(result, f"Wrote {result.path} on {node.name}." if result.path else "Nothing was written.")


def _print_contents(contents: m.Export, tools: bool) -> None:
    output.say(f"{contents.name} holds:", bold=True)
    output.say(f"  {output.counted(contents.messages, 'message')}")
    if contents.tool_characters:
        calls, changes = output.counted(contents.tool_calls, "tool call"), output.counted(contents.file_changes, "edit")
        size = f"{contents.tool_characters:,} characters of commands, files and output"
        output.say(
            f"  {calls} ({changes}), with {size}" if contents.tool_calls else f"  notes from the harness, with {size}"
        )
        advice = "included: they can hold secrets, so read the file before you share it"
        output.say(f"    {advice if tools else 'left out; --tools includes them'}", colour="yellow")
    if contents.images:
        output.say(f"  {output.counted(contents.images, 'image')}, left out")

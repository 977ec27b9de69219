"""`files`."""

import base64
import codecs
import sys
from collections.abc import AsyncIterator

import click

from relay_node.cli import output
from relay_node.cli.running import Run, agent_argument, params_for, with_client
from relay_node.client import Node
from relay_protocol import ErrorCode, RelayError, methods
from relay_protocol import messages as m

_LISTED = 5000
_FOUND = 200
_MAX_JSON_BYTES = m.MAX_ATTACHMENT_BYTES


@click.command()
@agent_argument(or_terminal=True)
@click.argument("path", default="")
@click.option("--search", metavar="WORDS", help="Find files by name, at any depth.")
@with_client
async def files(run: Run, name: str, path: str, search: str | None) -> None:
    """List an agent's folder, or print one of its files.

    PATH is from its folder, on its computer. Into a pipe or a file, the bytes go unchanged.
    """
    node, _ = await run.find(methods.CONVERSATION_HISTORY, source=name, limit=1)
    params = params_for(methods.FILE_LIST, source=name, path=path, search=search, limit=_FOUND if search else _LISTED)
    try:
        found = await node.call(methods.FILE_LIST, params)
    except RelayError as error:
        if search or error.data.get("reason") != "file":
            raise
        pieces = _pieces(node, m.FileReadParams(name, path, length=2**20))
        return await (_print_as_json if run.as_json else _print_file)(pieces)
    return run.show(found, lambda found: _print_list(found, search))


async def _pieces(node: Node, params: m.FileReadParams) -> AsyncIterator[m.FilePiece]:
    """As far as the file went at first, since a log may grow without end."""
    yield (first := await node.call(methods.FILE_READ, params))
    offset = first.next_offset
    while offset is not None and offset < first.size:
        rest = m.FileReadParams(params.source, params.path, offset, min(params.length, first.size - offset))
        yield (piece := await node.call(methods.FILE_READ, rest))
        offset = piece.next_offset


async def _print_file(pieces: AsyncIterator[m.FilePiece]) -> None:
    decoder = codecs.getincrementaldecoder("utf-8-sig")("replace")
    async for piece in pieces:
        if not sys.stdout.isatty():
            click.echo(piece.data, nl=False)
        elif b"\0" in piece.data:
            raise RelayError(ErrorCode.INVALID_INPUT, f"{piece.path} is not text. Add `> FILE` to save it.")
        else:
            output.say(decoder.decode(piece.data, final=piece.next_offset is None), end="")


async def _print_as_json(pieces: AsyncIterator[m.FilePiece]) -> None:
    first = await anext(pieces)
    if first.size > _MAX_JSON_BYTES:
        message = f"{first.path} has {output.size(first.size)}, too much for --json. Leave that out, and add `> FILE`."
        raise RelayError(ErrorCode.LIMIT_EXCEEDED, message)
    data = b"".join([first.data, *[piece.data async for piece in pieces]])
    try:
        content = {"text": data.decode()}
    except UnicodeDecodeError:
        content = {"data": base64.b64encode(data).decode()}
    output.print_json({"path": first.path, "size": len(data), "modified_at": first.modified_at, **content})


def _print_list(found: m.FileList, search: str | None) -> None:
    if entries := [*found.entries, *found.attachments]:
        output.print_table(("SIZE", "PATH"), map(_row, entries))
    else:
        output.say(f"No file there has {search} in its name." if search else "That folder is empty.")
    if found.more:
        output.remark("There are more. " + ("Add a word, or a PATH." if search else "--search finds one by name."))


def _row(entry: m.FolderEntry) -> tuple[str, str]:
    if entry.size is None:
        return ("", f"{entry.path}/") if entry.kind == "folder" else ("closed", entry.path)
    return output.size(entry.size), entry.path

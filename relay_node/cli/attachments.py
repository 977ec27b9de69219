"""`--attach`, for the commands that send a message or a task."""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import click

from relay_node.cli import output

attach_option = click.option(
    "--attach",
    multiple=True,
    metavar="FILE",
    type=click.Path(path_type=Path, readable=False),
    help="Attach any file, up to 50 MB. Repeat it for more.",
)


def progress_line(files: Sequence[Path]) -> Callable[[Path, int, int], None] | None:
    """One line that is written over, and only on a terminal."""

    def show(file: Path, received: int, size: int) -> None:
        name = " ".join(output.plain(file.name).split())[-30:]
        line = f"Sending {name}: {received * 100 // size}% of {output.size(size)}" if received < size else ""
        click.echo(f"\r\x1b[K{line}", nl=False, err=True)

    return show if files and sys.stderr.isatty() else None

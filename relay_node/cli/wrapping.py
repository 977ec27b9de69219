"""`run`. It stands between a person and their harness's start, so it imports little."""

import os

import click

from relay_node.cli.becoming import become
from relay_node.storage.home import Home
from relay_node.system.importing import lasting_imports
from relay_protocol import ErrorCode, RelayError, names


def _complete_harness(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    from relay_node.harnesses import NAMES

    return [name for name in NAMES if name.startswith(typed.casefold())]


@click.command(context_settings={"allow_interspersed_args": False}, options_metavar="")
@click.argument("harness", required=False, metavar="HARNESS", shell_complete=_complete_harness)
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED, metavar="[ARGS]...")
@click.option(
    "--json", "as_json", is_flag=True, expose_value=False, help="Before HARNESS: print a failure to start as JSON."
)
def run(harness: str | None, arguments: tuple[str, ...]) -> None:
    """Run claude, codex or pi here, and share that one session.

    Nothing needs to be installed, and the node may start later. All that follows HARNESS is the harness's own.
    """
    with lasting_imports():
        from relay_node.harnesses import NAMES, Harnesses
        from relay_node.storage.settings import load_settings

        home = Home.of(os.environ)
        harnesses = Harnesses(os.environ, load_settings(home.settings_file))
        if (chosen := harnesses.get(names.folded(harness or ""))) is None:
            problem = f"No harness is called {harness}." if harness else "Say which harness to run."
            raise RelayError(ErrorCode.INVALID_INPUT, f"{problem} Give one of {', '.join(NAMES)}.")
    program = chosen.program
    if not chosen.sharing:
        raise RelayError(ErrorCode.INVALID_INPUT, f"{program.label}'s terminals cannot be shared.")
    if not program.installed:
        advice = f"Install {program.label} with `npm install -g {program.package}`."
        raise RelayError(ErrorCode.HARNESS_FAILED, f"`{program.name}` is not on your PATH. {advice}")
    try:
        command = chosen.sharing.command(home, arguments)
    except OSError as error:
        raise RelayError(ErrorCode.STORAGE_FAILED, f"Cannot use {error.filename}: {error.strerror}.") from None
    become(command.argv, command.environment)

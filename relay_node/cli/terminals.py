"""`terminals install`, `status` and `uninstall`."""

import os
from collections.abc import Callable

import anyio
import click
import msgspec

from relay_node.cli import output
from relay_node.cli.running import Run, admit_without_a_node, with_client
from relay_node.client import Node
from relay_node.storage.home import Home
from relay_protocol import ErrorCode, RelayError, methods
from relay_protocol.messages import HarnessSharing, NoParams, OpenTerminal, Sharing
from relay_protocol.methods import Method

_OLDER_NODE = "runs a version of relay-node that cannot share terminals. Upgrade it, and start it again."


@click.group()
def terminals() -> None:
    """Use your own terminals' sessions from your phone too."""


@terminals.command()
@with_client
async def install(run: Run) -> None:
    """Share every claude, codex and pi terminal from now on. It says what it writes."""
    done, node = await _carry_out(run, methods.TERMINAL_INSTALL)
    if not run.as_json:
        print_installed(done)
    _finish(run, done, "cannot be shared", "install")
    if not run.as_json:
        if not done.harnesses:
            output.warn("No harness is installed. Once one is, run this again.")
        output.say(f"Next: relay-node {'terminals status' if node else 'up'}", dim=True)
        output.say("`relay-node terminals uninstall` takes it all away again.", dim=True)


@terminals.command()
@with_client
async def uninstall(run: Run) -> None:
    """Stop sharing terminals, and remove all that `install` wrote."""
    done, node = await _carry_out(run, methods.TERMINAL_UNINSTALL)
    wrote_any = done.files or any(each.files or each.failed for each in done.harnesses)
    if not run.as_json and wrote_any:
        _print_parts(done, _what_was_removed if not node or node.local else lambda file: "Removed ours:")
    _finish(run, done, "still have some of what was installed", "uninstall")
    if not run.as_json:
        output.say(
            "Terminals are no longer shared. Those that are open go on." if wrote_any else "Nothing was installed."
        )


@terminals.command()
@with_client
async def status(run: Run) -> None:
    """Say which terminals are shared, and for each that is not, why."""
    found, node = await _carry_out(run, methods.TERMINAL_STATUS)
    run.show(found, lambda found: _print_status(found, node_runs=bool(node)))


async def _carry_out(run: Run, method: Method[NoParams, Sharing]) -> tuple[Sharing, Node | None]:
    """Also gives the node that did it, if one did."""
    if node := await run.own_node():
        if (await node.describe()).shares_terminals is not None:
            return await node.call(method), node
        if run.asked_for or method is methods.TERMINAL_STATUS:
            raise RelayError(ErrorCode.METHOD_NOT_FOUND, f"{node.name} {_OLDER_NODE}")
        output.warn(f"{node.name} {_OLDER_NODE}")
    from relay_node.harnesses import Harnesses
    from relay_node.storage.settings import load_settings
    from relay_node.terminals.setup import Setup
    from relay_node.terminals.surveying import status_without_a_node

    admit_without_a_node(method)
    home = Home.of(os.environ)
    harnesses = Harnesses(os.environ, load_settings(home.settings_file))
    if method is methods.TERMINAL_STATUS:
        return await anyio.to_thread.run_sync(status_without_a_node, home, harnesses), None
    change = Setup.install if method is methods.TERMINAL_INSTALL else Setup.uninstall
    return await anyio.to_thread.run_sync(change, Setup(home, harnesses)), None


def _finish(run: Run, done: Sharing, trouble: str, command: str) -> None:
    if failed := [each.cli for each in done.harnesses if each.failed]:
        message = (
            f"The terminals of {' and '.join(failed)} {trouble}. Mend that, then run `relay-node terminals {command}`."
        )
        raise RelayError(ErrorCode.HARNESS_FAILED, message, sharing=msgspec.to_builtins(done))
    if run.as_json:
        output.print_json(done)


def _what_was_removed(file: str) -> str:
    """A file that is still there is the person's own, such as their settings."""
    return "Took our part out of" if os.path.lexists(file) else "Removed"


def print_installed(done: Sharing) -> None:
    _print_parts(done, lambda file: "Wrote")


def _print_parts(done: Sharing, verb_for: Callable[[str], str]) -> None:
    for file in done.files:
        output.say(f"{verb_for(file)} {output.short_path(file)}")
    for each in done.harnesses:
        _print_harness(each, fine=not each.failed)
        for file in each.files:
            output.say(f"{'':10}{verb_for(file)} {output.short_path(file)}")


def _print_harness(harness: HarnessSharing, *, fine: bool) -> None:
    output.say(f"{'✓' if fine else '✗'} {harness.cli:8}", colour="green" if fine else "red", end="")
    output.say(harness.detail)


def _print_status(found: Sharing, *, node_runs: bool) -> None:
    if found.installed:
        output.say("Sharing is installed." + " No node is running: start one with `relay-node up`." * (not node_runs))
        for each in found.harnesses:
            _print_harness(each, fine=each.shared)
    else:
        output.say("Sharing is not installed." + " No node is running." * (not node_runs))
        output.say("`relay-node terminals install` shares every terminal, and `relay-node run HARNESS` one.", dim=True)
    output.say()
    if not found.terminals:
        output.say("No terminal is open.")
    for terminal in found.terminals:
        _print_terminal(terminal)


def _print_terminal(terminal: OpenTerminal) -> None:
    output.say(f"{'✓' if terminal.id else '-'} {terminal.cli:8}", colour="green" if terminal.id else "yellow", end="")
    output.say(f"{output.called(terminal.name)} in {output.short_path(terminal.cwd)}")
    output.say(" " * 10 + (f"Shared as {terminal.id}." if terminal.id else f"Not shared. {terminal.why_not}"))

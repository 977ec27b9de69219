"""`doctor`, `call` and `completion`."""

import os

import anyio
import click
import msgspec
from click.shell_completion import get_completion_class

from relay_node.cli import output
from relay_node.cli.running import Run, json_option, text_or_stdin, with_client
from relay_node.storage.home import Home
from relay_protocol import ErrorCode, RelayError, methods
from relay_protocol.messages import Check

_MARKS = {"ok": ("✓", "green"), "warning": ("!", "yellow"), "problem": ("✗", "red")}


@click.command()
@with_client
async def doctor(run: Run) -> int:
    """Check the set-up, and say what to do next.

    It reports what the running node sees. Without --json, it exits with 1 if there is a problem.
    """
    try:
        node = await run.client.first()
    except RelayError as error:
        checks = [Check("node", "problem", error.message), *await _checks_without_a_node()]
    else:
        running = Check("node", "ok", f"{node.name}, relay-node {(await node.describe()).version}")
        checks = [running, *await node.call(methods.NODE_DOCTOR)]
    run.show(checks, print_checks)
    return int(not run.as_json and any(check.status == "problem" for check in checks))


async def _checks_without_a_node() -> list[Check]:
    from relay_node.api.doctor import check_harnesses, check_storage, check_terminals
    from relay_node.harnesses import Harnesses
    from relay_node.storage.settings import load_settings
    from relay_node.terminals.surveying import status_without_a_node

    home = Home.of(os.environ)
    try:
        settings = load_settings(home.settings_file)
    except RelayError as error:
        return [Check("settings", "problem", error.message)]
    harnesses = Harnesses(os.environ, settings)
    sharing = await anyio.to_thread.run_sync(status_without_a_node, home, harnesses)
    checks = [*await check_harnesses(harnesses), *check_terminals(sharing), check_storage(home)]
    if settings.tailscale:
        from relay_node.system.tailscale import Tailscale

        checks.append(await Tailscale(os.environ).check())
    return checks


def print_checks(checks: list[Check]) -> None:
    for check in checks:
        mark, colour = _MARKS[check.status]
        output.say(f"{mark} {check.name:10}", colour=colour, end="")
        output.say(check.detail)
        if check.advice:
            output.say(f"{'':12}{check.advice}", dim=check.status == "ok")


@click.command()
@click.argument("method")
@click.argument("params", default="{}")
@with_client
async def call(run: Run, method: str, params: str) -> None:
    """Call one JSON-RPC method on one node, and print its result.

    PARAMS is a JSON object, or `-` for standard input.
    """
    try:
        decoded = msgspec.json.decode(text_or_stdin(params))
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise RelayError(ErrorCode.PARSE_ERROR, f"PARAMS is not valid JSON: {error}.") from None
    result = await (await run.client.first()).call_raw(method, decoded)
    run.show(result, msgspec.json.format(msgspec.json.encode(result)).decode())


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"], case_sensitive=False))
@json_option
@click.pass_context
def completion(context: click.Context, shell: str, as_json: bool) -> None:
    """Print the script that completes commands and names.

    \b
    bash, zsh:  eval "$(relay-node completion bash)"
    fish:       relay-node completion fish | source
    """
    completer = get_completion_class(shell)
    assert completer
    script = completer(context.find_root().command, {}, "relay-node", "_RELAY_NODE_COMPLETE").source()
    if as_json:
        output.print_json({"script": script})
    else:
        click.echo(script)

"""The `relay-node` command."""

import sys
from typing import TypeVar

import click

from relay_node import __version__
from relay_node.cli import (
    agents,
    approvals,
    attaching,
    backing_up,
    comparing,
    devices,
    identities,
    listing,
    logging,
    merging,
    profiles,
    reading,
    roster,
    service,
    serving,
    spawning,
    talking,
    tools,
    workspace,
)
from relay_node.cli.output import report_failure
from relay_protocol import ErrorCode, RelayError

E = TypeVar("E", bound=BaseException)

SECTIONS = {
    "Run": [
        serving.up,
        serving.relay,
        service.service,
        tools.doctor,
        logging.logs,
        backing_up.backup,
        backing_up.restore,
    ],
    "Start agents": [spawning.fork, spawning.fanout, spawning.spawn, spawning.clone, spawning.adopt],
    "Look": [listing.ls, reading.history, reading.show, reading.tree, reading.export],
    "Talk to them": [talking.send, talking.watch, talking.interrupt, attaching.attach],
    "Answer them": [approvals.approvals, approvals.approve, approvals.deny, approvals.answer],
    "Manage them": [
        agents.configure,
        agents.rename,
        agents.rewind,
        agents.compact,
        roster.clear,
        roster.pause,
        roster.resume,
        roster.group,
        roster.rm,
    ],
    "Set them up": [profiles.classes, profiles.instructions, profiles.export_roster],
    "Who did what": [identities.whoami, identities.post, identities.feed, identities.lint],
    "Keep the best": [comparing.compare, comparing.diff, merging.merge, merging.resolve, merging.recover],
    "Devices": [devices.pair, devices.connect, devices.disconnect, devices.devices, devices.revoke],
    "Agent Relay": workspace.COMMANDS,
    "Scripts and shells": [tools.call, tools.completion],
}


class _Sectioned(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.commands))
        for title, commands in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(f"{c.name:{width}}", c.get_short_help_str(80)) for c in commands])


@click.group(
    cls=_Sectioned,
    commands=[command for commands in SECTIONS.values() for command in commands],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(__version__, prog_name="relay-node", message="%(prog)s %(version)s")
def cli() -> None:
    """Fork any coding-agent conversation on your computer, from your phone.

    Start with `relay-node up`. Every command takes --json.
    """


def main() -> None:
    arguments = sys.argv[1:]
    as_json = "--json" in (arguments[: arguments.index("--")] if "--" in arguments else arguments)
    try:
        sys.exit(cli.main(arguments, "relay-node", standalone_mode=False))
    except* RelayError as errors:
        report_failure(_first(errors), as_json)
    except* click.ClickException as errors:
        usage = _first(errors)
        if not as_json:
            usage.show()
            if isinstance(usage, click.NoSuchOption) and usage.option_name.strip() == "-":
                click.echo("Put -- before a text that starts with a dash.", err=True)
            sys.exit(usage.exit_code)
        report_failure(RelayError(ErrorCode.INVALID_INPUT, usage.format_message()), as_json)
    except* (click.Abort, KeyboardInterrupt):
        sys.exit(130)
    sys.exit(1)


def _first(errors: BaseExceptionGroup[E]) -> E:
    """Task groups wrap what is raised inside them, to any depth."""
    error = errors.exceptions[0]
    return _first(error) if isinstance(error, BaseExceptionGroup) else error

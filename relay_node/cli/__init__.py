"""The `relay-node` command."""

import importlib
import itertools
import sys
from typing import TypeVar

import click

from relay_node import __version__
from relay_node.cli.output import report_failure
from relay_node.system.importing import lasting_imports
from relay_protocol import ErrorCode, RelayError

E = TypeVar("E", bound=BaseException)

# By section of the help, each module and its commands. A module is imported only when one of them is run.
SECTIONS = {
    "Run": {
        "serving": "up relay",
        "restarting": "restart down",
        "service": "service",
        "tools": "doctor",
        "logging": "logs",
        "backing_up": "backup restore",
    },
    "Share your terminals": {"terminals": "terminals", "wrapping": "run"},
    "Start agents": {"spawning": "fork spawn clone adopt", "fanout": "fanout", "ignored": "ignored"},
    "Look": {
        "listing": "ls",
        "reading": "history show tree export",
        "files": "files",
        "background": "background",
        "usage": "usage",
    },
    "Talk to them": {"talking": "send wait interrupt", "watching": "watch", "attaching": "attach"},
    "Answer them": {"approvals": "approvals approve deny answer", "fork_requests": "requests"},
    "Review and finish": {"reviewing": "diff", "finishing": "revert commit push pr"},
    "Keep the best": {"comparing": "compare", "merging": "merge resolve recover"},
    "Manage agents": {
        "agents": "configure models rename rewind compact",
        "roster": "clear pause resume group rm",
        "usage": "go-on",
    },
    "Set them up": {"profiles": "class instructions export-roster"},
    "Who did what": {"identities": "whoami post feed lint"},
    "Devices": {"devices": "pair connect disconnect devices revoke", "notifying": "test-push"},
    "Agent Relay": {"workspace": "join workspace share unshare leave"},
    "Scripts and shells": {"tools": "call completion", "helping": "help"},
}
EVERYDAY = {
    "Set up": "up pair doctor",
    "Start agents": "ls fork spawn fanout",
    "Work with them": "send watch approvals diff merge",
}
_GUESSES = {
    "search find": "ls --search WORDS",
    "list ps agents": "ls",
    "status": "ls, doctor",
    "start": "up, spawn",
    "stop kill": "interrupt NAME, down",
    "new": "spawn",
    "remove delete": "rm NAME",
    "quota cost": "usage",
    "version": "--version",
}
"""What people type for a command that is spelt quite differently."""
ALL_COMMANDS = "all_commands"
"""In a context's `meta`, it asks the help for more than the everyday commands."""
_MODULES = {
    name: module for section in SECTIONS.values() for module, names in section.items() for name in names.split()
}


class _Sectioned(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        for name in [cmd_name] if cmd_name in _MODULES else _MODULES:  # All of them, for click to suggest one.
            with lasting_imports():
                members = vars(importlib.import_module(f"{__name__}.{_MODULES[name]}")).values()
            self.commands[name] = next(m for m in members if isinstance(m, click.Command) and m.name == name)
        return self.commands.get(cmd_name)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        for words, meant in _GUESSES.items():
            if args[0] in words.split() and not ctx.resilient_parsing:
                advice = " or ".join(f"`relay-node {each}`" for each in meant.split(", "))
                ctx.fail(f"No such command '{args[0]}'. Did you mean {advice}?")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections = {title: " ".join(section.values()) for title, section in SECTIONS.items()}
        shown = sections if ctx.meta.get(ALL_COMMANDS) else EVERYDAY
        width = max(len(name) for names in shown.values() for name in names.split())
        for title, names in shown.items():
            commands = filter(None, (self.get_command(ctx, name) for name in names.split()))
            with formatter.section(title):
                formatter.write_dl([(f"{c.name:{width}}", c.get_short_help_str(80)) for c in commands])
        formatter.write_paragraph()
        more = "`relay-node help --all` lists every command, and " * (shown is EVERYDAY)
        formatter.write_text(f"{more}`relay-node help COMMAND` explains one.")


@click.group(
    cls=_Sectioned,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(__version__, prog_name="relay-node", message="%(prog)s %(version)s")
def cli() -> None:
    """Fork any coding-agent conversation on your computer, from your phone.

    Start with `relay-node up`. Every command takes --json.
    """


def main() -> None:
    arguments = sys.argv[1:]
    as_json = "--json" in _our_own(arguments)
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


def _our_own(arguments: list[str]) -> list[str]:
    """What follows `--` is text, and what follows `run HARNESS` is the harness's."""
    if arguments[:1] == ["run"]:
        arguments = list(itertools.takewhile(lambda argument: argument.startswith("-"), arguments[1:]))
    return arguments[: arguments.index("--")] if "--" in arguments else arguments


def _first(errors: BaseExceptionGroup[E]) -> E:
    """Task groups wrap what is raised inside them, to any depth."""
    error = errors.exceptions[0]
    return _first(error) if isinstance(error, BaseExceptionGroup) else error

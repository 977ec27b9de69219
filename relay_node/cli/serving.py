"""The commands that keep running. They import the daemon themselves, so that no other command pays for it."""

import logging
import os
import signal
import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager

import anyio
import click

from relay_node.cli import output
from relay_node.cli.running import json_option
from relay_node.cli.welcome import announce_pairings, print_welcome
from relay_node.home import Home

_PORT = click.IntRange(0, 65535)


@click.command()
@click.option("--name", help="What devices call this node. Default: the computer's name.")
@click.option("--port", type=_PORT, help="The built-in relay's port; 0 picks a free one.")
@click.option("--lan", is_flag=True, default=None, help="Let phones on the same network connect, over plain http.")
@click.option("--public-url", metavar="URL", help="The https address of your own tunnel to this port.")
@click.option("--relay", "relay_url", metavar="URL", help="Use this relay in place of the built-in one.")
@json_option
def up(as_json: bool, relay_url: str | None, **flags: object) -> None:
    """Run the node, with a relay built in."""
    from relay_node.daemon import running_node
    from relay_node.settings import load_settings

    settings = load_settings(Home.of(os.environ).settings_file, relay=relay_url, **flags)

    async def run() -> None:
        with _stop_signals() as stop:
            async with running_node(dict(os.environ), settings) as api, anyio.create_task_group() as tasks:
                if as_json:
                    output.print_json({"name": settings.name, "url": api.node.relay.url})
                else:
                    await print_welcome(api.node)
                    tasks.start_soon(announce_pairings, api.node)
                await anext(stop)
                tasks.cancel_scope.cancel()

    _log_to_stderr(quiet=not as_json and sys.stderr.isatty())
    anyio.run(run)


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", type=_PORT, default=7718, show_default=True, help="0 picks a free one.")
@json_option
def relay(host: str, port: int, as_json: bool) -> None:
    """Run a relay alone, for nodes to dial out to."""
    from relay_node.relay import serve_relay

    async def run() -> None:
        with _stop_signals() as stop:
            async with serve_relay(host, port) as bound:
                url = f"http://[{host}]:{bound}" if ":" in host else f"http://{host}:{bound}"
                if as_json:
                    output.print_json({"url": url})
                else:
                    output.say(f"The relay is listening at {url}. Start a node with `relay-node up --relay URL`.")
                await anext(stop)

    _log_to_stderr(quiet=False)
    anyio.run(run)


@contextmanager
def _stop_signals() -> Iterator[AsyncIterator[signal.Signals]]:
    stops = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # Ignored under nohup, and it must stay so.
        stops.append(signal.SIGHUP)
    with anyio.open_signal_receiver(*stops) as received:
        yield received


def _log_to_stderr(*, quiet: bool) -> None:
    import structlog

    # Its only news is of strangers who spoke bad HTTP.
    logging.getLogger("websockets").setLevel(logging.CRITICAL)
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            # Plain tracebacks: the default ones can print local variables, which hold prompts and keys.
            structlog.dev.ConsoleRenderer(
                colors=sys.stderr.isatty(), exception_formatter=structlog.dev.plain_traceback
            ),
        ],
        wrapper_class=structlog.make_filtering_bound_logger(logging.WARNING if quiet else logging.INFO),
        logger_factory=structlog.PrintLoggerFactory(sys.stderr),
    )

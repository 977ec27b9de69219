"""The commands that keep running. They import the daemon themselves, so that no other command pays for it."""

import itertools
import os
import resource
import signal
import sys
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import urlsplit

import anyio
import click

from relay_node.cli import output
from relay_node.cli.logging import failure_logged, start_logging
from relay_node.cli.running import json_option
from relay_node.cli.welcome import announce_pairings, print_welcome
from relay_node.home import Home
from relay_node.importing import lasting_imports

if TYPE_CHECKING:
    from relay_node.api.services import Services

F = TypeVar("F", bound=Callable[..., Any])
_PORT = click.IntRange(0, 65535)
_OPEN_FILES = 8192
_LAST_ANSWER_SECONDS = 0.2
_UP_OPTIONS = (
    click.option("--name", help="What devices call this node. Default: the computer's name."),
    click.option("--port", type=_PORT, help="The built-in relay's port; 0 picks a free one."),
    click.option("--lan", is_flag=True, default=None, help="Let phones on the same network connect, over plain http."),
    click.option("--public-url", metavar="URL", help="The https address of your own tunnel to this port."),
    click.option("--relay", metavar="URL", help="Use this relay in place of the built-in one."),
)


def up_options(command: F) -> F:
    for option in reversed(_UP_OPTIONS):
        command = option(command)
    return command


@click.command()
@up_options
@json_option
def up(as_json: bool, **flags: object) -> None:
    """Run the node, with a relay built in.

    Ctrl-C stops it at once. On SIGTERM it first lets running turns finish, for up to `drain_seconds`.
    """
    with lasting_imports():
        from relay_node import backups
        from relay_node.daemon import running_node
        from relay_node.settings import load_settings

    home = Home.of(os.environ)

    async def run() -> None:
        with _stop_signals() as signals:
            for starts in itertools.count():
                backups.restore_staged(home)
                settings = load_settings(home.settings_file, **flags)
                async with running_node(dict(os.environ), settings) as api, anyio.create_task_group() as tasks:
                    if as_json and not starts:
                        output.print_json({"name": settings.name, "url": api.node.relay.url})
                    elif not as_json:
                        await print_welcome(api.node)
                        tasks.start_soon(announce_pairings, api.node)
                    if settings.port == 0 and not settings.relay:
                        flags["port"] = urlsplit(api.node.relay.own_url).port  # Devices must find it after a restart.
                    stopped = await _serve(api.node, signals)
                    tasks.cancel_scope.cancel()
                if stopped:
                    return

    start_logging(home.log_file, quiet=not as_json and sys.stderr.isatty())
    _allow_many_connections()
    with failure_logged():
        anyio.run(run)


async def _serve(node: "Services", signals: AsyncIterator[signal.Signals]) -> bool:
    """Return once it is time to stop, with False if only to start again."""
    import structlog

    log, received, ending = structlog.get_logger(), [], anyio.Event()

    async def follow_signals() -> None:
        async for number in signals:
            received.append(number)
            ending.set()
            if received != [signal.SIGTERM]:
                tasks.cancel_scope.cancel()

    async def follow_restart() -> None:
        await node.restart_wanted.wait()
        await anyio.sleep(_LAST_ANSWER_SECONDS)
        ending.set()

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(follow_signals)
        tasks.start_soon(follow_restart)
        await ending.wait()
        if busy := node.roster.busy():
            log.warning("node.draining", agents=len(busy), seconds=node.settings.drain_seconds)
            with anyio.move_on_after(node.settings.drain_seconds):
                await node.roster.drain()
                await anyio.sleep(_LAST_ANSWER_SECONDS)
        tasks.cancel_scope.cancel()
    log.info("node.stopping")
    return bool(received)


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

    start_logging(None, quiet=False)
    _allow_many_connections()
    anyio.run(run)


@contextmanager
def _stop_signals() -> Iterator[AsyncIterator[signal.Signals]]:
    stops = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # Ignored under nohup, and it must stay so.
        stops.append(signal.SIGHUP)
    with anyio.open_signal_receiver(*stops) as received:
        yield received


def _allow_many_connections() -> None:
    """The usual limit, 256 on macOS, is below the node's own limits."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < _OPEN_FILES:
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(_OPEN_FILES, hard) if hard > 0 else _OPEN_FILES, hard))

"""What `up` tells a person, or a script."""

import os
import shlex
import shutil
import sys
from contextlib import suppress
from typing import TYPE_CHECKING, Literal

import anyio
from anyio.abc import TaskGroup

from relay_node import __version__
from relay_node.cli import output
from relay_node.cli.devices import LAN_LIMITS, print_qr_code, print_ways_to_reach
from relay_node.cli.keyboard import person_is_there
from relay_node.net.dialing import Tunnel
from relay_node.storage.home import SERVICE_VARIABLE, Home, write_private
from relay_node.storage.settings import Settings
from relay_protocol import ErrorCode, RelayError
from relay_protocol.links import PairingLink
from relay_protocol.messages import Check, DevicePaired

if TYPE_CHECKING:
    from relay_node.daemon import Node
    from relay_node.system.launch import Launch


def note_if_new(home: Home) -> None:
    """Before the first node starts. If it cannot, as when its port is taken, the next `up` is still the first."""
    if not home.database_file.exists() and person_is_there():
        leave_questions(home, "all")


def leave_questions(home: Home, which: Literal["all", "rest", "none"]) -> None:
    """For the next node that comes up, which greets the person in full even after a restart."""
    with suppress(OSError):
        write_private(home.questions_file, which.encode())


def _take_questions(home: Home) -> str | None:
    with suppress(OSError):
        which = home.questions_file.read_text(errors="replace")
        home.questions_file.unlink()
        return which
    return None


def has_a_way_in(settings: Settings) -> bool:
    return bool(settings.tailscale or settings.lan or settings.public_url or settings.relay)


def can_share_terminals(node: "Node") -> bool:
    return any(harness.sharing and harness.program.installed for harness in node.harnesses.values())


async def greet(node: "Node", launch: "Launch", as_json: bool, again: str | None) -> None:
    """Runs for as long as the node does. `again` says what ended the node before it: a restart or a restore."""
    questions, trouble = _take_questions(node.home), await node.relay.tunnel_trouble()
    # A person mends it in another window and a service waits for it, but a script would go on with the wrong address.
    is_script = SERVICE_VARIABLE not in os.environ and (as_json or not sys.stdout.isatty())
    if trouble and launch.flags["tailscale"] and is_script and not again:
        raise RelayError(ErrorCode.CANNOT_START, trouble, reason="tailscale")
    if as_json:
        if not again:
            output.print_json({"name": node.settings.name, "url": node.relay.url})
        return
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(_announce_pairings, node)
        if questions in ("all", "rest") and person_is_there():
            await _greet_with_questions(node, launch, tasks, first=questions == "all")
            return
        known = await (_print_restart(node) if again == "restart" and not questions else _print_welcome(node))
        if node.relay.tunnel and known:
            await _follow_tunnel(node, node.relay.tunnel, known)


async def _greet_with_questions(node: "Node", launch: "Launch", tasks: TaskGroup, *, first: bool) -> None:
    from relay_node.cli.first_up import ask_questions

    await _print_state(node)
    known = await _print_way_in(node, with_ways=False)
    if first:
        output.say("It is running, whether or not you answer what follows. Ctrl-C stops it.", dim=True)
    if node.relay.tunnel and known:
        tasks.start_soon(_follow_tunnel, node, node.relay.tunnel, known)
    _is_time_to_mention_sharing(node)  # A question is mention enough.
    if await ask_questions(node, launch) and not node.devices.all():
        output.say()
        await _print_way_in(node)
    _print_how_to_go_on()


async def _print_welcome(node: "Node") -> Check | None:
    await _print_state(node)
    known = await _print_way_in(node)
    if _is_time_to_mention_sharing(node):
        output.say("\nTo answer your own terminals' sessions from your phone too, run `relay-node terminals install`.")
    _print_how_to_go_on()
    return known


def _print_how_to_go_on() -> None:
    print_where_the_command_is()
    output.say("\nIn another terminal, try `relay-node ls --all`. Ctrl-C stops the node.", dim=True)


def print_where_the_command_is() -> None:
    """After `./run up`, every command that is suggested would otherwise end in "not found"."""
    program = os.path.join(os.path.dirname(sys.executable), "relay-node")
    if not shutil.which("relay-node") and os.path.isfile(program):
        alias = shlex.quote(f"relay-node={shlex.quote(program)}")
        output.say(f"`relay-node` is not on your PATH. To use it in a terminal, first run: alias {alias}", dim=True)


async def _print_restart(node: "Node") -> Check | None:
    """With no link: a device may have asked for it, and nobody may be at this screen."""
    found = await node.relay.tunnel.news() if node.relay.tunnel else None
    output.say(f"{node.settings.name} has restarted, as relay-node {__version__}, at {node.relay.url}", bold=True)
    if found and found.status != "ok":
        _print_trouble(found)
    return found


async def _print_state(node: "Node") -> None:
    output.say(f"{node.settings.name} is up at {node.relay.url}", bold=True)
    programs = [harness.program for harness in node.harnesses.values()]
    if usable := [await program.title() for program in programs if await program.usable()]:
        output.say(f"It can fork: {', '.join(usable)}.")
    elif any(program.installed for program in programs):
        output.say("No harness here can fork. `relay-node doctor` says why.", colour="yellow")
    else:
        output.say(
            "No coding agent, such as Claude Code, is installed, so there is nothing to fork yet.", colour="yellow"
        )
        output.say("To see the whole flow without them, run `./run demo` in the relay-node checkout.")
    if node.relay.problem:
        output.say(f"The relay does not answer ({node.relay.problem}). The node keeps trying.", colour="yellow")
    output.say()


async def _print_way_in(node: "Node", *, with_ways: bool = True) -> Check | None:
    """Return the tunnel's state as it was shown."""
    found = await node.relay.tunnel.news() if node.relay.tunnel else None
    _print_links(node)
    if found and found.status != "ok":
        _print_trouble(found)
    elif node.relay.reach == "computer" and with_ways:
        print_ways_to_reach()
    elif node.relay.reach != "computer" and node.relay.url.startswith("http:"):
        output.say(LAN_LIMITS, dim=True)
    return found


def _print_trouble(found: Check) -> None:
    output.say(f"{found.detail} {found.advice}", colour="yellow")
    output.say("The node keeps trying, and says so here when your phone can reach it.")


async def _follow_tunnel(node: "Node", tunnel: Tunnel, known: Check) -> None:
    code_shown = known.status == "ok"
    while True:
        known = await tunnel.news(known)
        output.say()
        if known.status != "ok":
            _print_trouble(known)
            continue
        output.say(f"{node.settings.name} is up at {node.relay.url}", bold=True)
        if not code_shown:
            code_shown = True
            _print_links(node)


def _is_time_to_mention_sharing(node: "Node") -> bool:
    """Once for each home, and not to a service's log, where nobody would read it."""
    note = node.home.terminals_folder / "mentioned"
    if not can_share_terminals(node) or SERVICE_VARIABLE in os.environ or note.exists():
        return False
    with suppress(OSError):
        write_private(note, b"")
    return not node.terminals.installed


def _print_links(node: "Node") -> None:
    if not sys.stdout.isatty():  # Anything but a terminal may be a log, and a link in a log would let its reader in.
        output.say("To open the app or add a device, run `relay-node pair`.")
        return
    minutes = node.settings.pairing_minutes

    def link(relay: str) -> str:
        return PairingLink(relay, node.node_key, node.devices.invite("owner", minutes * 60)[0]).format()

    if node.relay.reach != "computer":
        for_phone = link(node.relay.url)
        output.say(f"Scan this with your phone{', with Tailscale on there' * bool(node.relay.tunnel)}:")
        print_qr_code(for_phone)
        output.say(f"  {for_phone}\n", colour="cyan")
    output.say("Open the app in this computer's browser:")
    output.say(f"  {link(node.relay.own_url)}", colour="cyan")
    output.say(f"A link works once, for {minutes:g} minutes. `relay-node pair` makes another.\n", dim=True)


async def _announce_pairings(node: "Node") -> None:
    async for numbered in node.events.follow(node.events.cursor):
        if isinstance(numbered.event, DevicePaired):
            device = numbered.event.device
            output.say(f"Paired {device.name} as {device.role}. Not yours? Run `relay-node revoke {device.id}`.")

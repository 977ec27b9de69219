"""`service install`, `status` and `uninstall`."""

import math
import os
import sys
import time
from collections.abc import Mapping, Sequence

import anyio
import click

from relay_node.cli import output
from relay_node.cli.running import Run, json_option, refuse_own_agent, run_with_client
from relay_node.cli.serving import up_options
from relay_node.harnesses import Harnesses
from relay_node.storage.home import HOME_VARIABLE, SERVICE_VARIABLE, Home
from relay_node.storage.settings import Settings, load_settings
from relay_node.system import stopping
from relay_node.system.service import Job, Manager, manager_for
from relay_node.system.service_environment import environment_from, left_out
from relay_node.system.tailscale import Tailscale
from relay_protocol import ErrorCode, RelayError, methods

_PROGRAM = (sys.executable, "-P", "-m", "relay_node")
_START_SECONDS = 30
_STOP_MARGIN_SECONDS = 15


@click.group()
def service() -> None:
    """Have the system keep the node running, from each login on."""


@service.command()
@up_options
@click.option(
    "--env", "passed", multiple=True, metavar="NAME", help="Give the service this variable too, as it is now."
)
@json_option
def install(passed: tuple[str, ...], as_json: bool, **flags: object) -> None:
    """Install and start the service, with this terminal's PATH. Run it again to change anything.

    That cuts no turn: the new node takes over the running agents.
    """
    refuse_own_agent("start or restart its node")
    home, manager = Home.of(os.environ), manager_for(os.environ)
    settings = load_settings(home.settings_file, **flags)
    if missing := [name for name in passed if name not in os.environ]:
        raise RelayError(ErrorCode.INVALID_INPUT, f"{missing[0]} is not set here. Export it, and give only its name.")
    if home.is_held() and not manager.is_running():
        message = f"A node already runs on {home.path}. Stop it with `relay-node down`, then install again."
        raise RelayError(ErrorCode.CANNOT_START, message)
    if settings.tailscale:
        anyio.run(Tailscale(os.environ).host)  # Its next step is of more use here than in the service's log.
    start_service(manager, settings, flags, passed)
    _report(manager, as_json)
    if settings.tailscale:
        run_with_client(_report_tailscale, as_json=as_json)
    if as_json:
        return
    output.say("`relay-node doctor` shows what the service sees, and `relay-node pair` adds a device.")
    if manager.label == "systemd":
        output.say("To have it run while you are logged out, run `loginctl enable-linger`.")


def start_service(
    manager: Manager, settings: Settings, flags: Mapping[str, object], passed: Sequence[str] = ()
) -> None:
    """Install it, and return once its node is up."""
    home = Home.of(os.environ)
    homes = [harness.program.home_variable for harness in Harnesses(os.environ, settings).values()]
    environment = environment_from(os.environ, [*homes, *passed])
    options = {f"--{flag.replace('_', '-')}": value for flag, value in flags.items() if value is not None}
    argv = [*_PROGRAM, "up"]
    argv += [option if value is True else f"{option}={value}" for option, value in options.items()]
    environment |= {HOME_VARIABLE: str(home.path), SERVICE_VARIABLE: manager.name}

    before, stop_seconds = home.running_node(), math.ceil(settings.drain_seconds) + _STOP_MARGIN_SECONDS
    job = Job(argv, environment, stop_seconds, [*_PROGRAM, "service", "stopped"])
    manager.install(job, make_way=lambda: stopping.ask_to_step_aside(home))
    deadline = time.monotonic() + _START_SECONDS
    while home.running_node() in (before, None):
        if time.monotonic() > deadline:
            advice = "The service is installed, but its node has not started. Run `relay-node up` to see why."
            raise RelayError(ErrorCode.CANNOT_START, advice)
        time.sleep(0.1)
    if left := left_out(os.environ, environment):
        options_for_them = " ".join(f"--env {name}" for name in left)
        output.warn(f"The service does not get {', '.join(left)}. To pass them, install again with {options_for_them}")


@service.command()
@json_option
def status(as_json: bool) -> int:
    """Say whether the service is installed and running. Without --json, it exits with 1 if not."""
    return int(not _report(manager_for(os.environ), as_json) and not as_json)


@service.command()
@json_option
def uninstall(as_json: bool) -> None:
    """Stop and remove the service. The roster, devices and conversations stay."""
    refuse_own_agent("end its node")
    manager = manager_for(os.environ)
    if manager.file.exists():
        manager.uninstall()
        _end_what_no_node_has()
    _report(manager, as_json)


async def _report_tailscale(run: Run) -> None:
    for check in await run.ask_first(methods.NODE_DOCTOR):
        if check.name == "tailscale" and check.status != "ok":
            output.warn(f"{check.detail} {check.advice} The service keeps trying.")
        elif check.name == "tailscale" and not run.as_json:
            output.say(f"It is at {check.detail}.")


@service.command(hidden=True)
@json_option
def stopped(as_json: bool) -> None:
    """systemd runs this whenever the node has ended. Only one that it had to kill on a stop is not coming back."""
    left = _end_what_no_node_has() if os.environ.get("SERVICE_RESULT") == "timeout" else 0
    if as_json:
        output.print_json({"left_behind": left})


def _end_what_no_node_has() -> int:
    return 0 if stopping.node_process(home := Home.of(os.environ)) else stopping.end_what_is_left(home)


def _report(manager: Manager, as_json: bool) -> bool:
    installed = manager.file.exists()
    running = installed and manager.is_running()
    if as_json:
        file = str(manager.file)
        output.print_json({"manager": manager.label, "file": file, "installed": installed, "running": running})
    elif not installed:
        output.say("The service is not installed. `relay-node service install` does that.")
    else:
        state = "running" if running else "not running. `relay-node doctor` and `relay-node logs` may say why"
        output.say(f"{output.short_path(str(manager.file))} is installed and {state}.")
    return running

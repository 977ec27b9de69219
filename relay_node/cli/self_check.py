"""`up --check`: whether this code could take over from the node that runs. It changes nothing of that node's."""

import ast
import importlib
import pkgutil
import re
import socket
import sqlite3
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import anyio

from relay_node import __version__
from relay_node.cli import output
from relay_node.cli.logging import start_logging
from relay_node.errors import first_in
from relay_node.process import frames
from relay_node.storage.database import check_database, open_database, read_only, storage_explained
from relay_node.storage.home import HOME_VARIABLE, Home, make_private_folder
from relay_node.storage.settings import Settings
from relay_node.system import builds
from relay_node.system.importing import lasting_imports
from relay_node.system.launch import Launch
from relay_protocol import ErrorCode, RelayError

_OPTIONAL = ("nats",)
_INDENTED_IMPORT = re.compile(rb"^ +(from \S+ )?import ", re.MULTILINE)


def report(launch: Launch) -> None:
    """Print the version, or raise a RelayError that says what is wrong and what to do."""
    start_logging(None, quiet=True)
    with _blamed_on("cannot read the settings"):
        try:
            settings = launch.settings()
        except RelayError as error:
            raise RelayError(error.code, f"{error.message} Correct that, then restart again.") from None
        _check_address(settings, launch.port)
    _check_keepers(launch.keeper_versions)
    make_private_folder(copies := launch.home.builds_folder)  # What a killed check leaves there is tidied.
    with storage_explained(), tempfile.TemporaryDirectory(prefix=".", dir=copies) as scratch:
        with _blamed_on("cannot migrate the database"):
            _migrate_a_copy(launch.home, Path(scratch, "copy.sqlite"))
        with _blamed_on("does not import"), lasting_imports():
            _import_everything()
        with _blamed_on("does not start"):
            anyio.run(_start_on_an_empty_home, scratch)
    builds.copy_into(copies, launch.build)  # Now, so that nobody waits for it in the gap.
    output.print_json({"version": __version__})


@contextmanager
def _blamed_on(failing: str) -> Iterator[None]:
    try:
        yield
    except Exception as failure:
        error = first_in(failure)
        if isinstance(error, RelayError):
            raise error from None
        failing = "does not import" if isinstance(error, ImportError | SyntaxError) else failing
        reason = f"{type(error).__name__}: {error}"[:500].rstrip(".")
        message = f"The code on disk {failing}: {reason}. Install a build that works, then restart again."
        raise RelayError(ErrorCode.CANNOT_START, message) from None


def _import_everything() -> None:
    """With what a function imports only when it is called."""
    for package, folder in builds.INSTALLED.items():
        for found in pkgutil.walk_packages([folder], f"{package}."):
            try:
                module = importlib.import_module(found.name)
                if _INDENTED_IMPORT.search(source := Path(module.__file__ or "").read_bytes()):
                    imports = ast.Module(list(_unconditional_imports(ast.parse(source))), [])
                    exec(compile(imports, found.name, "exec"), {"__package__": module.__package__})
            except ModuleNotFoundError as error:
                if error.name not in _OPTIONAL:
                    raise


def _unconditional_imports(tree: ast.AST) -> Iterator[ast.stmt]:
    for node in ast.iter_child_nodes(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            yield node
        elif isinstance(node, ast.If) and re.search("TYPE_CHECKING|platform", ast.unparse(node.test)):
            continue
        elif not (isinstance(node, ast.Try) and any("ImportError" in ast.unparse(each) for each in node.handlers)):
            yield from _unconditional_imports(node)


def _check_address(settings: Settings, present_port: int | None) -> None:
    from relay_node.system.machine import lan_address

    if settings.lan:
        lan_address()
    if not settings.relay and settings.port != present_port:
        try:
            socket.create_server(("0.0.0.0" if settings.lan else "127.0.0.1", settings.port)).close()
        except OSError as error:
            reason = (error.strerror or "").partition(" (")[0].lower()
            message = f"Cannot listen on port {settings.port}: {reason}. Choose another `port` in config.toml."
            raise RelayError(ErrorCode.CANNOT_START, message) from None


def _check_keepers(versions: Sequence[int]) -> None:
    if not all(version in frames.KNOWN_VERSIONS for version in versions):
        raise RelayError(
            ErrorCode.CANNOT_START,
            "The code on disk cannot take over the running agents, whose keepers speak another protocol. Once their "
            "turns have finished, run `relay-node down` and start the node.",
        )


def _migrate_a_copy(home: Home, copy: Path) -> None:
    from relay_node.agents.records import AgentRecords

    if not home.database_file.exists():
        advice = "A new node would start with no agents and no devices. Put it back, or run `relay-node restore`."
        raise RelayError(ErrorCode.CANNOT_START, f"{home.database_file} is gone. {advice}")
    with storage_explained():
        check_database(home.database_file)
        with closing(read_only(home.database_file)) as live, closing(sqlite3.connect(copy)) as target:
            live.backup(target)
    with open_database(copy) as database:
        AgentRecords(database).load()


async def _start_on_an_empty_home(scratch: str) -> None:
    """With no harness in reach, and nothing of the person's."""
    from relay_node.daemon import running_node

    environ = {"HOME": scratch, "PATH": scratch, HOME_VARIABLE: f"{scratch}/node"}
    async with running_node(environ, Settings(port=0, keep_awake=False)):
        pass

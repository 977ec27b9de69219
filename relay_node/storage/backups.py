"""A home's state in one zip file. Conversations are not in it: they stay in the harnesses' own folders."""

import io
import itertools
import os
import secrets
import sqlite3
import stat
import tempfile
import time
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path, PurePosixPath

import msgspec

from relay_node.errors import invalid
from relay_node.storage.database import check_database, open_database, read_only, storage_problem, version_if_behind
from relay_node.storage.home import Home, make_private_folder, private_opener, write_private
from relay_node.storage.logs import append_line
from relay_node.storage.settings import load_settings
from relay_node.wording import cause_in
from relay_protocol import ErrorCode, RelayError
from relay_protocol.messages import Backup, Notice

FORMAT = 1
MAX_BYTES = 2**30
_KEPT_BEFORE_UPGRADES = 3
_MANIFEST = "relay-node-backup.json"
_DATABASE = "node.sqlite"
_FILES = ("node.key", "device.key", "config.toml", "pairings/*.json")
_FOLDERS = ("common", "classes", "agents", "shared")
# Of an agent's home. Mail must not be sent again, and attachments belong to conversations.
_LEFT_OUT = (".generated", "outbox", "refused", "attachments")
_STAGED, _FAILURE, _REVOKED = "restore.zip", "restore.failed", "revoked.txt"
# What is under way means nothing later, and a fork that was half made then may be someone's work by now.
_WORK_IN_HAND = (
    "going_on",
    "outbox",
    "mail",
    "fork_requests",
    "workspace_names",
    "workspace_invocations",
    "workspace_messages",
)
# It runs on every schema, back to the first.
_FORGET_WORK = """
    DELETE FROM agents WHERE NOT ready;
    DELETE FROM worktrees WHERE NOT json_extract(CAST(worktree AS TEXT), '$.ready');
    UPDATE agents SET half_made = NULL, terminal = NULL, working = 0;
"""
# A restore must not let a revoked device back in, share an agent again, repeat a request or a number, or lose a
# message or a worktree.
_NOT_ROLLED_BACK = (
    *("devices", "push_subscriptions", "push_mutes", "outcomes", "outbox", "worktrees", "identities", "feed", "mail"),
    *("workspace_names", "workspace_invocations", "workspace_messages", "going_on"),
)
_RECONCILE = """
    DELETE FROM outbox WHERE agent_id NOT IN (SELECT id FROM agents);
    UPDATE workspace_names SET agent_id = NULL WHERE agent_id NOT IN (SELECT id FROM agents);
    DELETE FROM outcomes WHERE coalesce(json_extract(CAST(result AS TEXT), '$.id'),
        json_extract(CAST(result AS TEXT), '$.agent_id'))
        IN (SELECT id FROM present.agents EXCEPT SELECT id FROM agents);
    UPDATE agents SET terminal = now.terminal, session_id = now.session_id, pins = now.pins
        FROM present.agents AS now WHERE now.id = agents.id AND now.terminal != 'null';
"""


class _Manifest(msgspec.Struct):
    format: int
    created_at: float
    agents: int
    devices: int


def back_up(home: Home, file: Path | None) -> Backup:
    """It is safe while the node runs. It blocks."""
    try:
        return _back_up(home, file)
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        cause = storage_problem(error) or f"{where}{error.strerror}. Put that right on the computer, then try again."
        raise RelayError(ErrorCode.STORAGE_FAILED, f"No backup was made. {cause}") from None


def _back_up(home: Home, file: Path | None) -> Backup:
    if not home.database_file.exists():
        raise RelayError(ErrorCode.NOT_FOUND, f"No node has run in {home.path} yet, so there is nothing to back up.")
    load_settings(home.settings_file)  # Or it could not be restored.
    manifest, content = _packed(home, _own_files(home))
    if file is None or file.is_dir():
        if file is None:
            make_private_folder(home.backups_folder)
        file = (file or home.backups_folder) / f"relay-node-{_stamp()}.zip"
    _write_new(file, content)
    return Backup(str(file), manifest.created_at, manifest.agents, manifest.devices)


def back_up_before_migration(home: Home) -> None:
    """The database and the node's key, in a backup that the version which wrote them can restore. It blocks."""
    if not home.database_file.exists() or (version := version_if_behind(home.database_file)) is None:
        return
    check_database(home.database_file)
    _, content = _packed(home, list(home.path.glob("node.key")))
    # One name for each schema, so that a migration that fails at every start pushes out no other.
    write_private(home.backups_folder / f"before-upgrade-from-schema-{version:03}.zip", content)
    for old in sorted(home.backups_folder.glob("before-upgrade-from-schema-*.zip"))[:-_KEPT_BEFORE_UPGRADES]:
        old.unlink()


def _packed(home: Home, files: list[Path]) -> tuple[_Manifest, bytes]:
    """The schema stays as it is."""
    with closing(sqlite3.connect(home.database_file)) as live, _scratch(home) as folder:
        with closing(sqlite3.connect(folder / _DATABASE)) as copy:
            live.backup(copy)
        check_database(folder / _DATABASE)
        with closing(sqlite3.connect(folder / _DATABASE, isolation_level=None)) as copy:
            copy.executescript("PRAGMA secure_delete = ON; PRAGMA foreign_keys = ON;")
            tables = {name for (name,) in copy.execute("SELECT name FROM sqlite_master")}
            for table in filter(tables.__contains__, _WORK_IN_HAND):
                copy.execute(f"DELETE FROM {table}")
            copy.executescript(_FORGET_WORK)
            counts = [copy.execute(f"SELECT count(*) FROM {table}").fetchone()[0] for table in ("agents", "devices")]
        manifest, content = _Manifest(FORMAT, time.time(), *counts), io.BytesIO()
        with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
            archive.writestr(_MANIFEST, msgspec.json.encode(manifest))
            archive.write(folder / _DATABASE, _DATABASE)
            for path in files:
                archive.write(path, path.relative_to(home.path))
    return manifest, content.getvalue()


def stage(home: Home, file: Path) -> Backup:
    """Check a backup, and leave it where `restore_staged` finds it. It blocks."""
    with _scratch(home) as folder:
        manifest = _unpack(file, folder)
        warnings = tuple(_warnings(home, folder))
    (home.path / _FAILURE).unlink(missing_ok=True)
    write_private(home.path / _STAGED, file.read_bytes())
    return Backup(str(file), manifest.created_at, manifest.agents, manifest.devices, warnings)


def restore_staged(home: Home) -> None:
    """What the home held is kept in `backups`. This runs again after a crash, but not after a failure."""
    if not (staged := home.path / _STAGED).exists():
        return
    with home.held():
        try:
            _restore(home, staged)
        except (OSError, sqlite3.Error, RelayError) as error:
            staged.unlink()
            with suppress(OSError):
                write_private(home.path / _FAILURE, (storage_problem(error) or str(error)).encode(errors="replace"))
        staged.unlink(missing_ok=True)


def check_restored(home: Home) -> None:
    """Raise if the last restore failed."""
    if (failure := home.path / _FAILURE).exists():
        raise RelayError(ErrorCode.STORAGE_FAILED, f"The backup was not restored: {failure.read_text()}")


def note_revoked(home: Home, device_id: str) -> None:
    """Apart from the database, so that it is still known when a damaged one is replaced."""
    with suppress(OSError):
        append_line(home.path / _REVOKED, device_id.encode())


def _restore(home: Home, staged: Path) -> None:
    with _scratch(home) as folder:
        _unpack(staged, folder)
        aside = home.backups_folder / f"before-restore-{_stamp()}"
        for path in [*_own_files(home), *home.path.glob(f"{_DATABASE}*")]:
            write_private(aside / path.relative_to(home.path), path.read_bytes())
        if _is_same_node(home, folder):
            _carry_over(aside / _DATABASE, folder / _DATABASE)
        with open_database(folder / _DATABASE) as database:
            database.executemany("DELETE FROM devices WHERE id = ?", zip(_revoked(home)))
        for side_file in home.path.glob(f"{_DATABASE}-*"):
            side_file.unlink()
        for path in [path for path in folder.rglob("*") if path.is_file()]:
            target = home.path / path.relative_to(folder)
            if target.parent.resolve() != target.parent and path.relative_to(folder).parts[0] in _FOLDERS:
                continue  # A link has taken a folder's place since.
            make_private_folder(target.parent)
            with path.open("rb") as written:
                os.fsync(written.fileno())
            path.replace(target)  # It needs no room, so a full disk cannot leave a mixture.


def _carry_over(present: Path, restored: Path) -> None:
    with open_database(present), open_database(restored) as database:
        database.execute("PRAGMA foreign_keys = OFF")
        database.execute("ATTACH ? AS present", (str(present),))
        copying = "".join(f"DELETE FROM {t}; INSERT INTO {t} SELECT * FROM present.{t};" for t in _NOT_ROLLED_BACK)
        database.executescript(f"BEGIN; {copying} {_RECONCILE} COMMIT;")


def _is_same_node(home: Home, unpacked: Path) -> bool:
    """And whether its present database can be read."""
    with suppress(OSError, sqlite3.Error, RelayError):
        check_database(home.database_file)
        return (home.path / "node.key").read_bytes() == (unpacked / "node.key").read_bytes()
    return False


def _revoked(home: Home) -> list[str]:
    return (home.path / _REVOKED).read_text().split() if (home.path / _REVOKED).exists() else []


def _warnings(home: Home, unpacked: Path) -> Iterator[Notice]:
    def names_in(file: Path, table: str) -> dict[str, str]:
        with closing(read_only(file)) as database:
            return dict(database.execute(f"SELECT id, name FROM {table}"))

    if _is_same_node(home, unpacked):
        kept = names_in(unpacked / _DATABASE, "agents")
        if dropped := [name for id, name in names_in(home.database_file, "agents").items() if id not in kept]:
            message = f"These agents are not in the backup: {', '.join(dropped)}. Their conversations stay on disk."
            yield Notice("agents_dropped", message)
    elif back := [name for id, name in names_in(unpacked / _DATABASE, "devices").items() if id not in _revoked(home)]:
        yield Notice(
            "devices_restored", f"These devices are paired again: {', '.join(back)}. Revoke any that is not yours."
        )


def _unpack(file: Path, folder: Path) -> _Manifest:
    try:
        with zipfile.ZipFile(file) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise ValueError(f"it holds over {MAX_BYTES // 2**30} GiB")
            if not {_MANIFEST, _DATABASE, "node.key"} <= set(archive.namelist()):
                raise ValueError("`relay-node backup` did not make it")
            manifest = msgspec.json.decode(archive.read(_MANIFEST), type=_Manifest)
            if manifest.format > FORMAT:
                raise ValueError("a newer relay-node made it. Upgrade relay-node")
            for member in (member for member in archive.infolist() if _is_restored(member.filename)):
                executable = member.is_dir() or member.external_attr >> 16 & stat.S_IXUSR  # A skill's scripts are.
                os.chmod(archive.extract(member, folder), 0o700 if executable else 0o600)
        load_settings(folder / "config.toml")
        check_database(folder / _DATABASE)
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise invalid(f"Cannot read {file}: {error.strerror}.") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError, RelayError) as error:
        reason = cause_in(str(error).replace(f"{folder}/", "its "))
        raise invalid(f"Cannot restore {file}: {reason}. Nothing was changed.") from None
    return manifest


def _is_restored(name: str) -> bool:
    path = PurePosixPath("/", name)
    patterns = (_DATABASE, *_FILES)
    return ".." not in path.parts and (name.partition("/")[0] in _FOLDERS or any(path.match(f"/{p}") for p in patterns))


def _own_files(home: Home) -> list[Path]:
    found = [path for pattern in _FILES for path in sorted(home.path.glob(pattern)) if path.is_file()]
    for parent, folders, files in itertools.chain(*(os.walk(home.path / folder) for folder in _FOLDERS)):
        if Path(parent).parent == home.agents_folder:
            folders[:] = [folder for folder in folders if folder not in _LEFT_OUT]
        # Agents write here, so a link could lead anywhere.
        paths = (Path(parent, file) for file in sorted(files) if file.isprintable())
        found += [path for path in paths if not path.is_symlink() and path.is_file()]
    if sum(path.stat().st_size for path in found) > MAX_BYTES // 2:
        raise RelayError(
            ErrorCode.LIMIT_EXCEEDED,
            f"In {home.path}, {', '.join(_FOLDERS)} hold over {MAX_BYTES // 2**21} MiB. Move the large files away.",
        )
    return found


def _write_new(file: Path, content: bytes) -> None:
    try:
        stream = open(file, "xb", opener=private_opener)  # noqa: SIM115
    except FileExistsError:
        raise invalid(f"{file} exists already. Choose another name.") from None
    except (FileNotFoundError, NotADirectoryError, PermissionError) as error:
        raise invalid(f"Cannot write {file}: {error.strerror}.") from None
    try:
        with stream:
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
    except OSError:
        file.unlink()
        raise


@contextmanager
def _scratch(home: Home) -> Iterator[Path]:
    make_private_folder(home.path)
    with tempfile.TemporaryDirectory(prefix="backup-", dir=home.path) as folder:
        yield Path(folder)


def _stamp() -> str:
    return f"{time.strftime('%Y-%m-%d-%H%M%S')}-{secrets.token_hex(2)}"

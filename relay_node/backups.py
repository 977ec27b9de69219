"""A home's state in one zip file. Conversations are not in it: they stay in the harnesses' own folders."""

import io
import os
import secrets
import sqlite3
import tempfile
import time
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path, PurePosixPath

import msgspec

from relay_node.home import Home, make_private_folder, private_opener, write_private
from relay_node.store import check_database, open_database, storage_explained
from relay_protocol import ErrorCode, RelayError
from relay_protocol.messages import Backup

FORMAT = 1
MAX_BYTES = 2**30
_MANIFEST = "relay-node-backup.json"
_DATABASE = "node.sqlite"
_FILES = ("node.key", "device.key", "config.toml", "pairings/*.json")
_STAGED = "restore.zip"
# What is under way means nothing later, and a fork that was half made then may be someone's work by now.
_FORGET_WORK = """
    DELETE FROM agents WHERE NOT ready;
    DELETE FROM outbox;
    UPDATE agents SET half_made = NULL, terminal = NULL, working = 0;
"""
# A restore must not let a revoked device back in, repeat a request, or lose a message.
_NOT_ROLLED_BACK = ("devices", "push_subscriptions", "push_mutes", "outcomes", "outbox")


class _Manifest(msgspec.Struct):
    format: int
    created_at: float
    agents: int
    devices: int


def back_up(home: Home, file: Path | None) -> Backup:
    """It is safe while the node runs. It blocks."""
    if not home.database_file.exists():
        raise RelayError(ErrorCode.NOT_FOUND, f"No node has run in {home.path} yet, so there is nothing to back up.")
    with closing(sqlite3.connect(home.database_file)) as live, _scratch(home) as folder:
        with closing(sqlite3.connect(folder / _DATABASE)) as copy:
            live.backup(copy)
        with open_database(folder / _DATABASE) as copy:
            copy.executescript(f"PRAGMA secure_delete = ON; {_FORGET_WORK}")
            counts = [copy.execute(f"SELECT count(*) FROM {table}").fetchone()[0] for table in ("agents", "devices")]
        manifest, content = _Manifest(FORMAT, time.time(), *counts), io.BytesIO()
        with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
            archive.writestr(_MANIFEST, msgspec.json.encode(manifest))
            archive.write(folder / _DATABASE, _DATABASE)
            for path in _own_files(home):
                archive.write(path, path.relative_to(home.path))
    if file is None or file.is_dir():
        if file is None:
            make_private_folder(home.backups_folder)
        file = (file or home.backups_folder) / f"relay-node-{_stamp()}.zip"
    _write_new(file, content.getvalue())
    return Backup(str(file), manifest.created_at, manifest.agents, manifest.devices)


def stage(home: Home, file: Path) -> Backup:
    """Check a backup, and leave it where `restore_staged` finds it. It blocks."""
    with _scratch(home) as folder:
        manifest = _unpack(file, folder)
    write_private(home.path / _STAGED, file.read_bytes())
    return Backup(str(file), manifest.created_at, manifest.agents, manifest.devices)


def restore_staged(home: Home) -> None:
    """What the home held is kept in `backups`. After a crash, this runs again. It blocks."""
    if not (staged := home.path / _STAGED).exists():
        return
    with storage_explained(), home.held(), _scratch(home) as folder:
        _unpack(staged, folder)
        replaced = [*_own_files(home), *home.path.glob(f"{_DATABASE}*")]
        aside = home.backups_folder / f"before-restore-{_stamp()}"
        for path in replaced:
            write_private(aside / path.relative_to(home.path), path.read_bytes())
        if (aside / "node.key").exists() and (aside / "node.key").read_bytes() == (folder / "node.key").read_bytes():
            _carry_over(aside / _DATABASE, folder / _DATABASE)
        restored = sorted((path for path in folder.rglob("*") if path.is_file()), key=lambda p: p.name != _DATABASE)
        for side_file in home.path.glob(f"{_DATABASE}-*"):
            side_file.unlink()
        for path in restored:
            write_private(home.path / path.relative_to(folder), path.read_bytes())
        staged.unlink()


def _carry_over(present: Path, restored: Path) -> None:
    with suppress(RelayError, sqlite3.DatabaseError):  # It may be damaged: that is what backups are for.
        if not present.exists():
            return
        with open_database(present), open_database(restored) as database:
            database.execute("PRAGMA foreign_keys = OFF")
            database.execute("ATTACH ? AS present", (str(present),))
            copying = "".join(f"DELETE FROM {t}; INSERT INTO {t} SELECT * FROM present.{t};" for t in _NOT_ROLLED_BACK)
            orphans = "DELETE FROM outbox WHERE agent_id NOT IN (SELECT id FROM agents);"
            database.executescript(f"BEGIN; {copying} {orphans} COMMIT;")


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
            archive.extractall(folder, [name for name in archive.namelist() if _is_restored(name)])
        check_database(folder / _DATABASE)
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise RelayError(ErrorCode.INVALID_INPUT, f"Cannot read {file}: {error.strerror}.") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError, RelayError) as error:
        reason = "its database is damaged, or from a newer relay-node" if isinstance(error, RelayError) else error
        raise RelayError(ErrorCode.INVALID_INPUT, f"Cannot restore {file}: {reason}. Nothing was changed.") from None
    return manifest


def _is_restored(name: str) -> bool:
    path = PurePosixPath("/", name)
    return ".." not in path.parts and any(path.match(f"/{pattern}") for pattern in (_DATABASE, *_FILES))


def _own_files(home: Home) -> list[Path]:
    return [path for pattern in _FILES for path in sorted(home.path.glob(pattern)) if path.is_file()]


def _write_new(file: Path, content: bytes) -> None:
    try:
        stream = open(file, "xb", opener=private_opener)  # noqa: SIM115
    except FileExistsError:
        raise RelayError(ErrorCode.INVALID_INPUT, f"{file} exists already. Choose another name.") from None
    except (FileNotFoundError, NotADirectoryError, PermissionError) as error:
        raise RelayError(ErrorCode.INVALID_INPUT, f"Cannot write {file}: {error.strerror}.") from None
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

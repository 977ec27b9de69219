"""Something read from files that an operator replaces while the relay runs."""

from collections.abc import Callable
from pathlib import Path
from typing import Generic, TypeVar

import structlog

from relay_protocol import RelayError

T = TypeVar("T")
log = structlog.get_logger()


class Renewable(Generic[T]):
    """`read` raises RelayError for files of no use. At the start that is fatal; later, the last good value stays."""

    def __init__(self, read: Callable[..., T], *files: Path) -> None:
        self._read = read
        self._files = files
        self._versions = [_version(file) for file in files]
        self._value = read(*files)

    def current(self) -> T:
        if (versions := [_version(file) for file in self._files]) != self._versions:
            self._versions = versions
            try:
                self._value = self._read(*self._files)
                log.info("relay.reloaded", file=str(self._files[0]))
            except RelayError as error:
                log.warning("relay.reload_failed", problem=error.message)
        return self._value


def _version(file: Path) -> tuple[int, ...] | None:
    try:
        status = file.stat()
    except OSError:
        return None
    # A pipe, as from a shell's <(...), can be read only once.
    return (status.st_ino, status.st_size, status.st_ctime_ns) if file.is_file() else None

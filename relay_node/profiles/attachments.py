"""The files that were attached to an agent's messages, in its home. It all blocks.

A fork remembers its source's by their paths. So it gets a list of those, and they stay for as long as it does.
"""

import hashlib
import os
import re
import shutil
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from relay_node.storage.home import make_private_folder, write_private

_INHERITED = ".inherited"
_IN_A_HOME = re.compile(r"[\w-]+/attachments/[^./][^/]*")
_STEM_BYTES, _SUFFIX_LENGTH = 100, 12


def safe_name(given: str, key: str) -> str:
    """It needs no quoting. Its start comes from `key`, so it is no option, no hidden file and no `CLAUDE.md`."""
    last = re.split(r"[/\\]", unicodedata.normalize("NFC", given).rstrip("/\\"))[-1]
    plain = "".join(each if each in ".-" or unicodedata.category(each)[0] in "LMN" else "_" for each in last)
    stem, suffix = os.path.splitext(plain.rstrip(".") or "file")
    if len(suffix) > _SUFFIX_LENGTH:
        stem, suffix = stem + suffix, ""
    stem = stem.encode()[:_STEM_BYTES].decode(errors="ignore")
    return f"{hashlib.sha256(key.encode()).hexdigest()[:8]}-{stem}{suffix}"


def given_name(file: Path) -> str:
    """Without the start that `safe_name` gave it."""
    return file.name.partition("-")[2]


def place(upload: Path, target: Path, shared: bool) -> bool:
    """Return False if it is there already, from a request that is being repeated.

    One that is `shared` is copied, so that what one agent does to it reaches no other.
    """
    for folder in (target.parents[2], target.parents[1], target.parent):
        make_private_folder(folder)
    if os.path.lexists(target):
        return False
    if not shared:
        with suppress(OSError):  # Another disk, or one with no hard links.
            os.link(upload, target)
            return True
    draft = target.with_name(f".{target.name}")
    try:
        shutil.copy(upload, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
    return True


def all_in(folder: Path) -> list[Path]:
    """Those that it has inherited, then its own."""
    return [*inherited_by(folder), *sorted(folder.glob("[!.]*"))]


def inherited_by(folder: Path) -> list[Path]:
    with suppress(OSError):
        lines = (folder / _INHERITED).read_text("utf-8", "replace").splitlines()
        return [folder.parents[1] / line for line in lines if _IN_A_HOME.fullmatch(line)]
    return []


def inherit(folder: Path, files: Iterable[Path]) -> None:
    if lines := dict.fromkeys(str(file.relative_to(folder.parents[1])) for file in files):
        write_private(folder / _INHERITED, "\n".join(lines).encode())

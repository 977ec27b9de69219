"""Identities as text: PROVIDER-PLATFORM-DEVICE-PROJECT-NN, and PARENT/task for whatever a session starts."""

import re
import unicodedata

from relay_protocol import names

_REST = r"(?:-[A-Z0-9]{1,40}){2}-[0-9]{2,9}"
# In lower case only with a known beginning, since many a branch is called like `fix-the-login-page-02`.
_IDENTITY = re.compile(
    rf"(?<![A-Za-z0-9])([A-Z]{{2,20}}-[A-Z0-9]{{2,20}}{_REST}|(?i:(?:claude|codex|pi)-(?:linux|mac){_REST}))"
    r"(?![A-Za-z0-9])(/[\w.-]*\w)?"
)


def stem_for(provider: str, platform: str, device: str, project: str) -> str:
    """All of an identity but its number."""
    return "-".join((_part(provider), _part(platform), _part(device) or "NODE", _part(project) or "PROJECT"))


def for_task(parent: str, task: str | None) -> str:
    return f"{parent}/{names.agent_name_from(task) or 'task'}" if task else parent


def top_level(identity: str) -> str:
    return names.bare(identity).partition("/")[0].upper()


def first_in(text: str) -> re.Match[str] | None:
    return _IDENTITY.search(text)


def all_in(text: str) -> set[str]:
    return {top_level(found[0]) for found in _IDENTITY.finditer(text)}


def signer_of(text: str) -> str | None:
    """The identity that a text begins with. One further on is only mentioned."""
    found = first_in(text)
    return top_level(found[0]) if found and not re.search(r"[^\W\d_]", text[: found.start()]) else None


def is_identity(text: str) -> bool:
    return _IDENTITY.fullmatch(text) is not None


def _part(text: str) -> str:
    return re.sub(r"[^A-Z0-9]", "", unicodedata.normalize("NFKD", text).upper())[:16]

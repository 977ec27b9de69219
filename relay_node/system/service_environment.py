"""What a service gets of the shell that installs it, and what it may miss."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

_ALWAYS_PASSED = ("HOME", "PATH", "LANG", "LC_ALL", "SHELL")
_MAY_BE_NEEDED = re.compile(
    r"""
    .*_(API_KEY|AUTH_TOKEN|OAUTH_TOKEN|BASE_URL)
    | (?i:(https?|all|no)_proxy)
    | (AWS|ANTHROPIC|OPENAI|AZURE|GOOGLE_CLOUD|GOOGLE_GENAI|VERTEX_REGION|CLAUDE_CODE_(USE|SKIP|CLIENT))_.*
    | CLOUD_ML_REGION | GCLOUD_PROJECT | GOOGLE_APPLICATION_CREDENTIALS
    | NODE_EXTRA_CA_CERTS | SSL_CERT_(FILE|DIR) | CODEX_CA_CERTIFICATE
    """,
    re.VERBOSE,
)


def environment_from(shell: Mapping[str, str], also: Iterable[str]) -> dict[str, str]:
    environment = {name: shell[name] for name in (*_ALWAYS_PASSED, *also) if name in shell}
    if path := environment.get("PATH"):
        folders = (_lasting(folder, shell.get("XDG_RUNTIME_DIR")) for folder in path.split(os.pathsep))
        environment["PATH"] = os.pathsep.join(dict.fromkeys(folders))
    return environment


def left_out(shell: Mapping[str, str], environment: Mapping[str, str]) -> list[str]:
    """The logins, providers, proxies and certificates that the shell has and the service does not."""
    return sorted(
        name for name, value in shell.items() if value and _MAY_BE_NEEDED.fullmatch(name) and name not in environment
    )


def _lasting(folder: str, runtime_folder: str | None) -> str:
    """fnm gives each shell a link of its own, which a reboot removes. What it leads to, such as an alias, stays."""
    path = Path(folder)
    for link in (*reversed(path.parents), path):
        passing = link.parent.name == "fnm_multishells" or (runtime_folder and Path(runtime_folder) in link.parents)
        if passing and os.path.islink(link):
            return str(link.parent / link.readlink() / path.relative_to(link))
    return folder

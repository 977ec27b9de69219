"""Opening a pull request for a pushed branch: with `gh`, or by a link. It blocks."""

import re
import shutil
from typing import NamedTuple
from urllib.parse import quote

from relay_node.finishing.programs import QUIET_SECONDS, git, run
from relay_node.finishing.pushing import Target
from relay_node.git.repository import Repository

_HOST, _PATH = r"(?P<host>[a-z0-9][a-z0-9.-]*)", r"/*(?P<path>[\w~.-]+(?:/[\w~.-]+?)+?)(?:\.git)?/*"
_ADDRESSES = (
    re.compile(rf"(?P<scheme>https?)://(?:[^/]*@)?{_HOST}(?P<port>:\d+)?/{_PATH}", re.IGNORECASE),
    re.compile(rf"(?:ssh|git|git\+ssh)://(?:[^/]*@)?{_HOST}(?::\d+)?/{_PATH}", re.IGNORECASE),
    re.compile(rf"(?:[^/:]*@)?{_HOST}:(?!//){_PATH}", re.IGNORECASE),
)
_SSH_HOSTS = {"ssh.github.com": "github.com", "altssh.gitlab.com": "gitlab.com"}
_MADE = re.compile(r"https?://\S+/pull/\d+")


class Site(NamedTuple):
    """A repository on the web."""

    origin: str
    host: str
    path: str

    @property
    def name(self) -> str:
        return f"{self.host}/{self.path}"


def site_at(address: str) -> Site | None:
    if not (found := next(filter(None, (pattern.fullmatch(address) for pattern in _ADDRESSES)), None)):
        return None
    parts, host = found.groupdict(), _SSH_HOSTS.get(found["host"].lower(), found["host"].lower())
    return Site(f"{parts.get('scheme', 'https').lower()}://{host}{parts.get('port') or ''}", host, found["path"])


def site_of(repository: Repository, remote: str, addresses: list[str]) -> Site | None:
    """`insteadOf` may turn a short name into the site's address, or the site's address into a mirror's."""
    written = [git(repository, "config", f"remote.{remote}.{key}") for key in ("pushurl", "url")]
    return next(filter(None, map(site_at, [*addresses, *written])), None)


def base_of(repository: Repository, site: Site) -> Site:
    """Where there is a remote `upstream` on the same host, the pushed repository is a fork of that."""
    upstream = site_of(repository, "upstream", git(repository, "remote", "get-url", "upstream").splitlines())
    return upstream if upstream and upstream.host == site.host else site


def link_to_open(site: Site, into: Site, branch: str, base: str | None) -> str:
    head, onto = quote(branch, safe="/"), quote(base or "", safe="/")
    if "gitlab" in site.host:
        target = f"&merge_request%5Btarget_branch%5D={onto}" * bool(base)
        return f"{site.origin}/{site.path}/-/merge_requests/new?merge_request%5Bsource_branch%5D={head}{target}"
    if site.host == "bitbucket.org":
        return f"{site.origin}/{site.path}/pull-requests/new?source={head}" + f"&dest={onto}" * bool(base)
    return f"{into.origin}/{into.path}/compare/{f'{onto}...' * bool(base)}{_head(site, into, head)}?expand=1"


def is_logged_in(repository: Repository, site: Site) -> bool:
    if not shutil.which("gh", path=repository.environ.get("PATH", "")) or site.path.count("/") != 1:
        return False
    return run(repository, "gh", "auth", "status", f"--hostname={site.host}").status == 0


def create(
    repository: Repository, target: Target, site: Site, into: Site, title: str, body: str, base: str | None, draft: bool
) -> tuple[str, bool]:
    """Return its address, and whether it is new."""
    ran = run(
        repository,
        *("gh", "pr", "create", f"--repo={into.name}", f"--head={_head(site, into, target.remote_branch)}"),
        *(f"--title={title}", "--body-file=-", *[f"--base={base}"] * bool(base), *["--draft"] * draft),
        given=body.encode(),
        patience=2 * QUIET_SECONDS,
    )
    if made := _MADE.search(ran.answer):
        return made[0], True
    if "already exists" in ran.output and (made := _MADE.search(ran.output)):
        return made[0], False
    error = ran.failure("pull_request_failed", "`gh` did not make the pull request.")
    error.data["link"] = link_to_open(site, into, target.remote_branch, base)
    raise error


def _head(site: Site, into: Site, branch: str) -> str:
    return branch if site.path == into.path else f"{site.path.partition('/')[0]}:{branch}"

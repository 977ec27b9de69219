"""A push sends what was shown, to where was shown. Pull requests are made by the real `gh`, on loopback."""

import json
import shutil
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from relay_node.finishing.pull_requests import link_to_open, site_at
from relay_node.git.secrets import without_secrets
from tests.support.programs import put_script


@pytest.fixture
def bare(repo):
    repo.git("init", "--quiet", "--bare", folder := repo.root.parent / "remote.git")
    return repo.at(folder)


class Site(BaseHTTPRequestHandler):
    """As much of GitHub as `gh` asks for. It is `gh`'s proxy, so no request can go anywhere else."""

    def do_GET(self):
        self._answer({}, 401 if "github.localhost" not in self.path else 200)

    def do_POST(self):
        asked, made = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), self.server.made
        found = {"url": "http://github.localhost/acme/shop/pull/7", "state": "OPEN", "baseRefName": "main"}
        found |= {"headRefName": "work", "headRepositoryOwner": {"login": "acme"}}
        repository = {"id": "R", "name": "shop", "owner": {"login": "acme"}, "defaultBranchRef": {"name": "main"}}
        if "createPullRequest" in asked["query"]:
            made.append(asked["variables"]["input"])
            data = {"createPullRequest": {"pullRequest": found}}
        elif "pullRequests" in asked["query"]:
            data = {"repository": {"pullRequests": {"nodes": [found] * len(made)}}}
        else:
            data = {"repository": repository} if "repository" in asked["query"] else {"viewer": {"login": "owner"}}
        self._answer({"data": data})

    def _answer(self, body, status=200):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *arguments):
        pass


@contextmanager
def serving_site():
    with ThreadingHTTPServer(("127.0.0.1", 0), Site) as server:
        server.made, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


async def test_a_push_shows_every_commit_and_sends_one_branch_without_force(repo, builder, bare, core, computer):
    assert (await builder.error("git.push"))["reason"] == "no_remote"
    repo.git("remote", "add", "origin", "/nowhere")
    settings = {"remote.origin.pushurl": "short:remote.git", f"url.{bare.root.parent}/.insteadOf": "short:"}
    settings |= {"remote.origin.mirror": "true", "remote.origin.push": "+refs/*:refs/*", "push.followTags": "true"}
    for key, value in settings.items():
        repo.git("config", key, value)
    repo.git("tag", "--annotate", "--message=v1", "v1")
    repo.git("branch", "private")
    repo.git("update-ref", "refs/remotes/origin/main", "HEAD")  # Of the address that it fetches from.
    put_script(hook := repo.root / ".git/hooks/pre-push", "cut -d' ' -f3; exit 1")
    shown = await builder.call("git.push", preview=True)
    assert (shown["addresses"], shown["commit_count"], shown["hooks"]) == ([str(bare.root)], 1, [".git/hooks/pre-push"])
    assert "refs/heads/main" in (await builder.error("git.push"))["output"]
    hook.unlink()
    await builder.writes({"new": "new\n"})
    await builder.commit()

    moved = await builder.error("git.push", mark=shown["mark"])

    assert [each["subject"] for each in moved["preview"]["commits"]] == ["Work", "work"]
    assert (await builder.call("git.push", mark=moved["preview"]["mark"]))["pushed"]
    assert bare.git("show-ref") == f"{repo.git('rev-parse', 'HEAD').strip()} refs/heads/main\n"
    assert ((await builder.call("git.push"))["up_to_date"], core.audit(computer)[-1]["event"]) == (True, "pushed")
    repo.commit({"elsewhere": "too\n"}).git("push", "--no-follow-tags", bare.root, "HEAD:refs/heads/other")
    assert (await builder.call("git.push"))["commit_count"] == 1  # The remote has it, but not on this branch.
    there = bare.git("show-ref")
    repo.git("commit", "--amend", "--message=Rewritten")
    assert ((await builder.error("git.push"))["reason"], bare.git("show-ref")) == ("behind", there)


async def test_a_remote_that_prompts_fails_at_once_and_an_agents_settings_run_nothing_unasked(repo, builder):
    asked = repo.root.parent / "asked"
    put_script(program := repo.root.parent / "ask", f"touch {asked}; read answer </dev/tty")
    with serving_site() as site:
        repo.git("remote", "add", "origin", site.url.replace("//", "//s3cret@") + "/shop.git")
        repo.git("config", "core.askPass", program)
        failure = await builder.error("git.push")
    assert (failure["reason"], "s3cret" in str(failure), asked.exists()) == ("remote_unreachable", False, False)

    async with builder.turn():
        repo.git("config", "core.sshCommand", program)
        repo.git("remote", "set-url", "origin", "ssh://git:s3cret@localhost/shop.git")
    shown = await builder.call("git.push", preview=True)

    assert shown["guarded"] == ["git setting core.sshcommand", "git setting remote.origin.url"]
    assert shown["addresses"] == ["ssh://***@localhost/shop.git"]
    for method in ("git.push", "git.pull_request"):
        assert ((await builder.error(method))["reason"], asked.exists()) == ("guarded", False)
    failure = await builder.error("git.push", confirm=shown["confirmation"])
    assert (failure["reason"], asked.exists()) == ("remote_unreachable", True)


async def test_gh_makes_the_pull_request_where_it_is_logged_in(repo, builder, bare, computer):
    gh = shutil.which("gh")
    assert gh, "Run ./run test once to install gh"
    repo.git("remote", "add", "origin", "http://github.localhost/acme/shop.git")
    repo.git("config", "remote.origin.pushurl", bare.root)
    await builder.writes({"new": "new\n"})
    await builder.call("git.commit", message="--Add it\n\nBecause.", branch="work")
    with serving_site() as site:
        put_script(computer.bin / "gh", f'HTTP_PROXY={site.url} HTTPS_PROXY={site.url} exec {gh} "$@"')
        assert (await builder.error("git.pull_request"))["reason"] == "not_pushed"
        link = (await builder.call("git.push"))["link"]
        without = await builder.call("git.pull_request")
        assert without["url"] == link == "http://github.localhost/acme/shop/compare/work?expand=1"
        assert not without["exists"]
        repo.at(computer.home).write({".config/gh/hosts.yml": "github.localhost:\n  oauth_token: made-up\n"})
        assert ((await builder.call("git.pull_request", preview=True))["with_gh"], site.made) == (True, [])

        first, second = [await builder.call("git.pull_request", draft=True) for _ in range(2)]

    [made] = site.made
    assert [made[key] for key in ("title", "body", "headRefName", "baseRefName", "draft")] == [
        *("--Add it", "Because.", "work", "main", True)
    ]
    assert (first["created"], second["created"]) == (True, False)
    assert first["url"] == second["url"] == "http://github.localhost/acme/shop/pull/7"


def test_addresses_lose_their_secrets_and_become_links():
    for address, link in {
        "git@github.com:acme/shop.git": "https://github.com/acme/shop/compare/a/b%23?expand=1",
        "ssh://git@ssh.github.com:443/acme/shop": "https://github.com/acme/shop/compare/a/b%23?expand=1",
        "https://me:p@ss@git.example:8443/acme/shop.git/": "https://git.example:8443/acme/shop/compare/a/b%23?expand=1",
        "git@bitbucket.org:acme/shop.git": "https://bitbucket.org/acme/shop/pull-requests/new?source=a/b%23",
        "git@gitlab.com:a/b/c": "https://gitlab.com/a/b/c/-/merge_requests/new?merge_request%5Bsource_branch%5D=a/b%23",
    }.items():
        assert link_to_open(site_at(address), site_at(address), "a/b#", None) == link
    assert not any(map(site_at, ["/srv/acme/shop.git", "file:///acme/shop", "javascript:alert(1)//a/b", ""]))
    said = "to 'https://me:p@ss@host/a?token=t&x=1' and ssh://git@host/a"
    assert without_secrets(said) == "to 'https://***@host/a?token=***&x=1' and ssh://git@host/a"

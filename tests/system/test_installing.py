"""The product as a user gets it: outside the checkout, from a wheel and from a git URL."""

import subprocess
import sys
import sysconfig
import urllib.request
import venv
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]


def run(*argv, **options):
    done = subprocess.run(argv, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("way", ["wheel", "git"])
@pytest.mark.thorough_but("wheel")
def test_an_installed_copy_serves_the_app_and_forks(way, tmp_path, world, computer):
    pip = [sys.executable, "-m", "pip", "--disable-pip-version-check"]
    offline = ["--no-deps", "--no-index", "--no-build-isolation"]
    if way == "wheel":
        run(*pip, "wheel", *offline, "--wheel-dir", tmp_path / "dist", CHECKOUT)
        [package] = (tmp_path / "dist").iterdir()
    else:
        # A snapshot, so that the work tree is what is tested, committed or not.
        git = ["git", "--git-dir", tmp_path / "repo.git", "-c", "user.name=test", "-c", "user.email=test@example.com"]
        run(*git, "init", "--bare")
        run(*git, "--work-tree", CHECKOUT, "add", "--all")
        run(*git, "--work-tree", CHECKOUT, "commit", "--message", "snapshot")
        package = f"git+file://{tmp_path}/repo.git"
    venv.create(tmp_path / "env", symlinks=True)
    [site] = (tmp_path / "env").glob("lib/*/site-packages")
    run(*pip, "install", *offline, "--target", site, package)
    # The dependencies come from the tests' own environment, but not its link to the checkout.
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    node = world.installation(computer)
    node.command = [tmp_path / "env/bin/python", site / "bin/relay-node"]

    node.up().json("fork", computer.converse("claude", "the code word is heron"), "--name", "scout")

    assert node.json("send", "scout", "The code word?", "--wait")["reply"] == "The code word is heron."
    assert b"<html" in urllib.request.urlopen(node.url).read()
    node.json("terminals", "install")
    mod = CHECKOUT / "relay_node/harnesses/claude/mod"
    for file in (*mod.glob("ask.*"), *mod.glob("*/*.js*")):
        assert (computer.claude_home / "skills/relay-node-terminals" / file.relative_to(mod)).exists()
    where = run(node.command[0], "-c", "import relay_node; print(relay_node.__file__)", cwd="/")
    assert Path(where).is_relative_to(site)
    assert [path.name for path in site.rglob("*") if path.name in ("fakes", "tests", "node_modules")] == []


def test_the_demo_shows_a_fork_and_says_that_it_is_a_demo():
    printed = run(sys.executable, "-m", "fakes.demo", cwd=CHECKOUT)

    assert printed.lstrip().startswith("DEMO")
    assert "The code word is heron. I am @scout." in printed
    assert "builder: I have no name." in printed

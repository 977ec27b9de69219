"""Every test gets throwaway homes. Nothing here may see the environment of whoever runs the tests."""

import gc
import os
from contextlib import closing
from types import SimpleNamespace

import pytest
from hypothesis import settings

from fakes.computer import SHORT_LIVED, Computer
from fakes.models import ModelServer
from tests.support.core import core_on
from tests.support.nodes import World
from tests.support.repositories import Repo
from tests.support.warm import WarmPython
from tests.support.workers import Worker

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """What is collected lasts, so the garbage collector need not walk it, now or later."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if (mark := item.get_closest_marker("thorough_but")) and set(mark.args).isdisjoint(item.callspec.id.split("-")):
            item.add_marker(pytest.mark.thorough)


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"


@pytest.fixture(autouse=True)
def _no_real_home(tmp_path, monkeypatch):
    for name in list(os.environ):
        if name != "PATH" and not name.startswith("PYTEST_"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))


@pytest.fixture
def model():
    with ModelServer() as server:
        yield server


@pytest.fixture
def programs():
    """The harnesses that `computer` has: None for the fakes. Override it with `REAL_CLIS` for the real ones."""
    return


@pytest.fixture
def computer(tmp_path, model, programs, warm_python):
    missing = [str(path) for path in (programs or {}).values() if not path.exists()]
    assert not missing, f"Run ./run test once to install {missing}"
    return Computer(tmp_path / "computer", model.url, programs, node_options=SHORT_LIVED, launch_fake=warm_python.start)


@pytest.fixture(scope="session")
def warm_python():
    with closing(WarmPython()) as python:
        yield python


@pytest.fixture
def world(tmp_path, warm_python):
    with World(tmp_path, warm_python) as world:
        yield world


@pytest.fixture
def node(world, computer):
    """A running node called desk, with its relay."""
    return world.installation(computer).up()


@pytest.fixture
def phone(world, node):
    """A device that is paired with `node` as an owner, and reaches it only through the relay."""
    return world.elsewhere().pair_with(node)


@pytest.fixture(params=["claude", "codex", "pi"])
def cli(request):
    return request.param


@pytest.fixture
def source(computer):
    return computer.converse("claude", "the code word is heron", title="builder")


@pytest.fixture
def repo(computer):
    return Repo(computer.project, computer.env).init(
        {"a.txt": "one\ntwo\nthree\nfour\nfive\n", ".gitignore": "*.log\n"}
    )


@pytest.fixture
async def core(computer):
    async with core_on(computer) as core:
        yield core


@pytest.fixture
def fork(computer, core):
    """Makes an isolated fork of a conversation in a folder, and returns the result with its `repo`."""

    async def fork(source=None, cwd=None, name="scout", **params):
        source = source or computer.converse("claude", "hello", cwd=cwd)
        made = await core.call("spawn", fork_from=source, worktree=True, name=name, **params)
        codes = [warning["code"] for warning in made["warnings"]]
        return SimpleNamespace(**made, repo=Repo(made["worktree"]["path"], computer.env), codes=codes)

    return fork


@pytest.fixture
async def builder(repo, core, model):
    """An agent called builder in `repo`, whose git knows who the person is."""
    repo.git("config", "--global", "user.name", "Owner")
    repo.git("config", "--global", "user.email", "owner@example.com")
    await core.call("spawn", cli="claude", name="builder", cwd=str(repo.root))
    return Worker(core, model, "builder", repo)


@pytest.fixture
def merged(core):
    """Merges the fork called scout, and returns the paths that changed."""

    async def merged(**params):
        return [file["path"] for file in (await core.call("worktree.merge", agent="scout", **params))["files"]]

    return merged

"""Two nodes in the test's own process, on two computers, and a device that owns both."""

from types import SimpleNamespace

import pytest

from relay_node.client import Client
from relay_node.daemon import running_node
from relay_node.storage.settings import Settings
from relay_protocol import messages as m
from tests.support.core import Core
from tests.support.repositories import Repo
from tests.support.travel import leftovers, second_computer


@pytest.fixture
def there(tmp_path, model):
    return second_computer(tmp_path, model)


@pytest.fixture
async def two(tmp_path, computer, there, core):
    async with (
        running_node(there.env, Settings(name="server", port=0)) as node,
        Client(environ={"HOME": str(tmp_path / "phone")}) as client,
    ):
        far, nodes = Core(node), []
        for each in (core, far):
            nodes.append((await client.pair((await each.call("device.invite", role="owner"))["link"]))[0])

        async def fork(source, *, ignored=(), confirm=None, **params):
            asked = m.SpawnParams(fork_from=source, **params)
            made = await client.fork_to("server", asked, ignored=ignored, confirm=confirm)
            repo = made.worktree and Repo(made.worktree.path, there.env)
            return SimpleNamespace(made=made, repo=repo, codes=[warning.code for warning in made.warnings])

        yield SimpleNamespace(
            home=core,
            far=far,
            client=client,
            nodes=nodes,
            fork=fork,
            leftovers=lambda: leftovers(core.node.home.path, node.home.path),
        )

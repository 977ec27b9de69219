"""The contract suite: each test here runs on every real harness, and asserts on what reached the model.

Those of talking, forking and approvals run on the fakes too, which holds the fakes to the same behaviour.
The agents of the Agent Client Protocol join a test by `also_on`, and all their messages are checked against its schema.
"""

import pytest

from tests.support import acp
from tests.support.nodes import REAL_CLIS


@pytest.fixture(params=["fake", pytest.param("real", marks=pytest.mark.real)])
def programs(request):
    return REAL_CLIS if request.param == "real" else None


@pytest.fixture
def computer(request, computer, model):
    cli = request.getfixturevalue("cli") if "cli" in request.fixturenames else None
    if is_agent := cli in (acp.FAKE, *acp.REAL):
        acp.install(computer, cli, model.url)
    yield computer
    if is_agent:
        assert acp.check_messages(computer)


@pytest.fixture
def node(world, computer):
    node = world.installation(computer)
    if (computer.bin / acp.FAKE).exists():
        node.settings(acp.settings_for())
    return node.up()


@pytest.fixture
def run_harmless(cli, node):
    """Have an agent run a command that changes nothing, and return its reply. Some ask even about those."""

    def run(agent, command):
        node.call("agent.send", agent=agent, text=f"RUN: {command}")
        if cli not in ("claude", "codex"):
            node.call("approval.answer", id=node.approval()["id"], decision="allow")
        return node.call("agent.wait", agent=agent)["reply"]

    return run

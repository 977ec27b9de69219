"""The contract suite: each test here runs on every real harness, and asserts on what reached the model.

Those of talking, forking and approvals run on the fakes too, which holds the fakes to the same behaviour.
The agents of the Agent Client Protocol join a test by `also_on`, and all their messages are checked against its schema.
"""

from functools import partial

import pytest

from tests.support import acp
from tests.support.nodes import REAL_CLIS


@pytest.fixture(params=[pytest.param("fake", marks=pytest.mark.thorough), pytest.param("real", marks=pytest.mark.real)])
def programs(request):
    return REAL_CLIS if request.param == "real" else None


@pytest.fixture
def computer(request, computer, model):
    cli = request.getfixturevalue("cli") if "cli" in request.fixturenames else None
    if is_agent := cli in acp.ALL:
        acp.install(computer, cli, model.url)
        computer.converse = partial(acp.converse, computer)
        computer.transcripts = partial(acp.transcripts, computer, cli)
    yield computer
    if is_agent:
        assert acp.check_messages(computer)


@pytest.fixture
def node(world, computer):
    node = world.installation(computer)
    if settings := acp.settings_if_installed(computer):
        node.settings(settings)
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

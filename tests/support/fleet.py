"""Shorthands for the tests of classes, clones, specialists and identities."""

import json
from pathlib import Path

import pytest

from tests.support.nodes import REAL_CLIS


def on_real_clis(test):
    return pytest.mark.real(pytest.mark.parametrize("programs", [REAL_CLIS], ids=["real"])(test))


def add_skill(layer_folder, name, description="does a thing"):
    (folder := Path(layer_folder, ".agents/skills", name)).mkdir(parents=True)
    (folder / "SKILL.md").write_text(f"---\nname: {name}\ndescription: {description}\n---\nDo it.\n")
    return folder


def home_of(agent):
    return Path(agent["home"])


def all_of(request):
    """A model request as text, with its system prompt and tools."""
    return json.dumps(request.body)


def allowing(node, condition):
    """Allow whatever is asked until the condition holds."""

    def check():
        for approval in node.call("approval.list"):
            node.call("approval.answer", id=approval["id"], decision="allow")
        return condition()

    return node.until(check)


def run_allowed(node, agent, text):
    node.call("agent.send", agent=agent, text=text)
    allowing(node, lambda: node.agent(agent)["state"] == "idle")
    return node.call("agent.wait", agent=agent)["reply"]


async def spawn(core, name, **params):
    cwd = str(core.node.home.user_home / "project")
    return await core.call("spawn", **{"cli": "claude", "cwd": cwd, "name": name, **params})


async def ask(core, agent, text):
    sent = await core.call("agent.send", agent=agent, text=text)
    return (await core.call("agent.wait", agent=agent, message_id=sent["message_id"]))["reply"]

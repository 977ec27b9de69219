"""Whatever the fake app-server sends is valid by the schema that the real Codex generates."""

import json
import subprocess
from functools import cache

import pytest
from jsonschema import Draft7Validator

from fakes.conversations import AppServerPeer

pytestmark = pytest.mark.real

IMAGE = {"type": "image", "url": "data:image/png;base64,AAAA"}
PLAN_MODE = {"mode": "plan", "settings": {"model": "mock-model", "reasoning_effort": "low"}}


class Client(AppServerPeer):
    """Remembers which method each result answers."""

    def __init__(self, computer):
        super().__init__(computer.bin / "codex", computer.project, computer.env)
        self.results = []

    def call(self, method, **params):
        result = super().call(method, **params)
        self.results.append((method, result))
        return result

    def until(self, method):
        return self.expect(lambda message: message.get("method") == method)

    def begin(self, thread, text, *more, **params):
        return self.call("turn/start", threadId=thread, input=[{"type": "text", "text": text}, *more], **params)["turn"]

    def turn(self, thread, text, *more, answer=None, **params):
        self.begin(thread, text, *more, **params)
        if answer:
            request = self.expect(lambda message: "id" in message and "method" in message)
            self.send({"id": request["id"], "result": answer})
        return self.until("turn/completed")["params"]["turn"]


def use_everything(codex, model):
    codex.initialize()
    codex.call("account/read")
    codex.call("config/read")
    codex.call("model/list")
    thread = codex.call("thread/start")["thread"]["id"]
    codex.call("thread/name/set", threadId=thread, name="Everything")
    first = codex.turn(thread, "RUN: echo hi\nRUN: false", IMAGE, clientUserMessageId="mine")
    for decision in ("decline", "cancel", "accept", "acceptForSession"):
        codex.turn(thread, "ESCALATE: true", answer={"decision": decision})
        codex.turn(thread, "WRITE: a.txt hi", answer={"decision": decision})
    codex.turn(thread, "PLAN: think", collaborationMode=PLAN_MODE, sandboxPolicy={"type": "workspaceWrite"})
    codex.turn(thread, "ASK: Which? | a | b", answer={"answers": {"question": {"answers": ["a"]}}})
    for status in (400, 401, 429, 500):
        codex.turn(thread, f"FAIL: {status}")

    codex.call("thread/compact/start", threadId=thread)
    codex.until("turn/completed")

    held = codex.begin(thread, "HOLD: first")["id"]
    codex.call("turn/steer", threadId=thread, expectedTurnId=held, input=[{"type": "text", "text": "HOLD: second"}])
    model.wait_for("HOLD: second")
    codex.call("thread/turns/list", threadId=thread)
    codex.call("turn/interrupt", threadId=thread, turnId=held)
    codex.until("turn/completed")
    codex.call("thread/backgroundTerminals/clean", threadId=thread)

    fork = codex.call("thread/fork", threadId=thread, lastTurnId=first["id"])["thread"]["id"]
    codex.call("thread/inject_items", threadId=fork, items=[{"type": "message", "role": "developer", "content": []}])
    codex.call("thread/settings/update", threadId=fork, sandboxPolicy={"type": "dangerFullAccess"})
    codex.call("thread/delete", threadId=fork)
    codex.call("thread/resume", threadId=thread)
    codex.call("thread/archive", threadId=thread)
    codex.until("thread/archived")


def test_every_message_fits_the_real_schema(fake, real, model, tmp_path):
    folder = tmp_path / "schema"
    generate = ["codex", "app-server", "generate-json-schema", "--experimental", "--out", folder]
    subprocess.run(generate, env=real.env, cwd=real.project, check=True, capture_output=True)

    @cache
    def validator(name):
        return Draft7Validator(json.loads(next(folder.rglob(f"{name}.json")).read_bytes()))

    # The schema links a method only to its parameters, but names the response after them.
    responses = {
        request["properties"]["method"]["enum"][0]: reference.rpartition("/")[2].replace("Params", "Response")
        for request in validator("ClientRequest").schema["oneOf"]
        if (reference := request["properties"].get("params", {}).get("$ref"))
    }

    with Client(fake) as codex:
        use_everything(codex, model)

    for method, result in codex.results:
        validator(responses[method]).validate(result)
    for message in codex.received:
        if "method" in message:
            validator("ServerRequest" if "id" in message else "ServerNotification").validate(message)

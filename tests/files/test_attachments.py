"""Attachments from their names to their removal, through the command line on a fake harness."""

import os
import re
import zipfile
from pathlib import Path

import pytest

from relay_node.client.attaching import Attaching
from relay_node.profiles.attachments import safe_name
from relay_node.profiles.homes import sweep_homes
from relay_node.storage.home import Home
from relay_protocol import RelayError
from relay_protocol.messages import MAX_ATTACHMENT_BYTES, BeginUploadParams, SendParams
from relay_protocol.methods import AGENT_SEND, UPLOAD_BEGIN


def test_any_name_becomes_one_harmless_word():
    names = {
        "../../x": "x",
        "C:\\logs\\a b.txt": "a_b.txt",
        "-rf": "-rf",
        "CLAUDE.md": "CLAUDE.md",
        "..": "file",
        "": "file",
        "$(id)\n\x1b\u202e;.sh": "__id_____.sh",
        "re\u0301sume\u0301 हिंदी.pdf": "résumé_हिंदी.pdf",
        "語" * 300 + ".log": "語" * 33 + ".log",
    }

    assert {name: re.sub("^[0-9a-f]{8}-", "+", safe_name(name, "key")) for name in names} == {
        name: f"+{safe}" for name, safe in names.items()
    }


def test_attachments_arrive_once_and_stay_as_long_as_a_fork_remembers_them(computer, model, world, node):
    phone, content = world.elsewhere().pair_with(node), os.urandom(300_000)
    first, second, large = computer.home / "a/out.log", computer.home / "b/out.log", computer.home / "large"
    for file, data in ((first, content), (second, b"\x1b[2Jtwo")):
        file.parent.mkdir()
        file.write_bytes(data)
    with large.open("wb") as sparse:
        sparse.truncate(MAX_ATTACHMENT_BYTES + 1)
    own = Path(node.spawn(cli="claude", cwd=computer.project, name="worker")["home"], "attachments")

    assert phone.json("send", "worker", "", "--attach", large, status=1)["error"]["code"] == "limit_exceeded"
    assert "No agent" in phone.json("send", "nobody", "", "--attach", first, status=1)["error"]["message"]
    assert "give one" in phone.json("fork", "worker", "--attach", first, status=1)["error"]["message"]
    assert not (node.home / "uploads").exists()

    async def cut_short_before_it_grew(client):
        [earlier] = Attaching([first], "once").fields()["attachments"]
        await (await client.first()).call(UPLOAD_BEGIN, BeginUploadParams(earlier["upload"], 5, "0" * 64))

    phone.with_client(cut_short_before_it_grew)
    send = ("send", "worker", "", "--attach", first, "--attach", second, "--request-id", "once", "--wait")
    assert phone.json(*send) == phone.json(*send)
    [request] = model.requests
    paths = [Path(line.removeprefix("Attached file: ")) for line in request.prompt.splitlines()]
    assert [(path.parent, path.read_bytes()) for path in paths] == [(own, content), (own, b"\x1b[2Jtwo")]
    assert list((node.home / "uploads").glob("*/*")) == []

    async def to_a_paused_agent(client):
        await (await client.first()).call_with_files(AGENT_SEND, SendParams("worker", "late"), [second])

    node.spawn(fork_from="worker", name="scout")
    node.call("agent.pause", agent="worker")
    with pytest.raises(RelayError, match="paused"):
        phone.with_client(to_a_paused_agent)
    assert set(own.iterdir()) == set(paths)
    with zipfile.ZipFile(node.call("node.backup")["path"]) as backup:
        assert [name for name in backup.namelist() if "out.log" in name] == []

    heir = node.spawn(fork_from="scout", name="heir")
    for name in ("worker", "scout"):
        node.call("agent.remove", agent=name)
    for _ in ("marking", "deleting"):
        sweep_homes(Home(node.home, computer.home), {heir["id"]}, -60)
    assert list(own.parent.iterdir()) == [own]
    assert {Path(each["path"]) for each in phone.json("files", "heir")["attachments"]} == set(paths)
    assert phone.json("files", "heir", paths[1])["text"] == "\x1b[2Jtwo"
    assert phone.json("files", "heir", "../a/out.log", status=1)["error"]["reason"] == "outside"
    sweep_homes(Home(node.home, computer.home), set(), -60)
    assert not own.parent.exists()

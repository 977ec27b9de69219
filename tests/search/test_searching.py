import itertools
import json
import sqlite3
import stat
import zipfile

import pytest

from relay_node.conversations import backlog, pacing
from relay_node.search import finding, words
from tests.support import transcripts
from tests.support.core import core_on
from tests.support.fleet import ask, on_real_clis, spawn


async def search(core, typed, **params):
    found = await core.call("conversation.search", words=typed, wait=60, **params)
    assert found["index"] is None or found["index"]["done"] == found["index"]["total"]
    return found["hits"]


async def sources(core, typed):
    return [hit["source"] for hit in await search(core, typed)]


def overdue_after(steps):
    taken = itertools.count(1)

    def pause():
        if next(taken) > steps:
            raise pacing.Overdue

    return pause


@pytest.mark.parametrize(
    ("text", "typed", "parts"),
    [
        (
            "No. Die Straße im CAFE\u0301 ist zu! Ja",
            "strasse café",
            ["Die ", "Straße", " im ", "CAFE\u0301", " ist zu!"],
        ),
        ("はい。東京の天気は晴れ。そう", "天気", ["東京の", "天気", "は晴れ。"]),
        ("a b. b then a. x a b y", "A  B", ["", "a", " ", "b", "."]),
        ("x" * 500 + "needle" + "y" * 500, "needle", ["…" + "x" * 50, "needle", "y" * 144 + "…"]),
    ],
    ids=["accents", "no spaces", "as typed", "long"],
)
def test_a_hit_is_one_sentence_with_its_words_marked(text, typed, parts):
    assert words.sentence_with(text, words.words_of(typed)) == parts


@on_real_clis
async def test_what_was_said_is_found_opened_and_forked_there(core, computer, model, cli):
    agent = await spawn(core, "builder", cli=cli, permissions="read-only")
    await ask(core, "builder", "first")
    await ask(core, "builder", "Ask for it\nSAY: Yes. We call parse_HTTP Zoë. No.")
    assert await sources(core, "afterwards") == []
    await ask(core, "builder", "afterwards")

    [hit] = await search(core, "ZOE http")
    history = (await core.call("conversation.history", source=hit["source"]))["messages"]
    history = [message for message in history if message["role"] != "note"]
    assert (hit["source"], hit["match"]["sentence"]) == (agent["id"], "We call parse_HTTP Zoë.")
    assert (hit["match"]["id"], hit["match"]["fork_before"]) == (history[3]["id"], history[4]["id"])

    fork = await core.call("spawn", fork_from=hit["source"], fork_before=hit["match"]["fork_before"], name="scout")
    await ask(core, "scout", "onwards")
    assert "parse_HTTP" in model.requests[-1].text
    assert "afterwards" not in model.requests[-1].text
    inherited = {hit["source"]: hit["match"]["inherited"] for hit in await search(core, "zoe")}
    assert inherited == {agent["id"]: False, fork["id"]: True}
    assert await sources(core, "onwards") == await sources(core, "@scout") == [fork["id"]]

    await core.call("agent.remove", agent="scout")
    await core.call("agent.rewind", agent="builder", before=history[4]["id"])
    await ask(core, "builder", "instead")
    [left] = await search(core, "afterwards")
    there = await core.call("conversation.history", source=left["source"], branch=left["branch"])
    assert left["match"]["id"] == there["messages"][-1]["id"] == history[5]["id"]
    assert {hit["branch"] for hit in await search(core, "zoe")} == {None}
    assert await sources(core, "instead") == [agent["id"]]


async def test_any_text_is_found_as_text_in_whatever_state_the_files_are(computer, monkeypatch):
    said = 'Crème 東京の天気 한국어 getUserName a*b NEAR(x) "quo"ted" -not col:on 100% é'
    odd = computer.converse("claude", "opening", said, "closing", title="Über")
    plain = computer.converse("pi", "opening", transcripts.PROMPT, "x" * 31_995 + " straddling", "closing")
    file, index = computer.transcript("claude", odd), computer.home / ".relay-node/search.sqlite"
    monkeypatch.setattr(backlog, "AT_ONCE_BYTES", 0)  # As a large history is read.
    monkeypatch.setattr(finding, "_SUMMARIZED_MEANWHILE", 0)
    monkeypatch.setattr(finding, "_LISTING_WAITS_SECONDS", 0)

    async with core_on(computer) as core:
        with pacing.giving_way():  # It keeps the background waiting.
            assert (await core.call("conversation.search", words="crème", wait=0))["index"] == {
                "done": 0, "total": 2, "problem": None
            }  # fmt: skip
            # A released client cannot be told that more is to come.
            assert {each["id"] for each in await core.call("conversation.list", search="opening")} == {odd, plain}
        for typed in [*said.split()[:-1], "CREME", "天気", "京", "국", "username", "%", '"', "*", "uber 天", odd[3:12]]:
            assert await sources(core, typed) == [odd], typed
        for typed in ["天京", "creme straddling", "creme OR straddling", "cr*me", transcripts.MARK * 2, "text:creme"]:
            assert await sources(core, typed) == [], typed
        assert await sources(core, "straddling") == await sources(core, "straddling proj") == [plain]
        assert [each["id"] for each in await core.call("conversation.list", search="straddling")] == [plain]
        assert (await core.error("conversation.search", words="\u200b"))["code"] == "invalid_input"
        assert stat.S_IMODE(index.stat().st_mode) == 0o600
        with zipfile.ZipFile((await core.call("node.backup"))["path"]) as backup:
            assert not [name for name in backup.namelist() if "search" in name]

        with monkeypatch.context() as patch:  # One that cannot be read holds up no other, and is tried again.
            patch.setattr(core.node.harnesses["pi"].history, "branches", lambda transcript: int("no number"))
            computer.transcript("pi", plain).touch()
            assert (await sources(core, "straddling"), await sources(core, "creme")) == ([], [odd])
        computer.transcript("pi", plain).touch()
        assert await sources(core, "straddling") == [plain]

        file.write_text(file.read_text().replace("getUserName", "getSomethingLonger"))
        assert (await sources(core, "username"), await sources(core, "thinglong")) == ([], [odd])
        records = [json.loads(line) for line in file.read_text().splitlines()]
        reply = next(record for record in records if record["type"] == "assistant")
        prompt = next(record for record in records if record["type"] == "user")
        rewound = prompt | {"uuid": "1", "parentUuid": reply["uuid"], "message": {"content": "elsewhere"}}
        with file.open("a") as lines:
            lines.write(json.dumps(rewound) + "\n")
        assert (await sources(core, "thinglong"), await sources(core, "elsewhere")) == ([], [odd])

        (moved := file.parent.with_name("moved")).mkdir()
        file = file.rename(moved / file.name)
        index.write_bytes(index.read_bytes()[:4096] + b"damage" * 10_000)
        assert await sources(core, "elsewhere") == [odd]
        monkeypatch.undo()

        with file.open("a") as lines:
            lines.write(json.dumps(prompt | {"uuid": "2", "message": {"content": "elsewhere anew"}}) + "\n")
        with monkeypatch.context() as patch:  # What takes too long on the spot is left to the background.
            patch.setattr(pacing, "for_at_most", lambda seconds: overdue_after(3))
            with pacing.giving_way():
                assert (await core.call("conversation.search", words="anew", wait=0))["index"]["done"] == 1
            assert await sources(core, "anew") == await sources(core, "anew opening") == [odd]
        file.unlink()
        assert await sources(core, "elsewhere") == []
        database = sqlite3.connect(index)
        assert b"elsewhere" not in b"".join(said for (said,) in database.execute("SELECT said FROM passages"))
        assert database.execute("SELECT rowid FROM terms WHERE terms MATCH 'elsewhere'").fetchall() == []
        database.close()

    async with core_on(computer, search_index=False) as core:
        assert (await sources(core, "straddling"), await sources(core, "ÓPEN clos")) == ([], [plain])
        assert list(index.parent.glob("search*")) == []


def test_ls_lists_what_has_the_words_with_the_command_that_forks_it_there(node, phone, world, computer):
    saved = computer.converse("codex", "first", "the \x1b[31m heron flies", "last")
    node.spawn(cli="claude", cwd=computer.project, name="other", start=False)
    agent = node.spawn(cli="claude", cwd=computer.project, name="builder")
    node.ask("builder", "SAY: a heron")

    listed = phone.json("ls", "--search", "HERON")
    assert [(each["id"], each["forked_from"]) for each in listed] == [(agent["id"], None), (saved, None)]
    assert [each["name"] for each in phone.json("ls", "--search", "othe")] == ["other"]
    printed = phone.run("ls", "--search", "flies").stdout.splitlines()
    assert printed[1] == "  │ agent: echo: the \\x1b[31m heron flies"
    assert phone.json(*printed[2].split()[1:])["draft"] == "last"
    viewer = world.elsewhere("tablet").pair_with(node, "viewer", "tablet")
    assert viewer.json("ls", "--search", "heron") == []

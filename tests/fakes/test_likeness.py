"""The fakes behave like the real CLIs."""

import uuid

import pytest

from fakes.conversations import CLAUDE_HEADLESS, AppServerPeer, HarnessFailed, Peer
from fakes.wire import parse_lines

pytestmark = pytest.mark.real


def test_a_conversation_gets_the_same_replies(cli, fake, real, model):
    def replies(computer):
        session_id = computer.converse(cli, "The code word is héron. Your name is @ada.", title="Birds")
        with computer.open(cli, resume=session_id, effort="high") as conversation:
            said = [conversation.say(prompt) for prompt in ("Who are you? Which code word?", r"SAY: a\nb", "FLOOD: 9")]
            said.append(conversation.say("WRITE: note.txt hello\nRUN: cat note.txt").split()[-1])
        assert model.requests[-1].session_id == session_id
        return [*said, model.requests[-1].model, model.requests[-1].effort]

    from_fake = replies(fake)

    assert from_fake == replies(real)
    assert from_fake[:4] == ["The code word is héron. I am @ada.", "a\nb", ".........", "hello"]


@pytest.mark.thorough
def test_a_compaction_leaves_the_model_the_same_memory(cli, fake, real, model):
    def remembered(computer):
        with computer.open(cli) as conversation:
            for prompt in ("The code word is heron.", "SAY: first-reply", "SAY: last-reply"):
                conversation.say(prompt)
            conversation.compact()
        computer.converse(cli, "go on", resume=conversation.session_id)
        request = model.requests[-1]
        assert "SUMMARY: the code word is heron." in request.text
        return [part.text for part in request.parts if part.text.endswith("-reply")]

    from_fake = remembered(fake)

    assert from_fake == remembered(real)
    assert "first-reply" not in from_fake


def test_claude_names_a_project_folder_the_same_way(fake, real, tmp_path):
    cwd = tmp_path / ("a_b.c 🐦 " * 20) / ("deep" * 20)
    cwd.mkdir(parents=True)

    fake_folder, real_folder = (
        pc.transcript("claude", pc.converse("claude", "hi", cwd=cwd)).parent for pc in (fake, real)
    )

    assert fake_folder.name == real_folder.name


def test_claude_forks_at_a_message_and_leaves_the_source_alone(fake, real):
    for computer in (fake, real):
        with computer.open("claude") as source:
            source.say("The code word is heron.")
            cut = source.peer.expect(lambda message: message["type"] == "assistant")["uuid"]
            source.say("The code word is otter.")
        path = computer.transcript("claude", source.session_id)
        before, fork_id = path.read_bytes(), str(uuid.uuid4())
        flags = [f"--resume={path}", "--fork-session", f"--resume-session-at={cut}", f"--session-id={fork_id}"]

        with Peer([computer.bin / "claude", *CLAUDE_HEADLESS, *flags], computer.project, computer.env) as fork:
            fork.send({"type": "user", "shouldQuery": False, "message": {"role": "user", "content": "A note."}})

        with computer.open("claude", resume=fork_id) as resumed:
            assert resumed.say("What is the code word?") == "The code word is heron."
        assert path.read_bytes() == before


def test_codex_forks_a_fork_at_an_inherited_turn(fake, real):
    for computer in (fake, real):
        source = computer.converse("codex", "The code word is heron.", "The code word is otter.")
        with AppServerPeer(computer.bin / "codex", computer.project, computer.env) as codex:
            codex.initialize()
            child = codex.call("thread/fork", threadId=source)["thread"]
            grandchild = codex.call("thread/fork", threadId=child["id"], lastTurnId=child["turns"][0]["id"])["thread"]
            with pytest.raises(HarnessFailed, match="already has an active writer"):
                computer.archive(child["id"])

        meta = parse_lines(computer.transcript("codex", grandchild["id"]).read_bytes())[0]["payload"]
        assert (meta["forked_from_id"], meta["history_base"]["thread_id"]) == (child["id"], source)
        with computer.open("codex", resume=grandchild["id"]) as resumed:
            assert resumed.say("What is the code word?") == "The code word is heron."

import os
import tracemalloc

import pytest

from relay_node.harnesses import jsonl
from tests.support import transcripts
from tests.support.core import PHONE, VIEWER, core_on

MIB = 2**20


@pytest.fixture
def saved(cli, computer):
    """A conversation whose last turn ran a tool, and its file."""
    source = computer.converse(cli, "the code word is heron", transcripts.PROMPT, title="builder")
    return source, computer.transcript(cli, source)


@pytest.fixture
def reads(monkeypatch):
    """The (offset, length) of each read from a transcript's end, and (0, 0) for one from its start."""
    seen, pread, forward = [], os.pread, jsonl.lines_forward
    monkeypatch.setattr(os, "pread", lambda file, length, at: seen.append((at, length)) or pread(file, length, at))
    monkeypatch.setattr(jsonl, "lines_forward", lambda path: seen.append((0, 0)) or forward(path))
    return seen


@pytest.mark.thorough_but("pi")
async def test_a_12_mib_tool_result_is_shortened_and_the_rest_can_be_asked_for(saved, core):
    source, file = saved
    transcripts.enlarge_output(file, 12 * MIB)
    await core.call("spawn", fork_from=source, name="scout")

    page = await core.call("conversation.history", VIEWER, source="scout", tools=True)
    [tool] = [message for message in page["messages"] if message["tool"]]
    whole, offset = "", 0
    while offset is not None:
        excerpt = await core.call(
            "conversation.read", VIEWER, source="scout", id=tool["id"], part="output", offset=offset
        )
        whole, offset = whole + excerpt["text"], excerpt["next_offset"]

    assert (tool["shortened"], len(tool["tool"]["output"])) == (True, 16_000)
    assert (len(whole.strip()), whole.strip().endswith(transcripts.MARK)) == (12 * MIB, True)
    assert (await core.error("conversation.read", VIEWER, source=source, id=tool["id"]))["code"] == "refused"


async def test_memory_does_not_grow_with_a_transcript_that_is_listed_paged_and_forked(cli, saved, core):
    source, file = saved
    transcripts.repeat_last_turn(cli, file, 400, output_bytes=100_000)
    tracemalloc.start()
    try:
        [listed] = await core.call("conversation.list")
        page = await core.call("conversation.history", source=source, tools=True)
        await core.call("spawn", fork_from=source, name="scout")
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert (listed["last_words"], len(page["messages"]), page["more"]) == ("that is done", 50, True)
    assert file.stat().st_size > 40 * 10**6 > 8 * MIB > peak
    await core.call("agent.send", agent="scout", text="The code word?")
    assert (await core.call("agent.wait", agent="scout"))["reply"] == "The code word is heron."


async def test_scrolling_to_the_start_gives_each_message_once_and_reads_the_file_once(cli, saved, core, reads):
    source, file = saved
    transcripts.repeat_last_turn(cli, file, 500, output_bytes=10_000)
    page = await core.call("conversation.history", source=source)
    messages = page["messages"]
    reads.clear()

    while page["more"]:
        page = await core.call("conversation.history", source=source, before=messages[0]["id"])
        messages = page["messages"] + messages

    assert len({message["id"] for message in messages}) == len(messages) == 2 * 502
    assert messages[0]["text"] == "the code word is heron"
    assert sum(length for _, length in reads) < 1.2 * file.stat().st_size


async def test_a_grown_file_is_read_from_where_it_stopped_even_after_a_restart(cli, saved, computer, reads):
    source, file = saved
    async with core_on(computer) as core:
        [before] = await core.call("conversation.list")
    size = file.stat().st_size
    computer.converse(cli, "SAY: newer words", resume=source)
    reads.clear()

    async with core_on(computer) as core:
        [after] = await core.call("conversation.list")
        from_the_file = [read for read in reads if read != (0, 0) or cli != "codex"]  # Its titles are in another.
        reads.clear()
        assert await core.call("conversation.list") == [after]

    assert after == before | {"last_words": "newer words", "updated_at": after["updated_at"]}
    assert min(offset for offset, _ in from_the_file) >= size - 1
    assert reads == []


async def test_a_damaged_index_is_made_again(source, computer):
    async with core_on(computer) as core:
        listed = await core.call("conversation.list")
    (computer.home / ".relay-node/index.sqlite").write_bytes(b"damaged" * 1000)

    async with core_on(computer) as core:
        assert await core.call("conversation.list") == listed != []


async def test_a_slow_spawn_tells_its_own_caller_how_far_it_is(source, computer, core):
    computer.misbehave("claude", start="stall")
    core.connect().write({"jsonrpc": "2.0", "method": "spawn", "params": {"fork_from": source, "request_id": "r"}})
    while not await core.call("agent.list"):
        pass

    while (progress := await core.call("spawn.progress", request_id="r"))["step"] == "finding":
        pass

    assert progress == {"step": "starting", "message": "Claude Code is reading the conversation."}
    assert (await core.error("spawn.progress", PHONE, request_id="r"))["code"] == "not_found"

"""Large transcripts, made by repeating the turn of a small one that a harness wrote."""

import collections
import json
import re
import uuid

MARK = "OUTPUT-4242"
PROMPT = "RUN: echo OUTPUT-$((4200+42))\nSAY: that is done"
"""Gives a turn whose tool output, and nothing else, holds MARK."""

_LINKS = {"claude": ("uuid", "parentUuid"), "pi": ("id", "parentId")}


def copy_as_new(file, session_id):
    """Copy a conversation, next to itself, under a new id."""
    new_id = str(uuid.uuid4())
    file.with_name(file.name.replace(session_id, new_id)).write_text(file.read_text().replace(session_id, new_id))


def enlarge_output(file, size):
    file.write_text(file.read_text().replace(MARK, "x" * (size - len(MARK)) + MARK))


def repeat_last_turn(cli, file, times, output_bytes=0):
    """Append the last turn again and again, each time with ids of its own."""
    records = [json.loads(line) for line in file.read_text().splitlines()]
    own, parent = _LINKS.get(cli, (None, None))
    if cli == "codex":
        start = max(i for i, record in enumerate(records) if record["payload"].get("type") == "task_started")
    else:
        start = max(i for i, r in enumerate(records) if own in r and "RUN: echo" in json.dumps(r.get("message", "")))
    turn = [record for record in records[start:] if own is None or own in record]
    template = "".join(json.dumps(record, separators=(",", ":")) + "\n" for record in turn)
    ids = set(re.findall(r'"(?:uuid|id|client_id|turn_id|call_id)":"([^"]+)"', template))
    pattern = re.compile("|".join(map(re.escape, ids)))
    filler = "x" * (output_bytes // template.count(MARK)) + MARK
    leaf = turn[-1].get(own)
    with file.open("a") as out:
        for number in range(1, times + 1):

            def renumbered(id, number=number):
                return f"{id[:-6]}{(int.from_bytes(id[-6:].encode()) + number * 7919) % 16**6:06x}"

            text = pattern.sub(lambda match: renumbered(match[0]), template)
            if own:
                text = text.replace(f'"{parent}":"{turn[0][parent]}"', f'"{parent}":"{leaf}"', 1)
                leaf = renumbered(turn[-1][own])
            else:
                shift = number * len(turn)
                text = re.sub(r'"ordinal":(\d+)', lambda match, by=shift: f'"ordinal":{int(match[1]) + by}', text)
            out.write(text.replace(MARK, filler))


def compact_codex(file):
    """As if at the end of its last turn."""
    with file.open("rb") as lines:
        last = json.loads(collections.deque(lines, maxlen=1)[0])
    kept = {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "the code word is heron"}]}
    record = last | {"ordinal": last["ordinal"] + 1, "type": "compacted"}
    with file.open("a") as out:
        out.write(json.dumps(record | {"payload": {"message": "", "replacement_history": [kept]}}) + "\n")


def compact_pi(file):
    """Pi cannot read a file of 512 MiB, so a fork of one holds what follows its last compaction."""
    with file.open("rb") as lines:
        turn = [json.loads(line) for line in collections.deque(lines, maxlen=4)]
    entry = {"type": "compaction", "id": "compact1", "parentId": turn[-1]["id"], "timestamp": turn[-1]["timestamp"]}
    entry |= {"summary": "the code word is heron", "firstKeptEntryId": turn[0]["id"], "tokensBefore": 100_000}
    with file.open("a") as out:
        out.write(json.dumps(entry) + "\n")


def bury(cli, computer, session_id, size):
    """Grow a conversation to about `size` bytes that the model is no longer sent, as a long one does."""
    file, turn_bytes = computer.transcript(cli, session_id), 100_000
    if cli == "claude":  # It keeps each tool's whole output beside the part that the model saw.
        record = r'("toolUseResult":\{"stdout":")'
        file.write_text(re.sub(record, lambda found: found[1] + "x" * turn_bytes, file.read_text()))
        repeat_last_turn(cli, file, size // turn_bytes)
    elif cli == "pi":
        repeat_last_turn(cli, file, size // turn_bytes, turn_bytes)
        compact_pi(file)
    else:  # It keeps an index beside the file, so it must write the whole itself.
        with computer.open(cli, resume=session_id) as conversation:
            while file.stat().st_size < size:
                conversation.say("BIG: 1000000")
                conversation.compact()

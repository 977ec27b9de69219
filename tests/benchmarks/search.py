"""Searching 5,000 conversations that hold 2 GB, beside `rg -il`. `--small` tries a twentieth of that."""

import json
import os
import random
import re
import shutil
import subprocess
import sys
import time
import uuid
from pathlib import Path

import anyio
import psutil

from tests.benchmarks.measuring import heading, interleaved, laboratory, row, timed
from tests.support import transcripts
from tests.support.nodes import REAL_CLIS

CONVERSATIONS, BYTES_EACH, TURNS = 5000, 400_000, 20
PROMPT_CHARS, REPLY_CHARS = 200, 800
RUNS, REQUESTS = 7, 300
PAUSE_SECONDS = 0.02
RARE, IN_ONE_OF = "Zugunruhe 渡り", 500
SEARCHES = {"a word that 10 have": "zugunruhe", "two characters": "渡り", "a word that none has": "xyzzyplugh"}
COMMON = "return"


def corpus():
    """Prose and code: Python's own library, in a form that fits in a JSON string wherever it is cut."""
    text = " ".join(file.read_text(errors="replace") for file in sorted(Path(os.__file__).parent.glob("*.py")))
    return re.sub(rb'(?:[^!-~]|["\\])+', b" ", text.encode())


def write_conversations(computer, count):
    text, chance, written = corpus(), random.Random(1), 0
    for cli in REAL_CLIS:
        source = computer.converse(cli, "hello", f"PROMPT-WORDS\n{transcripts.PROMPT}")
        file = computer.transcript(cli, source)
        transcripts.repeat_last_turn(cli, file, TURNS - 1)
        template = re.sub(rb'"that is done"', b'"REPLY-WORDS"', file.read_bytes())
        parts = re.split(rb"(PROMPT-WORDS|REPLY-WORDS|%b)" % transcripts.MARK.encode(), template)
        lengths = {b"PROMPT-WORDS": PROMPT_CHARS, b"REPLY-WORDS": REPLY_CHARS}
        room = BYTES_EACH - len(template) - sum(lengths.get(part, 0) for part in parts[1::2])
        output = max(room, 0) // template.count(transcripts.MARK.encode())
        holes = [lengths.get(part, output) for part in parts[1::2]]
        middle = [index for index, hole in enumerate(holes) if hole == REPLY_CHARS]
        middle = middle[len(middle) // 2 :][:4]  # A harness may save a reply several times.
        for number in range(-(-count // len(REAL_CLIS))):
            fillings = [text[(start := chance.randrange(len(text) - hole)) : start + hole] for hole in holes]
            for index in middle if (written := written + 1) % IN_ONE_OF == 1 else ():
                fillings[index] += f" {RARE}".encode()
            parts[1::2], id = fillings, str(uuid.uuid4()) if number else source
            file.with_name(file.name.replace(source, id)).write_bytes(
                b"".join(parts).replace(source.encode(), id.encode())
            )


async def waits(client, method, count, until=lambda: False, each=lambda: None):
    node, samples = await client.first(), []
    while len(samples) < count and not until():
        await anyio.sleep(PAUSE_SECONDS)
        began = time.perf_counter()
        await node.call_raw(method, {})
        samples.append((time.perf_counter() - began) * 1000)
        each()
    return samples


def building(node, phone):
    process, memory = psutil.Process(node.process.pid), []

    def note_memory():
        memory.append(sum(each.memory_info().rss for each in (process, *process.children())) / 2**20)

    def progress(wait):
        return node.call("conversation.search", words=COMMON, wait=wait)["index"]

    def requests(count):
        listed = (("agent.list", count), ("conversation.list", count // 20))
        return [phone.with_client(lambda client, m=m, n=n: waits(client, m, n, each=note_memory)) for m, n in listed]

    usual = requests(REQUESTS)
    before, began = memory[-1], time.perf_counter()
    first = timed(lambda: progress(0))()
    meanwhile = requests(REQUESTS if "--small" not in sys.argv else REQUESTS // 5)
    index = progress(0)
    assert index["done"] < index["total"], "The index was built before the requests had been timed."
    while index["done"] < index["total"]:
        index = progress(2)
        note_memory()
    seconds = time.perf_counter() - began
    row("`agent.list` while the index is built, beside before", meanwhile[0], usual[0], times=2)
    row("`conversation.list`, likewise", meanwhile[1], usual[1], times=2)
    row("the node's greatest growth meanwhile", [max(memory) - before], [0], under=30, unit="MiB")
    size = sum(file.stat().st_size for file in node.home.glob("search.sqlite*"))
    return f"The first search took {first:,.0f} ms, and the build {seconds:.0f} s. The index is {size / 1e6:.0f} MB."


def searching(computer, phone):
    folders = [computer.claude_home / "projects", computer.codex_home / "sessions", computer.pi_home / "sessions"]
    for what, word in (SEARCHES | {"a word that nearly all have": COMMON}).items():
        argv, counts = [shutil.which("rg"), "-il", "--no-config", word, *folders], []

        def grep(argv=argv, counts=counts):
            counts.append(subprocess.run(argv, capture_output=True, env={}).stdout.count(b"\n"))

        async def search(client, word=word):
            node = await client.first()
            await node.describe()
            began = time.perf_counter()
            found = await node.call_raw("conversation.search", {"words": word})
            return (time.perf_counter() - began) * 1000, found["hits"]

        samples = interleaved(RUNS, lambda search=search: phone.with_client(search)[0], timed(grep))
        hits = phone.with_client(search)[1]
        assert len(hits) == min(counts[0], 30), json.dumps([len(hits), counts[0]])
        # `rg -l` leaves a file at its first match, so for a common word it reads next to nothing.
        row(f"a search for {what}, beside `rg -il`", *samples, times=None if word == COMMON else 0.33)


def main():
    assert shutil.which("rg"), "This benchmark needs ripgrep."
    with laboratory() as (world, computer, _):
        write_conversations(computer, CONVERSATIONS // (20 if "--small" in sys.argv else 1))
        sizes = [file.stat().st_size for file in computer.transcripts()]
        print(f"{len(sizes):,} conversations hold {sum(sizes) / 1e9:.2f} GB.\n")
        node = world.installation(computer).up()
        phone = world.elsewhere().pair_with(node)
        heading()
        summary = building(node, phone)
        searching(computer, phone)
        print(f"\n{summary}")


if __name__ == "__main__":
    main()

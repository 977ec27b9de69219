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

from tests.benchmarks.measuring import heading, interleaved, laboratory, peak_growth, row, timed
from tests.support import transcripts
from tests.support.nodes import REAL_CLIS

CONVERSATIONS, BYTES_EACH, TURNS = 5000, 400_000, 20
PROMPT_CHARS, REPLY_CHARS = 200, 800
RUNS, REQUESTS = 7, 200
PAUSE_SECONDS = 0.02
RARE, IN_ONE_OF = "Zugunruhe 渡り", 500
JUST_SAID, COMMON = "xyzzyplugh", "return"
SEARCHES = {
    "a word that one in 500 has": "zugunruhe",
    "two characters": "渡り",
    "what was just said": JUST_SAID,
    "a word that nearly all have": COMMON,
}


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


async def waits(client, method, count):
    node, samples = await client.first(), []
    for _ in range(count):
        await anyio.sleep(PAUSE_SECONDS)
        began = time.perf_counter()
        await node.call_raw(method, {})
        samples.append((time.perf_counter() - began) * 1000)
    return samples


def until_read(ask):
    while (index := ask()["index"])["done"] < index["total"]:
        assert not index["problem"], index


def building(node, phone, count):
    def search(wait):
        return node.call("conversation.search", words=COMMON, wait=wait)

    def requests():
        listed = (("agent.list", count), ("conversation.list", count // 20))
        return [phone.with_client(lambda client, m=m, n=n: waits(client, m, n)) for m, n in listed]

    def slowest_twentieth(samples):
        return sorted(samples)[-(len(samples) // 20) :]

    node.call("conversation.list")  # The first reads what it lists.
    usual = requests()
    grown, began = peak_growth(node.process.pid), time.perf_counter()
    first = timed(lambda: search(0))()
    meanwhile = requests()
    index = search(0)["index"]
    assert index["done"] < index["total"], "The index was built before the requests had been timed."
    until_read(lambda: search(10))
    seconds = time.perf_counter() - began
    until_read(lambda: node.call("usage.get", wait=10))  # A node begins that by itself, perhaps amid the searches.
    row("`agent.list` while the index is built, beside before", meanwhile[0], usual[0], times=2)
    row("the slowest twentieth of those", slowest_twentieth(meanwhile[0]), slowest_twentieth(usual[0]))
    row("`conversation.list`, likewise", meanwhile[1], usual[1], times=2)
    row("the node's greatest growth meanwhile", [grown()], [0], under=30, unit="MiB")
    size = sum(file.stat().st_size for file in node.home.glob("search.sqlite*"))
    return f"The first search took {first:,.0f} ms, and the build {seconds:.0f} s. The index is {size / 1e6:.0f} MB."


def searching(computer, phone):
    folders = [computer.claude_home / "projects", computer.codex_home / "sessions", computer.pi_home / "sessions"]
    live = next(folders[0].glob("*/*.jsonl"))
    leaf = [record["uuid"] for record in map(json.loads, live.read_text().splitlines()) if "uuid" in record][-1]

    def say_more():
        nonlocal leaf
        said = {"type": "user", "parentUuid": leaf, "uuid": (leaf := str(uuid.uuid4()))}
        with live.open("a") as lines:
            lines.write(json.dumps(said | {"message": {"role": "user", "content": JUST_SAID}}) + "\n")

    for what, word in SEARCHES.items():
        argv, by_grep, by_search = [shutil.which("rg"), "-il", "--no-config", word, *folders], [], []

        def grep(argv=argv, counts=by_grep):
            counts.append(subprocess.run(argv, capture_output=True, env={}).stdout.count(b"\n"))

        async def search(client, word=word, counts=by_search):
            node = await client.first()
            await node.describe()
            if word == JUST_SAID:
                say_more()
            began = time.perf_counter()
            counts.append(len((await node.call_raw("conversation.search", {"words": word}))["hits"]))
            return (time.perf_counter() - began) * 1000

        samples = interleaved(RUNS, lambda search=search: phone.with_client(search), timed(grep))
        assert set(by_search) == {min(by_grep[-1], 30)}, (by_search, by_grep)
        row(f"a search for {what}, beside `rg -il`", *samples, times=0.33)


def main():
    assert shutil.which("rg"), "This benchmark needs ripgrep."
    small = "--small" in sys.argv
    with laboratory() as (world, computer, _):
        write_conversations(computer, CONVERSATIONS // 20 if small else CONVERSATIONS)
        sizes = [file.stat().st_size for file in computer.transcripts()]
        print(f"{len(sizes):,} conversations hold {sum(sizes) / 1e9:.2f} GB.\n")
        node = world.installation(computer).up()
        phone = world.elsewhere().pair_with(node)
        heading()
        summary = building(node, phone, REQUESTS // 5 if small else REQUESTS)
        searching(computer, phone)
        print(f"\n{summary}")


if __name__ == "__main__":
    main()

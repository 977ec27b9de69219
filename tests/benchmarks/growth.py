"""What ten times the agents, conversations or transcript costs. The baseline is the same action at a tenth."""

import sys
from contextlib import ExitStack

from tests.benchmarks.measuring import heading, interleaved, laboratory, row, timed
from tests.support import transcripts
from tests.support.nodes import REAL_CLIS

RUNS = 7


def compare(what, amount, set_up):
    """`set_up` fills a computer, and returns its actions by name."""
    with ExitStack() as stack:
        large, small = (set_up(*stack.enter_context(laboratory())[:2], size) for size in (amount, amount // 10))
        for action in large:
            row(f"{what}: {action}", *interleaved(RUNS, timed(large[action]), timed(small[action])), times=10)


def with_agents(world, computer, count):
    node = world.installation(computer).up()
    for _ in range(count):
        node.spawn(cli="codex", cwd=computer.project, start=False)

    def spawn():
        node.call("agent.remove", agent=node.spawn(cli="codex", cwd=computer.project, start=False)["id"])

    return {"listing": lambda: node.call("agent.list"), "adding and removing one": spawn, "a restart": node.restart}


def with_conversations(world, computer, count):
    for cli in REAL_CLIS:
        source = computer.converse(cli, "hello", transcripts.PROMPT)
        file = computer.transcript(cli, source)
        for _ in range(count // len(REAL_CLIS)):
            transcripts.copy_as_new(file, source)
    computer.converse("claude", "hello", title="needle")
    node = world.installation(computer).up()
    node.json("ls", "--search", "needle")  # It waits for the index.
    return {
        "listing all": lambda: node.call("conversation.list", limit=10_000),
        "a search": lambda: node.call("conversation.list", search="needle"),
        "finding one by title": lambda: node.call("conversation.history", source="needle"),
    }


def with_transcript(cli):
    def set_up(world, computer, megabytes):
        source = computer.converse(cli, "the code word is heron", transcripts.PROMPT)
        transcripts.bury(cli, computer, source, megabytes * 10**6)
        node, file, kept = world.installation(computer).up(), computer.transcript(cli, source), computer.transcripts()

        def fork():
            file.touch()
            node.call("agent.remove", agent=node.spawn(fork_from=source)["id"])
            for made in computer.transcripts() - kept if cli != "codex" else ():
                made.unlink()

        return {"the newest page": lambda: node.call("conversation.history", source=source), "a fork": fork}

    return set_up


PARTS = {
    "agents": ("1,000 agents", 1000, with_agents),
    "conversations": ("5,000 conversations", 5000, with_conversations),
    **{cli: (f"{cli}, 150 MB", 150, with_transcript(cli)) for cli in REAL_CLIS},
}

if __name__ == "__main__":
    heading()
    for part in sys.argv[1:] or PARTS:
        compare(*PARTS[part])

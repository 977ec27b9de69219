"""Today's node takes over the keepers, labels and notes of earlier ones, in mid-turn.

An archive holds `relay_node`, without its app, and `protocol/relay_protocol`, made by `git archive` from a commit with
that version of the keeper's protocol. Never change one; add another.
"""

import subprocess
import sys
from pathlib import Path

import pytest

from relay_node.process import frames
from tests.support.processes import alive, eventually, harnesses_of


@pytest.mark.parametrize("version", frames.KNOWN_VERSIONS)
def test_turns_that_an_earlier_node_began_are_finished(version, tmp_path, world, computer, model):
    archive, build = Path(__file__).with_name(f"keeper-{version}.tar.xz"), tmp_path / "earlier"
    subprocess.run([sys.executable, "-m", "tarfile", "-e", archive, build], check=True)
    old, new = world.installation(computer), world.installation(computer)
    old.env["PYTHONPATH"], old.command = f"{build}:{build}/protocol", [sys.executable, "-P", "-m", "relay_node"]
    old.up()
    for cli in ("claude", "codex", "pi"):
        old.spawn(cli=cli, cwd=computer.project, name=cli, task=f"ESCALATE: echo >> {cli}\nSAY: done")
    cards = eventually(lambda: len(found := old.call("approval.list")) == 3 and found)
    processes = [process for pair in harnesses_of(old).values() for process in pair]
    old.stop(kill=True)

    assert [card["id"] for card in new.up().call("approval.list")] == [card["id"] for card in cards]

    for card in cards:
        new.call("approval.answer", id=card["id"], decision="allow")
        assert new.call("agent.wait", agent=card["agent"])["reply"] == "done"
        assert (computer.project / card["agent"]).read_text() == "\n"
    assert (len(processes), alive(processes)) == (6, processes)

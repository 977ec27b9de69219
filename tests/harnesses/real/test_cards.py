"""Each card is held against what the harness really does to the disk once it is allowed."""

import json
import os

import pytest

from relay_protocol import RelayError

pytestmark = pytest.mark.real
NUMBERED = "".join(f"line {number}\n" for number in range(1, 201))
CELLS = [
    {"cell_type": "code", "id": "a", "source": ["1\n", "2"], "metadata": {}, "outputs": [{}], "execution_count": 1},
    {"cell_type": "markdown", "id": "b", "source": "é", "metadata": {"zoom": 1.0}},
]
NOTEBOOK = json.dumps({"cells": CELLS, "metadata": {}, "nbformat": 4, "nbformat_minor": 4}, indent=1) + "\n"
EDITS = {
    "claude": [
        ("a\r\nb\r\nc\r\n", {"old_string": "a\nb", "new_string": "x\ny"}),
        ("a\r\nb\nc\r\nd\r\n", {"old_string": "b\nc", "new_string": "x\ny\nz"}),
        ("a\nb\r\nc\nd\n", {"old_string": "b", "new_string": "x\ny"}),
        ("a\nb\nc", {"old_string": "c", "new_string": "$& \\1"}),
        ("a\nb\nc\n", {"old_string": "b", "new_string": ""}),
        (NUMBERED, {"old_string": "line 7", "new_string": "row 7", "replace_all": True}),
        ("say \u201chi\u201d, it\u2019s\n", {"old_string": '"hi", it\'s', "new_string": "\"yo\", he's 'in'"}),
        ("\ufeffa\nb\n", {"content": "a\n"}),
        ("a\r\nb\r\n", {"content": "a\nb"}),
        (NOTEBOOK, {"cell_id": "a", "new_source": "3\n4"}),
        (NOTEBOOK, {"cell_id": "a", "new_source": "words", "cell_type": "markdown"}),
        (NOTEBOOK, {"cell_id": "cell-0", "new_source": "5", "edit_mode": "insert", "cell_type": "code"}),
        (NOTEBOOK, {"cell_id": "a", "new_source": "", "edit_mode": "delete"}),
    ],
    "codex": [
        ("a\r\nb\r\nc\r\n", "@@\n-b\n+x"),
        ("a\nb\nc\nd\ne\nf\ng\nh\ni\nj", "@@\n-a\n+x"),
        ("a\rb\nc\nd\n", "@@\n-d\n+x"),
        ("", "@@\n+x"),
        (NUMBERED, "@@\n-line 7\n+-- seven\n@@\n line 150\n+@@ more"),
    ],
}


@pytest.fixture(params=["claude", "codex"])
def cli(request):
    return request.param


@pytest.fixture
def agent(cli, computer, node):
    return node.spawn(cli=cli, cwd=computer.project, name="worker", permissions="ask")["name"]


def tool(name, **arguments):
    return f"TOOL: {name} {json.dumps(arguments)}"


def patch(body):
    return tool("exec_command", cmd=f"apply_patch <<'EOF'\n*** Begin Patch\n{body}\n*** End Patch\nEOF", login=False)


def editing(cli, file, how):
    if cli == "codex":
        return patch(f"*** Update File: {file}\n{how}")
    name = "Write" if "content" in how else "NotebookEdit" if "cell_id" in how else "Edit"
    path = {"notebook_path" if "cell_id" in how else "file_path": str(file)}
    return f"{tool('Read', file_path=str(file))}\n{tool(name, **path, **how)}"


def line_100(cli, file):
    how = {"claude": {"old_string": "line 100", "new_string": "hundred"}, "codex": "@@\n-line 100\n+hundred"}
    return editing(cli, file, how[cli])


def card_for(node, script):
    node.call("agent.send", agent="worker", text=script)
    return node.approval()


def settle(node, card, decision="allow"):
    node.call("approval.answer", id=card["id"], decision=decision)
    node.call("agent.wait", agent="worker")


def applied(diff, old):
    """Strictly: each hunk must fit at the line that it names."""
    lines, new, done = old.replace("\n", "\n\0").split("\0"), [], 0
    rows = diff.split("\n")[2:]
    for row, following in zip(rows, [*rows[1:], ""], strict=True):
        if row.startswith("@@"):
            start = max(0, int(row.split()[1].split(",")[0][1:]) - 1)
            new, done = new + lines[done:start], start
        elif row[0] == "+":
            new.append(row[1:] + "\n" * (not following.startswith("\\")))
        elif row[0] in " -":
            assert lines[done].removesuffix("\n") == row[1:]
            new, done = new + [lines[done]] * (row[0] == " "), done + 1
    return "".join(new + lines[done:])


def test_an_edit_is_shown_in_its_place_even_once_that_moves_and_an_overwrite_in_whole(cli, agent, node, computer):
    file = computer.project / "long.txt"
    file.write_text(NUMBERED)

    card = card_for(node, f"WRITE: {file} one")

    assert card["diff"].count("\n-line ") == 200
    assert card["summary"] == f"Replace {file}"
    assert f"Replaces all of {file} (+1 -200)" in node.run("approvals").stdout
    assert "line 1" not in json.dumps(card | {"diff": None})
    settle(node, card)
    assert "line 1" not in json.dumps([node.audit(), node.log.read_text(), node.agent(agent)])

    file = computer.project / "other.txt"
    file.write_text(NUMBERED)

    card = card_for(node, line_100(cli, file))

    assert "@@ -97,7 +97,7 @@\n line 97\n line 98\n line 99\n-line 100\n+hundred\n line 101\n" in card["diff"]

    file.write_text(old := f"first\n{NUMBERED}")
    renewed = node.json("approve", card["id"], status=1)["error"]
    [card] = node.call("approval.list")
    settle(node, card)

    assert renewed["code"] == "needs_confirmation"
    assert "@@ -98,7 +98,7 @@" in card["diff"]
    assert file.read_text() == applied(card["diff"], old)


def test_the_diff_is_what_reaches_the_disk_byte_for_byte_unless_it_cannot_be_shown(cli, agent, node, computer):
    for number, (old, how) in enumerate(EDITS[cli]):
        file = computer.project / f"{number}.{'ipynb' if old is NOTEBOOK else 'txt'}"
        file.write_bytes(old.encode())

        card = card_for(node, editing(cli, file, how))
        settle(node, card)

        assert applied(card["diff"], old) == file.read_bytes().decode() != old, how

    binary, huge, pipe = (computer.project / name for name in ("binary", "huge", "pipe"))
    binary.write_bytes(b"\x89PNG\0")
    huge.write_text("line\n" * 1_000_000)
    os.mkfifo(pipe)

    cases = [(huge, "larger than 4 MiB"), (binary, "binary"), (pipe, "not a regular file")]

    for file, why in cases[: 1 if cli == "claude" else None]:  # Claude Code refuses the others by itself.
        card = card_for(node, f"WRITE: {file} one")

        assert card["summary"] == f"Replace {file} (cannot be shown)"
        assert f"It cannot be shown: it is {why}." in node.run("approvals").stdout
        settle(node, card, "deny")


def test_a_file_that_changes_while_its_card_waits_is_shown_again(agent, node, computer):
    file = computer.project / "notes.txt"
    card = card_for(node, f"WRITE: {file} one")
    file.write_text("typed meanwhile\n")

    refused = node.run("approve", card["id"])

    assert file.read_text() == "typed meanwhile\n"
    assert refused.returncode == 1
    assert "-typed meanwhile" in refused.stdout
    [renewed] = node.call("approval.list")
    assert (card["summary"], renewed["summary"]) == (f"Create {file}", f"Replace {file}")
    assert (card["renewed"], renewed["renewed"]) == (False, True)
    with pytest.raises(RelayError) as stale:
        node.call("approval.answer", id=renewed["id"], decision="allow", mark=card["mark"])
    assert (stale.value.code, stale.value.data) == ("needs_confirmation", {"reason": "changed", "approval": renewed})
    node.json("approve", renewed["id"])
    assert node.call("agent.wait", agent=agent)["outcome"] == "completed"


@pytest.mark.parametrize("cli", ["codex"])
def test_a_patch_of_several_files_says_first_what_it_destroys(agent, node, computer):
    for name in ("edited", "gone", "moved", "target"):
        (computer.project / name).write_text(f"{name}\n")
    steps = (
        "*** Add File: added\n+added",
        "*** Update File: edited\n@@\n-edited\n+changed",
        "*** Update File: moved\n*** Move to: target\n@@\n moved\n+more",
        "*** Delete File: gone",
    )

    card = card_for(node, patch("\n".join(steps)))
    settle(node, card)

    assert "\n-target" in card["diff"]
    assert [(f["action"], os.path.basename(f["path"]), f["added"], f["removed"]) for f in card["files"]] == [
        *(("delete", "gone", 0, 1), ("replace", "target", 0, 1), ("move", "moved", 1, 0)),
        *(("edit", "edited", 1, 1), ("create", "added", 1, 0)),
    ]
    assert card["summary"].startswith("Delete ")
    assert (computer.project / "target").read_text() == "moved\nmore\n"

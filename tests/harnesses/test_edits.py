import os
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from relay_node.harnesses import diffs, edits
from relay_node.harnesses.edits import Delete, Proposal, Rewrite, Unfit, Write

NUMBERED = "".join(f"line {number}\n" for number in range(1, 201))
texts = st.lists(st.sampled_from(["a", "b", "c", "", "-- x", "@@", "a\r", "\f"]), max_size=30).map("\n".join)


def ask_about(*changes):
    return Proposal(changes).card().ask


@pytest.fixture
def file(tmp_path):
    (tmp_path / "file").write_text(NUMBERED)
    return tmp_path / "file"


@given(texts.filter(bool), texts)
def test_git_turns_the_old_text_into_the_new_by_the_diff(tmp_path_factory, old, new):
    folder = tmp_path_factory.mktemp("diff")
    # The diff speaks of a missing last newline only on a line that changes, and git wants it on any.
    if not old.endswith("\n") and old.split("\n")[-1] == new.split("\n")[-1]:
        old, new = f"{old}\n", f"{new}\n"
    (folder / "f").write_bytes(old.encode())

    if patch := diffs.between(old, new, "a/f", "b/f").text:
        subprocess.run(["git", "apply", "--whitespace=nowarn"], input=f"{patch}\n".encode(), cwd=folder, check=True)

    assert (folder / "f").read_bytes().decode() == new


def test_an_edit_has_its_real_place_and_context(file):
    ask = ask_about(Rewrite(file, lambda text: text.replace("line 100\n", "hundred\n")))

    assert ask.diff.split("\n")[2:] == [
        *("@@ -97,7 +97,7 @@", " line 97", " line 98", " line 99"),
        *("-line 100", "+hundred", " line 101", " line 102", " line 103"),
    ]


def test_what_is_destroyed_comes_first_and_only_the_diff_quotes_a_file(file, tmp_path):
    (tmp_path / "other").write_text("precious\n")

    ask = ask_about(Write(tmp_path / "new", "x"), Write(file, "one\n"), Delete(tmp_path / "other"))

    assert [(f.action, f.added, f.removed) for f in ask.files] == [
        ("delete", 0, 1),
        ("replace", 1, 200),
        ("create", 1, 0),
    ]
    assert ask.summary.startswith("Delete ")
    assert repr(ask).count("precious") == ask.diff.count("precious") == 1


def test_line_ends_that_change_are_changes(file):
    file.write_bytes(b"a\r\nb\n")

    assert ask_about(Write(file, "a\nb")).diff.split("\n")[3:] == ["-a\r", "-b", "+a", "+b", diffs.NO_LAST_NEWLINE]


def test_a_later_change_sees_what_an_earlier_one_left(file, tmp_path):
    moved = tmp_path / "moved"

    ask = ask_about(Rewrite(file, str, moved_to=moved), Write(file, "fresh\n"), Delete(moved))

    assert [(f.action, f.removed) for f in ask.files] == [("delete", 200), ("move", 0), ("create", 0)]


def test_a_link_is_written_through_but_deleted_by_itself(file, tmp_path):
    (tmp_path / "link").symlink_to(file)

    [written], [deleted] = ask_about(Write(tmp_path / "link", "")).files, ask_about(Delete(tmp_path / "link")).files

    assert (written.leads_to, written.removed) == (str(file), 200)
    assert (deleted.removed, deleted.unshown) == (None, "it is a link, and only the link goes")


@pytest.mark.parametrize(
    ("make", "why"),
    [
        (lambda path: path.write_bytes(b"\x89PNG\0"), "binary"),
        (lambda path: path.write_bytes(b"caf\xe9"), "not UTF-8"),
        (lambda path: path.write_bytes(b"x" * (edits.MAX_FILE_BYTES + 1)), "larger than 4 MiB"),
        (os.mkfifo, "not a regular file"),
        (os.mkdir, "not a regular file"),
        (lambda path: path.symlink_to(path), "cannot be read"),
    ],
)
def test_a_file_that_cannot_be_shown_says_so_and_claims_no_counts(tmp_path, make, why):
    make(path := tmp_path / "odd")

    for change in (Write(path, "new\n"), Rewrite(path, str.upper, "+new")):
        ask = ask_about(change)

        assert why in ask.files[0].unshown
        assert ask.files[0].removed is None
        assert ask.summary.endswith("(cannot be shown)")
        assert ask.diff.endswith("+new")


def test_an_edit_that_does_not_fit_shows_what_was_asked_for(file):
    def refuse(text):
        raise Unfit

    ask = ask_about(Rewrite(file, refuse, "-old\n+new"))

    assert (ask.diff, ask.files[0].unshown) == ("-old\n+new", "the edit does not match the file as it is now")


def test_a_diff_that_is_too_long_says_so_and_still_counts(file):
    file.write_text("".join(f"{number % 5000}\n" for number in range(400_000)))

    ask = ask_about(Write(file, "".join(f"{number * 7 % 5000}\n" for number in range(300_000))))

    assert len(ask.diff) <= edits.MAX_DIFF_CHARS
    assert "too long" in ask.files[0].unshown
    assert ask.files[0].removed - ask.files[0].added == 100_000


def test_the_texts_of_a_tool_call_need_no_last_newline():
    assert diffs.of_excerpts("f", "a\nb", "a\nc\n") == "--- f\n+++ f\n@@ -1,2 +1,2 @@\n a\n-b\n+c"
    assert diffs.of_excerpts("f", "", "a") == "--- f\n+++ f\n@@ -0,0 +1 @@\n+a"
    assert diffs.of_excerpts("f", "a", "a\n") == ""


def test_a_tool_call_whose_texts_are_hard_to_match_is_still_shown():
    """Matching these to the end would hold up the node."""
    old, new = ("\n".join(str(number * step % 200) for number in range(30_000)) for step in (1, 7))

    lines = diffs.of_excerpts("f", old, new).split("\n")[2:]

    assert [line[1:] for line in lines if line[0] in " +"] == new.split("\n")


def test_a_card_differs_when_a_file_that_it_cannot_show_has_changed(file):
    file.write_bytes(b"\0one")
    proposal = Proposal((Delete(file),))
    before = proposal.card()
    assert proposal.card() == before

    file.write_bytes(b"\0three")

    assert proposal.card() != before

"""Each case is a file's versions in order: the agent writes the second, the person the third, and so on."""

import os

import pytest

from relay_node.git.composing import composed
from relay_node.git.vault import Vaults

CASES = {
    "apart": (["a b c d e", "A b c d e", "A b c d E", "A B c d E"], "a b c d E", False),
    "by turns at the end": (["a", "a 1", "a 1 p", "a 1 p 2"], "a p", False),
    "just before its line": (["a b", "a B", "a p B", "a p B"], "a p b", False),
    "the person takes it back": (["a b", "a B", "a b", "a b 2"], "a b", False),
    "the person takes half back": (["x y z", "1 2 z", "x 2 z", "x 2 z"], "x y z", True),
    "the person restores a line": (["a x b", "a b c", "a x b c", "a x b c"], "a x b", False),
    "the person rewrites its line": (["a b c", "a B c 1", "a P c 1", "a P c 1"], "a P c", True),
    "in a file that it made": ([None, "1 2", "1 2 p", "1 2 p 3"], "p", True),
    "the person deletes the file": (["a", "a 1", None, "2"], None, True),
    "binary": (["\0 a", "\0 1", "\0 p", "\0 2"], "\0 p", True),
    "three turns": (["a b", "1 a b", "1 a p b", "1 a p b 2", "q 1 a p b 2", "q 1 a p 2"], "q a p b", False),
}


@pytest.mark.parametrize(("versions", "without_the_agent", "is_mixed"), CASES.values(), ids=CASES)
def test_the_old_tree_has_the_persons_edits_and_none_of_the_agents(tmp_path, versions, without_the_agent, is_mixed):
    def tree_with(words):
        if words is None:
            return vault.git("mktree").decode().strip()
        blob = vault.git("hash-object", "-w", "--stdin", given=words.replace(" ", "\n").encode() + b"\n").strip()
        return vault.git("mktree", given=b"100644 blob %s\tfile\n" % blob).decode().strip()

    vault = Vaults(tmp_path / "copies", os.environ).of_format("sha1")
    with vault.in_use():
        trees = list(map(tree_with, versions))

        whole = composed(vault, list(zip(trees[::2], trees[1::2], strict=True)))

        assert (whole.old, whole.new, bool(whole.mixed)) == (tree_with(without_the_agent), trees[-1], is_mixed)

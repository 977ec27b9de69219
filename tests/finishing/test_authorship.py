"""Dividing a file between two writers, where its lines repeat as those of code do."""

import os
import random

from relay_node.finishing.authorship import Text, agents_part
from relay_node.git.differences import hunks_between
from relay_node.git.vault import Vaults


def test_a_function_goes_in_whole_or_the_file_is_not_divided(tmp_path):
    vault, divided = Vaults(tmp_path / "copies", os.environ).of_format("sha1"), 0

    def text_of(names):
        lines = [line for name in names for line in (b"%s() {\n" % name.encode(), b"  return;\n", b"}\n", b"\n")]
        return Text(vault.git("hash-object", "-w", "--stdin", given=b"".join(lines)).strip(), lines)

    with vault.in_use():
        for seed in range(20):
            choose, names, wanted, history = random.Random(seed), list("abcde"), set("abcde"), []
            base = text_of(names)
            for number, author in enumerate(["person", "agent", "person", "agent"][seed % 2 :]):
                if choose.random() < 0.35:
                    names.remove(name := choose.choice([each for each in names if each in "abcde"]))
                else:
                    names.insert(choose.randint(0, len(names)), name := f"{author}{number}")
                wanted ^= {name} if author == "agent" else set()
                history.append((author, text_of(names)))

            lines = agents_part(base, history, lambda old, new: hunks_between(vault, old.id, new.id))

            if lines is not None:
                found = [line.decode().partition("(")[0] for line in lines[::4]]
                assert (sorted(found), lines) == (sorted(wanted), text_of(found).lines), seed
                divided += 1
    assert divided >= 12

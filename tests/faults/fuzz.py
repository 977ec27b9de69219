"""Coverage-guided fuzzing of our own parsers, with atheris: `./run fuzz [SECONDS] [TARGET]`.

A target may raise only the error that its parser documents. Each find becomes a case in `test_fuzz_finds.py`.
"""

import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["relay_node", "relay_protocol"]):
    from tests.faults.parsers import TARGETS, seeds_for


ODD_VALUES = [None, True, 0, -1, 2**70, 1e308, "", "x", "\ud800", "0001-01-01", [], [1], ["x"], [{}], {}, {"type": 1}]


def mutate(data, max_size, seed):
    """Changing bytes seldom leaves JSON valid, so most changes put a value of another type somewhere in a line."""
    choose, lines = random.Random(seed), data.split(b"\n")
    at = choose.randrange(len(lines))
    try:
        root = [json.loads(lines[at])]
    except (ValueError, RecursionError):
        root = None
    if root is None or choose.random() < 0.3:
        return atheris.Mutate(data, max_size)
    places = [(root, 0)]
    for holder, key in places:
        inner = holder[key]
        places += [
            (inner, k)
            for k in (inner if isinstance(inner, dict) else range(len(inner)) if isinstance(inner, list) else ())
        ]
    (holder, key), (other, other_key) = choose.choice(places), choose.choice(places)
    if holder is not root and choose.random() < 0.2:
        del holder[key]
    else:
        holder[key] = choose.choice([*ODD_VALUES, json.loads(json.dumps(other[other_key]))])
    lines[at] = json.dumps(root[0], separators=(",", ":")).encode()
    return b"\n".join(lines)[:max_size]


def fuzz(name, seconds):
    with tempfile.TemporaryDirectory() as folder:
        corpus, scratch = Path(folder, "corpus"), Path(folder, "scratch")
        corpus.mkdir()
        scratch.mkdir()
        for number, seed in enumerate(seeds_for(name, Path(folder))):
            (corpus / str(number)).write_bytes(seed)
        limits = [f"-max_total_time={seconds}", "-timeout=5", "-max_len=65536", "-seed=1", "-verbosity=0"]
        atheris.Setup(
            [name, str(corpus), *limits, "-print_final_stats=1"],
            lambda data: TARGETS[name](data, scratch),
            custom_mutator=mutate,
        )
        atheris.Fuzz()


def main(seconds="60", name=None):
    if name:
        return fuzz(name, seconds)
    # A process each, since the fuzzer exits when it is done.
    failed = [
        name for name in TARGETS if subprocess.run([sys.executable, "-m", __spec__.name, seconds, name]).returncode
    ]
    return f"Found something in: {', '.join(failed)}" if failed else None


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

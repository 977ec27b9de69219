"""`./run bench [NAME [ARGUMENT...]]` runs one benchmark, or all. A benchmark is a module here that runs as a script."""

import subprocess
import sys
from pathlib import Path

PARTS_OF_BIG_CONVERSATIONS = ("many", "claude", "codex", "pi")
QUICK = (
    "forks --runs 3",
    "fanouts --runs 1 --files 2000",
    "converted_forks time --runs 1",
    "travel time claude --small",
    "restarts gap --agents 3 --runs 3",
    "traffic round_trips",
    "idle listing",
    "search --small",
    "diffs --small",
)
"""What a person waits for most often, at sizes that take under five minutes together on two cores."""


def benchmarks():
    files = sorted(Path(__file__).parent.glob("[!_]*.py"))
    return [file.stem for file in files if '\nif __name__ == "__main__":' in file.read_text()]


def run(name, *arguments):
    """In a process of its own, so that none is measured in what another left behind."""
    return subprocess.run([sys.executable, "-m", f"{__package__}.{name}", *arguments]).returncode


def run_each(commands):
    failed = []
    for command in commands:
        print(f"\n## {command}\n", flush=True)
        failed += [command] if run(*command.split()) else []
    return f"These failed: {', '.join(failed)}." if failed else 0


def main(arguments):
    if not arguments:
        return run_each(benchmarks())
    if arguments == ["--quick"]:
        return run_each(QUICK)
    if (name := arguments[0].replace("-", "_")) in benchmarks():
        return run(name, *arguments[1:])
    if name in PARTS_OF_BIG_CONVERSATIONS:
        return run("big_conversations", *arguments)
    return f"No benchmark is called {arguments[0]}. Choose --quick, or from: {', '.join(benchmarks())}."


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

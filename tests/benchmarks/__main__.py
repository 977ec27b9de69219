"""`./run bench [NAME [ARGUMENT...]]` runs one benchmark, or all. A benchmark is a module here that runs as a script."""

import subprocess
import sys
from pathlib import Path

PARTS_OF_BIG_CONVERSATIONS = ("many", "claude", "codex", "pi")


def benchmarks():
    files = sorted(Path(__file__).parent.glob("[!_]*.py"))
    return [file.stem for file in files if '\nif __name__ == "__main__":' in file.read_text()]


def run(name, *arguments):
    """In a process of its own, so that none is measured in what another left behind."""
    return subprocess.run([sys.executable, "-m", f"{__package__}.{name}", *arguments]).returncode


def main(arguments):
    if not arguments:
        failed = []
        for name in benchmarks():
            print(f"\n## {name}\n", flush=True)
            failed += [name] if run(name) else []
        return f"These failed: {', '.join(failed)}." if failed else 0
    if (name := arguments[0].replace("-", "_")) in benchmarks():
        return run(name, *arguments[1:])
    if name in PARTS_OF_BIG_CONVERSATIONS:
        return run("big_conversations", *arguments)
    return f"No benchmark is called {arguments[0]}. Choose from: {', '.join(benchmarks())}."


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

"""`./run demo`: the whole flow with the real node, relay and command line, on fake harnesses in a throwaway home."""

import json
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fakes.computer import Computer
from fakes.models import ModelServer

COMMAND = [sys.executable, "-m", "relay_node"]
Environ = dict[str, str]


def heading(text: str) -> None:
    print(f"\n\033[1m{text}\033[0m" if sys.stdout.isatty() else f"\n{text}", flush=True)


def show(who: str, environ: Environ, *arguments: str, typed: str | None = None) -> None:
    print(f"\n{who}$ relay-node {typed or shlex.join(arguments)}", flush=True)
    subprocess.run([*COMMAND, *arguments], env=environ, check=True)


@contextmanager
def node_running(environ: Environ) -> Iterator[None]:
    arguments = [*COMMAND, "up", "--json", "--name", "demo-laptop", "--port", "0"]
    with subprocess.Popen(arguments, env=environ, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as node:
        try:
            assert node.stdout
            print(f"The node is up, with its relay at {json.loads(node.stdout.readline())['url']}.")
            yield
        finally:
            node.terminate()


def main() -> None:
    heading("DEMO: the harnesses and the model are fakes, and everything lives in a folder that is deleted at the end.")
    with tempfile.TemporaryDirectory(prefix="relay-node-demo-") as folder, ModelServer() as model:
        computer = Computer(Path(folder), model.url)
        laptop, device = computer.env, computer.env | {"HOME": f"{folder}/device"}

        heading("1. You have a conversation in your terminal, and start the node.")
        with computer.open("claude", title="builder") as terminal, node_running(laptop):
            print(f"builder: {terminal.say('Remember this: the code word is heron')}")
            show("laptop", laptop, "ls", "--all")

            heading("2. You pair a device. It reaches the node through the relay, encrypted from end to end.")
            link = json.loads(subprocess.check_output([*COMMAND, "pair", "--json"], env=laptop))["link"]
            show("device", device, "connect", link, "--name", "demo-device", typed="connect LINK")

            heading("3. The device forks the conversation. The fork remembers it, and knows its own name.")
            show("device", device, "fork", "builder", "--name", "scout")
            show("device", device, "send", "scout", "Who are you, and what is the code word?", "--wait")

            heading("4. The original carries on, and has heard none of that.")
            print(f"\nyou, in the terminal: Who are you?\nbuilder: {terminal.say('Who are you?')}")
            show("device", device, "ls", "--all")
    heading("That was a demo. For the real thing, install Claude Code, Codex or Pi and run `./run up`.")


if __name__ == "__main__":
    main()

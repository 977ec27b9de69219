"""The command line, and the checks that Pi makes before it is ready."""

import argparse
import json
import os
import sys
from pathlib import Path

from fakes import runtime
from fakes.faults import Faults
from fakes.pi.agent import Agent
from fakes.pi.extension import Extension
from fakes.pi.rpc import Rpc
from fakes.pi.settings import Settings
from fakes.pi.tree import Tree


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="pi", allow_abbrev=False)
    parser.add_argument("--list-models", action="store_true")
    for option in ("mode", "model", "thinking", "relay-node-permissions", "relay-node-trust"):
        parser.add_argument(f"--{option}")
    for path in ("session", "fork", "session-dir", "extension", "relay-node-instructions"):
        parser.add_argument(f"--{path}", type=Path)
    parser.add_argument("--relay-node-places", type=json.loads)
    parser.add_argument("--append-system-prompt", action="append", default=[])
    parser.add_argument("--skill", action="append", type=Path, default=[])
    # Some of the real CLI's other flags, for use as custom arguments. They have no effect.
    for switch in (
        "no-context-files",
        "no-prompt-templates",
        "no-session",
        "no-skills",
        "no-themes",
        "offline",
        "verbose",
    ):
        parser.add_argument(f"--{switch}", action="store_true")
    for option in ("models", "tools"):
        parser.add_argument(f"--{option}")
    return parser.parse_args()


def system_prompt(flags: argparse.Namespace) -> str:
    texts = [Path(given).read_text() if os.path.isfile(given) else given for given in flags.append_system_prompt]
    texts += [flags.relay_node_instructions.read_text()] if flags.relay_node_instructions else []
    skills = [f"<name>{file.parent.name}</name>" for folder in flags.skill for file in sorted(folder.rglob("SKILL.md"))]
    return "\n\n".join((*texts, *skills))


def open_tree(home: Path, flags: argparse.Namespace, faults: Faults) -> Tree:
    if flags.session:
        return Tree.load(flags.session)
    folder = flags.session_dir or home / "sessions" / f"--{os.getcwd()[1:].replace('/', '-')}--"
    folder.mkdir(parents=True, exist_ok=True)
    tree = Tree.new(folder)
    if flags.fork:
        source = Tree.load(flags.fork)
        if faults.forget:
            source.forget_prompts()
        tree.inherit(source)
    return tree


def main() -> None:
    flags = parse_arguments()
    home = Path(os.environ.get("PI_CODING_AGENT_DIR") or Path.home() / ".pi/agent")
    faults = Faults.read(home)
    settings = Settings(home, logged_in=not faults.logged_out)
    if flags.list_models:  # Away from a terminal, Pi prints this to stderr.
        print("\n".join(model["id"] for model in settings.available) or "No models available.", file=sys.stderr)
        return
    if flags.mode != "rpc":
        sys.exit("This fake runs only with --mode rpc.")

    faults.spoil_start()
    tree = open_tree(home, flags, faults)
    saved_model, saved_level = tree.profile()
    is_known = saved_model in [f"{model['provider']}/{model['id']}" for model in settings.available]
    model = settings.model(flags.model or (saved_model if is_known else None))
    agent = Agent(tree, settings, model, flags.thinking or saved_level or "medium")
    agent.system_prompt = system_prompt(flags)
    if flags.extension:
        agent.extension = Extension(flags.relay_node_permissions, flags.relay_node_places)
    runtime.run(Rpc(agent).serve())


main()

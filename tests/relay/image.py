"""Follows the Dockerfile without Docker: its files go under a folder, and its commands run as plain processes.

What needs a base image or root is left out: adding the user, and apt. Installs are offline, with the dependencies
that `./run test` has fetched.
"""

import json
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from dataclasses import dataclass, field, replace
from pathlib import Path
from string import Template

CHECKOUT = Path(__file__).parents[2]
_IMAGE_FOLDERS = re.compile(r"(?<![\w.}/])/(?=src\b|opt/|usr/local/|home/relay\b)")
_NEEDS_ROOT = ("groupadd ", "apt-get ")


@dataclass(frozen=True)
class Stage:
    env: dict
    folder: Path
    declared: dict = field(default_factory=dict)
    """The last argument of each instruction that runs nothing."""

    def argv(self, instruction):
        text = self.declared[instruction]
        return json.loads(text[text.index("[") :])


class Image:
    """All stages share one root, which works because each keeps a file at the path that it had."""

    def __init__(self, root):
        self.stages = {}
        self._root = root
        self._provide_base_images()
        text = re.sub(r"\\\n", " ", (CHECKOUT / "Dockerfile").read_text())
        for instruction, argument in re.findall(r"^([A-Z]+) (.*)", text, re.MULTILINE):
            if instruction == "FROM":
                base, _, name = argument.split()
                stage = self.stages.get(base) or Stage({"PATH": f"{root}/usr/local/bin:/usr/bin:/bin"}, root)
            else:
                stage = self._after(stage, instruction, _IMAGE_FOLDERS.sub(f"{root}/", argument))
            self.stages[name] = stage

    def _after(self, stage, instruction, argument):
        if instruction == "WORKDIR":
            Path(argument).mkdir(parents=True, exist_ok=True)
            return replace(stage, folder=Path(argument))
        if instruction == "ENV":
            pairs = shlex.split(Template(argument).substitute(stage.env))
            return replace(stage, env=stage.env | dict(pair.split("=", 1) for pair in pairs))
        if instruction == "COPY":
            self._copy(stage, *argument.split())
        elif instruction == "RUN" and not argument.startswith(_NEEDS_ROOT):
            env = stage.env | self._offline
            done = subprocess.run(argument, shell=True, cwd=stage.folder, env=env, capture_output=True, text=True)
            assert done.returncode == 0, done.stdout + done.stderr
        return replace(stage, declared=stage.declared | {instruction: argument})

    def _copy(self, stage, *words):
        *sources, target = words
        if sources[0].startswith("--from="):
            assert sources[0].removeprefix("--from=") in self.stages
            assert sources[1:] == [target]
            assert Path(target).exists()
            return
        for source in sources:
            assert f"!{source}" in (CHECKOUT / ".dockerignore").read_text().splitlines()
            if (CHECKOUT / source).is_dir():
                ignored = shutil.ignore_patterns("__pycache__", "app")
                shutil.copytree(CHECKOUT / source, stage.folder / target, ignore=ignored)
            else:
                shutil.copy(CHECKOUT / source, stage.folder / target)

    def _provide_base_images(self):
        programs, packages = self._root / "usr/local/bin", self._root / "packages"
        node = Path(shutil.which("node")).resolve()
        for folder in (programs, packages, self._root / "usr/local/lib/node_modules/npm"):
            folder.mkdir(parents=True)
        (programs / "node").symlink_to(node)
        (programs / "python").symlink_to(Path(sys.executable).resolve())
        # The tests' own packages, less the link to the checkout.
        for package in Path(sysconfig.get_path("purelib")).iterdir():
            if "relay_node" not in package.name:
                (packages / package.name).symlink_to(package)
        _mirror(CHECKOUT / "tests/harness-clis/node_modules", self._root / "opt/harnesses/node_modules")
        npm = self._root / "npm"
        npm.mkdir()
        (npm / "npm").symlink_to(shutil.which("npm"))
        self.dependencies = {"PYTHONPATH": str(packages)}
        self._offline = self.dependencies | {
            "HOME": str(self._root),
            "PATH": f"{programs}:{npm}:/usr/bin:/bin",
            "PIP_NO_INDEX": "1",
            "PIP_NO_BUILD_ISOLATION": "0",  # pip reads this one backwards: 0 turns isolation off.
            "npm_config_offline": "true",
            "npm_config_ignore_scripts": "true",
        }


def _mirror(modules, target):
    """Real folders wherever npm may write, so that what it does stays here, and links to the packages' contents."""
    target.mkdir(parents=True)
    for entry in modules.iterdir():
        own = target / entry.name
        if entry.is_symlink() or entry.name in (".package-lock.json", "package.json"):
            shutil.copy(entry, own, follow_symlinks=False)
        elif entry.is_dir() and ("node_modules" in (modules.name, entry.name) or modules.name.startswith("@")):
            _mirror(entry, own)
        else:
            own.symlink_to(entry)

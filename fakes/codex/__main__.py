"""The command line."""

import argparse
import os
import sys
import tomllib
from pathlib import Path

from fakes import runtime
from fakes.codex import rpc
from fakes.codex.server import AppServer
from fakes.faults import Faults
from fakes.versions import VERSIONS


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="codex app-server", allow_abbrev=False)
    parser.add_argument("-c", "--config", action="append", default=[])
    parser.add_argument("--enable", action="append", dest="config", type="features.{}=true".format)
    parser.add_argument("--disable", action="append", dest="config", type="features.{}=false".format)
    parser.add_argument("--listen", choices=["stdio://"])
    parser.add_argument("--strict-config", action="store_true")
    return parser.parse_args(sys.argv[2:])


def override(setting: str) -> tuple[str, object]:
    key, _, value = setting.partition("=")
    try:
        return key, tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return key, value


def main() -> None:
    home = Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")
    faults = Faults.read(home)
    version = faults.version or VERSIONS["codex"]
    if sys.argv[1:2] != ["app-server"]:
        sys.exit("This fake knows only app-server.")
    overrides = dict(map(override, parse_arguments().config))
    faults.spoil_start()
    runtime.run(rpc.serve(AppServer(home, version, faults, overrides).handle))


main()

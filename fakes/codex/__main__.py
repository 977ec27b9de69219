"""The command line."""

import os
import sys
from pathlib import Path

from fakes import runtime
from fakes.codex import rpc
from fakes.codex.server import AppServer
from fakes.faults import Faults
from fakes.versions import VERSIONS


def main() -> None:
    home = Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")
    faults = Faults.read(home)
    version = faults.version or VERSIONS["codex"]
    match sys.argv[1:]:
        case ["app-server"] | ["app-server", "--listen", "stdio://"]:
            faults.spoil_start()
            runtime.run(rpc.serve(AppServer(home, version, faults).handle))
        case _:
            sys.exit("This fake knows only app-server.")


main()

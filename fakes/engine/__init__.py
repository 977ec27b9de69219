"""An Agent Relay engine with one workspace, on loopback. `python -m fakes.engine` runs one to try the commands on."""

from fakes.engine.server import Engine
from fakes.engine.workspace import Timing

__all__ = ["Engine", "Timing"]

"""Ways in which a fake harness misbehaves on request.

Lasting faults come from `fake.json` in the harness's home. Those of one turn are directives in its prompt:

    CRASH:     exit in mid-turn, with a line on stderr
    HANG:      stop answering anything, interrupts included
    GARBAGE:   print lines that are not JSON or of no known type, then go on
"""

import json
import os
import re
import sys
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NoReturn, Self

GARBAGE = b"""\
this is not JSON
\xff\xfe nor UTF-8
{"torn":

[1, 2, 3]
{"type":"from_the_future"}
{"method":"from/theFuture","params":{}}
"""


@dataclass(frozen=True)
class Faults:
    version: str | None = None
    logged_out: bool = False
    start: Literal["stall", "crash"] | None = None
    forget: bool = False  # A fork succeeds, but has no history.

    @classmethod
    def read(cls, home: Path) -> Self:
        path = home / "fake.json"
        return cls(**json.loads(path.read_bytes())) if path.exists() else cls()

    def spoil_start(self) -> None:
        if self.start == "crash":
            _crash("at start")
        if self.start == "stall":
            _hang()


def spoil_turn(prompt: str) -> None:
    for word in re.findall(r"^(CRASH|HANG|GARBAGE):", prompt, re.MULTILINE):
        if word == "CRASH":
            _crash("in mid-turn")
        if word == "HANG":
            _hang()
        sys.stdout.buffer.write(GARBAGE)
        sys.stdout.buffer.flush()


def _crash(when: str) -> NoReturn:
    print(f"fatal: scripted crash {when}", file=sys.stderr, flush=True)
    os._exit(1)


def _hang() -> None:
    threading.Event().wait()  # Blocks the event loop itself, so only a signal gets through.

"""What a relay counts. Plain numbers, so that only a relay that offers metrics needs a library for them."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

Role = Literal["node", "device"]
Refusal = Literal["token", "proof", "offline", "node_full", "full", "address_full", "address_rate", "draining"]


@dataclass
class Tally:
    accepted: Counter[Role] = field(default_factory=Counter)
    frames: Counter[Role] = field(default_factory=Counter)
    bytes: Counter[Role] = field(default_factory=Counter)
    refused: Counter[Refusal] = field(default_factory=Counter)
    backlog_bytes: int = 0
    slow_devices: int = 0
    trunks_broken: int = 0

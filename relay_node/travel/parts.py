"""What the rest of this folder uses of the node. That rest is imported only when a parcel is packed or arrives."""

from collections.abc import Mapping
from dataclasses import dataclass

from relay_node.agents.equipment import Equipment
from relay_node.agents.roster import Roster
from relay_node.changes.locating import Locator
from relay_node.changes.merging import Merger
from relay_node.conversations.catalog import Catalog
from relay_node.harnesses.interface import Harness
from relay_node.spawn.sources import Sources
from relay_node.spawn.spawning import Spawner
from relay_node.storage.home import Home
from relay_node.storage.settings import Settings
from relay_node.storage.uploads import Uploads
from relay_node.worktrees.register import Worktrees


@dataclass(frozen=True)
class Parts:
    home: Home
    settings: Settings
    harnesses: Mapping[str, Harness]
    catalog: Catalog
    roster: Roster
    equipment: Equipment
    sources: Sources
    spawner: Spawner
    worktrees: Worktrees
    locator: Locator
    merger: Merger
    uploads: Uploads

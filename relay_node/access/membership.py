"""The node's place in an Agent Relay workspace."""

from relay_node.events import Events
from relay_node.home import Home
from relay_node.settings import Settings
from relay_node.store import Database


class Membership:
    def __init__(self, home: Home, settings: Settings, database: Database, events: Events) -> None:
        self.home = home

"""The parts that the handlers use, under one name that can be imported late."""

from relay_node.finishing.committer import Committer
from relay_node.finishing.publisher import Publisher
from relay_node.finishing.reverter import Reverter
from relay_node.finishing.workplace import Workplaces
from relay_node.spawn.sources import Sources


class Finisher:
    def __init__(self, workplaces: Workplaces, sources: Sources) -> None:
        self.reverter = Reverter(workplaces, sources)
        self.committer = Committer(workplaces)
        self.publisher = Publisher(workplaces)

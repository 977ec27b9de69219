"""A second computer, with another user's folders and a clone of the first one's project."""

from fakes.computer import SHORT_LIVED, Computer
from tests.support.repositories import Repo


def second_computer(tmp_path, model, programs=None):
    return Computer(tmp_path / "over there", model.url, programs, node_options=SHORT_LIVED)


def clone_of(repo, computer, name="code/shop", *options):
    repo.git("clone", "--quiet", *options, f"file://{repo.root}", computer.home / name)
    return Repo(computer.home / name, computer.env)


def leftovers(*homes):
    """Of parcels, in these nodes' homes."""
    found = [path for home in homes for part in ("parcels/*", "uploads/*/*", "clones/*") for path in home.glob(part)]
    return [str(path) for path in found]

import pytest

from tests.relay.nats_cluster import NatsCluster
from tests.relay.peers import TOKEN, Peers


@pytest.fixture
def nats(tmp_path):
    with NatsCluster(tmp_path) as cluster:
        yield cluster


@pytest.fixture
async def peers(nats):
    """It asks for `nats` so that the relays stop before their servers do."""
    async with Peers() as peers:
        yield peers


@pytest.fixture
def token_file(tmp_path):
    file = tmp_path / "tokens"
    file.write_text(f"{TOKEN}\n")
    return file

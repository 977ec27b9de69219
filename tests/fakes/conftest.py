import pytest

from fakes.computer import Computer
from tests.support.nodes import REAL_CLIS


@pytest.fixture
def fake(tmp_path, model):
    return Computer(tmp_path / "fake", model.url)


@pytest.fixture
def real(tmp_path, model):
    return Computer(tmp_path / "real", model.url, REAL_CLIS)

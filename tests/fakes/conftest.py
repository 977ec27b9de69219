from pathlib import Path

import pytest

from fakes.computer import Computer
from fakes.models import ModelServer

REAL_BIN = Path(__file__).parents[1] / "harness-clis" / "node_modules" / ".bin"


@pytest.fixture
def model():
    with ModelServer() as server:
        yield server


@pytest.fixture
def fake(tmp_path, model):
    return Computer(tmp_path / "fake", model.url)


@pytest.fixture
def real(tmp_path, model):
    return Computer(tmp_path / "real", model.url, {cli: REAL_BIN / cli for cli in ("claude", "codex")})

"""The contract suite: each test here runs on every harness, fake and real, and asserts on what reached the model."""

import pytest

from tests.support.nodes import REAL_CLIS


@pytest.fixture(params=["fake", pytest.param("real", marks=pytest.mark.real)])
def programs(request):
    return REAL_CLIS if request.param == "real" else None

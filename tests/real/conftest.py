"""What only a real harness can show: what its model receives in the hard cases, and its terminal interface."""

import pytest

from tests.support.nodes import REAL_CLIS


@pytest.fixture
def programs():
    return REAL_CLIS


@pytest.fixture(params=REAL_CLIS)
def cli(request):
    return request.param

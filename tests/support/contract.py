"""Which harnesses a test of the contract runs on."""

import pytest

from tests.support import acp
from tests.support.nodes import REAL_CLIS


def on(*agents):
    """Only on these agents of the Agent Client Protocol. The other harnesses are there as fakes."""
    return pytest.mark.parametrize(("cli", "programs"), _cases(agents))


def also_on(*agents, fakes=True):
    """On the other harnesses, and on those agents that have the abilities which it takes."""
    real = [pytest.param(cli, REAL_CLIS, id=f"real-{cli}", marks=pytest.mark.real) for cli in REAL_CLIS]
    fake = [pytest.param(cli, None, id=f"fake-{cli}") for cli in REAL_CLIS if fakes]
    return pytest.mark.parametrize(("cli", "programs"), [*fake, *real, *_cases(agents)])


def _cases(agents):
    return [
        pytest.param(cli, None, id=f"real-{cli}", marks=[pytest.mark.real, pytest.mark.timeout(400)])
        if cli in acp.REAL
        else pytest.param(cli, None, id=f"fake-{cli}")
        for cli in agents
    ]

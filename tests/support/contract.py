"""Which harnesses a test of the contract runs on."""

import pytest

from tests.support import acp
from tests.support.nodes import REAL_CLIS


def on(*agents):
    """Only on these agents of the Agent Client Protocol. The other harnesses are there as fakes."""
    return pytest.mark.parametrize(("cli", "programs"), _cases(agents))


def also_on(*agents, fakes=True, every_time=False):
    """On the other harnesses, and on those agents that have the abilities which it takes.

    A real one takes seconds to start, so unless that is `every_time`, its case is `thorough`.
    """
    real = [pytest.param(cli, REAL_CLIS, id=f"real-{cli}", marks=pytest.mark.real) for cli in REAL_CLIS]
    fake = [pytest.param(cli, None, id=f"fake-{cli}", marks=pytest.mark.thorough) for cli in REAL_CLIS if fakes]
    marks = () if every_time else (pytest.mark.thorough,)
    return pytest.mark.parametrize(("cli", "programs"), [*fake, *real, *_cases(agents, *marks)])


def _cases(agents, *marks):
    return [
        pytest.param(cli, None, id=f"real-{cli}", marks=[pytest.mark.real, pytest.mark.timeout(400), *marks])
        if cli in acp.REAL
        else pytest.param(cli, None, id=f"fake-{cli}")
        for cli in agents
    ]

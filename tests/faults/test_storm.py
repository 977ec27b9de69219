import anyio
import pytest

from tests.faults.storm import Storm


@pytest.mark.timeout(300)
@pytest.mark.thorough
def test_the_promises_hold_through_a_short_storm(world, computer, model):
    # This seed deals one fault of each kind, but for the slow kill in mid-restart.
    counts = anyio.run(Storm(world, computer, model, seed=180).run, 9)

    assert [count for what, count in counts.items() if what.startswith("fault")] == [1] * 9
    assert counts["fault: node restarted"] == 1
    assert counts["turns' ends reported once"] > 0
    assert counts["messages found once"] > 0

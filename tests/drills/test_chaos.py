"""The short run of `make drill`."""

import pytest

from tests.drills.chaos.drill import SHORT, run_drill


@pytest.mark.timeout(900)
def test_every_promise_holds_through_one_fault_of_each_kind(tmp_path):
    result = run_drill(seed=1, size=SHORT, folder=tmp_path)

    assert result.passed, str(result)

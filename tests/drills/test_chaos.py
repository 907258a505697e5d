"""The short run of `make drill`, and its checker on that run's evidence with violations planted."""

import pickle

import pytest

from tests.drills.chaos import checker
from tests.drills.chaos.drill import SHORT, run_drill
from tests.drills.chaos.plants import PLANTS

pytestmark = pytest.mark.timeout(900)


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    return run_drill(seed=1, size=SHORT, folder=tmp_path_factory.mktemp("drill"))


@pytest.fixture(scope="module")
def recorded(result):
    return pickle.dumps(result.evidence)


def test_every_promise_holds_through_one_fault_of_each_kind(result):
    assert result.passed, str(result)


@pytest.mark.parametrize("plant", PLANTS, ids=lambda plant: plant.change.__name__)
def test_the_checker_reports_a_planted_violation(recorded, plant):
    evidence = pickle.loads(recorded)

    plant.change(evidence)

    assert any(plant.words in violation for violation in plant.check(evidence))


def test_every_check_of_every_promise_has_a_plant():
    checks = {check for checks in checker.PROMISES.values() for check in checks}

    assert {plant.check for plant in PLANTS} == checks

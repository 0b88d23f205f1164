import math

import numpy as np
import pytest

from learndyn.analysis.search import Domain, Estimate, Missing, minimum, threshold
from learndyn.engine.curves import Status

POSITIVE = Domain(np.geomspace(1e-3, 1e3, 13).tolist(), range(5, 8), 10)
AROUND_ZERO = Domain(np.linspace(-4, 4, 9).tolist(), range(3, 6), 10)
UNSTABLE = Missing(Status.DIVERGED, "unstable")


def exactly(f, stable=lambda x: True):
    return lambda x: Estimate(f(x), 1e-12) if stable(x) else UNSTABLE


@pytest.mark.parametrize(
    ("domain", "place"), [(POSITIVE, 0.007), (POSITIVE, 42), (AROUND_ZERO, -2.3), (AROUND_ZERO, 0.2)]
)
def test_a_minimum_is_found_from_afar_and_no_place_is_tried_twice(domain, place):
    asked = []
    objective = exactly(lambda x: math.log1p(((x - place) / place) ** 2) + 3)
    found = minimum(lambda x: asked.append(x) or objective(x), domain)
    assert (found.outcome, found.value) == ("inside", pytest.approx(3, abs=1e-9))
    assert found.optimum.place == pytest.approx(place, rel=1e-5)
    assert len(asked) == len(set(asked)) < 35


def test_the_uncertainty_of_a_noisy_minimum_is_its_scatter():
    rng = np.random.default_rng(0)

    def noisy(x):
        return Estimate(math.log(x / 2) ** 2 + 0.01 * rng.standard_normal(), 0.01)

    misses = [(one.place - 2) / one.uncertainty for one in (minimum(noisy, POSITIVE).optimum for _ in range(60))]
    assert 0.5 < np.sqrt(np.mean(np.square(misses))) < 1.5


@pytest.mark.parametrize(
    ("objective", "outcome"),
    [
        (exactly(math.log), "low"),
        (exactly(lambda x: 1 / x), "high"),
        (exactly(lambda x: 1.0), "flat"),
        (exactly(lambda x: 1 / x, lambda x: x < 7), "cut"),
        (exactly(lambda x: (x - 6) ** 2, lambda x: x < 7), "inside"),
        (exactly(lambda x: (x / 50 - 1) ** 2, lambda x: x > 20), "inside"),
        (lambda x: UNSTABLE, "nowhere"),
    ],
)
def test_every_other_outcome_is_said(objective, outcome):
    found = minimum(objective, POSITIVE)
    assert (found.outcome, found.missing) == (outcome, UNSTABLE if outcome in ("cut", "nowhere") else None)


@pytest.mark.parametrize(
    ("domain", "place"), [(POSITIVE, 0.007), (POSITIVE, 42), (AROUND_ZERO, -2.3), (AROUND_ZERO, 0.2)]
)
def test_a_threshold_is_bracketed_from_either_side(domain, place):
    inside, outside = threshold(lambda x: x < place, domain)
    rungs = np.diff(domain.ladder)[np.searchsorted(domain.ladder, place) - 1]
    assert inside < place <= outside < inside + 2 * rungs / 2**domain.halvings


def test_a_condition_that_never_changes_or_cannot_be_told_has_no_bracket():
    np.testing.assert_equal(threshold(lambda x: True, POSITIVE), (1e3, math.nan))
    np.testing.assert_equal(threshold(lambda x: False, POSITIVE), (math.nan, 1e-3))
    np.testing.assert_equal(threshold(lambda x: True if x < 2 else None, POSITIVE), (1, math.nan))

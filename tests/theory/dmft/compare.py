"""Run dmft, and hold it against another result in standard errors."""

import re

import numpy as np

from learndyn.engine.curves import Status
from learndyn.model.variables import OBSERVABLES
from learndyn.simulation.batch.fixed_set import Descent
from learndyn.simulation.online.weights import Weights
from learndyn.theory.dmft import ENGINES
from tests.points import compute, point

DMFT, COMMITTEE_DMFT = ENGINES
INF = float("inf")

# Most tests make some tens of comparisons, with uncertainties from as few as 8 replicas or seeds.
LIMIT = 4.5


def batch(rule, **parameters):
    return point("batch", rule, **{"reduction": "sum", **parameters})


def online(rule, **parameters):
    return point("online", rule, **parameters)


def solve(one, times, *outputs, **wanted):
    return compute(DMFT, one, times, outputs=frozenset(outputs), **wanted)


def scores(ours, values, errors=None):
    """(dmft − other)/combined error for each name in `values`. Both must be missing at the same places."""
    assert (ours.status == Status.OK).all(), ours.reasons
    result = {}
    for name, value in values.items():
        assert (np.isnan(ours[name][0]) == np.isnan(value)).all(), name
        error = np.hypot(ours[f"{name}_uncertainty"][0], errors[name] if errors else 0) + 1e-9
        result[name] = ((ours[name][0] - value) / error)[~np.isnan(ours[name][0])]
    return result


def assert_small(z):
    assert {name: values for name, values in z.items() if not (np.abs(values) < LIMIT).all()} == {}


def assert_agree(ours, other, names):
    """Two solutions agree within their uncertainties."""
    values, errors = ({name: other[name + end][0] for name in names} for end in ("", "_uncertainty"))
    assert_small(scores(ours, values, errors))


def read_row(names, row):
    """Values and standard errors by name, from text such as "0.2285(4) - 1.0850(20)". A dash skips a name."""
    values, errors = {}, {}
    for name, entry in zip(names, row.split(), strict=False):
        if entry != "-":
            parts = re.fullmatch(r"(\d+\.(\d+))\((\d+)\)", entry)
            values[name], errors[name] = float(parts[1]), int(parts[3]) / 10 ** len(parts[2])
    return values, errors


def exact_scores(engine, one, times, names=OBSERVABLES, outputs=()):
    exact = compute(engine, one, times, outputs=frozenset(outputs))
    return scores(solve(one, times, *outputs), {name: exact[name][0] for name in names})


def simulated(one, times, N, seeds, names=OBSERVABLES, outputs=()):
    """The means over seeds, and their standard errors."""
    engine = Weights() if one.mode == "online" else Descent()
    runs = [compute(engine, one._replace(N=N, seed=seed), times, outputs=frozenset(outputs)) for seed in range(seeds)]
    stacks = {name: np.array([run[name][0] for run in runs]) for name in names}
    errors = {name: stack.std(axis=0, ddof=1) / np.sqrt(seeds) for name, stack in stacks.items()}
    return {name: stack.mean(axis=0) for name, stack in stacks.items()}, errors

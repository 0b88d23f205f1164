"""What spectra, clusters, data and momentum cost in the batch simulators, beside white inputs without momentum."""

import dataclasses
from unittest import mock

import numpy as np

from benchmarks.row import Row, race
from learndyn.simulation.batch.eigenmodes import Eigenmodes
from learndyn.simulation.batch.fixed_set import Descent
from learndyn.simulation.batch.fresh_batch import FreshBatch
from learndyn.simulation.batch.learner import Learner
from tests import structured
from tests.points import compute, point

TIMES = np.arange(1, 41) / 4
CLUSTERS = {"labels": "clusters", "separation": 1.2, "class_fraction": 0.3}
INPUTS = {"spectrum": structured.POWER_LAW, "clusters": CLUSTERS, "both": structured.POWER_LAW | CLUSTERS}


def _work(engine, rule, count, parameters):
    base = point("batch", rule, **{"N": 500, "alpha": 2, "reduction": "mean"} | parameters)
    points = [base._replace(weight_decay=decay) for decay in np.geomspace(0.01, 1, count)]
    return lambda: compute(engine, points, TIMES)


def _timed(engine, rule, count, variants, **common):
    """The seconds of the plain case and of each variant, for `count` values of λ."""
    (plain, _), *results = race(5, *(_work(engine, rule, count, common | v) for v in ({}, *variants.values())))
    assert not any(curves.status.any() for _, curves in results)
    return plain, {name: seconds for name, (seconds, _) in zip(variants, results, strict=True)}


def _ratios(plain, seconds):
    return ", ".join(f"{name} {value / plain:.2f}×" for name, value in seconds.items())


def _row(work, timed, baseline="white inputs", least_ratio=1 / 1.5):
    """The slowest variant, with the ratios of all in the note."""
    plain, seconds = timed
    note = f"time over the baseline's: {_ratios(plain, seconds)}"
    return Row(work, max(seconds.values()), plain, baseline, least_ratio, note=note)


def steps():
    variants = INPUTS | {"heavy ball": {"momentum": 0.9}, "Nesterov": {"momentum": 0.9, "momentum_kind": "nesterov"}}
    timed = _timed(Descent(), "logistic", 16, variants, step=0.05)
    return _row("`descent`, step 0.05, N = 500, α = 2, 16 λ, to t = 10, structured or with momentum", timed)


def mini_batches():
    timed = _timed(Descent(), "logistic", 16, INPUTS, step=0.05, batch_fraction=0.2, temperature=0.1)
    return _row("The same in mini-batches at T = 0.1, structured", timed)


def _flow(work, count, **common):
    """A flow's steps follow its fastest rate, which this spectrum raises elevenfold. The target is for each of them."""

    def evaluations(variant):
        with mock.patch.object(Learner, "force_term", autospec=True, side_effect=Learner.force_term) as force:
            _work(Descent(), "logistic", count, common | variant)()
        return force.call_count

    variants = INPUTS | {"momentum": {"momentum_time": 1}}
    plain, seconds = _timed(Descent(), "logistic", count, variants, **common)
    each = {name: seconds[name] / evaluations(variant) for name, variant in variants.items()}
    row = _row(f"{work}, for each evaluation of the force", (plain / evaluations({}), each))
    return dataclasses.replace(row, note=f"{row.note}; for the whole run: {_ratios(plain, seconds)}")


def flow():
    return _flow("The same as a flow", 16)


def hot_flow():
    return _flow("The same as a flow at T = 0.1, 4 λ", 4, temperature=0.1)


def eigenmodes():
    timed = _timed(Eigenmodes(), "adaline", 16, INPUTS, temperature=0.1)
    return _row("`eigenmodes`, N = 500, α = 2, T = 0.1, 16 λ, 40 times, structured", timed)


def eigenmodes_with_momentum():
    variants = {"flow": {"momentum_time": 1}, "steps": {"momentum": 0.9, "step": 0.05}}
    timed = _timed(Eigenmodes(), "adaline", 16, variants, temperature=0.1)
    return _row("The same with momentum", timed, "without momentum", least_ratio=None)


def fresh_samples():
    timed = _timed(FreshBatch(), "logistic", 2, INPUTS | {"momentum": {"momentum": 0.9}}, alpha=np.inf, step=0.05)
    return _row("`fresh_batch`, step 0.05, N = 500, 2 λ, to t = 10, structured or with momentum", timed)


def data():
    X, y = structured.digits()
    timed = _timed(Descent(), "logistic", 16, {"digits": structured.data(X, y)}, N=61, alpha=10, step=0.05)
    return _row("`descent` on the digits, N = 61, α = 10, tested on the other 1187 rows at 40 times", timed)


ROWS = [steps, mini_batches, flow, hot_flow, eigenmodes, eigenmodes_with_momentum, fresh_samples, data]

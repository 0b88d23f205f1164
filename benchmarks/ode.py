"""The solver `ode`: a user's schedule, rule or teacher beside the built-in one, and a long spectrum."""

import functools
import math

import numpy as np

from benchmarks.row import Row, best_of, race
from learndyn.model.spectra import power_law
from learndyn.theory import binning
from learndyn.theory.ode import schedule
from tests.theory.ode import functions as own
from tests.theory.ode.solving import Solution

TIMES = np.linspace(0.5, 10, 20).tolist()
ADALINE = {"rule": "adaline", "labels": "linear"}


def _solve(**parameters) -> Solution:
    schedule.outline.cache_clear()  # as in a sweep over a schedule's keyword
    solution = Solution("online", times=TIMES, eta=0.5, **parameters)
    assert not any(solution.status)
    return solution


def _beside(work: str, name: str, factor: float | None, baseline: dict, **changes) -> Row:
    (ours, _), (theirs, _) = race(5, lambda: _solve(**baseline | changes), lambda: _solve(**baseline))
    return Row(f"`ode`, {work}", ours, theirs, name, factor and 1 / factor, note=f"{ours / theirs:.1f} times the cost")


def phase_retrieval() -> Row:
    starts = [math.acos(overlap) / math.pi for overlap in (1e-4, 1e-3, 1e-2, 1e-1)]
    given = {"times": np.linspace(1, 50, 50), "labels": own.square, "eta": 0.05}
    ours, _ = best_of(3, lambda: [Solution("online", own.retrieval, init_error=E, **given) for E in starts])
    return Row("`ode`, phase retrieval from 4 overlaps, 50 times up to t = 50", ours, most_seconds=2)


def million_modes(mode: str, rule: str, **parameters) -> Row:
    spectrum = {"spectrum": "power_law", "modes": 10**6, "spectrum_exponent": 1.5, "teacher_exponent": 1.75}

    def solve() -> Solution:
        power_law.cache_clear()
        binning._binned.cache_clear()
        return Solution(mode, rule, np.geomspace(1e-6, 1e6, 49), **spectrum, **parameters)

    ours, solution = best_of(3, solve)
    assert not any(solution.status)
    note = f"binning included; gen_error ± {solution['gen_error_uncertainty'].max():.0e} at worst"
    return Row(f"`ode`, {mode} `{rule}`, 10⁶ modes, 49 times up to t = 10⁶", ours, most_seconds=3, note=note)


_HUBER, _PERCEPTRON = {"rule": own.huber, "labels": "linear"}, {"rule": "perceptron"}
ROWS = [
    *(
        functools.partial(_beside, work, name, factor, baseline, **changes)
        for work, name, factor, baseline, changes in [
            ("a cosine schedule with warm-up", "a constant rate", 3, ADALINE, {"schedule": own.cosine}),
            ("a schedule with two jumps", "a constant rate", 3, ADALINE, {"schedule": own.stairs}),
            ("a rule that asks for `time`", "`adaline`", 10, ADALINE, {"rule": own.fading_adaline}),
            ("a user's sign teacher", "`labels: sign`", 1.5, _PERCEPTRON, {"labels": own.own_sign}),
            ("a teacher with three jumps", "`labels: sign`", None, _PERCEPTRON, {"labels": own.wedge}),
            ("Adaline with a user's linear teacher", "`labels: linear`", 1.5, ADALINE, {"labels": own.own_linear}),
            ("Huber with a user's linear teacher", "`labels: linear`", 1.5, _HUBER, {"labels": own.own_linear}),
            ("Huber with a tanh teacher", "`labels: linear`", None, _HUBER, {"labels": own.soft}),
        ]
    ),
    phase_retrieval,
    functools.partial(million_modes, "online", "logistic"),
    functools.partial(million_modes, "online", "perceptron"),
    functools.partial(million_modes, "batch", "adaline", labels="linear"),
]

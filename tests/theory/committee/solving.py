"""Solve one committee machine: by default erf units, K = M = 2, the square loss, eta = 1 and an overlap of 0.2."""

import math

import numpy as np

from learndyn.engine.curves import Request
from learndyn.theory.solvers import choose_solver
from tests.points import compute, point

INF = math.inf


def committee(mode="online", rule="adaline", overlap=0.2, **parameters):
    defaults = {"network": "committee", "hidden": 2, "teacher_hidden": 2, "labels": "linear", "init_norm": 0.5}
    return point(mode, rule, **defaults | {"init_error": math.acos(overlap) / math.pi} | parameters)


class Solution:
    """Indexed by a variable's name, it gives that variable against time."""

    def __init__(self, times, **parameters):
        p, times = committee(**parameters), tuple(np.atleast_1d(times).tolist())
        engine = choose_solver(p, Request(times))
        assert engine.name == "committee_ode"
        self._curves = compute(engine, p, times, outputs=frozenset({"overlaps"}), units=p.units)
        self.status = self._curves.status[0].tolist()
        self.reasons = [self._curves.reasons[code] for code in self._curves.reason[0]]

    def __getitem__(self, name):
        return self._curves[name][0]

    def error(self, name):
        return np.nan_to_num(self[f"{name}_uncertainty"])

    def assert_near(self, name, expected, error=0.0, precision=0.02):
        """To within 4 standard errors of both, which must be small enough to mean something."""
        both = np.hypot(self.error(name), error)
        assert (both < precision * np.fmax(np.abs(expected), 0.3)).all(), name
        np.testing.assert_array_less(abs(self[name] - expected), 4 * both + 1e-7, name)

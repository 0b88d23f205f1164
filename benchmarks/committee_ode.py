"""The solver `committee_ode`: its closed forms, and what sampling costs beside them."""

import numpy as np
from scipy.integrate import solve_ivp

from benchmarks.row import Row, best_of
from learndyn.theory.committee.flow import Flow
from learndyn.theory.committee.symmetry import Coordinates, Symmetry
from tests.theory.committee.solving import Solution, committee

TIMES = np.linspace(10, 200, 20)
FOUR = {"hidden": 4, "teacher_hidden": 4, "eta": 0.5}


def closed_forms() -> Row:
    ours, found = best_of(7, lambda: Solution(TIMES, **FOUR))
    point = committee(**FOUR)
    flow = Flow(point, Coordinates(point, Symmetry.NONE))
    plain = solve_ivp(flow, (0, TIMES[-1]), flow.start, "DOP853", TIMES, rtol=1e-12, atol=1e-14)
    error = abs(found["R_matrix"] - [flow.coordinates.student(y)[0] for y in plain.y.T]).max()
    assert error < 1e-6
    work = "`committee_ode`, erf, K = M = 4, 20 times up to t = 200"
    return Row(work, ours, most_seconds=0.05, note=f"overlaps to {error:.0e}")


def sampled() -> Row:
    ours, found = best_of(2, lambda: Solution(TIMES, activation="relu", **FOUR))
    note = f"loss to {found.error('loss').max():.0e}"
    return Row("`committee_ode`, relu, K = M = 4, 20 times up to t = 200", ours, note=note)


ROWS = [closed_forms, sampled]

"""One point with a spectrum or momentum: its row of results, and their uncertainty from the binning."""

import functools
from collections.abc import Sequence

import numpy as np

from learndyn.engine.curves import BLOWN_UP, Curves, Request
from learndyn.model.clock import nearest_step
from learndyn.model.inputs import spectrum_of
from learndyn.model.point import Point
from learndyn.model.rates import ScheduleTable
from learndyn.model.schedules import NORMALIZING, OPTIMAL
from learndyn.theory.binning import binned
from learndyn.theory.ode.flow import Flow
from learndyn.theory.ode.mode_trajectory import ModeTrajectory
from learndyn.theory.ode.modes import ModeFlow, ModeMap
from learndyn.theory.ode.refinement import follow
from learndyn.theory.ode.steady import GROWS
from learndyn.theory.ode.students import Students

FEW_MODES = 64  # so many are followed one by one
_PER_DECADE = (4, 6, 12, 24)
# The integration need not be far finer than the binning.
_SLACK = {4: 3000.0, 6: 300.0, 12: 100.0, 24: 30.0}
_AIM = 1e-3  # the relative change from one binning to the next at which no finer one is tried
_MOST_NODES = 400


def has_modes(point: Point) -> bool:
    """Whether R, P and θ alone do not close the equations."""
    return point.has_spectrum or point.has_momentum


def refusal(point: Point, request: Request) -> str | None:
    """What the modes' equations leave out."""
    if point.schedule in (NORMALIZING, OPTIMAL):
        return f"the {point.schedule} schedule is derived for a flat spectrum without momentum; use another schedule"
    if point.has_momentum and point.constraint != "none":
        return "ode does not cover a constraint together with momentum; remove one of them"
    if point.averaging_time:
        return "ode does not cover averaging_time with a spectrum or momentum; set it to 0"
    if "two_time" in request.outputs:
        return "ode does not cover the output two_time with a spectrum or momentum; remove it from outputs"
    return None


def _follow(point: Point, times: Sequence[float], table: ScheduleTable | None, per_decade: int) -> ModeTrajectory:
    nodes, slack = binned(point, per_decade, exact_top=True), _SLACK.get(per_decade, 1.0)

    def integrate(flow: Flow) -> ModeTrajectory:
        is_stepped = point.mode == "batch" and point.step
        return ModeTrajectory(ModeMap(flow, nodes, table) if is_stepped else ModeFlow(flow, nodes), times, slack)

    return follow(point, integrate)


def trajectories(
    point: Point, times: Sequence[float], table: ScheduleTable | None = None
) -> tuple[ModeTrajectory, ModeTrajectory]:
    """The trajectory on the finest binning that was needed, and on the one before. Without binning they are one."""
    solved = functools.partial(_follow, point, times, table)
    if point.mode_count <= FEW_MODES or np.ptp(spectrum_of(point).variances) == 0:
        return (exact := solved(FEW_MODES)), exact
    coarse = fine = solved(_PER_DECADE[0])
    for per_decade in _PER_DECADE[1:]:
        coarse, fine = fine, solved(per_decade)
        count = min(len(coarse.students), len(fine.students))
        ours, theirs = fine.students[:count], coarse.students[:count]
        norm, P = np.hypot(*ours.T[:2]), ours[:, 1]
        allowed = _AIM * np.column_stack([norm, P + 1e-6 * norm, norm + abs(ours[:, 2])])
        if (abs(ours - theirs) <= allowed).all() or 2 * len(fine.modes.nodes.noise.weights) > _MOST_NODES:
            break
    return fine, coarse


def _students(path: ModeTrajectory) -> Students:
    return Students(*np.vstack([path.students.T, np.zeros(len(path.students))]))


def solve_modes(point: Point, curves: Curves, row: int, table: ScheduleTable | None) -> None:
    request = curves.request
    fine, coarse = trajectories(point, request.times, table)
    if step := fine.modes.step:
        steps = [nearest_step(time, step) * step for time in request.finite_times]
        curves.put(row, {"time_reached": steps + [np.inf] * request.wants_steady_state})
    count, common = len(fine.students), min(len(fine.students), len(coarse.students))
    curves.flag(row, fine.status, fine.reason, slice(count, None))
    if fine.reason == BLOWN_UP and request.wants_steady_state:
        curves.flag(row, fine.status, GROWS, -1)
    values = _students(fine).observables(point)
    curves.put(row, values, slice(0, count))
    if "fields" in request.outputs:
        curves.put(row, {"field_density": _students(fine).field_density(point, request)}, slice(0, count))
    if coarse is not fine:
        rough = _students(coarse).observables(point)
        for name, value in values.items():
            error = abs(value[:common] - rough[name][:common]) + fine.tolerance * abs(value[:common])
            curves.put(row, {f"{name}_uncertainty": error}, slice(0, common))

"""One point, from its start to its row of results.

Exact equations are integrated twice, at two tolerances. Sampled ones are integrated for several scramblings of the
Sobol points. Either way, runs that part have found a place where an error grows, as it does on a plateau.
"""

from typing import Any, NamedTuple

import numpy as np

from learndyn.engine.curves import Curves, Request, Status
from learndyn.model import committee_measures
from learndyn.model.clock import nearest_step
from learndyn.model.point import Point
from learndyn.theory.committee.averages import is_sampled, seconds
from learndyn.theory.committee.flow import Flow
from learndyn.theory.committee.symmetry import Coordinates, Symmetry
from learndyn.theory.committee.trajectory import ROUNDING, Trajectory, follow

WORK_LIMIT = 60.0  # estimated seconds for one point
SCRAMBLINGS = 8
FIRST_COUNT, _LAST_COUNT = 2**12, 2**18  # Sobol points
_WATCHED = 48  # further times, at which the runs are compared
_LATE = 1e25  # a time at which every schedule with a steady state has become constant
_PARTED = 0.1  # a scatter of the overlaps, relative to their size

SENSITIVE = "on a plateau, rounding errors have grown enough to matter; see the uncertainties"
SAMPLING = (
    "sampling error would decide when or how the student leaves a plateau; raise init_overlap, or ask for earlier times"
)
LOOSE = "committee_ode did not reach the tolerance within its work limit; see the uncertainties"
SLOW = "the student nears its steady state only as a power of the time; see the uncertainties"
HELD = (
    "this steady state is unstable, and only the start's exact symmetry holds it: a simulation leaves it. "
    "If init_overlap or init_norm is 0, raise it"
)
MAYBE_HELD = (
    "the start's exact symmetry is kept, so this steady state may be an unstable plateau that a simulation leaves; "
    "set init_overlap above 0 to see"
)
TOO_FAST = "eta is above the largest stable rate: the student cannot rest on the teacher, so its loss stays above 0"

Values = dict[str, np.ndarray]


class _Estimate(NamedTuple):
    """Values at the first few times of the request. `status` and `reason` hold for the other times."""

    values: Values
    uncertainties: Values
    status: Status
    reason: str

    @property
    def size(self) -> int:
        return len(self.values["Q"])


class _Problem:
    def __init__(self, point: Point, request: Request) -> None:
        self.point, self.request, self.coordinates = point, request, Coordinates(point)
        self._times = np.union1d(request.finite_times, even := np.linspace(0, request.horizon, _WATCHED))
        self.watched = np.searchsorted(self._times, even)
        self._asked = np.r_[
            np.searchsorted(self._times, request.finite_times), [len(self._times)] * request.wants_steady_state
        ].astype(int)

    def follow(self, flow: Flow, budget: float, looseness: float = 1.0) -> Trajectory:
        """With the steady state, if it is wanted and found, as the last of the `states`."""
        path = follow(flow, self._times.tolist(), self.request.wants_steady_state, budget, looseness)
        if self.request.wants_steady_state and path.steady is not None:
            path.states.append(path.steady)
        return path

    def scatter(self, paths: list[Trajectory]) -> np.ndarray:
        """That of the coordinates, relative to their size, at each time that all the runs have reached."""
        states = np.array([path.states[: min(len(path.states) for path in paths)] for path in paths])
        return states.std(axis=0, ddof=1).max(axis=1) / np.maximum(abs(states).max(axis=(0, 2)), 1e-3)

    def at_asked(self, items: Any) -> list[Any]:
        """Of items for the first few times, those for the times of the request."""
        return [items[i] for i in self._asked if i < len(items)]

    def measure(self, states: list[np.ndarray], scrambling: int = 0) -> Values:
        (K, M), students = self.point.units, [self.coordinates.student(y) for y in states]
        R, P, a = (
            np.reshape([one[i] for one in students], (-1, *shape)) for i, shape in enumerate(((K, M), (K, K), (K,)))
        )
        return committee_measures.measure(self.point, R, P, a, "overlaps" in self.request.outputs, scrambling)

    def shortfall(self, path: Trajectory, values: Values) -> Values:
        """What the steady state may still lack, and 0 at the finite times."""
        found = {name: np.zeros(value.shape) for name, value in values.items()}
        if path.earlier is not None and self.request.wants_steady_state and len(values["Q"]) == len(self._asked):
            for name, value in self.measure([path.earlier]).items():
                found[name][-1] = abs(value[0] - values[name][-1])
        return found


def _first(is_true: np.ndarray) -> int:
    """The position of the first true value, or else the length."""
    return int(np.argmax(np.r_[is_true, True]))


def _may_linger(problem: _Problem, path: Trajectory) -> bool:
    """Whether the student may have come near to a fixed point or a symmetry, where errors can grow."""
    states = np.array(path.states)
    asymmetries = abs(states[:, problem.coordinates.is_asymmetry])
    is_slow = (abs(np.diff(states[problem.watched[problem.watched < len(states)]], axis=0)).max(axis=1) < 1e-4).any()
    return bool(is_slow or problem.request.wants_steady_state or asymmetries.shape[1] > 1 or (asymmetries < 1e-3).any())


def _exact(problem: _Problem, curves: Curves, row: int) -> _Estimate:
    point, coordinates = problem.point, problem.coordinates
    path = problem.follow(Flow(point, coordinates), WORK_LIMIT / 2)
    rough = problem.follow(Flow(point, coordinates), WORK_LIMIT / 2, 30.0) if _may_linger(problem, path) else path
    scatter, states, status, reason = problem.scatter([path, rough]), path.states, path.status, path.reason
    if (scatter > _PARTED).any() and status != Status.DIVERGED:
        states, status, reason = states[: _first(scatter > _PARTED)], Status.UNSUPPORTED, ROUNDING
    values, errors = problem.measure(problem.at_asked(states)), {}
    size, is_steady = len(values["Q"]), problem.request.wants_steady_state and status == Status.OK
    if scatter[: len(states)].max() > 1e-5 and len(rough.states) >= len(states):
        errors = {
            name: abs(value - values[name])
            for name, value in problem.measure(problem.at_asked(rough.states)[:size]).items()
        }
        curves.flag(row, Status.OK, SENSITIVE, np.flatnonzero(problem.at_asked(scatter[: len(states)] > 1e-5)))
    if is_steady:
        assert path.steady is not None and path.earlier is not None
        if abs(path.steady - path.earlier).max() > 1e-6:
            errors = {
                name: np.hypot(value, errors.get(name, 0.0)) for name, value in problem.shortfall(path, values).items()
            }
            curves.flag(row, Status.OK, SLOW, size - 1)
        caveats = [TOO_FAST] * bool(values["loss"][-1] > 1e-9 and _is_too_fast(point))
        if caveats := caveats + [HELD] * _is_held(problem, path.steady):
            curves.flag(row, Status.OK, "; ".join(caveats), size - 1)
    return _Estimate(values, errors, status, reason)


def _is_held(problem: _Problem, y: np.ndarray) -> bool:
    """Whether a steady state is unstable once its symmetry is broken: in every way, if that is quick to try."""
    point, (K, M) = problem.point, problem.point.units
    is_quick = K * (2 * M + K) * seconds(point, 0, K * K) < 0.3
    flow = Flow(point, Coordinates(point, Symmetry.NONE if is_quick else Symmetry.LEANING))
    return flow.is_unstable(_LATE, flow.coordinates.of_student(*problem.coordinates.student(y)))


def _is_too_fast(point: Point) -> bool:
    """Whether a copy of the teacher would be a steady state without loss, but an unstable one."""
    K, M = point.units
    R, P, a = np.eye(K, M), np.zeros((K, K)), np.full(K, point.teacher_head)
    if point.init_head != point.teacher_head or committee_measures.measure(point, [R], [P], [a])["loss"][0] > 1e-10:
        return False
    flow = Flow(point, Coordinates(point, Symmetry.LEANING))
    perfect = flow.coordinates.of_student(R, P, a)
    return bool(abs(flow(_LATE, perfect)).max() < 1e-9) and flow.is_unstable(_LATE, perfect)


def _scrambled(problem: _Problem, count: int, budget: float) -> tuple[_Estimate, float]:
    """The mean over the scramblings with its standard error, and the work that they took."""
    paths, work = [], 0.0
    for scrambling in range(SCRAMBLINGS):
        flow = Flow(problem.point, problem.coordinates, count, scrambling)
        paths.append(problem.follow(flow, budget / SCRAMBLINGS))
        work += flow.work
    scatter, shortest = problem.scatter(paths), min(paths, key=lambda path: len(path.states))
    reached, status, reason = _first(scatter > _PARTED), shortest.status, shortest.reason
    if all(path.status == Status.DIVERGED for path in paths):  # runs part as they blow up, and that is no plateau
        reached = len(scatter)
    elif reached < len(scatter) or status == Status.DIVERGED:
        status, reason = Status.UNSUPPORTED, SAMPLING
    runs = [
        problem.measure(problem.at_asked(path.states[:reached]), scrambling) for scrambling, path in enumerate(paths)
    ]
    shortfall, values, errors = problem.shortfall(paths[0], runs[0]), {}, {}
    for name in runs[0]:
        samples = np.array([run[name] for run in runs])
        values[name] = samples.mean(axis=0)
        errors[name] = np.hypot(samples.std(axis=0, ddof=1) / np.sqrt(SCRAMBLINGS), shortfall[name])
    return _Estimate(values, errors, status, reason), work


def _in_tolerances(point: Point, estimate: _Estimate) -> np.ndarray:
    """The largest uncertainty at each time. That of a variable above 1 counts relative to its value."""
    values, errors = estimate.values, estimate.uncertainties
    names = values.keys() & {"gen_error", "loss", "Q", "head"}
    return np.max([errors[name] / np.fmax(abs(values[name]), 1) for name in names], axis=0) / point.tolerance


def _sampled(problem: _Problem, curves: Curves, row: int) -> _Estimate:
    """Take four times as many points until the tolerance is met. Their bias, of order 1/count, shows in the change."""
    point, count = problem.point, FIRST_COUNT // 4
    (best, work), left, worst = _scrambled(problem, count, WORK_LIMIT / 4), WORK_LIMIT, np.inf
    while count < _LAST_COUNT:
        count, left = 4 * count, left - work
        finer, work = _scrambled(problem, count, left)
        if finer.size < best.size and count > FIRST_COUNT and finer.reason != SAMPLING:
            break
        shared = slice(min(best.size, finer.size))
        for name, error in finer.uncertainties.items():
            error[shared] = np.hypot(error[shared], (finer.values[name][shared] - best.values[name][shared]) / 3)
        best, before, worst = (
            finer,
            worst if finer.size == best.size else np.inf,
            _in_tolerances(point, finer).max(initial=0.0),
        )
        may_reach_further = best.reason == SAMPLING and count < _LAST_COUNT // 4
        if 5 * work > left or not (may_reach_further or 1 < worst <= 0.8 * before):
            break
    curves.flag(row, Status.OK, LOOSE, np.flatnonzero(_in_tolerances(point, best) > 1))
    is_held = not problem.coordinates.leaning and Coordinates(point, Symmetry.LEANING).is_asymmetry.any()
    if is_held and problem.request.wants_steady_state:
        curves.flag(row, Status.OK, MAYBE_HELD, -1)
    return best


def solve(point: Point, curves: Curves, row: int) -> None:
    """Fill one row."""
    request = curves.request
    estimate = (_sampled if is_sampled(point) else _exact)(_Problem(point, request), curves, row)
    errors = {f"{name}_uncertainty": error for name, error in estimate.uncertainties.items()}
    curves.put(row, estimate.values | errors, slice(estimate.size))
    curves.flag(row, estimate.status, estimate.reason, slice(estimate.size, None))
    if point.step:
        reached = [nearest_step(time, point.step) * point.step for time in request.finite_times]
        curves.put(row, {"time_reached": reached + [np.inf] * request.wants_steady_state})

"""The solution at finite times: choose steps and samples, and refine them until the tolerance is met."""

import math
from dataclasses import dataclass, replace

import numpy as np

from learndyn.model.clock import nearest_step
from learndyn.model.curves import BLOWN_UP, Request, Status
from learndyn.model.force import Force
from learndyn.model.point import Point
from learndyn.theory.dmft import work
from learndyn.theory.dmft.estimate import LEVELS, Estimate, combine, replica
from learndyn.theory.dmft.grid import Grid, descent_grid, flow_grid
from learndyn.theory.dmft.run import Record
from learndyn.theory.dmft.survey import Survey, ranks, survey

BEYOND_REACH = (
    "beyond the reach of dmft, which would need too many steps or samples. "
    "Ask for earlier or fewer times, a smaller eta or a smaller alpha; for a very large alpha, use alpha: inf"
)
LOOSE = (
    f"dmft did not reach the tolerance within its work limit (about {work.WORK_LIMIT:.0f} s a point); "
    "the uncertainties say how far it got"
)
_MOST_ROUNDS = 6


@dataclass
class Solution:
    """Values for the first `count` times. The others have `status` and `reason`; `loose` marks a missed tolerance."""

    count: int
    status: Status
    reason: str
    values: Record
    uncertainties: Record
    loose: np.ndarray
    seconds: float = 0.0


@dataclass(frozen=True)
class _Plan:
    grid: Grid
    load: work.Load
    fineness: float
    size: int
    replicas: int


def aim(point: Point) -> str:
    """The observable that the tolerance refers to."""
    return "gen_error" if point.has_teacher else "train_error"


class _Solver:
    """The times of `request` shrink to those within reach."""

    def __init__(self, point: Point, force: Force, request: Request, pace: np.ndarray, budget: float) -> None:
        self.point, self.force, self.request, self.pace, self.budget = point, force, request, pace, budget
        self.spent = 0.0

    def _grid(self, fineness: float) -> Grid:
        times = np.array(self.request.times)
        if self.point.step:
            return descent_grid(self.point, times)
        return flow_grid(self.point, times, self.pace, fineness, thin=not self.request.outputs)

    def _loads(self, grid: Grid) -> list[work.Load]:
        """The load of a run that ends at each mark."""
        finest = grid if self.point.step else grid.divided(LEVELS[-1])
        rank = ranks(self.point, self.force, finest.nodes[: work.MOST_STEPS + 1])
        last = np.count_nonzero(rank) - 1
        stops = finest.marks if last == len(rank) - 1 else np.minimum(finest.marks, last)
        return [work.Load(k, rank[min(k, last)], finest.nodes[k], i) for i, k in enumerate(stops, 1)]

    def _seconds(self, load: work.Load, size: int) -> float:
        """Of one replica; inf if it cannot be run."""
        if load.steps > work.MOST_STEPS or work.replica_memory(self.request, load, size) > work.MEMORY_LIMIT:
            return math.inf
        return work.replica_seconds(self.point, self.request, load, size)

    def first_plan(self) -> _Plan | None:
        """The cheapest plan for as many of the times as the budget allows."""
        grid = self._grid(1.0)
        plans = [
            _Plan(grid, load, 1.0, work.least_size(self.point, load), work.LEAST_REPLICAS) for load in self._loads(grid)
        ]
        count = sum(plan.replicas * self._seconds(plan.load, plan.size) <= self.budget for plan in plans)
        if count < len(plans):
            last = grid.marks[count - 1] if count else -1
            grid = Grid(grid.nodes[: last + 1], grid.marks[:count], grid.starts[:count])
            times = self.request.times
            kept = count if self.point.step or not count else np.searchsorted(times, grid.nodes[-1] * (1 + 1e-9))
            self.request = replace(self.request, times=times[: max(kept, count)])
        return replace(plans[count - 1], grid=grid) if count else None

    def next_plan(self, plan: _Plan, estimate: Estimate) -> _Plan | None:
        """A plan that should meet the tolerance, or the best that the budget allows. None if that gains little."""
        name, tolerance, left = aim(self.point), self.point.tolerance, self.budget - self.spent
        sampling, step, bias = (np.nanmax(part[name], initial=0) for part in estimate[1:])
        wanted = min(max(math.sqrt(step / (0.4 * tolerance)), 1.4), 4) if step > 0.6 * tolerance else 1.0
        options = []
        for finer in sorted({1.0, math.sqrt(wanted), wanted}):
            grid = self._grid(plan.fineness * finer) if finer > 1 else plan.grid
            load = plan.load
            if finer > 1:  # a basis that has saturated grows little with more steps
                steps = grid.steps * LEVELS[-1]
                saturated = load.rank < 64 and load.rank < 0.8 * load.steps
                rank = load.rank + 4 if saturated else math.ceil(load.rank * (steps + 1) / (load.steps + 1))
                load = work.Load(steps, rank, load.horizon, len(grid.marks))
            least = max(plan.size, work.least_size(self.point, load))
            for size in (least << doublings for doublings in range(8)):
                each, kept = self._seconds(load, size), plan.replicas * (finer == 1 and size == plan.size)
                for count in (8, 12, 16, 24, 32, 48, 64, 128):
                    if count > kept and (count - kept) * each <= left:
                        noise = sampling * math.sqrt((plan.replicas - 3) * plan.size / ((count - 3) * size))
                        error = math.hypot(noise, step / finer**2, bias * plan.size / size)
                        new = _Plan(grid, load, plan.fineness * finer, size, count)
                        options.append((max(error, 0.85 * tolerance), (count - kept) * each, new))
        error, _, best = min(options, key=lambda option: option[:2], default=(math.inf, 0.0, None))
        return best if error <= max(0.7 * math.hypot(sampling, step, bias), tolerance) else None

    def refine(self, plan: _Plan) -> Estimate:
        replicas: list[Record] = []
        for _ in range(_MOST_ROUNDS):
            for number in range(len(replicas), plan.replicas):
                replicas.append(replica(self.point, self.force, self.request, plan.grid, plan.size, number))
                self.spent += self._seconds(plan.load, plan.size)
            estimate = combine(self.point, replicas, plan.size)
            if not (estimate.uncertainty(aim(self.point)) > self.point.tolerance).any():
                break
            following = self.next_plan(plan, estimate)
            if following is None:
                break
            if following.grid is not plan.grid or following.size != plan.size:
                replicas = []
            plan = following
        return estimate


def solve(
    point: Point, force: Force, request: Request, budget: float = work.WORK_LIMIT, rough: Survey | None = None
) -> Solution:
    """Solve at the request's times, which are finite. `rough` is a survey of the point, if there is one already."""
    times, status, reason = np.array(request.times), Status.UNSUPPORTED, BEYOND_REACH
    pace = np.array([0.0, 1.0])
    if point.step:  # one time past the limit stays, since the weights may blow up before it
        within = sum(
            t / point.step < work.MOST_STEPS + 1 and nearest_step(t, point.step) <= work.MOST_STEPS for t in times
        )
        times = np.minimum(times[: within + 1], (work.MOST_STEPS + 1) * point.step)
    elif times[-1] > 0:
        rough = rough or survey(point, force, times[times > 0][0], times[-1])
        pace = rough.times
        times = times[times <= pace[-1]]
        if rough.blew_up:
            status, reason = Status.DIVERGED, BLOWN_UP
    solver = _Solver(point, force, replace(request, times=tuple(times)), pace, budget)
    plan = solver.first_plan() if len(times) else None
    if len(solver.request.times) < len(times):
        status, reason = Status.UNSUPPORTED, BEYOND_REACH
    if plan is None:
        return Solution(0, status, reason, {}, {}, np.zeros(0, bool))
    with np.errstate(all="ignore"):  # NaN and overflow, after a blow-up
        estimate = solver.refine(plan)
        uncertainties = {name: estimate.uncertainty(name) for name in estimate.values}
    count = int(np.cumprod(np.isfinite(uncertainties["Q"])).sum())
    if count < len(solver.request.times):
        status, reason = (Status.DIVERGED, BLOWN_UP) if point.step or (rough and rough.blew_up) else (status, reason)
    loose = uncertainties[aim(point)][:count] > point.tolerance
    return Solution(count, status, reason, estimate.values, uncertainties, loose, solver.spent)

"""The solution at finite times: choose steps and samples, and refine them until the tolerance is met."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from learndyn.engine.base import Cost
from learndyn.engine.curves import BLOWN_UP, LARGEST_Q, Request, Status
from learndyn.model.clock import nearest_step
from learndyn.model.force import Force
from learndyn.model.point import Point
from learndyn.theory.dmft import work
from learndyn.theory.dmft.estimate import LEVELS, Estimate, Smaller, combine, is_decided_by_noise, replica
from learndyn.theory.dmft.grid import Grid, descent_grid, flow_grid
from learndyn.theory.dmft.pilot_run import PilotRun, Start, pilot_run, ranks, start_perceptron
from learndyn.theory.dmft.process import hidden_units
from learndyn.theory.dmft.run import Crowded, Record

BEYOND_REACH = (
    "beyond the reach of dmft, which would need too many steps or samples. "
    "Ask for earlier or fewer times, or lower eta or alpha; for a very large set, use alpha: inf"
)
LOOSE = (
    "dmft did not reach the tolerance with the samples and the work that it allows "
    f"(at most about {work.WORK_LIMIT:.0f} s a point); the uncertainties say how far it got"
)
SEEDED = (
    "the student leaves R = 0 only by the sampling noise of dmft, as a finite one would by its own. "
    "Set init_overlap above 0"
)
_MOST_ROUNDS = 6
_REPLICAS = (8, 12, 16, 24, 32, 48, 64, 128)


@dataclass
class Solution:
    """Values for the first `count` times. The later ones have `status` and `reason`; with OK that is a caveat."""

    count: int
    status: Status
    reason: str
    values: Record = field(default_factory=dict)
    uncertainties: Record = field(default_factory=dict)
    seconds: float = 0.0  # nominal
    blow_up_time: float = math.inf  # the time by which the weights have blown up, even if that is beyond reach


@dataclass(frozen=True)
class _Plan:
    grid: Grid
    load: work.Load
    fineness: np.ndarray  # steps for each step of the pilot run
    size: int
    replicas: int


def units(point: Point, values: Record) -> Record:
    """The observables that the tolerance refers to, each with the unit of its uncertainty."""
    error = "gen_error" if point.has_teacher else "train_error"
    result = {error: np.ones(len(values[error]))}
    if work.controls_size(point):
        result |= {
            name: np.fmax(1, np.abs(values[name])) for name in ("R", "Q", "loss", "train_loss") if name in values
        }
        result["Q"] *= 2  # so that it is that of |J|
    return result


class Method:
    """What the solver needs to know of a student. This one is for perceptrons."""

    start: Start = staticmethod(start_perceptron)
    replica = staticmethod(replica)
    combine = staticmethod(combine)
    largest_ratio = 8  # of two sample sizes, between which the bias is taken to go as 1/M
    seeded = SEEDED  # the reason for the times that are `decided_by_noise`

    def decided_by_noise(self, point: Point, replicas: list[Record]) -> np.ndarray:
        """The times from which on the replicas have gone different ways."""
        return is_decided_by_noise(replicas) & bool(point.labels.function)

    def units(self, point: Point, values: Record) -> Record:
        return units(point, values)

    def in_units(self, point: Point, values: Record, errors: Record) -> np.ndarray:
        """The errors (observable, time) that the tolerance refers to. Those of a missing value are 0."""
        return np.nan_to_num([errors[name] / unit for name, unit in self.units(point, values).items()])

    def cost(self, point: Point, request: Request, load: work.Load, size: int, replicas: int) -> Cost:
        """The time of one replica, and the memory of all."""
        memory = work.memory(request, load, size, replicas, point.has_spectrum)
        return Cost(work.replica_seconds(point, request, load, size), memory=memory)


PERCEPTRONS = Method()


class _Solver:
    """The pilot run `rough` sets the pace. Only the uncertainties at the times `judged` must meet the tolerance."""

    def __init__(
        self, method: Method, point: Point, force: Force, request: Request, rough: PilotRun | None, budget: float,
        judged: slice,
    ) -> None:  # fmt: skip
        self.method, self.point, self.force, self.request = method, point, force, request
        self.pace = rough.times if rough else np.array([0.0, 1.0])
        self.breaks = rough.breaks if rough else np.zeros(0)
        self.damping = rough.damping if rough else 0.0
        self.budget, self.judged, self.spent = budget, judged, 0.0
        self.earlier: tuple[int, list[Record]] = 0, []  # the size and the replicas of the last plan that was given up
        self.crowding = 0.0  # the samples that a spectrum has been seen to need for each direction

    def _grid(self, fineness: np.ndarray) -> Grid:
        times = np.array(self.request.times)
        if self.point.step:
            return descent_grid(self.point, times)
        grid = flow_grid(self.point, times, self.pace, fineness, not self.request.has_large_outputs, self.breaks)
        return grid._replace(damping=self.damping)

    def _least_size(self, load: work.Load) -> int:
        return work.least_size(self.point, load, self.crowding)

    def _seconds(self, load: work.Load, size: int, replicas: int = work.LEAST_REPLICAS) -> float:
        """Of one replica; inf if they cannot be run."""
        cost = self.method.cost(self.point, self.request, load, size, replicas)
        return math.inf if load.steps > work.MOST_STEPS or cost.memory > work.MEMORY_LIMIT else cost.seconds

    def first_plan(self, rank: np.ndarray | None) -> _Plan | None:
        """The cheapest plan for as many of the times as the budget allows. The others leave the request."""
        fineness = np.ones(len(self.pace) - 1)
        grid = self._grid(fineness)
        finest = grid if self.point.step else grid.divided(LEVELS[-1])
        if rank is None:
            nodes = finest.nodes[: work.MOST_STEPS + 1]
            rank = ranks(self.point, self.force, nodes, self.method.start, self.damping > 0)[0]
        plan, count = None, 0
        for reports, k in enumerate(finest.marks, 1):
            load = work.Load(int(k), int(rank[min(k, len(rank) - 1)]), finest.nodes[k], reports)
            size = self._least_size(load)
            if work.LEAST_REPLICAS * self._seconds(load, size) > self.budget - self.spent:
                break
            plan, count = _Plan(grid, load, fineness, size, work.LEAST_REPLICAS), reports
        if plan is None or count == len(grid.marks):
            return plan
        nodes, times = grid.nodes[: grid.marks[count - 1] + 1], self.request.times
        grid = grid._replace(nodes=nodes, marks=grid.marks[:count], starts=grid.starts[:count])
        kept = count if self.point.step else np.searchsorted(times, grid.nodes[-1] * (1 + 1e-9), "right")
        self.request = replace(self.request, times=times[:kept])
        return replace(plan, grid=grid)

    def _refined(self, plan: _Plan, factor: float, until: float) -> _Plan:
        """The plan with shorter steps up to a time."""
        if factor == 1:
            return plan
        fineness = plan.fineness * np.where(self.pace[:-1] < until, factor, 1.0)
        grid, (before, rank, horizon, _) = self._grid(fineness), plan.load
        steps = grid.steps * LEVELS[-1]
        K = hidden_units(self.point)
        saturated = rank < K * min(64, 0.8 * before)  # then the basis grows little with more steps
        rank = rank + 4 * K if saturated else math.ceil(rank * (steps + 1) / (before + 1))
        return replace(plan, grid=grid, load=work.Load(steps, rank, horizon, len(grid.marks)), fineness=fineness)

    def next_plan(self, plan: _Plan, estimate: Estimate) -> _Plan | None:
        """A plan that should meet the tolerance, or the best that the budget allows. None if that gains little."""
        tolerance, left = self.point.tolerance, self.budget - self.spent
        parts = np.array([self.method.in_units(self.point, estimate.values, part) for part in estimate[1:]])
        parts = parts[..., self.judged]
        sampling, step, bias = parts.max(axis=2)  # of each observable
        wanted, until = 1.0, 0.0
        if step.max() > 0.6 * tolerance:
            wanted = min(max(math.sqrt(step.max() / (0.4 * tolerance)), 1.4), 4)
            until = np.array(self.request.times[self.judged])[parts[1].max(axis=0) > 0.3 * tolerance][-1]
        options = []
        for factor in sorted({1.0, math.sqrt(wanted), wanted}):
            finer = self._refined(plan, factor, until)
            least = max(plan.size, self._least_size(finer.load))
            for size in (least << doublings for doublings in range(10)):
                kept = plan.replicas * (factor == 1 and size == plan.size)
                for count in (count for count in _REPLICAS if count > kept):
                    seconds = (count - kept) * self._seconds(finer.load, size, count)
                    noise = sampling * math.sqrt((plan.replicas - 3) * plan.size / ((count - 3) * size))
                    error = max(map(math.hypot, noise, step / factor**2, bias * plan.size / size))
                    if seconds <= left:
                        options.append(
                            (max(error, 0.9 * tolerance), seconds, replace(finer, size=size, replicas=count))
                        )
        error, _, best = min(options, key=lambda option: option[:2], default=(math.inf, 0.0, None))
        return best if error <= max(0.7 * max(map(math.hypot, sampling, step, bias)), tolerance) else None

    def _smaller(self, size: int, number: int) -> Smaller | None:
        """A run of the earlier plan that can stand for the one with a quarter of the samples."""
        before, replicas = self.earlier
        for row, samples in ((0, before), (3, before // 4)) if number < len(replicas) else ():
            # A run that blew up, with its longer steps or fewer samples, would take those times from this plan too.
            if 4 <= size // samples <= self.method.largest_ratio and np.isfinite(replicas[number]["R"][row]).all():
                return Smaller({name: rows[row] for name, rows in replicas[number].items()}, size // samples)
        return None

    def _sampled(self, plan: _Plan, replicas: list[Record]) -> _Plan | None:
        """Complete the plan's replicas, and return it. Its samples grow until every load is below 1, if they can."""
        while len(replicas) < plan.replicas:
            number = len(replicas)
            try:
                record = self.method.replica(
                    self.point, self.force, self.request, plan.grid, plan.size, number, self._smaller(plan.size, number)
                )
            except Crowded as crowded:
                self.crowding = 1.01 * crowded.load * plan.size / max(plan.load.rank, 1)
                plan = replace(plan, size=max(self._least_size(plan.load), 2 * plan.size))
                replicas.clear()
                if plan.replicas * self._seconds(plan.load, plan.size, plan.replicas) > self.budget - self.spent:
                    return None
            else:
                replicas.append(record)
                self.spent += self._seconds(plan.load, plan.size)
        return plan

    def refine(self, plan: _Plan) -> tuple[Estimate, np.ndarray] | None:
        """The best estimate, and the times at which sampling noise has decided it.

        None if the spectrum turns out to need more samples than the budget has for this plan.
        """
        method, point = self.method, self.point
        replicas: list[Record] = []
        found = None
        for _ in range(_MOST_ROUNDS):
            sampled = self._sampled(plan, replicas)
            if sampled is None:
                break
            plan = sampled
            estimate = method.combine(point, replicas, plan.size)
            seeded = method.decided_by_noise(point, replicas)
            for part in estimate[1:]:  # no effort is spent on those times
                for errors in part.values():
                    errors[seeded] = 0.0
            found, errors = (estimate, seeded), method.in_units(point, estimate.values, estimate.uncertainties())
            if not (errors[:, self.judged] > self.point.tolerance).any():
                break
            following = self.next_plan(plan, estimate)
            if following is None:
                break
            if following.grid is not plan.grid or following.size != plan.size:
                # The old runs can give the bias only if their steps were fine: a step's error would pass for a bias.
                is_fine = method.in_units(point, estimate.values, estimate.step).max() <= point.tolerance
                self.earlier, replicas = (plan.size, replicas if is_fine else []), []
            plan = following
        return found


def _descent_reach(
    point: Point, force: Force, times: np.ndarray, start: Start
) -> tuple[np.ndarray, list[float], np.ndarray]:
    """The times within the limit on steps, a further one at which to confirm a blow-up, and the rank by step."""
    marks = [nearest_step(min(time, 2 * work.MOST_STEPS * point.step), point.step) for time in times]
    last = min(marks[-1], work.MOST_STEPS)
    rank, blow_up = ranks(point, force, point.step * np.arange(last + 1), start)
    if blow_up:
        last = min(last, 2 * blow_up + 10)
    return times[np.array(marks) <= last], [last * point.step] if blow_up and marks[-1] > last else [], rank


def solve(
    point: Point, force: Force, request: Request, budget: float = work.WORK_LIMIT, rough: PilotRun | None = None,
    for_last: bool = False, method: Method = PERCEPTRONS,
) -> Solution:  # fmt: skip
    """Solve at the request's times, which are finite. `rough` is a pilot run of the point, if there is one already.

    With `for_last`, only the last time must meet the tolerance, and nothing is run if that is beyond reach.
    """
    times, rank = np.array(request.times), None
    further: list[float] = []
    if point.step:
        times, further, rank = _descent_reach(point, force, times, method.start)
    elif times[-1] > 0:
        rough = rough or pilot_run(point, force, times[times > 0][0], times[-1], method.start)
        times = times[(times <= rough.times[-1]) & (times < rough.blow_up_time)]

    solution = Solution(
        0, Status.UNSUPPORTED, BEYOND_REACH, blow_up_time=rough.blow_up_time if rough and not point.step else math.inf
    )
    judged = slice(-1, None) if for_last else slice(None)
    solver = _Solver(method, point, force, replace(request, times=(*times, *further)), rough, budget, judged)
    found, finite = None, np.ones(0, bool)
    while not found and solver.request.times and (plan := solver.first_plan(rank)):
        if for_last and not further and len(solver.request.times) < len(request.times):
            break
        with np.errstate(all="ignore"):  # NaN and overflow, after a blow-up
            found = solver.refine(plan)
            solution.uncertainties = found[0].uncertainties() if found else {}
    if found:
        estimate, seeded = found
        finite = np.logical_and.accumulate(np.isfinite(solution.uncertainties["Q"]))
        solution.count, solution.values = min(int((finite & ~seeded).sum()), len(times)), estimate.values
        solution.seconds = solver.spent
        if seeded.any():
            return replace(solution, reason=method.seeded)
    # A flow is taken to blow up only if the pilot run, whose steps adapt, also grows beyond all measure.
    if not finite.all() and (point.step or (rough and rough.norm[-1] ** 4 > LARGEST_Q)):
        solution.status, solution.reason = Status.DIVERGED, BLOWN_UP
    return solution

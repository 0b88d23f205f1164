"""How far a learning curve lies below its steady state, from two students in one effective process.

The old student has learnt for a time τ when the young one starts. From then on both meet the same examples in the
same order, and the same heat. With E(τ + t) standing for E∞,

    D(t) = E_old − E_young = E∞ − E(t).

Shared noise draws the students together, and the sampling error of D is in proportion to their distance.
Both live in the bases of `process`, which grow by a direction for each of them in a step.
"""

import math
from dataclasses import dataclass

import numpy as np

from learndyn.engine.curves import LARGEST_Q, Request
from learndyn.functions.compiled import NORM, TIME
from learndyn.model.clock import window_steps
from learndyn.model.force import Force
from learndyn.model.measures import measure
from learndyn.model.point import Point
from learndyn.theory.dmft import work
from learndyn.theory.dmft.basis import all_below, appended, padded
from learndyn.theory.dmft.draws import Draws, Hits
from learndyn.theory.dmft.estimate import SLIDING
from learndyn.theory.dmft.pilot_run import pilot_run, ranks
from learndyn.theory.dmft.process import CUTOFF, ONE, ROUNDING, Process, Z, is_stochastic, relaxation
from learndyn.theory.dmft.run import set_errors, stacked
from learndyn.theory.dmft.shape import shape_of

_BLOCK = 8  # steps whose innovations are stored at once
_PILOT = 2**20 + 1  # none of the replicas that give the result

# By the number of step sizes: the weights of the runs in the best estimate, and in one that is off by about its error.
_RICHARDSON = {1: [[1], [1]], 2: [[-1, 2], [-0.75, 1.75]], 3: [[1 / 3, -2, 8 / 3], [0, -1, 2]]}


@dataclass
class _Student:
    R: float
    W: np.ndarray
    bias: float
    weights: np.ndarray

    @property
    def norm(self) -> float:
        return math.sqrt(self.R * self.R + self.W @ self.W)


class Pair(Process):
    """`students` holds the old student, and after `join` the young one too. The rate must not depend on time."""

    def __init__(self, point: Point, force: Force, draws: Draws, steps: int, merged: int = 1) -> None:
        self._streams = [np.random.Generator(np.random.SFC64([0x9A12, draws.replica, lane])) for lane in (0, 1)]
        self._lane = 0
        super().__init__(point, force, draws, steps, merged)
        self._start = self.R, self.W.copy(), self.bias, self.weights
        self.students = [_Student(*self._start)]

    def join(self) -> None:
        """Add a student at the start."""
        self.students.append(_Student(*self._start))
        self._stocked = range(0)

    def _stock_size(self) -> int:
        """With noise only the start takes from this stock, and `_restock` gives the rest."""
        return min(super()._stock_size(), 16)

    def _restock(self, last: int) -> None:
        """Innovations go by step and student, so that runs with different steps follow the same paths."""
        self._stocked = range(self.count, min(self.count + _BLOCK, last + 1))
        shape = len(self._stocked), self._merged, self.draws.independent
        blocks = [
            stream.standard_normal(shape, np.float32).sum(axis=1) for stream in self._streams[: len(self.students)]
        ]
        self.basis.stock(self.draws.shared(np.concatenate(blocks) / np.float32(math.sqrt(self._merged))))

    def _new_gaussian(self, unit: int) -> None:
        if not (self.count and is_stochastic(self.point)):
            return super()._new_gaussian(unit)
        self._gaussian = appended(self._gaussian, self.basis.rank)
        self.basis.adopt_spare(self._lane * len(self._stocked) + self.count - self._stocked.start)
        self._register(1.0)

    def _kicks(self, student: _Student, hits: Hits, gain: float) -> tuple[np.ndarray, np.ndarray]:
        self.force.state[NORM], self.force.state[TIME] = student.norm, self.time
        weights = padded(student.weights, self.basis.width)
        return self.basis.kick(weights, student.bias, self.draws.label, hits, gain, self.force)[1:]

    def _absorb(self, hits: Hits, kicks: np.ndarray, sums: np.ndarray, floor: float) -> np.ndarray:
        if not all_below(kicks, LARGEST_Q):
            raise OverflowError
        return super()._absorb(hits, kicks, sums, floor)

    def step(self, end: float, last: int) -> None:
        """Step to the time `end`. `last` is the count of steps at which students next join, or the run ends."""
        point, alpha, h, old = self.point, self.point.alpha, end - self.time, self.students[0]
        keep, duration, heat = relaxation(point, h)
        gain = point.eta * (duration * point.kappa / (alpha * point.batch_fraction) if point.mode == "batch" else 1)
        hits, floor = self._hits(end), ROUNDING * old.norm
        forces = [self._absorb(hits, *self._kicks(old, hits, gain), floor)]
        for young in self.students[1:]:  # only the difference of the kicks is new to the basis
            (f, its_sums), (g, sums) = (self._kicks(student, hits, gain) for student in (old, young))
            change = self._absorb(hits, g - f, sums - its_sums, max(floor, CUTOFF * math.sqrt(f @ f / self.draws.size)))
            forces.append(change + padded(forces[0], len(change)))

        slot = self._new_coordinate() if heat else None
        for student, own in zip(self.students, forces, strict=True):
            c = padded(own, self.basis.rank)
            student.W = keep * padded(student.W, self._length) + self._move(c)
            if slot is not None:
                student.W[slot] = math.sqrt(heat)
            student.R = keep * student.R + alpha * c[Z]
            student.bias += point.bias_rate * alpha * c[ONE] * h / duration
            if not student.norm**2 + student.bias**2 <= LARGEST_Q:
                raise OverflowError
        self.count, self.time = self.count + 1, end
        if is_stochastic(point) and (self.count == 1 or self.count not in self._stocked):
            self._restock(last)
        for lane, student in enumerate(self.students):
            self._lane = lane
            self.R, self._W[: self._length] = student.R, padded(student.W, self._length)
            self._update_fields()
            student.weights = self.weights


def _averaged(point: Point, times: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The mean of a history over the window that ends at each time: of the iterates, or else by the trapezoid rule."""
    if not point.averaging_time:
        return rows
    if point.step:
        windows = (window_steps(k, point.averaging_time, point.step) for k in range(len(rows)))
        return np.array([rows[k - window : k + 1].mean(axis=0) for k, window in enumerate(windows)])
    from scipy.interpolate import make_interp_spline

    integral, starts = (
        make_interp_spline(times, rows, k=1).antiderivative(),
        np.maximum(times - point.averaging_time, 0),
    )
    return np.vstack([rows[:1], (integral(times) - integral(starts))[1:] / (times - starts)[1:, None]])


def gaps(
    point: Point, force: Force, draws: Draws, error: str, nodes: np.ndarray, parts: int = 1, merged: int = 1
) -> tuple[np.ndarray, np.ndarray, int]:
    """D at the nodes, the students' distance there relative to the old one's length, and the directions taken.

    τ is the last node, and every step is cut into `parts`. Raises OverflowError if the weights blow up.
    """
    times = np.interp(np.arange((len(nodes) - 1) * parts + 1) / parts, np.arange(len(nodes)), nodes)
    steps = len(times) - 1
    pair = Pair(point, force, draws, 3 * steps, merged)
    histories: list[list[tuple[np.ndarray, np.ndarray]]] = [[], []]

    def note() -> None:
        for history, student in zip(histories, pair.students, strict=False):
            history.append((np.concatenate([[student.bias, student.R], student.W]), student.weights))

    clock = np.concatenate([times, times[-1] + times[1:]])
    for k, time in enumerate(clock):
        if k:
            pair.step(time, steps if k <= steps else 2 * steps)
        if k == steps:
            pair.join()
        note()

    errors, states = [], []
    for history, own_times in zip(histories, (clock, times), strict=True):
        state, weights = (
            _averaged(point, own_times, stacked(list(part)))[-len(times) :: parts]
            for part in zip(*history, strict=True)
        )
        bias, R, P = state[:, 0], state[:, 1], np.linalg.norm(state[:, 2:], axis=1)
        if error in ("gen_error", "loss"):
            errors.append(measure(point, R, P, bias)[error])
        else:
            stabilities = (
                np.sign(draws.label) * (pair.basis.vectors(w) + b) for w, b in zip(weights, bias, strict=True)
            )
            both = [set_errors(point, x, norm) for x, norm in zip(stabilities, np.hypot(R, P), strict=True)]
            errors.append(np.array(both)[:, int(error == "test_error")])
        states.append(state)
    distance = np.linalg.norm(states[0] - states[1], axis=1) / (np.linalg.norm(states[0], axis=1) + 1e-300)
    return errors[0] - errors[1], distance, pair.directions


def nodes_of(point: Point, known: np.ndarray, count: int) -> np.ndarray:
    """So many nodes: the known ones, and then more at their last step.

    Descent gets an odd number of steps, so that an orbit of period 2 does not pass for a fixed point.
    """
    count += count % 2 * (point.step > 0)
    return np.append(known, known[-1] + (known[-1] - known[-2]) * np.arange(1, count - len(known) + 1))[:count]


def load(point: Point, nodes: np.ndarray, directions: int, scale: float) -> work.Load:
    """The load of a run with `scale` times the steps of one that took so many directions. Smooth flows take few."""
    steps = 3 * (len(nodes) - 1)
    saturated = not is_stochastic(point) and directions < min(128, 0.6 * steps)
    rank = directions + 8 if saturated else math.ceil(directions * scale)
    return work.Load(math.ceil(steps * scale), rank, 3 * nodes[-1], 1)


def seconds(point: Point, load: work.Load, multiple: int) -> float:
    """The nominal time of a replica with a multiple of the least size; inf if it cannot be run."""
    request, size = Request((load.horizon,)), multiple * work.least_size(point, load)
    if load.steps > work.MOST_STEPS or work.memory(request, load, size, 1) > work.MEMORY_LIMIT:
        return math.inf
    return work.replica_seconds(point, request, load, size)


def pilot(point: Point, force: Force, horizon: float, budget: float) -> tuple[np.ndarray, np.ndarray, int] | None:
    """Nodes up to a horizon, the students' distance at them, and the directions taken. None if that costs too much."""
    if point.step:
        count = max(math.ceil(horizon / point.step), 6) + 1
        if 3 * count > work.MOST_STEPS:
            return None
        nodes = nodes_of(point, point.step * np.arange(2), count)
        rank, blow_up = ranks(point, force, nodes)
        blew_up, directions = blow_up > 0, int(rank[-1])
    else:
        rough = pilot_run(point, force, math.inf, horizon)
        nodes, blew_up = rough.times, rough.blow_up_time < math.inf
        directions = len(nodes) if blew_up else int(ranks(point, force, nodes)[0][-1])
    if blew_up:
        raise OverflowError
    guess = load(point, nodes, 3 * directions if directions > 0.6 * len(nodes) else 2 * directions, 1)
    if nodes[-1] < horizon * (1 - 1e-9) or seconds(point, guess, 1) > budget:
        return None
    draws = Draws(point, _PILOT, work.least_size(point, guess))
    return nodes, *gaps(point, force, draws, "gen_error", nodes)[1:]


def replica(
    point: Point, force: Force, error: str, nodes: np.ndarray, parts: int, size: int, number: int
) -> np.ndarray:
    """Rows over the nodes: D; D by a cruder extrapolation in the step; D from a quarter of the samples; the distance.

    The finest run cuts each step into `parts`. From 4 on, the extrapolation is of third order, as in `estimate`.
    """
    levels = [level for level in (parts // 4, parts // 2, parts) if level]
    weights = np.array(_RICHARDSON[len(levels)])
    rows = []
    for draws in (Draws(point, number, size // 4), Draws(point, number, size)):
        runs = [gaps(point, force, draws, error, nodes, level, parts // level) for level in levels]
        rows.append(weights @ [run[0] for run in runs])
    (small, _), (best, cruder) = rows
    if point.mode == "batch" and shape_of(point).jumps:
        cruder = best + SLIDING * (cruder - best)
    return np.array([best, cruder, small, runs[-1][1]])

"""Values and their uncertainties from independent replicas.

A replica runs with steps h, h/2 and h/4 on shared random numbers. The error of a run is O(h), so

    A3 = [8 A(h/4) − 6 A(h/2) + A(h)]/3      has error O(h³),      A2 = 2 A(h/4) − A(h/2)      has O(h²).

We report A3. Its uncertainty adds three parts in quadrature: the standard error over the replicas; A3 − A2
for the step; and, for the O(1/M) bias of a finite sample, a third of the change on repeating with M/4.
Where the replica has already been run with M/4 or M/8 samples, that run gives the change.
"""

import dataclasses
import functools
from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from learndyn.engine.curves import Request
from learndyn.model.force import Force
from learndyn.model.measures import loss_function, measure
from learndyn.model.point import Point
from learndyn.theory.dmft.draws import Draws
from learndyn.theory.dmft.grid import Grid, interpolation
from learndyn.theory.dmft.nodes import binning
from learndyn.theory.dmft.process import CUTOFF
from learndyn.theory.dmft.run import UNRESOLVED, Record, run
from learndyn.theory.dmft.shape import shape_of

LEVELS = (1, 2, 4)
_RICHARDSON = np.array([[1 / 3, -2, 8 / 3], [0, -1, 2], [0, 0, 1]])  # A3, A2 and the finest run
_ORDERS = (4, 3, 4)  # of the interpolation in time, whose error A3 − A2 thus includes
SHARES = ("train_error", "test_error")
_Draws = TypeVar("_Draws")

# A flow whose force jumps holds examples at the jump, and its error falls only about as √h. For that order,
# A3 is off by 6 times A3 − A2.
SLIDING = 6.0


class Smaller(NamedTuple):
    """A replica's A3 from a sample that was `ratio` times smaller."""

    record: Record
    ratio: int


class Estimate(NamedTuple):
    """Each variable's values, and the three parts of their uncertainty."""

    values: Record
    sampling: Record
    step: Record
    bias: Record

    def uncertainty(self, name: str) -> np.ndarray:
        return np.sqrt(self.sampling[name] ** 2 + self.step[name] ** 2 + self.bias[name] ** 2)

    def uncertainties(self) -> Record:
        return {name: self.uncertainty(name) for name in self.sampling}

    def add_errors(self, name: str, values: np.ndarray, floor: ArrayLike, sliding: bool) -> None:
        """Find the three parts for a variable, from its `four_estimates` in each replica."""
        third, second, finest, small = np.moveaxis(values, 1, 0)
        # (count − 3): the scatter is itself estimated, and this gives (value − truth)/uncertainty variance 1.
        self.sampling[name] = np.hypot(np.sqrt(third.var(axis=0) / (len(values) - 3)), floor)
        # A3 − A2 can pass through 0 where the error does not.
        self.step[name] = np.maximum(resolved(third - second), 0.02 * resolved(third - finest))
        self.step[name] *= SLIDING if sliding else 1.0
        self.bias[name] = resolved(third - small) / 3

    def clip(self, stack: Record) -> None:
        """Bring back the means over the training set that extrapolation has taken just out of their range."""
        for name in {*SHARES, "field_density"} & set(stack):
            self.values[name] = np.clip(stack[name][:, 0].mean(axis=0), 0, 1 if name in SHARES else np.inf)
        if "train_loss" in stack:
            mean = stack["train_loss"][:, 0].mean(axis=0)
            is_positive = (stack["train_loss"][:, 2] >= 0) & (mean > -3 * self.uncertainty("train_loss"))
            self.values["train_loss"] = np.maximum(mean, np.where(is_positive.all(axis=0), 0, -np.inf))


def richardson(runs: Record) -> Record:
    """A3, A2 and the finest run (estimate, mark, ...), from the three runs (level, mark, ...)."""
    return {name: values[-1] + np.tensordot(_RICHARDSON, values - values[-1], 1) for name, values in runs.items()}


def interpolated(limits: Record, grid: Grid, times: np.ndarray) -> Record:
    """The three estimates at the requested times, of which the grid may mark only some."""
    if len(grid.marks) == len(times):
        return limits
    stencils = [interpolation(grid, times, order) for order in _ORDERS]
    return {
        name: np.array([(row[at].T * shares.T).T.sum(axis=1) for row, (at, shares) in zip(rows, stencils, strict=True)])
        for name, rows in limits.items()
    }


def _extrapolated(runs: Record, grid: Grid, times: np.ndarray) -> Record:
    """A3, A2 and the finest run (estimate, time, ...), at the requested times."""
    # In log |J| and the angle, growth and decay extrapolate well and Q stays positive.
    norm, angle = np.hypot(runs["R"], runs["P"]), np.arctan2(runs.pop("P"), runs.pop("R"))
    runs |= {"log_norm": np.log(np.maximum(norm, 1e-200)), "angle": angle}
    limits, vanished = richardson(runs), (norm == 0).any(axis=0)
    for name in ("log_norm", "angle"):
        limits[name][:, vanished] = runs[name][-1, vanished]
    limits = interpolated(limits, grid, times)
    log_norm, angle = limits.pop("log_norm"), limits.pop("angle")
    norm = np.where(log_norm < -400, 0.0, np.exp(np.minimum(log_norm, 100)))
    return limits | {"R": norm * np.cos(angle), "P": norm * np.abs(np.sin(angle))}


def four_estimates(
    point: Point, request: Request, grid: Grid, size: int, smaller: Smaller | None,
    draw: Callable[[int], _Draws], run: Callable[[_Draws, Grid, int], Record],
    extrapolated: Callable[[Record, Grid, np.ndarray], Record],
) -> Record:  # fmt: skip
    """One replica's results (estimate, time, ...): A3, A2, the finest run, and A3 from a quarter of the samples."""

    def three_estimates(draws: _Draws) -> Record:
        if point.step:
            return {name: np.array([values] * 3) for name, values in run(draws, grid, 1).items()}
        records = [run(draws, grid.divided(n), LEVELS[-1] // n if point.mode == "online" else 1) for n in LEVELS]
        return extrapolated(stacked_records(records), grid, np.array(request.times))

    whole = three_estimates(draw(size))
    small, ratio = smaller or ({name: rows[0] for name, rows in three_estimates(draw(size // 4)).items()}, 4)
    if ratio != 4:  # a weight of 0 would still pass on the NaN of a blow-up
        share = 3 / (ratio - 1)  # the bias goes as 1/M
        small = {name: share * small[name] + (1 - share) * rows[0] for name, rows in whole.items()}
    return {name: np.array([*rows, small[name]]) for name, rows in whole.items()}


def stacked_records(records: list[Record]) -> Record:
    return {name: np.array([record[name] for record in records]) for name in records[0]}


def replica(
    point: Point, force: Force, request: Request, grid: Grid, size: int, number: int, smaller: Smaller | None = None
) -> Record:
    """The `four_estimates` of a perceptron. Raises Crowded if its spectrum needs more samples."""

    def run_on(draws: Draws, steps: Grid, merged: int) -> Record:
        return run(
            point, force, draws, steps, request, merged, 1 if point.has_spectrum and draws.size == size else np.inf
        )

    draw = functools.partial(Draws, point, number)
    return four_estimates(point, request, grid, size, smaller, draw, run_on, _extrapolated)


def _observables(point: Point, record: Record) -> Record:
    rest = {name: values for name, values in record.items() if name != "P"}
    return rest | measure(point, record["R"], record["P"], record["bias"])


def _scattered(point: Point, stack: Record, mean: Record, loss: np.ndarray) -> Record:
    """The observables of every run. A loss function is costly to average, so it is linearised about the `mean`."""
    if not loss_function(point):
        return _observables(point, stack)
    values = _observables(point._replace(rule=dataclasses.replace(point.rule, loss=None, output="sign")), stack)
    values["loss"], student = loss + 0 * stack["R"], {name: mean[name] for name in ("R", "P", "bias")}
    for name, centre in student.items():
        gap = stack[name] - centre
        reach = np.sqrt((gap**2).mean(axis=(0, 1)))
        if (reach > 1e-12).any():
            rise = measure(point, **student | {name: centre + reach})["loss"] - loss
            values["loss"] += rise * gap / (reach + 1e-300)
    return values


def resolved(differences: np.ndarray) -> np.ndarray:
    """The size of the mean over replicas, less what their scatter alone would give."""
    return np.sqrt(np.maximum(differences.mean(axis=0) ** 2 - differences.var(axis=0, ddof=1) / len(differences), 0))


def combine(point: Point, replicas: list[Record], size: int) -> Estimate:
    """The mean of at least 4 replicas of `size` samples each."""
    count = len(replicas)
    stack = stacked_records(replicas)
    unresolved = np.abs(stack.pop(UNRESOLVED)[:, 0].mean(axis=0)) if UNRESOLVED in stack else None
    mean = {name: values[:, 0].mean(axis=0) for name, values in stack.items()}
    # The mean direction at the mean Q, so that a constraint holds exactly.
    length, norm = np.hypot(mean["R"], mean["P"]), np.sqrt((stack["R"] ** 2 + stack["P"] ** 2)[:, 0].mean(axis=0))
    mean |= {name: mean[name] * norm / np.where(length == 0, 1, length) for name in "RP"}
    estimate = Estimate(_observables(point, mean), {}, {}, {})
    sliding = point.mode == "batch" and shape_of(point).jumps
    scales = {"Q": norm**2, "loss": estimate.values["loss"], "bias": np.abs(mean["bias"]), "gen_error": 0.2}
    scales["R"], least = point.teacher_length * norm, CUTOFF + (binning(point).error if point.has_spectrum else 0.0)
    scales["train_loss"] = np.abs(mean.get("train_loss", 0.0)) + CUTOFF * norm**2
    for name, values in _scattered(point, stack, mean, estimate.values["loss"]).items():
        floor = 1 / (count * size) if name in SHARES else least * scales.get(name, 0.0)
        estimate.add_errors(name, values, floor, sliding)
        if unresolved is not None and (name in scales or name in SHARES):
            estimate.step[name] = np.hypot(estimate.step[name], unresolved * scales.get(name, 0.2))
    estimate.clip(stack)
    return estimate


def is_decided_by_noise(replicas: list[Record]) -> np.ndarray:
    """Whether by each time some runs have turned far towards the teacher, and others far away from it."""
    R, P = (np.concatenate([record[name][2:] for record in replicas]) for name in "RP")
    return np.logical_or.accumulate((R > 0.3 * P).any(axis=0) & (R < -0.3 * P).any(axis=0))

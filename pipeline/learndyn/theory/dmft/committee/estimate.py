"""A committee machine's values and uncertainties, from replicas as in `dmft.estimate`.

The replicas' overlaps R, P and a are averaged, and the variables of fresh examples are those of that mean student.

That is sound only while the replicas stay together. Where sampling noise breaks a symmetry, they all reach about the
same loss by different ways, and the scatter of the loss would hide that none of them is right. So `scatter`, the
largest standard deviation of any overlap, is watched as well.
"""

import dataclasses
import functools

import numpy as np

from learndyn.engine.curves import Request
from learndyn.model.committee_measures import has_pair_loss, measure
from learndyn.model.force import Force
from learndyn.model.labels import are_real
from learndyn.model.point import Point
from learndyn.model.teachers import LINEAR
from learndyn.theory.dmft.committee.draws import CommitteeDraws
from learndyn.theory.dmft.committee.process import CommitteeProcess, kicks_jump
from learndyn.theory.dmft.estimate import Estimate, Smaller, four_estimates, interpolated, richardson, stacked_records
from learndyn.theory.dmft.grid import Grid
from learndyn.theory.dmft.process import CUTOFF
from learndyn.theory.dmft.run import Record, set_errors
from learndyn.theory.set_loss import mean_loss

MOST_MEASURED = 48  # times at which each run's fresh loss and error are found. The others take their neighbours' errors
STATE = ("R", "P", "a")
_FRESH = ("loss", "gen_error")


def run(point: Point, force: Force, draws: CommitteeDraws, grid: Grid, merged: int = 1) -> Record:
    """The state, and the means over the training set, at the grid's marks. They are NaN after a blow-up."""
    process, (K, M) = CommitteeProcess(point, force, draws, grid.steps, merged), point.units
    shapes = {"R": (K, M), "P": (K, K), "a": (K,), "train_loss": (), "train_error": ()}
    absent = {"train_loss": not point.rule.has_loss, "train_error": are_real(point)}
    record = {name: np.full((len(grid.marks), *s), np.nan) for name, s in shapes.items() if not absent.get(name)}
    for k, time in enumerate(grid.nodes):
        if k and process.advance(time) is None:
            break
        if (now := grid.marks == k).any():
            record["R"][now], record["P"][now], record["a"][now] = process.R, process.W @ process.W.T, process.a
            output = process.outputs()
            if "train_loss" in record:
                record["train_loss"][now] = mean_loss(point, output, draws.label, 1 / draws.size)
            if "train_error" in record:
                record["train_error"][now] = set_errors(point, draws.label * output, 0.0)[0]
    return record


def replica(
    point: Point, force: Force, request: Request, grid: Grid, size: int, number: int, smaller: Smaller | None = None
) -> Record:
    """The `four_estimates` from `size` independent examples."""
    draw, run_on = functools.partial(CommitteeDraws, point, number), functools.partial(run, point, force)
    return four_estimates(
        point, request, grid, size, smaller, draw, run_on, lambda runs, *at: interpolated(richardson(runs), *at)
    )


def _measured(point: Point, state: Record, scrambling: int = 0) -> Record:
    """`measure` for students with any leading axes. Extrapolation can take an eigenvalue of P just below 0."""
    R, P, a = (state[name] for name in STATE)
    leading, (K, M) = a.shape[:-1], point.units
    values, vectors = np.linalg.eigh(np.where(np.isfinite(P), P, 0.0))
    P = P - (vectors * np.minimum(values, 0)[..., None, :]) @ vectors.swapaxes(-1, -2)
    found = measure(point, R.reshape(-1, K, M), P.reshape(-1, K, K), a.reshape(-1, K), True, scrambling)
    return {name: value.reshape(*leading, *value.shape[1:]) for name, value in found.items()}


def _overlaps(point: Point, state: Record) -> Record:
    """The variables that take no integral."""
    rule = dataclasses.replace(point.rule, loss=None, output="sign")
    plain = point._replace(rule=rule, labels=LINEAR, teacher_hidden=point.units[1])
    return _measured(plain, state)


def scramblings(point: Point) -> int:
    """How many sets of Sobol points the final loss and error are averaged over."""
    return 1 if has_pair_loss(point) else 8


def fresh_values(point: Point, state: Record) -> tuple[Record, Record]:
    """The loss and the error of students (time, ...), and the standard errors of these integrals."""
    count = scramblings(point)
    found = stacked_records([_measured(point, state, scrambling) for scrambling in range(count)])
    means = {name: found[name].mean(axis=0) for name in _FRESH if name in found}
    return means, {name: found[name].std(axis=0) / np.sqrt(max(count - 3, 1)) for name in means}


def scatter(replicas: list[Record]) -> np.ndarray:
    """The most by which the replicas have differed up to each time, in units of |J| and of the size of a."""
    R, P, a = (np.array([record[name][[0, 3]] for record in replicas]) for name in STATE)
    Q = P + R @ R.swapaxes(-1, -2)
    square = np.median(np.einsum("...kk->...", Q), axis=0)[..., None, None] / a.shape[-1] + 1e-100
    heads = a[..., None] / np.sqrt(np.median(a**2, axis=0).mean(axis=-1) + 1e-100)[..., None, None]
    full, quarter = np.concatenate([R / np.sqrt(square), Q / square, heads], axis=-1).std(axis=0).max(axis=(-1, -2))
    # The runs with a quarter of the samples make it less likely that all go the same way by chance.
    return np.fmax.accumulate(np.maximum(full, quarter / 4))


def _add_fresh(point: Point, estimate: Estimate, stack: Record, sliding: bool) -> None:
    """Enter a first value of the loss and the error, and their errors. `fresh_values` gives the final values."""
    times = np.arange(stack["a"].shape[2])
    chosen = np.unique(np.linspace(0, times[-1], MOST_MEASURED).round().astype(int))
    neighbours = np.searchsorted(chosen, times, "right") - 1, np.searchsorted(chosen, times)
    distinct, spread = ([0, 3], [0, 0, 0, 1]) if point.step else ([0, 1, 2, 3], [0, 1, 2, 3])
    found = _measured(point, {name: stack[name][:, distinct][:, :, chosen] for name in STATE})
    for name in found.keys() & _FRESH:
        estimate.values[name] = mean = found[name][:, 0].mean(axis=0)
        estimate.add_errors(name, found[name][:, spread], CUTOFF * np.abs(mean), sliding)
        for part in estimate:
            part[name] = np.fmax(*(part[name][side] for side in neighbours))


def combine(point: Point, replicas: list[Record], size: int) -> Estimate:
    """Besides the variables, the values hold R, P, a, the `scatter`, and the share of the runs that has `blown_up`."""
    stack, sliding = stacked_records(replicas), point.mode == "batch" and kicks_jump(point)
    mean = {name: stack[name][:, 0].mean(axis=0) for name in STATE}
    estimate = Estimate(_overlaps(point, mean), {}, {}, {})
    Q, heads = estimate.values["Q"], np.abs(mean["a"] - point.init_head).max(axis=-1)
    scales = {"Q": Q, "Q_matrix": Q[:, None, None], "R_matrix": np.sqrt(Q)[:, None, None]}
    scales |= {"specialization": np.ones(1), "head": heads, "head_weights": heads[:, None]}
    for name, values in _overlaps(point, stack).items():
        estimate.add_errors(name, values, CUTOFF * scales[name], sliding)
    if "train_loss" in stack:
        floor = CUTOFF * (np.abs(stack["train_loss"][:, 0].mean(axis=0)) + CUTOFF * Q)
        estimate.add_errors("train_loss", stack["train_loss"], floor, sliding)
    if "train_error" in stack:
        estimate.add_errors("train_error", stack["train_error"], 1 / (len(replicas) * size), sliding)
    estimate.clip(stack)
    _add_fresh(point, estimate, stack, sliding)

    # The square of the scatter falls as 1/size and not with more replicas, as a bias does.
    estimate.values["scatter"] = spread = scatter(replicas)
    estimate.sampling["scatter"], estimate.step["scatter"], estimate.bias["scatter"] = 0 * spread, 0 * spread, spread**2
    estimate.values.update(mean, blown_up=np.isnan(stack["a"][:, [0, 3], :, 0]).mean(axis=(0, 1)))
    return estimate

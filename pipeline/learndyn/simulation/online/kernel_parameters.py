"""What every on-line kernel knows of its point: the parameters, the labels of fresh examples and the schedule."""

import functools
import math
from typing import Any

import numpy as np

from learndyn.engine.base import Context
from learndyn.engine.curves import LARGEST_Q
from learndyn.functions.compiled import ERROR, NORM, TIME
from learndyn.model.point import Point
from learndyn.model.rates import inverse_time, needs_schedule_table
from learndyn.model.schedules import CONSTANT, INVERSE_TIME
from learndyn.simulation.online.draws import helper, sign, uniform, word
from learndyn.simulation.problem import Stream, generator

SIGN, LINEAR, RANDOM, PARITY = range(4)
FREE, DECAY, NORMALIZE = range(3)
_LABELS = {"sign": SIGN, "linear": LINEAR, "random": RANDOM, "parity": PARITY}
_CONSTRAINTS = {"none": FREE, "decay": DECAY, "normalize": NORMALIZE}

# How a kernel's run ends. Below the smallest Q, products of weights would soon underflow and falsify the errors.
GOOD, BLEW_UP, VANISHED = range(3)
SMALLEST_Q = 1e-240

_COPIED = ("eta", "weight_decay", "temperature", "label_noise", "teacher_bias", "bias_rate", "schedule_offset")
_RECORD = np.dtype(
    [(name, np.float64) for name in (*_COPIED, "init_norm", "norm_power")]
    + [(name, np.int64) for name in ("N", "labels", "constraint", "binary", "inverse_time", "varying")]
    + [(f"{name}_key", np.uint64) for name in ("input", "rest", "label", "flip", "heat")]
)
_NO_TABLE = np.empty((0, 4))


@functools.lru_cache(maxsize=4096)
def _keys(seed: int, noise_seed: int, N: int) -> tuple[int, ...]:
    seeds = Point("online", None, N=N, seed=seed, noise_seed=noise_seed)  # type: ignore[arg-type]
    examples, heat = (generator(seeds, stream).bit_generator for stream in (Stream.EXAMPLES, Stream.HEAT))
    return *examples.random_raw(4).tolist(), heat.random_raw()


def pack_parameters(point: Point, norm_power: float = 0.0) -> np.ndarray:
    """The point as an array of one record, which is the quickest thing to pass to a kernel."""
    varying = point.schedule != CONSTANT or bool(point.rule.asks) or needs_schedule_table(point)
    numbers = (*(getattr(point, name) for name in _COPIED), point.init_norm, norm_power, point.N)
    choices = (_LABELS[point.labels.name], _CONSTRAINTS[point.constraint], point.inputs == "binary")
    keys = _keys(point.seed, point.noise_seed, point.N)
    return np.array([(*numbers, *choices, point.schedule == INVERSE_TIME, varying, *keys)], _RECORD)


def record_and_table(point: Point, steps: int, context: Context) -> tuple[np.ndarray, np.ndarray]:
    """The record, and the schedule table of the first `steps` steps as rows (t, rate, λ, E), if one is needed."""
    if steps == 0 or not needs_schedule_table(point):
        return pack_parameters(point), _NO_TABLE
    if context.schedule_table is None:
        raise ValueError("this point needs the theory's schedule table, and the context has none")
    table = context.schedule_table(point, 0.5 / point.N, steps / point.N)
    return pack_parameters(point, table.norm_power), np.column_stack(
        [table.times, table.rate, table.decay, table.error]
    )


@helper()
def fresh_label(point: Any, k: int, z: float, parity: float) -> float:
    """The training label of step k's fresh example, which has z = B·ξ."""
    y = z + point.teacher_bias
    S = 2.0 * (y > 0) - 1.0
    if point.labels != SIGN:
        S = y if point.labels == LINEAR else parity if point.labels == PARITY else sign(word(point.label_key, k))
    if point.label_noise > 0:
        S *= 1.0 - 2.0 * (uniform(word(point.flip_key, k)) < point.label_noise)
    return S


@helper()
def schedule(point: Any, table: np.ndarray, row: int, rule: np.ndarray, k: int, Q: float) -> tuple[float, float, int]:
    """(η, λ, row) in the middle of step k, where `row` follows the time down the table. Informs the rule too."""
    time, norm = (k + 0.5) / point.N, math.sqrt(Q)
    eta, decay = point.eta, point.weight_decay
    rule[NORM], rule[TIME] = norm, time
    if point.inverse_time:
        eta *= inverse_time(norm, time, point.schedule_offset)
    if len(table):
        while row + 2 < len(table) and table[row + 1, 0] < time:
            row += 1
        late = (time - table[row, 0]) / (table[row + 1, 0] - table[row, 0])
        eta *= (1 - late) * table[row, 1] + late * table[row + 1, 1]
        decay += (1 - late) * table[row, 2] + late * table[row + 1, 2]
        rule[ERROR] = (1 - late) * table[row, 3] + late * table[row + 1, 3]
        if point.norm_power != 0:
            eta *= norm if point.norm_power == 1 else norm**point.norm_power
    return eta, decay, row


@helper()
def ending(Q: float, bias: float) -> int:
    """Whether a student can go on. NaN counts as blown up."""
    if not Q + bias * bias <= LARGEST_Q:
        return BLEW_UP
    return VANISHED if Q < SMALLEST_Q and Q > 0 else GOOD

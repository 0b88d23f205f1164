"""What every on-line kernel knows of its point: the parameters, the labels of fresh examples and the schedule."""

import functools
import math
import operator
from typing import Any

import numpy as np

from learndyn.engine.base import Context
from learndyn.engine.curves import LARGEST_Q
from learndyn.functions.compiled import ERROR, NORM, TIME, call_at
from learndyn.model.force import Force, compiled
from learndyn.model.point import Point
from learndyn.model.rates import ScheduleTable, inverse_time, needs_schedule_table, takes_decay_from_theory
from learndyn.model.schedules import CONSTANT, INVERSE_TIME
from learndyn.simulation.online.draws import helper, normal, sign, uniform, word
from learndyn.simulation.problem import Stream, generator

SIGN, LINEAR, RANDOM, PARITY, FUNCTION, CLUSTERS, DATA = range(7)
FREE, DECAY, NORMALIZE = range(3)  # DECAY finds a λ at each step. One that the table gives counts as FREE
_LABELS = {"sign": SIGN, "linear": LINEAR, "random": RANDOM, "parity": PARITY, "clusters": CLUSTERS, "data": DATA}
_CONSTRAINTS = {"none": FREE, "decay": DECAY, "normalize": NORMALIZE}

# How a kernel's run ends. Below the smallest Q, products of weights would soon underflow and falsify the errors.
GOOD, BLEW_UP, VANISHED, RATE_INFINITE = range(4)
SMALLEST_Q = 1e-240
SMALLEST_VELOCITY = 1e-150  # below this it is set to 0, as arithmetic with subnormal numbers is very slow

_COPIED: tuple[str, ...] = ("eta", "weight_decay", "temperature", "bias_rate", "schedule_offset", "init_norm")
_COPIED += ("label_noise", "teacher_noise", "teacher_bias", "separation", "class_fraction")
_copied = operator.attrgetter(*_COPIED)
_RECORD = np.dtype(
    [(name, np.float64) for name in (*_COPIED, "norm_power", "beta", "lookahead")]
    + [(name, np.int64) for name in ("N", "labels", "constraint", "binary", "inverse_time", "varying")]
    + [(name, np.int64) for name in ("teacher_address", "schedule_address", "asks_noise")]
    + [(f"{name}_key", np.uint64) for name in ("input", "rest", "label", "flip", "heat")]
)
_NO_TABLE, _NO_STATE = np.empty((0, 4)), np.empty(0)


@functools.lru_cache(maxsize=4096)
def _keys(seed: int, noise_seed: int, N: int) -> tuple[int, ...]:
    seeds = Point("online", None, N=N, seed=seed, noise_seed=noise_seed)  # type: ignore[arg-type]
    examples, heat = (generator(seeds, stream).bit_generator for stream in (Stream.EXAMPLES, Stream.HEAT))
    return *examples.random_raw(4).tolist(), heat.random_raw()


def is_packed(point: Point) -> bool:
    """Whether the inputs are kept as bits."""
    return point.inputs == "binary" and not point.data


def schedule_table(point: Point, steps: int, context: Context) -> ScheduleTable | None:
    """The theory's table for the first `steps` steps, if the point needs one."""
    if steps == 0 or not needs_schedule_table(point):
        return None
    if context.schedule_table is None:
        raise ValueError("this point needs the theory's schedule table, and the context has none")
    return context.schedule_table(point, 0.5 / point.N, steps / point.N)


class KernelParameters:
    """Every kernel begins with `arguments`: (record, table, force, rule, teacher, schedule).

    `record` is the point as an array of one record, which is the quickest thing to pass. `table` has the rows
    (t, rate, λ, E), or none. `force` is the rule's address, and the last three are the states of compiled functions.
    """

    def __init__(self, point: Point, table: ScheduleTable | None = None) -> None:
        self.force = Force(point)
        self.teacher, self.schedule = own = [
            compiled(c) if c.function else None for c in (point.labels, point.schedule)
        ]
        self._own = [function for function in own if function]
        varying = point.schedule != CONSTANT or bool(point.rule.asks) or needs_schedule_table(point)
        beta = point.beta(1 / point.N)
        momentum = beta, beta * (point.momentum_kind == "nesterov")
        numbers = (*_copied(point), table.norm_power if table else 0.0, *momentum, point.N)
        labels = FUNCTION if self.teacher else _LABELS[point.labels.name]
        constraint = FREE if takes_decay_from_theory(point) else _CONSTRAINTS[point.constraint]
        choices = (labels, constraint, is_packed(point), point.schedule == INVERSE_TIME)
        functions = (*(function.address if function else 0 for function in own), bool(point.labels.asks))
        keys = _keys(point.seed, point.noise_seed, point.N)
        self.record = np.array([(*numbers, *choices, varying, *functions, *keys)], _RECORD)
        rows = np.column_stack([table.times, table.rate, table.decay, table.error]) if table else _NO_TABLE
        teacher, schedule = (function.state if function else _NO_STATE for function in own)
        self.arguments = self.record, rows, self.force.address, self.force.state, teacher, schedule

    def checked(self, ending: int) -> int:
        """A kernel's ending, or RuleError for a NaN. A rule can hide one in its label or rate, by a force of 0."""
        for function in self._own:
            function.check()
        if ending != GOOD:
            self.force.check()
            if self.schedule and np.isinf(self.schedule(*self.force.state[[TIME, NORM]])):
                return RATE_INFINITE
        return ending


@helper()
def _cluster(point: Any, k: int) -> float:
    return 2.0 * (uniform(word(point.label_key, k)) < point.class_fraction) - 1.0


@helper()
def displacement(point: Any, k: int) -> float:
    """The multiple of B that step k's fresh input has on top of its noise: ± `separation` for clusters, else 0."""
    return point.separation * _cluster(point, k) if point.labels == CLUSTERS else 0.0


@helper()
def fresh_label(point: Any, teacher: np.ndarray, k: int, z: float, parity: float) -> float:
    """The training label of step k's fresh example, which has z = B·ξ. `model.labels` defines it."""
    y = z + point.teacher_bias
    S = 2.0 * (y > 0) - 1.0
    if point.labels != SIGN or point.teacher_noise > 0:
        added = point.teacher_noise * normal(word(point.label_key, 2 * k)) if point.teacher_noise > 0 else 0.0
        if point.labels == FUNCTION:
            noise = normal(word(point.label_key, 2 * k + 1)) if point.asks_noise else 0.0
            S = call_at(point.teacher_address, teacher, y, noise) + added
        elif point.labels == SIGN:
            S = 2.0 * (y + added > 0) - 1.0
        elif point.labels == LINEAR:
            S = y + added
        elif point.labels == CLUSTERS:
            S = _cluster(point, k)
        else:
            S = parity if point.labels == PARITY else sign(word(point.label_key, k))
    if point.label_noise > 0:
        S *= 1.0 - 2.0 * (uniform(word(point.flip_key, k)) < point.label_noise)
    return S


@helper()
def rates(
    point: Any, table: np.ndarray, row: int, rule: np.ndarray, schedule: np.ndarray, time: float, Q: float
) -> tuple[float, float, int]:
    """(η, λ, row) at the middle of a step, where `row` follows the time down the table. Informs the rule too."""
    eta, decay, norm = point.eta, point.weight_decay, math.sqrt(Q)
    rule[NORM], rule[TIME] = norm, time
    if point.inverse_time:
        eta *= inverse_time(norm, time, point.schedule_offset)
    elif point.schedule_address:
        eta *= call_at(point.schedule_address, schedule, time, norm)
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


@helper()
def holding_decay(point: Any, XX: float, XY: float, YY: float) -> float:
    """The smaller c at which |X − c Y|² = init_norm², or else the one that comes nearest. XY is X·Y, and so on."""
    return (XY - math.sqrt(max(XY * XY - YY * (XX - point.init_norm * point.init_norm), 0.0))) / YY

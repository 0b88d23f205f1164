"""On-line learning of fresh Gaussian examples, as an exact Markov chain in (R, P, θ).

Split an input into z along B, w along the rest of J, and N − 2 components across both. The update and the heat
across both are one isotropic Gaussian, of which only the length matters. With d = 1 − λ/N, a = ηf/N, σ² = 2T/N² and
standard normal z, w, g, h:

    x = R z + P w + θ      R ← d R + a z + σ g      P² ← (d P + a w + σ h)² + (a² + σ²) χ²(N − 2)

This holds at every N, and a step costs the same at every N. Clusters only shift z.
`mode_chain` adds spectra and momentum.
"""

import math
from collections.abc import Sequence

import numpy as np

from learndyn.engine.base import ANY_MOMENTUM, ANY_SPECTRUM, CLUSTER_SHAPE, MOMENTUM, SPECTRUM, Context, Cost, choices
from learndyn.engine.curves import Request
from learndyn.functions.jit import kernel
from learndyn.model.components import Trait
from learndyn.model.force import force_at
from learndyn.model.measures import measure
from learndyn.model.point import Point
from learndyn.model.rates import ScheduleTable
from learndyn.simulation import problem
from learndyn.simulation.observe import loss_seconds
from learndyn.simulation.online.draws import chi_square, normal, word
from learndyn.simulation.online.kernel_parameters import (
    CLUSTERS,
    GOOD,
    NORMALIZE,
    displacement,
    ending,
    fresh_label,
    rates,
    schedule_table,
)
from learndyn.simulation.online.mode_chain import ModeWalker
from learndyn.simulation.online.simulator import Simulator, Start
from learndyn.simulation.online.trajectory import Learner
from learndyn.simulation.problem import MOST_WEIGHTS

FEWEST_COPIES = 8  # of a mode; with fewer, `weights` is as fast


@kernel(_nrt=False)
def _walk(
    record: np.ndarray,
    table: np.ndarray,
    force: int,
    rule: np.ndarray,
    teacher: np.ndarray,
    schedule: np.ndarray,
    student: np.ndarray,
    first: int,
    last: int,
) -> int:
    point = record[0]
    R, P, theta = student[0], student[1], student[2]
    N, step = point.N, 1 / point.N
    sigma = math.sqrt(2 * point.temperature) * step
    eta, decay, row = point.eta, point.weight_decay, 0
    for k in range(first, last):
        if point.varying:
            eta, decay, row = rates(point, table, row, rule, schedule, (k + 0.5) / N, R * R + P * P)
        z, w = normal(word(point.input_key, 2 * k)), normal(word(point.input_key, 2 * k + 1))
        if point.labels == CLUSTERS:  # adding 0 would lengthen each step by a twentieth
            z += displacement(point, k)
        f = force_at(force, rule, R * z + P * w + theta, fresh_label(point, teacher, k, z, 0.0))
        if f != 0 or sigma > 0:
            a, d = eta * step * f, 1 - decay * step
            R, P, theta = d * R + a * z, d * P + a * w, theta + point.bias_rate * a
            if sigma > 0:
                R += sigma * normal(word(point.heat_key, 2 * k))
                P += sigma * normal(word(point.heat_key, 2 * k + 1))
            P = math.sqrt(P * P + (a * a + sigma * sigma) * chi_square(word(point.rest_key, k), N - 2))
            if point.constraint == NORMALIZE:
                shrink = point.init_norm / math.sqrt(R * R + P * P)
                R, P = shrink * R, shrink * P
        elif decay != 0:
            R, P = (1 - decay * step) * R, abs(1 - decay * step) * P
        else:
            continue
        if ending(R * R + P * P, theta) != GOOD:
            break
    student[0], student[1], student[2] = R, P, theta
    return ending(R * R + P * P, theta)


class _Walker(Learner):
    """The student is (R, P, θ)."""

    def __init__(self, point: Point, table: ScheduleTable | None) -> None:
        super().__init__(point, table)
        self.state = {"student": np.array([*problem.start_overlaps(point), point.init_bias], float)}

    def advance(self, first: int, last: int) -> int:
        return _walk(*self.parameters.arguments, self.state["student"], first, last)

    def student(self) -> np.ndarray:
        return self.state["student"].copy()


def _has_modes(point: Point) -> bool:
    return point.has_spectrum or point.has_momentum


class Chain(Simulator):
    name = "chain"
    summary = "On-line, fresh Gaussian inputs: the exact Markov chain of (R, P, bias), at a cost per step free of N"
    rank = 10
    outputs = frozenset({"train_loss"})
    uses = frozenset(
        {"eta", "weight_decay", "temperature", "N", "init_norm", "init_error", "label_noise", "teacher_bias"}
        | {"bias_rate", "init_bias", "schedule_offset", "input_noise", "teacher_noise"}
        | MOMENTUM
        | SPECTRUM
        | CLUSTER_SHAPE
    )
    accepts = (
        ANY_MOMENTUM
        | ANY_SPECTRUM
        | choices(
            labels=problem.LABELS - {"parity"} | {"clusters"},
            start=problem.STARTS,
            schedule={"constant", "inverse_time", "normalizing", "optimal", Trait.EXPLICIT},
            constraint={"none", "decay", "normalize"},
        )
    )

    def refusal(self, point: Point, request: Request) -> str | None:
        if "two_time" in request.outputs:
            return "the output 'two_time' needs the weights"
        if point.constraint == "decay" and (point.is_structured or point.has_momentum):
            return "with momentum, a spectrum or clusters, 'constraint: decay' needs the weights"
        if _has_modes(point) and FEWEST_COPIES * point.mode_count > point.N:
            return f"it needs {FEWEST_COPIES} weights for each mode"
        if point.has_spectrum and point.N > MOST_WEIGHTS:
            return f"with a spectrum its start is made of at most {MOST_WEIGHTS:g} weights. Lower N"
        return super().refusal(point, request)

    def step_seconds(self, point: Point) -> float:
        return 2e-8 + (3e-8 if point.has_momentum else 2e-8) * point.mode_count * _has_modes(point)

    def cost(self, point: Point, request: Request) -> Cost:
        measurement = loss_seconds(point) or (2e-4 if point.rule.output == "tanh" else 4e-6)
        weights = point.N * point.has_spectrum  # of the start
        return Cost(self.seconds(point, request, measurement) + 5e-8 * weights, memory=48 * weights)

    def starter(self, point: Point, request: Request, context: Context) -> Start:
        def start(point: Point, steps: int, earlier: Sequence[np.ndarray] | None) -> Learner:
            return (ModeWalker if _has_modes(point) else _Walker)(point, schedule_table(point, steps, context))

        return start

    def variables(self, point: Point, request: Request, rows: np.ndarray) -> dict[str, np.ndarray]:
        return measure(point, *rows.T)

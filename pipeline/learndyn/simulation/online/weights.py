"""On-line learning with all N weights: either kind of input, fresh or from a set. `sgd_kernel` has the method."""

import abc
from collections.abc import Sequence
from typing import Any

import numpy as np

from learndyn.engine.base import Context, Cost, choices
from learndyn.engine.curves import Curves, Request
from learndyn.model.components import Trait
from learndyn.model.data import rows_of
from learndyn.model.measures import measure
from learndyn.model.point import Point
from learndyn.model.rates import ScheduleTable
from learndyn.simulation import problem
from learndyn.simulation.observe import field_density, held_out, loss_seconds, on_set, overlaps
from learndyn.simulation.online import momentum_kernel, sgd_kernel
from learndyn.simulation.online.chain import Chain
from learndyn.simulation.online.examples import Examples, set_bytes
from learndyn.simulation.online.kernel_parameters import is_packed, schedule_table
from learndyn.simulation.online.packed import BLOCK, empty_block, padded, runs_of
from learndyn.simulation.online.sgd_kernel import BIAS, BIAS_SUM, SCALE, SCALE_SUM
from learndyn.simulation.online.simulator import Simulator, Start
from learndyn.simulation.online.trajectory import Learner
from learndyn.simulation.problem import MOST_WEIGHTS
from learndyn.simulation.stationarity import SAMPLES, Verdict


def _of_set(point: Point, request: Request) -> tuple[str, ...]:
    """The variables that are measured on examples. Data have no formula for their errors, but rows to test on."""
    names = ("train_error", "test_error", "train_loss")[: 2 + request.wants_train_loss(point)]
    return (*names, "gen_error", "loss") if point.data else names


def _tail(point: Point, request: Request) -> int:
    """Where a measurement's part for `two_time` begins."""
    return 3 + len(_of_set(point, request)) + request.field_bins**2 * ("fields" in request.outputs)


class _Perceptron(Learner):
    """The student is (J, θ). A measurement is (R, P, θ), the variables `_of_set`, and what the outputs need.

    For `two_time` that is the present J, never an average; or, where there are `earlier` measurements, its product
    with each of theirs and with itself.
    """

    data: tuple[np.ndarray, ...]

    def __init__(
        self,
        point: Point,
        request: Request,
        examples: Examples,
        table: ScheduleTable | None,
        earlier: Sequence[np.ndarray] | None,
    ) -> None:
        super().__init__(point, table)
        self.request, self.examples = request, examples
        self.earlier = None if earlier is None else [row[_tail(point, request) :] for row in earlier]
        self.S = examples.labels(point)
        self.begin(problem.start(point, examples.B))

    @abc.abstractmethod
    def begin(self, J: np.ndarray) -> None:
        """Make the kernel's `data`, and the `state` at t = 0."""

    def observe(self, student: np.ndarray) -> np.ndarray:
        point, request, J, theta = self.point, self.request, student[:-1], student[-1]
        R, P = overlaps(J, self.examples.B)
        names = _of_set(point, request)
        parts = [np.array([R, P, theta, *[np.nan] * len(names)])]
        if not point.complete_set:
            x, norm = self.examples.fields(J) + theta, np.hypot(R, P)
            values = on_set(point, request, x, self.S, norm)
            if point.data:
                values |= held_out(point, rows_of(point.data).inputs @ J + theta)
            parts[0][3:] = [values[name] for name in names]
            if "fields" in request.outputs:
                parts.append(field_density(request, x, self.examples.z + point.teacher_bias, float(norm)).ravel())
        elif "fields" in request.outputs:
            parts.append(np.full(request.field_bins**2, np.nan))
        if "two_time" in request.outputs:
            J = self.student()[:-1]
            parts.append(J if self.earlier is None else np.array([J @ other for other in (*self.earlier, J)]))
        return np.concatenate(parts)


class _WithoutMomentum(_Perceptron):
    """Steps by `sgd_kernel`."""

    def begin(self, J: np.ndarray) -> None:
        point, examples = self.point, self.examples
        reals = examples.reals if len(examples.reals) else np.zeros((1, point.N))
        weighted = point.has_spectrum or (examples.binary and point.is_mixture)
        s = examples.variances if weighted else np.empty(0)
        B = padded(examples.B)
        target = padded(s * examples.B) if weighted and point.is_mixture else B
        self.data = B, examples.words, reals, examples.squares, self.S, examples.shifts
        self.data += padded(s), *examples.heat_table, runs_of(s), target, padded(np.zeros(len(s)))
        self.state = {
            "w": padded(J),
            "offset": padded(np.zeros(point.N if point.averaging_time > 0 else 0)),
            "scalars": np.array([1.0, J @ J, point.init_bias, 0.0, 0.0, *[J @ examples.B, 0.0, 0.0] * weighted]),
            "block": empty_block(point.N),
            "ahead": padded(np.zeros(3 * BLOCK))[: 3 * BLOCK].reshape(3, BLOCK),
        }

    def advance(self, first: int, last: int) -> int:
        arguments: tuple[Any, ...] = *self.parameters.arguments, *self.data, *self.state.values(), first, last
        return sgd_kernel.descend(*arguments)

    def student(self) -> np.ndarray:
        w, scalars = self.state["w"], self.state["scalars"]
        return np.append(scalars[SCALE] * w[: self.point.N], scalars[BIAS])

    def drain(self) -> np.ndarray:
        w, offset, scalars, *_ = self.state.values()
        total = np.append((offset + scalars[SCALE_SUM] * w)[: self.point.N], scalars[BIAS_SUM])
        offset[:] = scalars[SCALE_SUM] = scalars[BIAS_SUM] = 0.0
        return total


class _WithMomentum(_Perceptron):
    """Steps by `momentum_kernel`."""

    def begin(self, J: np.ndarray) -> None:
        N, examples, student = self.point.N, self.examples, np.append(J, self.point.init_bias)
        self.data = padded(examples.B), examples.words, examples.reals, self.S, examples.shifts
        self.data += padded(examples.variances), *examples.heat_table, padded(np.zeros(N))
        self.state = {
            "student": padded(student)[: N + 1],
            "velocity": padded(np.zeros(N + 1))[: N + 1],
            "total": np.zeros(N + 1 if self.point.averaging_time > 0 else 0),
            "square": np.array([J @ J]),
            "block": empty_block(N),
        }

    def advance(self, first: int, last: int) -> int:
        arguments: tuple[Any, ...] = *self.parameters.arguments, *self.data, *self.state.values(), first, last
        return momentum_kernel.descend(*arguments)

    def student(self) -> np.ndarray:
        return self.state["student"].copy()

    def drain(self) -> np.ndarray:
        total = self.state["total"].copy()
        self.state["total"][:] = 0.0
        return total


class Weights(Simulator):
    name = "weights"
    summary = "On-line, any inputs and any alpha: all N weights, with binary inputs kept as bits"
    rank = 20
    outputs = frozenset({"fields", "two_time", "train_loss"})
    uses = Chain.uses | {"alpha", "averaging_time", "data"}
    accepts = dict(Chain.accepts) | choices(labels=problem.LABELS | {Trait.MIXTURE}, inputs={"gaussian", "binary"})

    def refusal(self, point: Point, request: Request) -> str | None:
        if point.N > MOST_WEIGHTS:
            return f"it keeps at most {MOST_WEIGHTS:g} weights. Lower N"
        return super().refusal(point, request)

    def step_seconds(self, point: Point) -> float:
        per_weight = 7e-11 if is_packed(point) else 2.5e-9 if point.complete_set else 5e-10
        return 3e-8 + (per_weight + (4e-10 if point.has_momentum else 4e-11 * point.is_structured)) * point.N

    def cost(self, point: Point, request: Request) -> Cost:
        N, times = point.N, len(request.times) + 2 * SAMPLES * request.wants_steady_state
        p = 0 if point.complete_set else point.alpha * N
        kept = times * ((point.averaging_time > 0) + ("two_time" in request.outputs))  # copies of the weights
        rows = point.data.shape[0] if point.data else 0  # which are all measured
        measurement = 1e-4 + loss_seconds(point) + 0.5 * (p + rows) * self.step_seconds(point) + 1e-9 * N * (10 + kept)
        return Cost(
            seconds=3e-4 + 3e-8 * N + self.seconds(point, request, measurement),
            setup=p * N * (1e-10 if is_packed(point) else 1e-8),
            memory=set_bytes(point)
            + 8 * N * (16 + 3 * kept + 8 * (point.is_structured or point.has_momentum) + 4 * rows),
        )

    def starter(self, point: Point, request: Request, context: Context) -> Start:
        shared = None if point.complete_set else Examples(point)

        def start(point: Point, steps: int, earlier: Sequence[np.ndarray] | None) -> Learner:
            table = schedule_table(point, steps, context)
            return (_WithMomentum if point.has_momentum else _WithoutMomentum)(
                point, request, shared or Examples(point), table, earlier
            )

        return start

    def variables(self, point: Point, request: Request, rows: np.ndarray) -> dict[str, np.ndarray]:
        (R, P, bias), names, tail = rows.T[:3], _of_set(point, request), _tail(point, request)
        values = {"Q": R**2 + P**2, "R": R, "bias": bias} if point.data else measure(point, R, P, bias)
        if not point.complete_set:
            values.update(zip(names, rows.T[3:], strict=False))
        if "fields" in request.outputs:
            values["field_density"] = rows[:, 3 + len(names) : tail].reshape(len(rows), request.field_bins, -1)
        if "two_time" in request.outputs:
            values["correlation"] = rows[:, tail:]
        return values

    def report(self, curves: Curves, row: int, point: Point, rows: np.ndarray) -> None:
        values = self.variables(point, curves.request, rows)
        if "correlation" in values:
            J = values.pop("correlation")
            curves["correlation"][row, : len(J), : len(J)] = J @ J.T
        curves.put(row, values, slice(len(rows)))

    def conclude(self, curves: Curves, row: int, verdict: Verdict) -> None:
        if "correlation" in verdict.values:
            (*earlier, Q), C = verdict.values.pop("correlation"), curves["correlation"][row]
            C[-1, : len(earlier)] = C[: len(earlier), -1] = earlier
            C[-1, -1] = Q
        verdict.record(curves, row)

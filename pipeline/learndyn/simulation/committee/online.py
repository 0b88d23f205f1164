"""What the two on-line simulators of committee machines share, inside their kernels and around them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from learndyn.engine.base import Context
from learndyn.engine.curves import Curves, Request
from learndyn.functions.compiled import put_fields
from learndyn.functions.jit import kernel
from learndyn.model.committee import teacher_activation
from learndyn.model.force import force_at
from learndyn.model.point import Point
from learndyn.model.units import Activation, slope_at, value_at
from learndyn.simulation.committee import common
from learndyn.simulation.online.kernel_parameters import FUNCTION, fresh_label
from learndyn.simulation.online.simulator import Simulator
from learndyn.simulation.online.trajectory import Learner

_NETWORK = np.dtype(
    [(name, np.int64) for name in ("activation", "teacher_activation", "fields")]
    + [(name, np.float64) for name in ("teacher_head", "head_rate")]
)


@kernel(_nrt=False, inline="always")
def label(
    point: Any, network: Any, teacher: np.ndarray, teacher_unit: np.ndarray, step: int, y: np.ndarray, parity: float
) -> float:
    """The training label of a step's fresh example, whose teachers' fields are y."""
    z = y[0]
    if point.labels != FUNCTION:
        z = 0.0
        for m in range(len(y)):
            z += network.teacher_head * value_at(network.teacher_activation, teacher_unit, y[m])
    else:
        put_fields(teacher, y, network.fields)
    return fresh_label(point, teacher, step, z, parity)


@kernel(_nrt=False, inline="always")
def backpropagate(
    network: Any,
    force: int,
    rule: np.ndarray,
    unit: np.ndarray,
    x: np.ndarray,
    S: float,
    rate: float,
    a: np.ndarray,
    v: np.ndarray,
    head: np.ndarray,
) -> None:
    """Set v_k = rate · f a_k g′(x_k), the multiple of ξ that unit k gains. Add a's step to `head`, which may be a."""
    output = 0.0
    for k in range(len(x)):
        v[k] = value_at(network.activation, unit, x[k])
        output += a[k] * v[k]
    push = rate * force_at(force, rule, output, S)
    for k in range(len(x)):
        g = v[k]
        v[k] = push * a[k] * slope_at(network.activation, unit, x[k], g)
        head[k] += network.head_rate * push * g


class Committee(Learner):
    """A measurement is R, P and a, flattened, and then the `set_variables` and the `held_out_variables`.

    A kernel takes the perceptron's `KernelParameters.arguments`, then a record of the network, the states of the
    student's and the teacher's activations, and then its own arguments.
    """

    def __init__(self, point: Point) -> None:
        super().__init__(point)
        self.activations = Activation.of(point.activation), Activation.of(teacher_activation(point))
        fields = point.labels.function.signature.fields if point.labels.function else 0
        record = (*(one.address for one in self.activations), fields, point.teacher_head, point.head_rate)
        self._network = np.array([record], _NETWORK), *(one.state for one in self.activations)

    def run(self, function: Callable[..., int], *arguments: Any) -> int:
        """Call a kernel. A fault of an activation is reported first, as the rule only passes its NaN on."""
        ending = function(*self.parameters.arguments, *self._network, *arguments)
        for activation in self.activations:
            activation.check()
        return ending


class CommitteeSimulator(Simulator):
    """An on-line engine whose learner is a `Committee`."""

    outputs = common.OUTPUTS

    def variables(self, point: Point, request: Request, rows: np.ndarray) -> dict[str, np.ndarray]:
        K, M = point.units
        R, P, a, rest = np.split(rows, np.cumsum([K * M, K * K, K]), axis=1)
        names = common.set_variables(point, request) + common.held_out_variables(point)
        of_set = dict(zip(names, rest.T, strict=True))
        return common.variables(point, request, R.reshape(-1, K, M), P.reshape(-1, K, K), a, of_set)

    def compute(self, points: Sequence[Point], request: Request, context: Context) -> Curves:
        curves = super().compute(points, request, context)
        for row, point in enumerate(points):
            common.add_caveats(curves, row, point)
        return curves

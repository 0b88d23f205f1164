"""The effective process of a committee machine's example: that of `dmft.process`, with a vector W_k for each unit.

All units share the bases U and O, which supplies every correlation and response between them. With the kicks d_k to the
first layer and h_k to the second,

    x_k = Σ_m R_km y_m + Σ_j (O_j·W_k) e_j + Σ_i ρ_i W_ki U_i/√α
    W_k ← keep·W_k + α Σ_j ⟨d_k e_j⟩ O_j,   W_ki += √α ρ_i ⟨d_k U_i⟩,   R_km ← keep·R_km + α⟨d_k y_m⟩
    a_k += head_rate·α⟨h_k⟩,   P_kl = W_k·W_l

Each unit has its own coordinates of W for the start and for each step's heat.
"""

import math

import numpy as np

from learndyn.engine.curves import LARGEST_Q
from learndyn.functions.compiled import NORM, TIME
from learndyn.functions.jit import kernel
from learndyn.model.committee import aligned_start
from learndyn.model.committee_measures import root
from learndyn.model.force import Force, force_at
from learndyn.model.labels import are_real
from learndyn.model.point import Point
from learndyn.model.teachers import LINEAR, SIGN
from learndyn.model.units import Activation, slope_at, value_at
from learndyn.theory.dmft.basis import all_below
from learndyn.theory.dmft.committee.draws import CommitteeDraws
from learndyn.theory.dmft.process import PROBED, ROUNDING, BaseProcess, Sensitivity, Step
from learndyn.theory.dmft.run import stacked
from learndyn.theory.dmft.shape import shape_of


@kernel
def _kicks(
    x: np.ndarray, label: np.ndarray, counts: np.ndarray, a: np.ndarray, gain: float, f_address: int,
    f_state: np.ndarray, g_address: int, g_state: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:  # fmt: skip
    K = len(a)
    first, second, values, slopes = np.zeros(x.shape), np.zeros(K), np.empty(K), np.empty(K)
    for i in range(len(label)):
        for _ in range(counts[i]):  # a presentation moves the example's own fields by its kicks
            output = 0.0
            for k in range(K):
                field = x[k, i] + first[k, i]
                values[k] = value_at(g_address, g_state, field)
                slopes[k] = slope_at(g_address, g_state, field, values[k])
                output += a[k] * values[k]
            if not abs(output) < LARGEST_Q**2:  # the force is not to blame for what it would make of this
                first[:, i] = math.inf
                break
            f = gain * force_at(f_address, f_state, output, label[i])
            for k in range(K):
                first[k, i] += f * a[k] * slopes[k]
                second[k] += f * values[k]
    return first, second


def kicks(
    force: Force, g: Activation, a: np.ndarray, x: np.ndarray, label: np.ndarray, counts: np.ndarray, gain: float
) -> tuple[np.ndarray, np.ndarray]:
    """The kicks d (unit, example), and the sum of h over the examples. Each is presented `counts` times."""
    return _kicks(x, label, counts, a, gain, force.address, force.state, g.address, g.state)


def kicks_jump(point: Point) -> bool:
    """Whether the kicks jump as a function of the fields: at a jump of the force, or a kink of the activation."""
    changes = np.abs(np.diff(Activation.of(point.activation).with_slope(np.linspace(-8.01, 8, 8000))[1]))
    has_kink = (changes[2:-2] > 3 * (changes[:-4] + changes[4:]) + 1e-3).any()
    on_one_field = point._replace(labels=LINEAR if are_real(point) else SIGN, teacher_noise=0.0)
    return bool(has_kink or shape_of(on_one_field).jumps)


class CommitteeProcess(BaseProcess):
    """The state (R, W, a) of a committee machine, and the `weights` (unit, stored vector) that give its fields."""

    draws: CommitteeDraws

    def __init__(self, point: Point, force: Force, draws: CommitteeDraws, steps: int, merged: int = 1) -> None:
        self.R, P, self.a = aligned_start(point)
        self.g, self._along_y = Activation.of(point.activation), slice(1, 1 + len(draws.y))
        super().__init__(point, force, draws, steps, merged, root(P), [np.ones(draws.size), *draws.y, draws.label])
        self._update_fields()

    @property
    def norm(self) -> float:
        return math.sqrt(((self.R**2).sum() + (self.W**2).sum()) / len(self.a))

    def summary(self) -> tuple[float, float, float]:
        return self.R.mean(), self.a.mean(), self.W[0, 0]

    def outputs(self) -> np.ndarray:
        """Of all the sample's examples."""
        return self.a @ self.g(self.basis.values(self.weights, np.arange(self.draws.size)))

    def _kicks(
        self, a: np.ndarray, x: np.ndarray, label: np.ndarray, counts: np.ndarray, gain: float
    ) -> tuple[np.ndarray, np.ndarray]:
        result = kicks(self.force, self.g, a, x, label, counts, gain)
        self.g.check()
        self.force.check()
        return result

    def sensitivity(self) -> Sensitivity:
        chosen, norm, directions = np.arange(self.draws.size)[PROBED], self.norm, np.eye(len(self.a))
        x, label, once = self.basis.values(self.weights, chosen), self.draws.label[chosen], np.ones_like(chosen)
        self.force.state[NORM], self.force.state[TIME] = norm, self.time

        def change(in_x: np.ndarray, in_a: np.ndarray, layer: int) -> np.ndarray:
            above, below = (self._kicks(self.a + s * in_a, x + s * in_x[:, None], label, once, 1.0) for s in (1, -1))
            return (above[layer] - below[layer]) / 2

        delta = 0.3 * min(norm, 1.0) or 0.3  # wide, so that a kink counts with its mean effect
        slopes = np.sqrt(sum((change(delta * e, 0 * e, 0) ** 2).sum(axis=0) for e in directions)) / delta
        head = np.linalg.norm([change(0 * e, 0.1 * e, 1) for e in directions]) / 0.1 if self.point.head_rate else 0.0
        strength = math.sqrt((self._kicks(self.a, x, label, once, 1.0)[0] ** 2).mean())
        return Sensitivity(slopes, strength, self.point.head_rate * float(head) / len(label))

    def _update_fields(self) -> None:
        along = stacked([self._span(self.W[unit], unit) for unit in range(len(self.a))])
        coordinates = self._rho * self._W[:, self._slot] / math.sqrt(self.point.alpha)
        coordinates[:, self._along_y] += self.R
        coordinates[:, self._gaussian] += along
        self.weights = self.basis.weights(coordinates)

    def advance(self, end: float) -> Step | None:
        point, basis, h, norm = self.point, self.basis, end - self.time, self.norm
        keep, duration, heat, gain = self._begin(end, norm)
        chosen, counts = hits = self._hits(end)
        x = basis.values(self.weights, chosen)
        first, second = self._kicks(self.a, x, self.draws.label[chosen], counts, gain)
        if not all_below(first.ravel(), LARGEST_Q):
            return None
        rows = []
        for d, sums in zip(first, basis.sums(chosen, first), strict=True):
            if len(sums) < basis.width:  # earlier units have added to the basis
                sums = np.append(sums, basis.sums(chosen, d[None], len(sums)))
            rows.append(self._absorb(hits, d, sums, ROUNDING * norm))
        c = stacked(rows)
        self.W[:] = keep * self.W + [self._move(row) for row in c]
        for unit in range(len(self.a) if heat else 0):
            slot = self._new_coordinate()
            self._W[unit, slot] = math.sqrt(heat)
        self.R = keep * self.R + point.alpha * c[:, self._along_y] @ self.draws.projector
        self.a = self.a + point.head_rate * point.alpha * second / self.draws.size * h / duration
        self.count, self.time = self.count + 1, end
        if not self.norm**2 + self.a @ self.a <= 1e6 * LARGEST_Q:
            return None
        self._update_fields()
        return Step(keep, 1.0, gain, norm, end - h / 2, hits, x, first)


def start_committee(point: Point, force: Force, replica: int, size: int, steps: int) -> BaseProcess:
    return CommitteeProcess(point, force, CommitteeDraws(point, replica, size), steps)

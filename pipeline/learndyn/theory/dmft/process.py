"""The effective process of one example among infinitely many (Wong, Li & Tong 1999, eqs. 5-9), step by step.

A step is J ← aJ + Σ_μ f_μ ξ_μ/N + heat, with a kick f from each example. At N = inf an example's field is

    x_k = θ_k + R_k z + v_k + Σ_{j<k} G(k, j) f_j,

where v is Gaussian with covariance C(k, l) − R_k R_l. Both C and G follow from averages ⟨·⟩ over earlier
kicks, which we take over M sample examples. Neither is formed, since C can be singular to rounding. Instead:

- W, the part of J across B, has a coordinate for each orthonormal vector U_i over the examples, one for
  the start and one for each step's heat. C(k, l) = R_k R_l + W_k·W_l.
- O_m are orthonormal directions that span W's past. Each has a Gaussian vector e_m among the U_i.

    x = θ + R z + Σ_m (O_m·W) e_m + Σ_i ρ_i W_i U_i/√α
    W ← aW + α Σ_m ⟨f e_m⟩ O_m,   W_i += √α ρ_i ⟨f U_i⟩,   R ← aR + α⟨f z⟩,   θ += bias_rate·α⟨f⟩

⟨f e_m⟩ is the response of the kick by Stein's lemma, so the force needs no derivative and may jump. Its
sampling noise adds to |W|²; ρ_i² = 1 − α(m + 1)/M takes as much from the kick's new direction. Mirrored examples
share their e_m, which doubles that noise for the even part of a kick, and removes it for the odd part.

Nothing here needs z to be Gaussian, so clusters and data only change how (z, S) is drawn. Momentum keeps a velocity
beside (θ, R, W), in the same coordinates. `spectrum_process` splits these coordinates by the inputs' variance.
"""

import abc
import itertools
import math
from typing import NamedTuple

import numpy as np

from learndyn.engine.curves import LARGEST_Q
from learndyn.functions.compiled import NORM, TIME
from learndyn.model.force import Force
from learndyn.model.point import Point
from learndyn.model.students import COMMITTEE
from learndyn.theory.dmft.basis import Basis, all_below, appended, enlarged, padded
from learndyn.theory.dmft.draws import LARGE_SAMPLE, Draws, Hits, Streams
from learndyn.theory.dmft.schedule import Rate
from learndyn.theory.dmft.shape import shape_of
from learndyn.theory.dmft.span import Span
from learndyn.theory.tails import continued

CUTOFF = 2e-6  # directions shorter than this, relative to their vector, wait until they have grown
ROUNDING = 1e-14  # once a student is at rest, kicks this small beside |J| are noise
ONE, Z = 0, 1  # the first of the U_i
PROBED = slice(512)  # the examples that give the `Sensitivity`


class StepTooLong(Exception):
    """No decay can hold the weights at their length."""


class Step(NamedTuple):
    """What happened in a step: J ← shrink·(keep·J + kicks + heat), with kicks from `gain` times the force.

    With momentum, (keep − 1)·J + kicks + heat is the Δ that drives the velocity.
    """

    keep: float
    shrink: float
    gain: float
    norm: float
    time: float
    hits: Hits
    fields: np.ndarray
    kicks: np.ndarray
    length: float = 0.0
    damped: float = 0.0  # ΓΔt


def is_stochastic(point: Point) -> bool:
    """Whether every step brings fresh noise, and so a new direction."""
    return point.mode == "online" or point.temperature > 0 or point.batch_fraction < 1


def looks_ahead(point: Point) -> bool:
    """Whether the force is taken at J + βV. In continuous time that is J."""
    return bool(point.step and point.has_momentum and point.momentum_kind == "nesterov")


def hidden_units(point: Point) -> int:
    """How many fields the student has. Each can take a new direction in every step."""
    return point.hidden if point.network == COMMITTEE else 1


def relaxation(point: Point, h: float) -> tuple[float, float, float]:
    """(a, the time for which the force acts, the variance of the heat) in a step of length h."""
    decay, T = point.weight_decay, point.temperature
    if point.mode == "online" or point.step > 0 or decay == 0 or point.has_momentum:
        return 1 - decay * h, h, 2 * T * h
    # In a flow we are free to integrate the decay exactly.
    return math.exp(-decay * h), -math.expm1(-decay * h) / decay, -T * math.expm1(-2 * decay * h) / decay


class Sensitivity(NamedTuple):
    """What sets the length of a step: each of some examples' |∂f/∂x|, the rms force, and the rate at which the other
    parameters relax (a bias, a second layer), at a learning rate of 1."""

    slopes: np.ndarray
    strength: float
    others: float


class _Ahead(NamedTuple):
    """The student J + βV, at which Nesterov's method takes the force."""

    weights: np.ndarray
    bias: float
    norm: float


class BaseProcess(abc.ABC):
    """The bases U and O of one replica, and the vectors W in them: one, or a row for each hidden unit.

    `steps` sizes the arrays. `merged` says how many steps of the replica's finest run make one of this run.
    `start` holds the coordinates of W that belong to the start. `fixed` are the first of the U_i: 1, the teachers'
    fields and the label.
    """

    damping = 0.0  # Γ of a stiff flow, whose increments are divided by 1 + Γ s Δt

    def __init__(
        self, point: Point, force: Force, draws: Streams, steps: int, merged: int, start: np.ndarray,
        fixed: list[np.ndarray],
    ) -> None:  # fmt: skip
        self.point, self.force, self.draws, self.rate = point, force, draws, Rate(point)
        self._last, self._merged, self._hits = draws.units * (steps + 1) - 1, merged, draws.hits()
        self._block, self._teachers = self._stock_size(), len(fixed) - 2
        capacity = 2 * self._last + len(fixed) + 2 if is_stochastic(point) else 64
        self.basis = Basis(draws.size, capacity, CUTOFF)
        self.count, self.time = 0, 0.0
        self._W, self._length = np.zeros((*start.shape[:-1], max(capacity, start.shape[-1]))), start.shape[-1]
        self.W[:] = start
        self.span = Span(CUTOFF)
        self._slot = np.zeros(0, np.int64)  # the coordinate of W that belongs to each U_i
        self._rho = np.zeros(0)
        self._gaussian = np.zeros(0, np.int64)  # which U_i is e_m
        self._stocked = range(0)
        for vector in fixed:
            self.basis.absorb(np.arange(draws.size), vector.copy())
            self._register(1.0)

    @property
    def W(self) -> np.ndarray:
        return self._W[..., : self._length]

    @property
    def rank(self) -> int:
        """The number of the e_m."""
        return len(self._gaussian)

    @property
    def directions(self) -> int:
        """A measure of the size of the basis. A force with a kink gives it more vectors than W has directions."""
        return max(self.rank, (self.basis.rank - self._teachers - 2) // 2)

    @property
    def load(self) -> float | np.ndarray:
        """The share of the M/α weights that the samples stand for, which the teachers and the O_m take up."""
        return self.point.alpha * (self.rank + self._teachers) / self.draws.size

    @property
    @abc.abstractmethod
    def norm(self) -> float:
        """|J|."""

    @abc.abstractmethod
    def summary(self) -> tuple[float, float, float]:
        """R, the bias and the first coordinate of W, or what stands for them. A pilot run follows these."""

    @abc.abstractmethod
    def sensitivity(self) -> Sensitivity: ...

    @abc.abstractmethod
    def advance(self, end: float) -> Step | None:
        """Take one step, to the time `end`. None if the weights have blown up."""

    def _stock_size(self) -> int:
        """How many Gaussian vectors to store at once.

        Storing takes a pass over all the examples. A vector stored early is read with every example that is hit.
        """
        point = self.point
        if self.draws.size >= LARGE_SAMPLE and (point.mode == "online" or point.batch_fraction <= 0.25):
            return 128
        return 16 if is_stochastic(point) else 8

    def _new_coordinate(self) -> int:
        self._length += 1
        if self._length > self._W.shape[-1]:
            self._W = enlarged(self._W, *self._W.shape[:-1], self._length)
        return self._length - 1

    def _register(self, rho: float | np.ndarray) -> None:
        """Give a coordinate to the newest U_i, if there is one without."""
        if len(self._slot) < self.basis.rank:
            self._slot, self._rho = appended(self._slot, self._new_coordinate()), appended(self._rho, rho)

    def _absorb(self, hits: Hits, kicks: np.ndarray, sums: np.ndarray, floor: float) -> np.ndarray:
        """The coordinates ⟨f U_i⟩ of the kicks, once the basis has grown to hold them."""
        c, copies = self.basis.absorb(hits[0], kicks, sums, floor), self.draws.copies
        if self._slot.shape[-1] == len(c):
            return c
        noise = self.load
        if copies > 1:
            newest = self.basis.vectors(self.basis.weights(np.arange(len(c)) == len(c) - 1), slice(512 * copies))
            alike = sum(newest[i::copies] @ newest[j::copies] for i, j in itertools.combinations(range(copies), 2))
            noise *= 1 + 2 * alike / (newest @ newest + 1e-300)
        self._register(np.sqrt(np.maximum(0.0, 1 - noise)))
        return c

    def _new_gaussian(self, unit: int) -> None:
        # On-line, innovations go by step, so that runs with different steps follow the same paths.
        number = self.count * self.draws.units + unit if self.point.mode == "online" else self.rank
        if number not in self._stocked:
            self._stocked = range(number, min(number + self._block, max(number, self._last) + 1))
            self.basis.stock(self.draws.innovations(number, len(self._stocked), self._merged))
        self._gaussian = appended(self._gaussian, self.basis.rank)
        self.basis.adopt_spare(number - self._stocked.start)
        self._register(1.0)

    def _span(self, W: np.ndarray, unit: int = 0) -> np.ndarray:
        """O_m·W, once the O_m have grown to span W."""
        along = self.span.extend(W)
        if len(along) > self.rank:
            self._new_gaussian(unit)
        return along

    def _begin(self, end: float, norm: float) -> tuple[float, float, float, float]:
        """Tell the force of the step to `end`. Returns its `relaxation`, and the factor from force to kick."""
        point, h = self.point, end - self.time
        middle = self.time + h / 2
        keep, duration, heat = relaxation(point, h)
        gain = self.rate(norm, middle)
        if point.mode == "batch":
            gain *= duration * point.kappa / (point.alpha * point.batch_fraction)
        self.force.state[NORM], self.force.state[TIME] = norm, middle
        return keep, duration, heat, gain

    def _move(self, c: np.ndarray) -> np.ndarray:
        """What kicks with the coordinates c add to W."""
        move = self.span.combination(self.point.alpha * c[self._gaussian], self._length)
        move[self._slot] += math.sqrt(self.point.alpha) * self._rho * c
        return move


class Process(BaseProcess):
    """The state (R, W, θ) of a perceptron, and the `weights` that give its examples' fields in the `basis`."""

    draws: Draws

    def __init__(self, point: Point, force: Force, draws: Draws, steps: int, merged: int = 1) -> None:
        self.R, P = point.start_overlaps
        self.bias = point.init_bias
        fixed = [np.ones(draws.size), draws.standard_z, draws.label]
        super().__init__(point, force, draws, steps, merged, self._start_across(P), fixed)
        self._update_fields()
        self._velocity = np.zeros(0)  # of (θ, R, W), per unit of time
        self.diffusion = 0.0  # |Δ|²/Δt in the last step with momentum
        self._ahead: _Ahead | None = None

    def _start_across(self, P: float) -> np.ndarray:
        return np.array([P])

    @property
    def norm(self) -> float:
        W = self.W
        return math.sqrt(self.R * self.R + W.dot(W))

    def summary(self) -> tuple[float, float, float]:
        return self.R, self.bias, self.W[0]

    def sensitivity(self) -> Sensitivity:
        x, norm = self.bias + self.basis.vectors(self.weights, PROBED), self.norm
        delta = 0.3 * (norm if shape_of(self.point).jumps else min(norm, 1.0)) or 0.3
        shifted = x + delta * np.array([[-1], [0], [1]])
        below, f, above = continued(self.force, shifted, self.draws.label[PROBED], norm, self.time)[0]
        slopes = np.abs(above - below) / (2 * delta)
        return Sensitivity(slopes, math.sqrt(f @ f / len(x)), slopes.mean() * self.point.bias_rate)

    def _absorb(self, hits: Hits, kicks: np.ndarray, sums: np.ndarray, floor: float) -> np.ndarray:
        c = super()._absorb(hits, kicks, sums, floor)
        if self.draws.holds_R:
            c[Z] = 0.0
        return c

    def _own_kicks(self, W: np.ndarray) -> np.ndarray:
        """√α times the coordinates of what an example's own kicks have added to its field."""
        return self._rho * W[self._slot]

    def _weights_of(self, R: float, W: np.ndarray) -> np.ndarray:
        along, (mean, width) = self._span(W), self.draws.z_moments
        coordinates = self._own_kicks(padded(W, self._length)) / math.sqrt(self.point.alpha)
        coordinates[ONE] += R * mean
        coordinates[Z] += R * width
        coordinates[self._gaussian] += along
        return self.basis.weights(coordinates)

    def _update_fields(self) -> None:
        self.weights = self._weights_of(self.R, self.W)

    def _look_ahead(self, shrink: float) -> None:
        """The fields of Y = J + βV. Those of J follow from them, since V = J/shrink − the last J."""
        beta = self.point.beta(self.point.step)
        Y = np.r_[self.bias, self.R, self.W] + beta * self.point.step * self._velocity
        weights = self._weights_of(Y[1], Y[2:])
        self._ahead = _Ahead(weights, Y[0], math.sqrt(Y[1:] @ Y[1:]))
        self.weights = (weights + beta * padded(self.weights, len(weights))) / (1 + beta / shrink)

    def _push(self, c: np.ndarray, keep: float, duration: float) -> tuple[float, np.ndarray]:
        """What kicks with the coordinates c add to R and to W."""
        mean, width = self.draws.z_moments
        return self.point.alpha * (mean * c[ONE] + width * c[Z]), self._move(c)

    def _heat(self, variance: float) -> tuple[int | np.ndarray, float | np.ndarray]:
        """New coordinates for a step's heat, and their values."""
        return self._new_coordinate(), math.sqrt(variance)

    def _holding_factor(self, rise: float, move: np.ndarray, heat: float) -> float:
        """The factor a that leaves Q as it is, in a step that adds `rise` to R (Mace & Coolen 1998, eq. 36)."""
        Q = self.point.init_norm**2
        along = (self.R * rise + self.W @ move) / Q
        room = 1 + along**2 - (rise**2 + move @ move + heat) / Q
        if room < 0:
            raise StepTooLong
        return math.sqrt(room) - along

    def _holding_decay(self, X: np.ndarray, Y: np.ndarray) -> float:
        """The least d for which X − dY has the length `init_norm`."""
        along = X @ Y / (Y @ Y)
        room = along**2 + (self.point.init_norm**2 - X @ X) / (Y @ Y)
        if room < 0:
            raise StepTooLong
        return along - math.sqrt(room)

    def _accelerate(self, push: np.ndarray, keep: float, h: float) -> float:
        """V ← βV + (1 − β)Δ and J ← J + V. `push` is Δ for (θ, R, W) without the decay. Returns the `keep` used."""
        share = h / (self.point.memory_time + h)
        J, V = np.r_[self.bias, self.R, self.W], (1 - share) * h * padded(self._velocity, len(push))
        Y = J + V if self._ahead else J
        V += share * push
        decay = self._holding_decay((J + V)[1:], Y[1:]) if self.point.constraint == "decay" else share * (1 - keep)
        V[1:] -= decay * Y[1:]
        self.bias, self.R, self.W[:], self._velocity = J[0] + V[0], J[1] + V[1], J[2:] + V[2:], V / h
        self.diffusion = push[1:] @ push[1:] / h
        return 1 - decay / share

    def advance(self, end: float) -> Step | None:
        point, h = self.point, end - self.time
        weights, bias, norm = self._ahead or (self.weights, self.bias, self.norm)
        middle = self.time + h / 2
        keep, duration, heat, gain = self._begin(end, norm)
        hits = self._hits(end)
        fields, kicks, sums = self.basis.kick(
            weights, bias, self.draws.label, hits, gain, self.force, 1 - point.beta(h)
        )
        if not all_below(kicks, LARGEST_Q**2):
            return None
        c = self._absorb(hits, kicks, sums, ROUNDING * norm)
        rise, move = self._push(c, keep, duration)
        shift = point.bias_rate * point.alpha * c[ONE] * h / duration / (1 + h * self.damping * point.bias_rate)
        # In continuous time and without momentum, the two constraints agree.
        holds_by_decay = point.constraint == "decay" and (point.step > 0 or point.has_momentum)
        if point.has_momentum:
            slot, values = self._heat(heat) if heat else (slice(0), 0.0)
            move = padded(move, self._length)
            move[slot] = values
            keep = self._accelerate(np.r_[shift, rise, move], keep, h)
        else:
            keep = self._holding_factor(rise, move, heat) if holds_by_decay else keep
            self._W[: len(move)] = keep * self.W + move
            if heat:
                slot, values = self._heat(heat)
                self._W[slot] = values
            self.R, self.bias = keep * self.R + rise, self.bias + shift
        shrink = 1.0 if point.constraint == "none" or holds_by_decay else point.init_norm / self.norm
        if shrink != 1:
            self.R *= shrink
            self._W *= shrink
        self.count, self.time = self.count + 1, end
        if not self.norm**2 + self.bias**2 <= 1e6 * LARGEST_Q:
            return None
        if looks_ahead(point):
            self._look_ahead(shrink)
        else:
            self._update_fields()
        return Step(keep, shrink, gain, norm, middle, hits, fields, kicks, h, duration * self.damping)

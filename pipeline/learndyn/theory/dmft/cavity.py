"""The steady state of batch learning, from the static cavity equations.

They are the limit of Wong, Li & Tong's eqs. 5-9 for χ = ∫G(t, s) ds. With m the mean shift of an example's
field (see `site`) and ⟨·⟩ the mean over z, w and the label,

    λχR = α⟨m z⟩,      P² = α⟨m²⟩,      λχ − α⟨m w⟩/P = 1,      ⟨m⟩ = 0 if the bias learns,

and Q = R² + P² + Tχ. At T > 0 these are the replica-symmetric equations of equilibrium. A convex cost has
one equilibrium, which they give. For another cost they hold while each example has one field, and
α⟨(∂m/∂h)²⟩ < 1. They are solved at a large λ, where learning is Hebbian, and followed down from there.

With a spectrum, each mode has its own susceptibility a = 1/(λ/s + γ) (see `weight_sums`), and χ = [a]:

    {λa/s}R = {a} α⟨m z⟩/χ,      P² = ({a²}/{a}² − 1)R² + [a²] α⟨m²⟩/χ²,      γχ = −α⟨m w⟩/P.

Momentum changes none of this. Whether the steps arrive is the matter of `convergence`.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from learndyn.engine.curves import Request
from learndyn.functions.compiled import CONTINUED
from learndyn.model.force import Force
from learndyn.model.inputs import mixture_of
from learndyn.model.measures import measure
from learndyn.model.point import Point
from learndyn.model.schedules import CONSTANT
from learndyn.theory import tails
from learndyn.theory.dmft import convergence, recovery, site
from learndyn.theory.dmft.draws import is_nearly_even, labels, sobol_normals
from learndyn.theory.dmft.run import Record, field_density
from learndyn.theory.dmft.shape import shape_of
from learndyn.theory.dmft.site import Cavity
from learndyn.theory.dmft.weight_sums import Modes
from learndyn.theory.set_loss import mean_loss

# The fewest and the most nodes along an axis, by the number of axes.
_NODES = {1: (256, 8192), 2: (64, 256), 3: (16, 64), 4: (12, 48)}
_ACCURACY = 1e-9
_VANISHING = (1e-3, 1e-5, 1e-7)  # values of λ/(ηκ) that stand for λ → 0
_FIELD_SAMPLES = 2**17
_MINPACK = {"factor": 0.5, "maxfev": 60, "eps": 1e-12}


class Equilibrium(NamedTuple):
    """The observables, their uncertainties, and whether the cost is convex."""

    values: Record
    uncertainties: Record
    convex: bool


def is_gradient_descent(point: Point) -> bool:
    """Whether learning descends one fixed cost."""
    return point.schedule == CONSTANT and point.constraint == "none" and not point.rule.asks and point.eta > 0


def has_equilibrium(point: Point) -> bool:
    """Whether the steady state, if any, is the equilibrium of the cost. Finite steps must be stable everywhere."""
    if point.mode != "batch" or point.batch_fraction < 1 or not is_gradient_descent(point):
        return False
    if is_nearly_even(point.labels) and shape_of(point).rise:  # the equations would stay at R = 0, whatever the start
        return False
    if point.temperature:
        return not point.step and not point.averaging_time
    return not point.step or convergence.is_stable(point)


class Equations:
    """The unknowns are (R/P on a sinh scale, log P, log a), and θ if it learns.

    Here a is the susceptibility of the largest variance, which for white inputs is χ. See `Modes` for `whitened`.
    """

    def __init__(self, point: Point, force: Force, *, whitened: bool = False) -> None:
        self.point, self.force, self.rise = point, force, shape_of(point).rise
        self.drive, self.modes = point.eta * point.kappa, Modes(point, whitened=whitened)
        self.fewest, self.most = _NODES[site.axes(point)]

    def unpacked(self, unknowns: np.ndarray) -> tuple[float, float, float, float]:
        """R, P, a and θ."""
        slope, log_P, log_top = np.clip(unknowns[:3], -80, 80)
        P, bias = math.exp(log_P), unknowns[3] if self.point.bias_rate else self.point.init_bias
        return P * math.sinh(slope), P, math.exp(log_top), bias

    def cavity(self, unknowns: np.ndarray, decay: float) -> Cavity:
        R, P, top, bias = self.unpacked(unknowns)
        return Cavity(R, P, self.modes.sums(top, decay).chi, bias)

    def shifts(self, cavity: Cavity, h: np.ndarray, label: np.ndarray, n: int) -> tuple[np.ndarray, np.ndarray]:
        s = cavity.chi * self.drive / self.point.alpha
        if s * self.rise > 0.98:  # an example could have several fields
            return np.full((*h.shape, 1), np.nan), np.ones((*h.shape, 1))
        return site.shifts(self.force, h, label, s, self.point.temperature * cavity.chi, self.rise, n)

    def mean_shifts(self, cavity: Cavity, n: int) -> tuple[site.Nodes, np.ndarray]:
        nodes = site.nodes(self.point, cavity, n)
        m, chance = self.shifts(cavity, nodes.h, nodes.label, max(n // 2, 24))
        return nodes, (m * chance).sum(axis=-1)

    def residuals(self, unknowns: np.ndarray, decay: float, n: int) -> np.ndarray:
        R, P, top, bias = self.unpacked(unknowns)
        chi, along, decayed, unevenness, distortion = self.modes.sums(top, decay)
        nodes, m = self.mean_shifts(Cavity(R, P, chi, bias), n)
        total, mz, mw, mm = (self.point.alpha * np.vdot(nodes.weight * m, a) for a in (1 + 0 * m, nodes.z, nodes.w, m))
        residuals = np.array([
            (decayed * R - along / chi * mz) / math.hypot(R, P),
            np.log((unevenness * mm + distortion * R**2) / P**2) / 2,
            decay * top / self.modes.largest - top / chi * mw / P - 1,
            along / chi * total / P,
        ])  # fmt: skip
        return np.nan_to_num(residuals[: len(unknowns)], nan=1e3, posinf=1e3, neginf=-1e3)

    def root(self, guess: np.ndarray, decay: float, n: int) -> np.ndarray | None:
        from scipy.optimize import root

        # MINPACK scales its differences and its first step by the unknowns, so none of them may be near 0.
        found = root(lambda u: self.residuals(guess + u - 1, decay, n), 1 + 0 * guess, tol=1e-12, options=_MINPACK)
        unknowns = guess + found.x - 1
        is_root = np.abs(found.fun).max() < 1e-7
        return unknowns if is_root and self._is_finite(self.cavity(unknowns, decay), n) else None

    def _fields(self, cavity: Cavity, n: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The training set's fields x, with their labels and chances."""
        nodes = site.nodes(self.point, cavity, n)
        m, chance = self.shifts(cavity, nodes.h, nodes.label, max(n // 2, 24))
        h, label, weight = (a[..., None] for a in nodes[:3])
        return h + m, label, weight * chance

    def _is_finite(self, cavity: Cavity, n: int) -> bool:
        """Whether the force is finite at the examples' own fields. RuleError if it is NaN there."""
        if self.force.state[CONTINUED] != 1:
            return True
        return bool(np.isfinite(tails.weighted(self.force, *self._fields(cavity, n))).all())

    def hebbian(self, decay: float) -> np.ndarray:
        """The unknowns if the fields hardly move."""
        point, bias = self.point, self.point.init_bias
        nodes = site.nodes(point, Cavity(0.0, 1.0, 1.0, 0.0), 32)
        _, along, _, unevenness, distortion = self.modes.sums(self.modes.largest, 1.0)  # at γ = 0, a is s/λ
        alpha = point.alpha / unevenness
        spread = nodes.h * math.sqrt(point.temperature / decay + (self.drive / decay) ** 2 / alpha)

        def force(bias: float) -> np.ndarray:
            return tails.continued(self.force, bias + spread, nodes.label)[0]

        if point.bias_rate:
            trials = np.sinh(np.linspace(-3, 3, 121))
            bias = min(trials, key=lambda b: abs(np.vdot(nodes.weight, force(b))) + 1e-9 * b * b)
        f = self.drive / decay * force(bias)
        R = along * np.vdot(nodes.weight * f, nodes.z)
        P = math.sqrt(np.vdot(nodes.weight * f, f) / alpha + distortion * R**2) + 1e-30
        log_top = math.log(self.modes.largest) - math.log(decay)
        return np.array([math.asinh(R / P), math.log(P), log_top, bias][: 3 + (point.bias_rate > 0)])

    def follow(self, decays: list[float]) -> list[np.ndarray]:
        """The solutions at descending values of λ, as far as there are any."""
        for factor in np.array([2.0, 20.0, 0.3]) * self.modes.largest * convergence.field_power(self.point):
            decay = max(decays[0], factor * self.drive * (1 + 1 / self.point.alpha))
            unknowns = self.root(self.hebbian(decay), decay, self.fewest)
            if unknowns is not None:
                break
        else:
            return []
        solutions: list[np.ndarray] = []
        stride, slope, attempts = 1.0, np.array([0.0, -1, -1, 0])[: len(unknowns)], 0
        for target in decays:
            while decay > target:
                lower, attempts = max(target, decay * math.exp(-stride)), attempts + 1
                change = math.log(lower / decay)
                found = self.root(unknowns + slope * change, lower, self.fewest)
                if found is not None:
                    slope, unknowns, decay, stride = (found - unknowns) / change, found, lower, min(1.5 * stride, 3)
                elif (stride := -change / 3) < 0.02 or attempts > 60:
                    return solutions
            solutions.append(unknowns)
        return solutions

    def is_stable(self, unknowns: np.ndarray, decay: float, n: int) -> bool:
        cavity, sums = self.cavity(unknowns, decay), self.modes.sums(self.unpacked(unknowns)[2], decay)
        nodes, m = self.mean_shifts(cavity, n)
        slope = np.gradient(m, axis=1) / np.gradient(nodes.h, axis=1)
        if self.point.bias_rate and not self.point.alpha * np.vdot(nodes.weight, slope) < -1e-9:
            return False  # nothing holds the bias, so it remembers its start
        most = 1 / (1 - cavity.chi * self.drive / self.point.alpha * self.rise) - 1
        if np.vdot(nodes.weight, slope > most + 0.01) > 1e-6 and tails.has_faults(self.point):
            return False  # examples lie where the force is noise, and it rises there
        return not self.rise or sums.unevenness * self.point.alpha * np.vdot(nodes.weight, slope**2) < 1

    def is_saddle(self, unknowns: np.ndarray, decay: float) -> bool:
        """Whether a solution lies beyond a fold or a fork, where the Jacobian has lost its sign at large λ."""
        here = self.residuals(unknowns, decay, self.fewest)
        changes = [self.residuals(unknowns + step, decay, self.fewest) - here for step in 1e-5 * np.eye(len(unknowns))]
        return bool(np.linalg.det(changes) * (-1) ** len(unknowns) < 0)

    def observables(self, cavity: Cavity) -> Record:
        P = math.sqrt(cavity.P**2 + self.point.temperature * cavity.chi)
        return measure(self.point, cavity.R, P, cavity.bias)

    def errors(self, cavity: Cavity, norm: float, n: int) -> np.ndarray:
        """The training and test errors. The step at x = 0 is blurred over a node's width, an error of O(1/n²)."""
        nodes = site.nodes(self.point, cavity, n)
        m, chance = self.shifts(cavity, nodes.h, nodes.label, n)
        x = nodes.h[..., None] + m
        blur = 0.5 * sum(np.gradient(x, axis=a) ** 2 for a in (1, 2) if x.shape[a] > 1) + (1e-10 * norm) ** 2
        margin, weight = np.sign(nodes.label)[..., None] * x, nodes.weight[..., None] * chance
        noises = (0.0, self.point.input_noise) if self.point.input_noise else (0.0,)
        return np.array([np.vdot(weight, ndtr(-margin / np.sqrt(blur + (d * norm) ** 2))) for d in noises])[[0, -1]]

    def train_loss(self, cavity: Cavity, n: int) -> float:
        return mean_loss(self.point, *self._fields(cavity, n))

    def density(self, cavity: Cavity, norm: float, request: Request) -> tuple[np.ndarray, np.ndarray]:
        """P(x, y) from Sobol points, and a bound on its standard error."""
        z, coin, w, warmth, noise, g = sobol_normals(0, _FIELD_SAMPLES)[:6].astype(float)
        if self.point.is_mixture:
            centres, label, shares, width = mixture_of(self.point)
            chosen = np.searchsorted(np.cumsum(shares)[:-1], ndtr(noise))
            z, label = centres[chosen] + width * z, np.where(ndtr(coin) < self.point.label_noise, -1, 1) * label[chosen]
        else:
            label = labels(self.point, z, coin, noise, g)
        x = cavity.bias + cavity.R * z + cavity.P * w
        for part in np.split(np.arange(len(x)), 8):
            m, chance = self.shifts(cavity, x[part], label[part], 96)
            if m.shape[1] > 1:  # invert the distribution of each example's shift
                below, rank = np.cumsum(chance, axis=1) - chance / 2, ndtr(warmth[part])
                m = np.array([[np.interp(*one)] for one in zip(rank, below, m, strict=True)])
            x[part] += m[:, 0]
        density = field_density(request, x, z + self.point.teacher_bias, norm)
        return density, np.sqrt(density / len(x)) / np.diff(request.field_edges)[0]


class _NearRecovery(Equations):
    """The equations near exact recovery, where P, χ and the distance from the `fitting` student vanish together.

    The unknowns are ((R − R*)/P, P/`unit`, log a/P), and (θ − θ*)/P if it learns. They stay regular as P → 0.
    """

    def __init__(self, point: Point, force: Force, fitting: Cavity, unit: float) -> None:
        super().__init__(point, force, whitened=not point.weight_decay)
        self.fitting, self.unit = fitting, unit

    def unpacked(self, unknowns: np.ndarray) -> tuple[float, float, float, float]:
        P = self.unit * max(abs(unknowns[1]), 1e-9)
        bias = self.fitting.bias + (P * unknowns[3] if self.point.bias_rate else 0.0)
        return self.fitting.R + P * unknowns[0], P, P * math.exp(min(unknowns[2], 80)), bias

    def residuals(self, unknowns: np.ndarray, decay: float, n: int) -> np.ndarray:
        residuals, (R, P, _, _) = super().residuals(unknowns, decay, n), self.unpacked(unknowns)
        residuals[0] *= math.hypot(R, P) / P
        return residuals


def _grows(cavities: list[Cavity], temperature: float) -> bool:
    """Whether |J| rises without bound as λ → 0."""
    norms = [math.sqrt(c.R**2 + c.P**2 + temperature * c.chi) for c in cavities]
    return len(norms) == 3 and norms[2] - norms[1] > 0.5 * (norms[1] - norms[0]) > 0.01 * norms[0]


def runs_away(point: Point, force: Force) -> bool:
    """Whether the cost is convex and has no equilibrium: it falls for ever, or heat diffuses a flat direction."""
    if point.weight_decay or not is_gradient_descent(point) or shape_of(point).rise:
        return False
    equations = Equations(point, force, whitened=True)
    decays = [equations.drive * decay for decay in _VANISHING]
    with np.errstate(all="ignore"):
        solutions = equations.follow(decays)
    return _grows(list(map(equations.cavity, solutions, decays)), point.temperature)


def _polished(equations: Equations, unknowns: np.ndarray, decay: float) -> tuple[Cavity, Record] | None:
    """The solution on ever finer quadratures, and the error of each observable. None if it is lost, or unstable."""
    n, values = equations.fewest, equations.observables(equations.cavity(unknowns, decay))
    change = {name: 0 * value for name, value in values.items()}
    while n < equations.most:
        n, coarse = 2 * n, unknowns
        finer = equations.root(coarse, decay, n)
        if finer is None:
            return None
        unknowns, earlier, values = finer, values, equations.observables(equations.cavity(finer, decay))
        # At a kink of the force the error falls unevenly, and one change can be small by chance.
        change = {name: np.maximum(abs(values[name] - earlier[name]), change[name] / 8) for name in values}
        if np.abs(unknowns - coarse).max() < _ACCURACY:
            break
    may_fork = equations.point.labels.function or equations.point.is_structured
    if equations.rise and may_fork and equations.is_saddle(unknowns, decay):
        return None
    return (equations.cavity(unknowns, decay), change) if equations.is_stable(unknowns, decay, n) else None


def _without_decay(equations: Equations) -> tuple[Cavity, Record] | None:
    """The limit λ → 0, if χ stays finite. Otherwise some directions are free, and the start decides."""
    decays = [equations.drive * decay for decay in _VANISHING]
    solutions = equations.follow(decays)
    for i in reversed(range(1, len(solutions))):  # rounding bars the least λ if the labels can be fitted exactly
        if found := _polished(equations, solutions[i], decays[i]):
            (cavity, change), before = found, equations.cavity(solutions[i - 1], decays[i - 1])
            if cavity.chi > 1.1 * before.chi:
                return None
            now, then = equations.observables(cavity), equations.observables(before)
            share = decays[i] / (decays[i - 1] - decays[i])
            return cavity, {name: change[name] + share * abs(now[name] - then[name]) for name in now}
    return None


def _near_recovery(equations: Equations, fitting: Cavity) -> tuple[Cavity, Record] | None:
    """The solution just short of exact recovery, from the nearest one at a larger λ."""
    point, decay = equations.point, equations.point.weight_decay
    solutions = equations.follow([decay + (decay + 0.1 * equations.drive) * step for step in (3, 1, 0.3, 0.1)])
    if not solutions:
        return None
    R, P, top, bias = equations.unpacked(solutions[-1])
    near = _NearRecovery(point, equations.force, fitting, P)
    guess = np.array([(R - fitting.R) / P, 1, math.log(top / P), (bias - fitting.bias) / P])[: len(solutions[-1])]
    near.fewest = near.most // 2  # a coarser quadrature would move the threshold past the point
    unknowns = near.root(guess, decay, near.fewest)
    return None if unknowns is None else _polished(near, unknowns, decay)


def _least_uncertainties(point: Point, values: Record) -> Record:
    """Rounding, and for a loss function the accuracy of its mean."""
    return {
        name: (1e-6 if "loss" in name and point.rule.loss else 1e-10) * abs(value) for name, value in values.items()
    }


def _recovered(equations: Equations, cavity: Cavity, request: Request) -> Equilibrium:
    """No example moves this student, so the training set's fields are those of fresh examples."""
    values = measure(equations.point._replace(alpha=math.inf), cavity.R, 0.0, cavity.bias)
    if request.wants_train_loss(equations.point):
        values["train_loss"] = values["loss"]
    uncertainties = _least_uncertainties(equations.point, values)
    if "fields" in request.outputs:
        values["field_density"], uncertainties["field_density"] = equations.density(cavity, abs(cavity.R), request)
    return Equilibrium(values, uncertainties, True)


@np.errstate(all="ignore")  # the root finder tries wild values
def equilibrium(point: Point, force: Force, request: Request) -> Equilibrium | None:
    """The steady state of a point that `has_equilibrium`. None if the equations do not determine it."""
    equations, decay = Equations(point, force, whitened=not point.weight_decay), point.weight_decay
    fitting = recovery.fitting_student(point, force) if recovery.has_kink(point) else None
    if fitting and recovery.is_minimum(point, force, fitting):
        return _recovered(equations, fitting, request)
    if decay:
        solutions = equations.follow([decay])
        found = _polished(equations, solutions[0], decay) if solutions else None
    else:
        found = None if equations.rise else _without_decay(equations)
    if found is None and fitting:
        found = _near_recovery(equations, fitting)
    if found is None:
        return None
    cavity, change = found
    values = equations.observables(cavity)
    uncertainties = {name: change[name] + least for name, least in _least_uncertainties(point, values).items()}
    norm, inherited = math.sqrt(values["Q"]), np.fmax(uncertainties["gen_error"], uncertainties["Q"] / values["Q"])
    blurred = np.array([equations.errors(cavity, norm, equations.most // parts) for parts in (1, 2, 4)])
    fine, coarse = (4 * blurred[:-1] - blurred[1:]) / 3
    for name, value, other in zip(("train_error", "test_error"), fine, coarse, strict=True):
        values[name], uncertainties[name] = np.clip(value, 0, 1), abs(value - other) / 3 + inherited
    if request.wants_train_loss(point):
        losses = np.array([equations.train_loss(cavity, equations.most // parts) for parts in (1, 2, 4)])
        values["train_loss"], error = losses[0], (np.abs(np.diff(losses)) / [1, 8]).max()
        uncertainties["train_loss"] = error + 2 * inherited * abs(losses[0]) + change["loss"]
    if "fields" in request.outputs:
        values["field_density"], uncertainties["field_density"] = equations.density(cavity, norm, request)
    return Equilibrium(values, uncertainties, not equations.rise)

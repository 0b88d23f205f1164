"""Exact recovery of a linear teacher, by a convex cost with a kink where the student's field fits the label.

A user's teacher counts as linear if most of its labels lie on a line in y, as with outliers. `teacher_noise` leaves
no example on that line, so nothing is recovered exactly.

There P = χ = 0, which the cavity equations reach only as a limit. J = R B is the minimum if every example has a force
f, between the two sides f₊ ≤ f₋ of the jump at its field, such that the forces balance the decay:

    ηκ⟨f z⟩ = λR,      ⟨f⟩ = 0 if the bias learns,      and no force is left across B.

By Gordon's minimax theorem, the last can be met if −⟨f w⟩ > √(⟨f²⟩/α) for some f(z, w, label), with w standard normal.
With multipliers r and b for the first two, the greatest excess of that inequality is

    max over τ, min over r and b of  ⟨−f (w + r z + b) − τf²/2⟩ + rλR/(ηκ) − 1/(2ατ),

where f = −(w + r z + b)/τ, clipped to [f₊, f₋]. The mean over w is closed.

With a spectrum, the decay of the whitened weights is λR B/s. Its part along B has the factor {1/s}, the mean over the
teacher's powers. Its part across B, over ηκ, has a length v that the forces must supply too: √(⟨f²⟩/α) becomes
√(⟨f²⟩/α + v²), and the excess loses ατv²/2. Modes of variance 0 do not count in α.
"""

import math

import numpy as np
from scipy.special import ndtr, ndtri

from learndyn.model.force import Force
from learndyn.model.inputs import mixture_of
from learndyn.model.labels import are_real, unflipped
from learndyn.model.point import Point
from learndyn.theory import tails
from learndyn.theory.dmft.examples import examples
from learndyn.theory.dmft.shape import shape_of
from learndyn.theory.dmft.site import Cavity
from learndyn.theory.dmft.weight_sums import Modes

_LEGENDRE = np.polynomial.legendre.leggauss(64)
_BESIDE = 1e-9  # the distance from a jump at which its sides are read


def has_kink(point: Point) -> bool:
    """Whether the point is one that may recover its teacher exactly."""
    return are_real(point) and not (point.temperature or point.teacher_noise) and shape_of(point) == (math.inf, 0.0)


def _fitting_line(force: Force) -> tuple[float, float]:
    """(k, c) such that f stops being positive at x = kS + c, for two small labels."""
    labels = np.array([-0.013, 0.029])
    low, high = np.full(2, -70.0), np.full(2, 70.0)
    for _ in range(70):
        middle = (low + high) / 2
        pushes = tails.continued(force, middle, labels)[0] > 0
        low, high = np.where(pushes, middle, low), np.where(pushes, high, middle)
    k = float(np.diff(high)[0] / np.diff(labels)[0])
    return round(k, 13), round(float(high[0] - k * labels[0]), 13)


def _above_zero(a: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the mean square of max(a + w, 0)."""
    chance, density = ndtr(a), np.exp(-a * a / 2) / math.sqrt(2 * math.pi)
    return a * chance + density, (1 + a * a) * chance + a * density


def _examples(point: Point) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A quadrature: z, S and the weights."""
    if point.labels.function:
        return examples(point, 48, binned=False)
    phi, flip = point.teacher_bias, point.label_noise
    if point.data:
        z, S, chance, _ = mixture_of(point)
        return z, np.outer([1, -1], S), np.outer([1 - flip, flip], chance)
    edges = np.array([-9, np.clip(-phi, -8, 8), 9])[:, None]  # a flipped example's force jumps where its label is 0
    half = np.diff(edges, axis=0) / 2
    z = (edges[:-1] + half * (1 + _LEGENDRE[0])).ravel()
    weight = np.outer([1 - flip, flip], (half * _LEGENDRE[1]).ravel() * np.exp(-z * z / 2) / math.sqrt(2 * math.pi))
    return z, np.outer([1, -1], z + phi), weight


def _teacher_line(point: Point) -> tuple[float, float]:
    """(a, b) such that most labels are S = az + b before any flip, if there is such a line. It is only a candidate."""
    if not point.labels.function:
        return 1.0, point.teacher_bias
    z, noise = ndtri(np.linspace(0.011, 0.987, 41)), ndtri(np.linspace(0.013, 0.99, 41))[:, None]
    S = unflipped(point, z, noise)
    a = round(float(np.median(np.diff(S) / np.diff(z))), 12)
    return a, round(float(np.median(S - a * z)), 12)


def _excess(point: Point, force: Force, R: float, bias: float) -> float:
    """Positive if the student (R B, bias) is the minimum of the cost."""
    from scipy.optimize import minimize, minimize_scalar

    z, label, weight = _examples(point)
    x = R * z + bias
    least, most = (tails.weighted(force, x + side * (1 + np.abs(x)), label, weight) for side in (_BESIDE, -_BESIDE))
    scale = np.vdot(weight, most - least)
    if not 1e-6 * np.vdot(weight, np.abs(most)) < scale < math.inf:
        return -math.inf
    least, most, load = least / scale, most / scale, point.weight_decay * R / (point.eta * point.kappa * scale)
    modes = Modes(point)
    alpha, (load, across) = point.alpha / modes.share, load * np.array(modes.inverse_variance())

    def dual(multipliers: np.ndarray, tau: float) -> tuple[float, np.ndarray]:
        a = multipliers[0] * z + multipliers[1]
        (under, under2), (over, over2) = _above_zero(-a - tau * most), _above_zero(a + tau * least)
        value, slope = (1 + a * a - under2 - over2) / (2 * tau), weight * (a + under - over) / tau
        return np.vdot(weight, value) + multipliers[0] * load, np.array([(slope * z).sum() + load, slope.sum()])

    def shortfall(log_tau: float) -> float:
        tau, bounds = math.exp(log_tau), [(-300, 300), (-300, 300) if point.bias_rate else (0, 0)]
        found = minimize(dual, np.zeros(2), (tau,), jac=True, bounds=bounds, tol=1e-13)
        return 1 / (2 * alpha * tau) + alpha * tau * across**2 / 2 - found.fun

    return -minimize_scalar(shortfall, bounds=(-8, 8)).fun


def fitting_student(point: Point, force: Force) -> Cavity:
    """The student parallel to the teacher that would put most examples on the kink."""
    (k, c), (a, b) = _fitting_line(force), _teacher_line(point)
    k = k if point.label_noise <= 0.5 else -k
    return Cavity(k * a, 0.0, 0.0, k * b + c if point.bias_rate else point.init_bias)


def is_minimum(point: Point, force: Force, student: Cavity) -> bool:
    """Whether that student minimises the cost."""
    return student.R != 0 and _excess(point, force, student.R, student.bias) > 0

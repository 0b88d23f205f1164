"""How an error of unbiased Adaline approaches its steady value E∞, in units where ηκ/α = 1.

Each error is that of a field x = aS + bz + σw. In the notation of `theory.spectral.student`,

    a = Σ q h        b = Σ p r − a c        σ² = Σ (p + Δ²ρ)(V + r² + residual·u h²) − (Σ p r)² − residual·a²

On training examples p = q = ρu/α; on fresh ones p = ρ and q = Δ = 0, and the loss is ½[residual + (b − c)² + σ²].
With e = exp(−kt) for each mode, r and h differ from their steady values by multiples of e, and V by a multiple of e².
So E(t) − E∞ can be had without taking a difference, and its sign is known when its size has long underflowed.
"""

import numpy as np

from learndyn.analysis.phase import tails
from learndyn.analysis.phase.rowwise import lowest
from learndyn.model.variables import Mechanism
from learndyn.theory.spectral.band import Band
from learndyn.theory.spectral.setting import Setting

NEGLIGIBLE = 1e-200  # a steady error below this counts as 0
_ROUNDING = 4e-15
_GONE = 150.0
_TIMES = np.linspace(0, 1, 56)


def _total(f: np.ndarray) -> np.ndarray:
    return f.sum(axis=-1, keepdims=True)


class Approach:
    """Rows that are all with or all without linear labels, each at its own λ > 0. Arrays are (rows, nodes)."""

    def __init__(self, s: Setting, band: Band, error: str) -> None:
        u, rho, self._above_edge = (np.ascontiguousarray(a[..., 0].T) for a in band)
        fresh, self._is_loss = error in ("gen_error", "loss"), error == "loss"
        p = rho if fresh else rho * u / _total(rho * u)
        q, noise = (0 * p if fresh else p), s.input_noise**2 * (error == "test_error")
        self._s, self._k, self._weight = s, u + s.decay, p + noise * rho
        self._linear, self._flips = fresh or bool(s.linear.all()), s.flips * (not fresh)

        h = 1 / self._k
        self._r, self._V = s.c * u * h, s.T * h
        mean, a = _total(p * self._r), _total(q * h)
        if fresh:
            unfitted = _total(p * u * h**2)
        else:  # Σ p u h² − a², as a variance over the examples
            unfitted = _total(rho * (u * h - a) ** 2 * (u > 0)) / s.alpha + np.maximum(1 - 1 / s.alpha, 0) * a**2
        variance = _total(p * ((self._r - mean) ** 2 + self._V)) + s.residual * unfitted
        variance += noise * _total(rho * (self._r**2 + self._V + s.residual * u * h**2))
        self._steady = np.array([a, mean, variance])
        if self._is_loss:
            self.error = (s.residual + (mean - s.c) ** 2 + variance) / 2
            self._gradient = np.array([a, mean - s.c, a + 0.5])
        else:
            self.error = tails.error(self._linear, self._flips, a, mean - a * s.c, variance)
            self._gradient = tails.gradient(self._linear, self._flips, a, mean - a * s.c, variance)
            self._gradient[0] -= s.c * self._gradient[1]

        # The change of (a, Σ p r, σ²) with each mode's r, and with the fraction of its h that is taken away.
        self._by_r = np.array([0 * p, p, 2 * (p * (self._r - mean) + noise * rho * self._r)])
        self._by_h = -h * np.array([q, 0 * q, 2 * s.residual * (self._weight * u * h - q * a)])
        self._first = self._by_r * (s.R0 - self._r) + self._by_h
        self._second = self._weight * (s.P0**2 - self._V + (s.R0 - self._r) ** 2 + s.residual * u * h**2)

    def _signed(self, change: np.ndarray) -> np.ndarray:
        """The change of the error with (a, Σ p r, σ²), over the sum of its terms' sizes: a number in [−1, 1]."""
        terms = self._gradient[..., 0] * change
        return np.where(self.error[:, 0] < NEGLIGIBLE, 1, terms.sum(axis=0) / np.abs(terms).sum(axis=0))

    def slope(self) -> np.ndarray:
        """Has the sign of dE∞/dλ. A rise of λ takes the fraction dλ/k from r, h and V."""
        change = self._by_h - self._by_r * self._r
        change[2] -= self._weight * self._V
        return self._signed((change / self._k).sum(axis=-1))

    def _null_rate(self) -> np.ndarray:
        """The rate at which the null modes' effect fades: λ if they move R, else 2λ, and inf if they have none."""
        decay = self._s.decay
        return np.select([self._first[:, :, :1].any(axis=0), self._second[:, :1] != 0], [decay, 2 * decay], np.inf)

    def late(self) -> np.ndarray:
        """Has the sign of E(t) − E∞ as t → inf, which the slower of two things decides.

        Edge: the modes at u₋, of rate λ + u₋. Heat: at α < 1, the null modes, which fill or empty.
        """
        rate = self._null_rate()
        null = self._first[..., 0].copy()
        null[2] += np.where(rate > self._s.decay, self._second[:, :1], 0)[:, 0]
        edge = self._first[..., 1]  # this node lies within 1e-10 of the band's width from u₋
        return self._signed(np.where((rate <= self._s.decay + self._s.edges[0])[:, 0], null, edge))

    def mechanism(self) -> np.ndarray:
        """Which modes decide `late`."""
        rate, decay = self._null_rate()[:, 0], self._s.decay[:, 0]
        null = np.where(rate > decay, Mechanism.HEAT, Mechanism.NULL_SPACE)
        return np.where(rate <= decay + self._s.edges[0][:, 0], null, Mechanism.BAND_EDGE)

    def excess(self, t: np.ndarray) -> np.ndarray:
        """Has the sign of E(t) − E∞ at times (rows, times). It is negative only beyond its own error."""
        s, k = self._s, self._k[:, 1:2]
        rate = np.minimum(self._null_rate(), k)

        def faded(rate: np.ndarray) -> np.ndarray:
            return np.exp(-np.clip(rate * t, 0, _GONE))

        # Changes are kept over `scale`, the slowest exponential.
        scale, band = faded(rate), faded(k - rate)
        e = (self._above_edge[:, 1:2] - self._above_edge[:, 1:])[..., None] * t[:, None]
        np.exp(np.maximum(e, -_GONE, out=e), out=e)
        sizes = np.abs(self._gradient)
        first = np.concatenate([self._first, (sizes * np.abs(self._first)).sum(axis=0, keepdims=True)])
        second = np.array([self._second, sizes[2] * np.abs(self._second)])
        change = (first[..., 1:].swapaxes(0, 1) @ e).swapaxes(0, 1) * band + first[..., :1] * faded(s.decay - rate)
        change[2:] += (second[..., 1:].swapaxes(0, 1) @ np.square(e, out=e)).swapaxes(0, 1) * band**2 * scale
        change[2:] += second[..., :1] * faded(2 * s.decay - rate)
        change[2] -= (change[1] ** 2 + s.residual * change[0] ** 2) * scale
        change, size = change[:3], change[3]
        if self._is_loss:  # it ends at the second order
            excess = (self._gradient * change).sum(axis=0) + change[1] ** 2 * scale / 2 + 100 * _ROUNDING * size
            return np.where(self.error < NEGLIGIBLE, 1, excess / (size + np.abs(excess)))

        # Take the first order or the plain difference, whichever has the smaller error.
        whole = (sizes * np.abs(self._steady)).sum(axis=0)
        second_order = 4 * size**2 * scale * (1 / whole + 1 / self.error)
        rounding = _ROUNDING * (self.error + whole) / scale
        excess = (self._gradient * change).sum(axis=0) + second_order + 100 * _ROUNDING * size
        plain = rounding < second_order
        rows = np.nonzero(plain)[0]
        a, mean, variance = (self._steady + change * scale)[:, plain]
        b, variance = mean - a * s.c[rows, 0], np.maximum(variance, 1e-300)
        difference = tails.error(self._linear, self._flips[rows, 0], a, b, variance) - self.error[rows, 0]
        cancelled = np.minimum(self._steady[2, rows, 0] / variance, 1e14)
        excess[plain] = difference / scale[plain] + rounding[plain] * (1 + cancelled)
        return np.where(self.error < NEGLIGIBLE, 1, excess / (size + np.abs(excess)))

    def dip(self) -> np.ndarray:
        """The least `excess` over t > 0."""
        first, last = time_span(self._s)
        last = np.maximum(np.where(np.isinf(self._null_rate()), 0, last), 1e5 / np.sqrt(self._s.alpha))
        return lowest(lambda x: self.excess(np.exp(x)), np.log(first) + np.log(last / first) * _TIMES)[1]


def time_span(s: Setting) -> tuple[np.ndarray, np.ndarray]:
    """From before the start has been disturbed until the slowest mode has died."""
    low, high = s.edges
    start = np.hypot(s.R0, s.P0)
    first = 0.01 * np.minimum(1 / (high + s.decay), np.where(start > 0, start / s.alpha, np.inf))
    return first, 40 / np.maximum(np.where((s.alpha < 1) & (s.decay > 0), 0, low) + s.decay, 1e-14)

"""Adaline's weights for any spectrum and any law of the teacher's field z, as contour integrals over the rate k.

The weights and the bias are e(K)·start + h(K)·(the labels' pull), where K is the matrix of the linear flow, and e and h
are those of `modes.Mode`. At a node, 1/(K − k) is a static problem with the decay λ − k = gζ, which the cavity method
solves. With κ from `resolvent`, γ = gζ/κ and a = γ/(gα), an example's force is a·ε, where ε = hS − θ − Rz − Pw and w is
standard normal. A mode's overlap with the teacher is

    r(s) = (sH + eR₀)/(γ (s + κ))        H = γ (⟨εz⟩ + R)        R = Σ w r        −kθ = bγ⟨ε⟩ + eθ₀

Across the teacher, the weights at two nodes have the overlap

    PP′ = Σ w (r − R)(r′ − R′) + Σ ν [P₀² ee′/(γγ′) + s⟨εε′⟩/α] / ((s + κ)(s + κ′))

in which ⟨εε′⟩ contains PP′ again. Heat adds 2T v(k) Σ ν/(γ (s + κ)), integrated once.
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from learndyn.theory.spectral.contour import Loop
from learndyn.theory.spectral.resolvent import Covariance, effective_decay
from learndyn.theory.spectral.setting import Setting


class Amplitudes(NamedTuple):
    """The sources of PP′, as (nodes, times), each times the weight of its node."""

    teacher: np.ndarray  # r − R is this times the deviation of 1/(s + κ) from its mean
    start: np.ndarray
    misfit: np.ndarray  # ε along 1, along z, and along the labels' residual, as three orthonormal parts


def _total(values: np.ndarray) -> np.ndarray:
    return 2 * values.sum(axis=-2).real


class Response:
    """One point's static solutions at the nodes of some loops. Its arrays have the shape (nodes, 1)."""

    def __init__(self, s: Setting, inputs: Covariance, loops: Sequence[Loop]) -> None:
        paths = [(s.decay - np.append(one.start, one.k)) / s.g for one in loops]
        self.kappa = np.concatenate([effective_decay(inputs, float(s.alpha), zeta)[1:] for zeta in paths])[:, None]
        self.k, self.weight = (np.concatenate([one[i] for one in loops])[:, None] for i in (1, 2))
        self.s, self._inputs = s, inputs
        self.gamma = (s.decay - self.k) / self.kappa
        self.a = self.gamma / (s.g * s.alpha)
        (variances, w), (noise_variances, nu) = inputs.teacher, inputs.noise
        self._teacher, self._noise = 1 / (variances + self.kappa), 1 / (noise_variances + self.kappa)
        self._mean, self._learnt = self._teacher @ w[:, None], self._teacher @ (w * variances)[:, None]
        self._trace = self._noise @ nu[:, None]

    def _solve(self, along: np.ndarray, pull: np.ndarray, on_bias: np.ndarray) -> tuple[np.ndarray, ...]:
        """R, θ and `Amplitudes.teacher`, if the mode's overlap is (s·pull + along)/(s + κ) before R and θ act back."""
        s, excess = self.s, self.s.z_mean**2 + self.s.z_variance - 1
        stiffness = 1 + excess * self._learnt
        R = (pull * self._learnt + along * self._mean) / stiffness
        theta = 0 * R
        if s.bias_moves:
            rate, shift = s.bias_rate * self.gamma, s.z_mean * self._learnt / stiffness
            theta = (on_bias - rate * s.z_mean * R) / (rate * (1 - s.z_mean * shift) - self.k)
            R = R - shift * theta
        return R, theta, along - self.kappa * (pull - s.z_mean * theta - excess * R)

    def student(self, e: np.ndarray, h: np.ndarray) -> tuple[np.ndarray, ...]:
        """R, and θ unless the bias stays at θ₀. It then only shifts the labels."""
        s, e, h = self.s, e * self.weight, h * self.weight
        m = s.m if s.bias_moves else s.m - s.theta0
        mean = m + s.c * s.z_mean
        pull = h * (mean * s.z_mean + s.c * s.z_variance)
        return self._solve(e * s.R0 / self.gamma, pull, e * s.theta0 + s.bias_rate * self.gamma * h * mean)[:2]

    def amplitudes(self, e: np.ndarray, h: np.ndarray) -> Amplitudes:
        """Solved for the distance from the best fit, so that a small loss is no difference of large terms."""
        s, e, h = self.s, e * self.weight, h * self.weight
        unfitted = 0.0 if s.bias_moves else h * (s.m - s.theta0)
        along = e * s.R0 / self.gamma - s.c * self.kappa * h
        R, theta, teacher = self._solve(along, unfitted * s.z_mean, e * s.theta0 + self.k * h * s.m)
        misfit = unfitted - theta - R * s.z_mean, -R * np.sqrt(s.z_variance), h * np.sqrt(s.residual)
        return Amplitudes(teacher, e * s.P0 / self.gamma, np.array(misfit))

    @functools.cached_property
    def _kernels(self) -> list[np.ndarray]:
        """For each of the `Amplitudes`, the matrix between the nodes and (the nodes, their mirror images)."""
        (s, nu), alpha = self._inputs.noise, self.s.alpha

        def pairs(f: np.ndarray, weights: np.ndarray) -> np.ndarray:
            return (f * weights) @ np.vstack([f, f.conj()]).T

        spread = pairs(self._teacher - self._mean, self._inputs.teacher.weights)
        kernels = [spread, pairs(self._noise, nu), pairs(self._noise, nu * s / alpha)]
        gain = 1 / (self.a + kernels[1] * np.append(self.kappa, self.kappa.conj()) / alpha)  # 1/(1 − the last kernel)
        return [np.multiply(kernel, gain, out=kernel) for kernel in kernels]

    def across(self, amplitudes: Amplitudes, pairs: bool = False) -> np.ndarray:
        """P² without heat at each time, or P·P′ at all pairs of times."""
        count = amplitudes.start.shape[1]
        found = np.zeros((count,) * (1 + pairs))
        for kernel, parts in zip(self._kernels, amplitudes, strict=True):
            for f in filter(np.any, parts.reshape(-1, len(kernel), count)):
                image = kernel @ np.vstack([f, f.conj()])
                found += 2 * (f.T @ image).real if pairs else _total(f * image)
        return found

    def trace(self, f: np.ndarray, on_the_set: bool = False) -> np.ndarray:
        """What noise of variance f(k) in each eigenmode adds to P², or to the variance of the training fields."""
        return _total(f * self.weight * self._trace / (self.s.g * self.s.alpha if on_the_set else self.gamma))

    def moments(self, e: np.ndarray, h: np.ndarray) -> np.ndarray:
        """The fields of `student.Student` without heat, and with P and σ squared."""
        s, amplitudes = self.s, self.amplitudes(e, h)
        R, theta = self.student(e, h)
        a = _total(h * self.weight * self._trace) / s.alpha  # the trace is α(1 − a)
        fixed = 0.0 if s.bias_moves else s.theta0
        P2, variance = self.across(amplitudes), self.across(Amplitudes(*(self.a * f for f in amplitudes)))
        mu, b = _total(self.a * theta) + fixed * (1 - a), _total(self.a * R)
        return np.array([_total(R), P2, _total(theta) + fixed, mu, a, b, variance])

    def misfits(self, e: np.ndarray) -> np.ndarray:
        """The mean square of S − x without its Gaussian part, on fresh examples and on the set. The loops enclose 0."""
        misfit = self.amplitudes(e, -e / self.k).misfit
        return np.array([(_total(f) ** 2).sum(axis=0) for f in (misfit, self.a * misfit)])

"""Run the solver, and the plain simulations that its tests compare it with."""

import numpy as np

from learndyn.model.force import Force, compiled
from learndyn.model.labels import unflipped
from learndyn.theory.ode import ENGINES
from tests.points import compute, point

(ODE,) = ENGINES


class Solution:
    """One point's values by name, with its status and reason at each time."""

    def __init__(self, mode, rule, times, outputs=(), **parameters):
        self.curves = compute(ODE, point(mode, rule, **parameters), times, outputs=frozenset(outputs))
        self.status = self.curves.status[0].tolist()
        self.reasons = [self.curves.reasons[code] for code in self.curves.reason[0]]

    def __getitem__(self, name):
        return self.curves[name][0]


def online_runs(p, time, N, runs, table=None):
    """(R, P, θ) of many students. With Gaussian inputs these three are a Markov chain, exactly."""
    rng, force = np.random.default_rng(1), Force(p)
    R, P, bias = (np.full(runs, float(value)) for value in (*p.start_overlaps, p.init_bias))
    for k in range(round(time * N)):
        t, norm = (k + 0.5) / N, np.hypot(R, P)
        z, w, heat_along, heat_across, rest = rng.standard_normal((5, runs))
        noises = rng.standard_normal((2, runs)) if p.teacher_noise or p.labels.asks else ()
        S = unflipped(p, z, *noises) * np.where(rng.random(runs) < p.label_noise, -1, 1)
        eta, decay, x = p.eta, p.weight_decay, R * z + P * w + bias
        if p.schedule.name == "inverse_time":
            eta = eta * 2 * np.sqrt(2 * np.pi) * norm / (t + p.schedule_offset)
        if p.schedule.function:
            eta = eta * compiled(p.schedule)(t, norm)
        if table:
            eta = eta * np.interp(t, table.times, table.rate) * norm**table.norm_power
            decay += np.interp(t, table.times, table.decay)
        unit = norm if p.rule.asks else 1.0  # only the optimal rule asks, and it is proportional to the length
        f = unit * force(x / unit, S, 1.0, t, np.interp(t, table.times, table.error) if table else np.nan)
        a, heat = eta * f / N, np.sqrt(2 * p.temperature) / N
        R = (1 - decay / N) * R + a * z + heat * heat_along
        others = (a**2 + heat**2) * (N - 2 + np.sqrt(2 * (N - 2)) * rest)
        P = np.sqrt(((1 - decay / N) * P + a * w + heat * heat_across) ** 2 + others)
        bias += p.bias_rate * a
        if p.constraint == "normalize":
            R, P = p.init_norm * np.array([R, P]) / np.hypot(R, P)
    return R, P, bias


def weight_paths(p, steps, N, runs):
    """Weights (step, run, N) and biases (step, run) with B along the first axis: one example or one batch a step."""
    rng, force = np.random.default_rng(2), Force(p)
    dt, M = (1 / N, 1) if p.mode == "online" else (p.step, round(p.batch_ratio * N))
    J, bias = np.zeros((steps + 1, runs, N)), np.full((steps + 1, runs), p.init_bias)
    J[0, :, :2] = p.start_overlaps
    for k in range(steps):
        xi = rng.standard_normal((runs, M, N))
        f = force(np.einsum("rmn,rn->rm", xi, J[k]) + bias[k, :, None], np.sign(xi[..., 0] + p.teacher_bias))
        J[k + 1] = J[k] + dt * (p.eta * np.einsum("rm,rmn->rn", f, xi) / M - p.weight_decay * J[k])
        J[k + 1] += np.sqrt(2 * p.temperature * dt / N) * rng.standard_normal((runs, N))
        bias[k + 1] = bias[k] + dt * p.bias_rate * p.eta * f.mean(axis=1)
        if p.constraint == "normalize":
            J[k + 1] *= p.init_norm / np.linalg.norm(J[k + 1], axis=1, keepdims=True)
    return J, bias


def assert_mean(samples, expected, N):
    """Within 4 standard errors, and the shift of order 1/N."""
    allowed = 4 * samples.std(ddof=1) / np.sqrt(len(samples)) + abs(expected) / N
    assert abs(samples.mean() - expected) <= allowed, (samples.mean(), expected, allowed)

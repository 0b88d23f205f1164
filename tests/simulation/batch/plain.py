"""Batch learning as a plain loop, one point and one step at a time."""

import math

import numpy as np
from scipy.integrate import solve_ivp
from scipy.special import ndtr

from learndyn.engine.base import Checkpoints
from learndyn.model.force import Force, compiled
from learndyn.model.measures import measure
from learndyn.simulation import problem
from tests.simulation.own_functions import losses


class Plain:
    """The state is w = (J, θ)."""

    def __init__(self, point):
        self.point, self.force = point, Force(point)
        self.B, self.X = problem.teacher(point), problem.inputs(point)
        self.S = problem.labels(point, self.X @ self.B, np.prod(np.sign(self.X), axis=1))
        self.start = np.append(problem.start(point, self.B), point.init_bias)

    def velocity(self, t, w, weights=1.0):
        p, J = self.point, w[:-1]
        norm = np.linalg.norm(J)
        f = weights * self.force(self.X @ J + w[-1], self.S, norm=norm, time=t)
        rate = p.eta * p.kappa
        if p.schedule.name == "inverse_time":
            rate *= 2 * math.sqrt(2 * math.pi) * norm / (t + p.schedule_offset)
        if p.schedule.function:
            rate *= compiled(p.schedule)(t, norm)
        dJ = rate * (f @ self.X) / len(f) - p.weight_decay * J
        return np.append(dJ, p.bias_rate * rate * f.mean())

    def flow(self, times):
        """The averaged states of the flow at T = 0, by SciPy."""
        n, tau = len(self.start), self.point.averaging_time

        def derivative(t, y):
            dw = self.velocity(t, y[:n])
            if self.point.constraint != "none":
                J = y[: n - 1]
                dw[:-1] -= J * (J @ dw[:-1]) / (J @ J)
            return np.append(dw, y[:n])

        y0 = np.append(self.start, np.zeros(n))
        path = solve_ivp(derivative, (0, max(times)), y0, "DOP853", dense_output=True, rtol=1e-10, atol=1e-12).sol
        return np.array(
            [(path(t) - path(max(t - tau, 0)))[n:] / min(t, tau) if min(t, tau) else path(t)[:n] for t in times]
        )

    def descend(self, times):
        """The averaged iterates of gradient descent, with the point's own streams of noise."""
        p, s, path = self.point, self.point.step, [self.start]
        heat, examples = (problem.generator(p, stream) for stream in (problem.Stream.HEAT, problem.Stream.EXAMPLES))
        for k in range(round(max(times) / s)):
            w = path[-1]
            joins = (examples.random(len(self.S)) < p.batch_fraction) / p.batch_fraction
            dw = s * self.velocity((k + 0.5) * s, w, joins)
            if p.constraint == "decay":  # the λ that keeps the mean of Q at J0², given the step's drift
                dw[:-1] -= w[:-1] * decay_factor(w[:-1], dw[:-1], p.init_norm**2 - 2 * p.temperature * s)
            w = w + dw
            w[:-1] += math.sqrt(2 * p.temperature * s / p.N) * heat.standard_normal(p.N)
            if p.constraint == "normalize":
                w[:-1] *= p.init_norm / np.linalg.norm(w[:-1])
            path.append(w)
        steps, window = [round(t / s) for t in times], round(p.averaging_time / s)
        return np.array([np.mean(path[max(k - window, 0) : k + 1], axis=0) for k in steps])

    def states(self, times):
        return self.descend(times) if self.point.step else self.flow(times)

    def observe(self, w):
        J, bias = w[:, :-1], w[:, -1]
        R, Q = J @ self.B, (J**2).sum(axis=1)
        values = measure(self.point, R, np.linalg.norm(J - np.outer(R, self.B), axis=1), bias)
        stability = (J @ self.X.T + bias[:, None]) * np.sign(self.S)
        values["train_error"] = values["test_error"] = (stability < 0).mean(axis=1) + (stability == 0).mean(axis=1) / 2
        if self.point.is_extended and self.point.rule.has_loss:
            values["train_loss"] = losses(self.point, J @ self.X.T + bias[:, None], self.S).mean(axis=1)
        if self.point.input_noise:
            Q = np.maximum(Q, 1e-300)
            values["test_error"] = ndtr(-stability / (self.point.input_noise * np.sqrt(Q)[:, None])).mean(axis=1)
        return values


def decay_factor(J, move, Q):
    """The smaller c with |J + move − cJ|² = Q."""
    return np.roots([J @ J, -2 * J @ (J + move), (J + move) @ (J + move) - Q]).real.min()


def assert_observables(curves, expected, row=0, tolerance=1e-9):
    assert not curves.status[row].any()
    for name, value in expected.items():
        np.testing.assert_allclose(curves[name][row], value, rtol=tolerance, atol=tolerance, err_msg=name)


def assert_same(one, other, row=0, other_row=0, tolerance=1e-9):
    assert one.status[row].tolist() == other.status[other_row].tolist()
    for name in other.values:
        np.testing.assert_allclose(one[name][row], other[name][other_row], tolerance, tolerance, err_msg=name)


class EveryCheckpoint(Checkpoints):
    """Saves as often as it may, or with `thinning` ever more rarely, and keeps every state."""

    def __init__(self, resume=None, thinning=False):
        self.states, self.resume, self.thinning, self.asked = {}, resume or {}, thinning, 0

    def due(self):
        self.asked += 1
        return not self.thinning or self.asked.bit_count() <= 2

    def save(self, point, state):
        assert all(value.dtype != object for value in state.values())
        self.states.setdefault(point, []).append({key: value.copy() for key, value in state.items()})

    def load(self, point):
        return self.resume.get(point)


class Resume(EveryCheckpoint):
    def due(self):
        return False


def noises(p, count):
    return [p._replace(noise_seed=i) for i in range(count)]


def z_score(samples, expected):
    return (np.mean(samples, axis=0) - expected) / (np.std(samples, axis=0, ddof=1) / math.sqrt(len(samples)))

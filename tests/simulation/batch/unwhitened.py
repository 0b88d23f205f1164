"""Batch learning with momentum and structured inputs as plain loops, on the weights J themselves."""

import math

import numpy as np
from scipy.integrate import solve_ivp
from scipy.special import ndtr

from learndyn.model.force import Force, compiled
from learndyn.simulation import problem


class Unwhitened:
    """The state is w = (J, θ), and Q = Σ s J²."""

    def __init__(self, point):
        self.point, self.force, self.s = point, Force(point), problem.variances(point)
        root, B, X = np.sqrt(self.s), problem.teacher(point), problem.inputs(point)
        self.X, self.B, self.S = X * root, B / root, problem.labels(point, X @ B)
        self.start = np.append(problem.start(point, B) / root, point.init_bias)

    def dot(self, one, other):
        return (self.s * one[..., :-1] * other[..., :-1]).sum(axis=-1)

    def drift(self, t, w, weights=1.0):
        p, norm = self.point, math.sqrt(self.dot(w, w))
        f = weights * self.force(self.X @ w[:-1] + w[-1], self.S, norm=norm, time=t)
        rate = p.eta * p.kappa * (compiled(p.schedule)(t, norm) if p.schedule.function else 1)
        return np.append(rate * f @ self.X / len(f) - p.weight_decay * w[:-1], p.bias_rate * rate * f.mean())

    def descend(self, times):
        """The averaged iterates, with the point's own streams of noise."""
        p, dt, path, V = self.point, self.point.step, [self.start], 0 * self.start
        beta = p.momentum or p.momentum_time / (p.momentum_time + dt)
        heat, examples = (problem.generator(p, stream) for stream in (problem.Stream.HEAT, problem.Stream.EXAMPLES))
        for k in range(round(max(times) / dt)):
            at = path[-1] + beta * V * (p.momentum_kind == "nesterov")
            joins = (examples.random(len(self.S)) < p.batch_fraction) / p.batch_fraction
            V = beta * V + (1 - beta) * dt * self.drift((k + 0.5) * dt, at, joins)
            if p.constraint == "decay":
                w, Q = path[-1] + V, p.init_norm**2 - 2 * p.temperature * dt * (1 - beta) ** 2
                V[:-1] -= np.roots([self.dot(at, at), -2 * self.dot(at, w), self.dot(w, w) - Q]).real.min() * at[:-1]
            V[:-1] += (1 - beta) * math.sqrt(2 * p.temperature * dt / p.N) * heat.standard_normal(p.N)
            w = path[-1] + V
            if p.constraint == "normalize":
                w[:-1] *= p.init_norm / math.sqrt(self.dot(w, w))
            path.append(w)
        steps, window = [round(t / dt) for t in times], round(p.averaging_time / dt)
        return np.array([np.mean(path[max(k - window, 0) : k + 1], axis=0) for k in steps])

    def flow(self, times):
        """The averaged states at T = 0, by SciPy: τV′ + V is the drift, and w′ = V."""
        p, tau, width = self.point, self.point.momentum_time, self.point.averaging_time

        def derivative(t, y):
            w, V, _ = y.reshape(3, -1)
            F, J = self.drift(t, w), np.append(w[:-1], 0)
            if p.constraint == "decay":  # Q″ = 0
                F -= J * (self.dot(w, F) + tau * self.dot(V, V)) / self.dot(w, w)
            dw = V if tau else F
            if p.constraint == "normalize":
                dw = dw - J * self.dot(w, dw) / self.dot(w, w)
            return np.concatenate([dw, (F - V) / tau if tau else V, w])

        y0 = np.append(self.start, np.zeros(2 * len(self.start)))
        solution = solve_ivp(derivative, (0, max(times)), y0, "DOP853", dense_output=True, rtol=1e-10, atol=1e-12).sol

        def path(t):
            return solution(max(t, 0)).reshape(3, -1)

        return np.array([(path(t) - path(t - width))[2] / min(t, width) if t * width else path(t)[0] for t in times])

    def states(self, times):
        return self.descend(times) if self.point.step else self.flow(times)

    def correlation(self, times):
        w = Unwhitened(self.point._replace(averaging_time=0)).states(times)
        return self.dot(w[:, None], w[None])

    def observe(self, times):
        w = self.states(times)
        p, J, bias, Q = self.point, w[:, :-1], w[:, -1], self.dot(w, w)
        values = {"Q": Q, "bias": bias, "train_error": (self.S * (J @ self.X.T + bias[:, None]) < 0).mean(axis=1)}
        return values | self.errors(p, J, bias, Q)

    def linear_system(self):
        """For Adaline with momentum: y = (w, V) obeys y′ = My + Gh, or y ← My + Gh, with the field h on the weights."""
        p, n = self.point, len(self.start)
        one, tau, dt = np.eye(n), p.memory_time, p.step
        K = np.array([self.drift(0, 0 * w) - self.drift(0, w) for w in one]).T
        if not dt:
            return np.block([[0 * one, one], [-K / tau, -one / tau]]), np.vstack([0 * one, one / tau])[:, :-1]
        beta = tau / (tau + dt)
        at = np.hstack([one, beta * one * (p.momentum_kind == "nesterov")])
        V = np.hstack([0 * one, beta * one]) - (1 - beta) * dt * K @ at
        return np.vstack([np.hstack([one, 0 * one]) + V, V]), (1 - beta) * np.vstack([one, one])[:, :-1]

    def errors(self, p, J, bias, Q):
        if p.labels.name == "clusters":
            R, share = J @ (p.separation * self.s * self.B), p.class_fraction
            return {"R": R, "gen_error": share * ndtr(-(R + bias) / Q**0.5) + (1 - share) * ndtr((bias - R) / Q**0.5)}
        R = J @ (self.s * self.B)
        return {"R": R} | ({} if bias.any() else {"gen_error": np.arccos(R / Q**0.5) / np.pi})


class RawData(Unwhitened):
    """The columns as they come, centred and scaled. It starts from J = 0, and knows nothing of principal axes."""

    def __init__(self, point, X, y):
        X = X[:, X.std(axis=0) > 0]
        X = (X - X.mean(axis=0)) / math.sqrt(X.var(axis=0).mean())
        y = y if set(y) == {-1, 1} else (y - y.mean()) / y.std()
        train, test = problem.split(point)
        self.point, self.force, self.start = point, Force(point), np.zeros(point.N + 1)
        self.all, self.X, self.S, self.test = X, X[train], y[train], (X[test], y[test])
        fit = X @ np.linalg.lstsq(X, y, rcond=1e-10)[0]
        self.z = fit / fit.std()

    def dot(self, one, other):
        return ((one[..., :-1] @ self.all.T) * (other[..., :-1] @ self.all.T)).mean(axis=-1)

    def errors(self, p, J, bias, Q):
        x, S = J @ self.test[0].T + bias[:, None], self.test[1]
        loss = (S - x) ** 2 / 2 if p.rule.name == "adaline" else np.nan * x
        R = J @ self.all.T @ self.z / len(self.z)
        return {"R": R, "gen_error": (S * x < 0).mean(axis=1), "loss": loss.mean(axis=1)}

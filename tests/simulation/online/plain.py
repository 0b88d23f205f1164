"""On-line learning as it is defined, one NumPy line at a time, on the random numbers that the kernels use."""

import numpy as np
from numba import njit

from learndyn.engine.base import Checkpoints
from learndyn.model.force import Force, compiled
from learndyn.simulation import problem
from learndyn.simulation.online import draws
from learndyn.simulation.online.kernel_parameters import KernelParameters
from learndyn.simulation.online.packed import BLOCK


def splitmix(key, count):
    z = np.uint64(key) + np.arange(count, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> 27)) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> 31)


def words(point, stream, count):
    return splitmix(KernelParameters(point).record[f"{stream}_key"][0], count)


def uniforms(bits):
    return (bits >> 11) / 2**53


def signs(bits):
    return np.where(bits & 1, 1.0, -1.0)


@njit
def normals(bits):
    out = np.empty(len(bits))
    for i in range(len(bits)):
        out[i] = draws.normal(bits[i])
    return out


def order_of_examples(point, steps):
    return (uniforms(words(point, "input", steps)) * problem.set_size(point)).astype(int)


def training_set(point):
    X = problem.inputs(point)
    return X, problem.labels(point, X @ problem.teacher(point), np.sign(X).prod(axis=1))


def fresh_inputs(point, steps):
    if point.inputs == "gaussian":
        return normals(words(point, "input", steps * point.N)).reshape(steps, point.N)
    if point.network.name == "two_layer":
        return signs(words(point, "input", steps * point.N)).reshape(steps, point.N)
    blocks, size = -(-steps // BLOCK), -(-point.N // 64)
    bits = words(point, "input", blocks * size * BLOCK).reshape(blocks, size, BLOCK).swapaxes(1, 2)
    return problem.unpack(bits.reshape(-1, size).copy(), point.N)[:steps]


def examples(point, steps):
    """The input and the label of each step."""
    if not point.complete_set:
        X, S = training_set(point)
        order = order_of_examples(point, steps)
        return X[order], S[order]
    X = fresh_inputs(point, steps)
    y = X @ problem.teacher(point) + point.teacher_bias
    g, noise = normals(words(point, "label", 2 * steps)).reshape(steps, 2).T
    added = point.teacher_noise * g
    labels = {"sign": np.sign(y + added), "linear": y + added, "parity": np.sign(X).prod(axis=1)}
    S = labels.get(point.labels.name, signs(words(point, "label", steps)))
    if point.labels.function:
        S = compiled(point.labels)(y, noise) + added
    if point.labels.name == "clusters":
        S = np.where(uniforms(words(point, "label", steps)) < point.class_fraction, 1.0, -1.0)
        X = X + point.separation * np.outer(S, problem.teacher(point))
    return X, np.where(uniforms(words(point, "flip", steps)) < point.label_noise, -S, S)


def unwhitened(weights, s):
    """A weight whose input has no variance is of no account, and is taken as 0."""
    return weights / np.sqrt(np.where(s > 0, s, np.inf))


def iterates(point, steps, table=None):
    """√s J and θ after 0, 1, ..., `steps` steps. The loop runs in the original coordinates, where ξ has variances s."""
    N, T, force, s = point.N, point.temperature, Force(point), problem.variances(point)
    beta = point.momentum_time / (point.momentum_time + 1 / N)
    lookahead = beta if point.momentum_kind == "nesterov" else 0.0
    holds = point.constraint == "decay" and (not point.complete_set or point.is_structured or beta)
    J, theta = unwhitened(problem.start(point, problem.teacher(point)), s), point.init_bias
    V, theta_velocity = np.zeros(N), 0.0
    (X, labels), heat = examples(point, steps), words(point, "heat", steps)
    heated = np.searchsorted(np.cumsum(s), uniforms(heat) * N, "right")
    path = [np.append(np.sqrt(s) * J, theta)]
    for k, (xi, S) in enumerate(zip(np.sqrt(s) * X, labels, strict=True)):
        Y = J + lookahead * V
        t, norm = (k + 0.5) / N, np.sqrt(s @ Y**2)
        eta, decay, error = point.eta, point.weight_decay, np.nan
        if point.schedule.name == "inverse_time":
            eta *= 2 * np.sqrt(2 * np.pi) * norm / (t + point.schedule_offset)
        if point.schedule.function:
            eta *= compiled(point.schedule)(t, norm)
        if table:
            eta *= np.interp(t, table.times, table.rate) * norm**table.norm_power
            decay += np.interp(t, table.times, table.decay)
            error = np.interp(t, table.times, table.error)
        a = eta * float(force(Y @ xi + theta + lookahead * theta_velocity, S, norm, t, error)) / N
        if holds:
            free, pull = J + beta * V + (1 - beta) * a * xi, (1 - beta) * Y / N
            excess = s @ free**2 + (1 - beta) ** 2 * 2 * T / N - point.init_norm**2
            decay = np.roots([s @ pull**2, -2 * s @ (free * pull), excess]).real.min()
        delta = a * xi - decay / N * Y
        delta[heated[k]] += np.sqrt(2 * T / N / s[heated[k]]) * signs(heat[k])
        V, theta_velocity = beta * V + (1 - beta) * delta, beta * theta_velocity + (1 - beta) * point.bias_rate * a
        J, theta = J + V, theta + theta_velocity
        if point.constraint == "normalize":
            J *= point.init_norm / np.sqrt(s @ J**2)
        path.append(np.append(np.sqrt(s) * J, theta))
    return np.array(path)


def ensemble(point, steps, runs, force):
    """√s J and θ of many runs with Gaussian inputs, sign labels or clusters, and Gaussian heat on every weight."""
    N, random, B, s = point.N, np.random.default_rng(0), problem.teacher(point), problem.variances(point)
    beta = point.momentum_time / (point.momentum_time + 1 / N)
    lookahead = beta if point.momentum_kind == "nesterov" else 0.0
    J, theta = np.tile(unwhitened(problem.start(point, B), s), (runs, 1)), np.full(runs, float(point.init_bias))
    V, theta_velocity = 0 * J, 0 * theta
    for _ in range(steps):
        xi = np.sqrt(s) * random.standard_normal((runs, N))
        S = np.sign(xi @ unwhitened(B, s) + point.teacher_bias)
        if point.is_mixture:
            S = np.where(random.random(runs) < point.class_fraction, 1.0, -1.0)
            xi += np.outer(S, point.separation * np.sqrt(s) * B)
        S *= np.where(random.random(runs) < point.label_noise, -1, 1)
        Y = J + lookahead * V
        a = point.eta * force((Y * xi).sum(axis=1) + theta + lookahead * theta_velocity, S) / N
        delta = a[:, None] * xi - point.weight_decay * Y / N
        delta += np.sqrt(2 * point.temperature) / N * random.standard_normal((runs, N))
        V, theta_velocity = beta * V + (1 - beta) * delta, beta * theta_velocity + (1 - beta) * point.bias_rate * a
        J, theta = J + V, theta + theta_velocity
        if point.constraint == "normalize":
            J *= point.init_norm / np.sqrt(J**2 @ s)[:, None]
    return np.sqrt(s) * J, theta


def seeds(point, count):
    return [point._replace(seed=seed) for seed in range(count)]


def assert_mean(samples, expected, finite_size=0.0):
    """Within four standard errors, plus an allowance for terms of order 1/N."""
    samples = np.asarray(samples)
    error = samples.std(axis=0, ddof=1) / np.sqrt(len(samples))
    assert (np.abs(samples.mean(axis=0) - expected) <= 4 * error + finite_size).all(), (samples.mean(axis=0), error)


def reason(curves, when=-1, row=0):
    return curves.reasons[curves.reason[row, when]]


class Recorder(Checkpoints):
    """Keeps every checkpoint, and offers one to resume from."""

    def __init__(self, resume=None):
        self.resume, self.states = resume, []

    def due(self):
        return True

    def save(self, point, state):
        self.states.append(state)

    def load(self, point):
        return self.resume

"""Plain versions of solver `spectral`: adaptive quadrature, a loop over steps, and a finite network."""

import math

import numpy as np
from scipy.integrate import quad
from scipy.special import ndtr

from learndyn.model.labels import unflipped


def by_quad(point, t, accuracy=1e-11, breaks=True):
    """Q, R, gen_error and train_error of the flow with sign labels, `reduction: sum` and η = 1, one quad each."""
    alpha, decay, T, Q0 = point.alpha, point.weight_decay, point.temperature, point.init_norm**2
    R0, c, root = point.start_overlaps[0], math.sqrt(2 / math.pi), math.sqrt(point.alpha)
    edge, cuts = (1 - root) ** 2, list(np.geomspace(1e-7, 1, 15)) if breaks else None

    def factors(u):
        k = u + decay
        return (math.exp(-k * t), -math.expm1(-k * t) / k) if k else (1.0, t)

    def r(u):
        e, h = factors(u)
        return c * u * h + R0 * e

    def q(u):
        e, h = factors(u)
        return (c * c * u + 1 - c * c) * u * h * h + 2 * c * u * h * e * R0 + Q0 * e * e + T * h * (1 + e)

    def mean(f):
        def integrand(angle):
            u = edge + 4 * root * math.sin(angle / 2) ** 2
            return 2 * alpha * math.sin(angle) ** 2 / (math.pi * u) * f(u)

        band = quad(integrand, 0, math.pi, epsabs=accuracy, epsrel=accuracy, points=cuts, limit=200)[0]
        return band + (1 - alpha) * f(0.0) if alpha < 1 else band

    Q, R = mean(q), mean(r)
    a = mean(lambda u: u * factors(u)[1]) / alpha
    b = mean(lambda u: u * r(u)) / alpha - a * c
    sigma = math.sqrt(max(mean(lambda u: u * q(u)) / alpha - a * a - b * b - 2 * a * b * c, 1e-30))

    def wrong(y):
        return math.exp(-y * y / 2) * math.erfc((a + b * y) / (sigma * math.sqrt(2))) / math.sqrt(2 * math.pi)

    train_error = quad(wrong, 0, 9, epsabs=accuracy, epsrel=accuracy)[0]
    return {"Q": Q, "R": R, "gen_error": math.acos(R / math.sqrt(Q)) / math.pi, "train_error": train_error}


def by_steps(point, steps, nodes=600):
    """Q, R, bias and C(t, s) at every step, with sign labels: each mode is stepped, and the averages are sums."""
    alpha, s, phi = point.alpha, point.step, point.teacher_bias
    angle = (np.arange(nodes) + 0.5) * np.pi / nodes
    u = 1 + alpha - 2 * math.sqrt(alpha) * np.cos(angle)
    rho = np.r_[max(1 - alpha, 0), 2 * alpha * np.sin(angle) ** 2 / (u * nodes)]
    u, g = np.r_[0, u], point.eta * point.kappa / alpha
    m, c = math.erf(phi / math.sqrt(2)), math.sqrt(2 / math.pi) * math.exp(-(phi**2) / 2)
    a, (R0, P0) = 1 - s * (g * u + point.weight_decay), point.start_overlaps

    history = [(R0 + 0 * u, 0 * u, 0 * u, P0 + 0 * u, point.init_bias + 0 * u)]
    for _ in range(steps):
        r, h, j, start, theta = history[-1]
        lag = m - theta
        theta = theta + s * point.bias_rate * g * (alpha * lag - rho @ (u * j))
        history.append((a * r + s * g * c * u, a * h + s * g, a * j + s * g * lag, a * start, theta))
    r, h, j, start, theta = np.array(history).swapaxes(0, 1)
    C = sum((f * rho * w) @ f.T for f, w in [(r, 1), (h, (1 - m * m - c * c) * u), (j, u), (start, 1)])
    G = a ** np.arange(2 * steps + 1)[:, None] @ rho
    for n, other in np.ndindex(C.shape):
        C[n, other] += 2 * point.temperature * s * G[abs(n - other) : n + other : 2].sum()

    n, reach = np.arange(steps + 1), round(point.averaging_time / s)
    window = (n <= n[:, None]) & (n >= n[:, None] - reach)
    window = window / window.sum(axis=1, keepdims=True)
    return {"Q": np.diag(window @ C @ window.T), "R": window @ r @ rho, "bias": window @ theta[:, 0], "C": C, "G": G}


def by_network(point, steps, N, seed):
    """Gradient descent on N weights. The observables after the last step, and the fields (x/|J|, y)."""
    rng, s, p = np.random.default_rng(seed), point.step, round(point.alpha * N)
    X = rng.standard_normal((p, N))
    y = X[:, 0] + point.teacher_bias
    S = {"sign": np.sign(y), "linear": y, "random": rng.choice([-1.0, 1.0], p)}.get(point.labels.name)
    if point.is_extended:
        S = unflipped(point, X[:, 0], *rng.standard_normal((2, p)))
    S = np.where(rng.random(p) < point.label_noise, -S, S)
    J, theta, history = np.zeros(N), point.init_bias, []
    J[:2] = point.start_overlaps
    for _ in range(steps + 1):
        history.append(np.r_[J, theta])
        f = point.eta * point.kappa * (S - X @ J - theta) / p
        heat = math.sqrt(2 * point.temperature * s / N) * rng.standard_normal(N)
        J, theta = J + s * (f @ X - point.weight_decay * J) + heat, theta + s * point.bias_rate * f.sum()
    *J, theta = np.mean(history[-1 - round(point.averaging_time / s) :], axis=0)
    x, norm = X @ J + theta, np.linalg.norm(J)
    values = {"Q": norm**2, "R": J[0], "bias": theta, "train_error": np.mean(1 - np.sign(S * x)) / 2}
    if point.is_extended:
        values["train_loss"] = np.mean((S - x) ** 2) / 2
    values["test_error"] = ndtr(-np.sign(S) * x / (point.input_noise * norm)).mean()
    return values, (x / norm, y)

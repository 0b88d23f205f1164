"""Plain versions of solver `spectral`: quadrature, a loop over steps, Laplace transforms and finite networks."""

import math

import numpy as np
from scipy.integrate import quad
from scipy.optimize import brentq
from scipy.special import ndtr

from learndyn.model.inputs import mixture_of, spectrum_of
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
    k, (R0, P0), beta = g * u + point.weight_decay, point.start_overlaps, point.beta(s)

    x = np.outer([R0, 0, 0, P0, point.init_bias, 0], 1 + 0 * u)
    history, V = [x], 0 * x
    for n in range(steps + 1):
        r, h, j, start, theta, pushed = x + beta * V * (point.momentum_kind == "nesterov")
        lag, bias = m - theta, point.bias_rate * g * (alpha * (m - theta) - rho @ (u * j))
        forces = g * c * u - k * r, g - k * h, g * lag - k * j, -k * start, bias, (n == 0) / s - k * pushed
        V = beta * V + (1 - beta) * s * np.array(forces)
        history.append(x := x + V)
    r, h, j, start, theta, _ = np.array(history[:-1]).swapaxes(0, 1)
    C = sum((f * rho * w) @ f.T for f, w in [(r, 1), (h, (1 - m * m - c * c) * u), (j, u), (start, 1)])
    pushed = np.array(history[1:])[:, -1]
    G, pairs = pushed @ rho, (pushed * rho) @ pushed.T
    for n in range(1, steps + 1):
        C[n:, n:] += 2 * point.temperature * s * pairs[:-n, :-n]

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


def by_talbot(point, t, nodes=28):
    """R, loss and train_loss of the flow with sign labels, `reduction: sum` and η = 1, summed over every mode.

    They are Laplace transforms in one or two times, inverted on Talbot's contour with Weideman's (2006) parameters.
    """
    (s, w), alpha, decay, (R0, P0) = spectrum_of(point), point.alpha, point.weight_decay, point.start_overlaps
    nu, c = s / len(s), (1 - 2 * point.label_noise) * math.sqrt(2 / math.pi)

    def gamma_at(shift):
        gamma = brentq(lambda x: x * (1 + nu @ (1 / (abs(shift) + x * s))) - alpha, 0, alpha)
        for z in abs(shift) * np.exp(1j * np.angle(shift) * np.r_[np.linspace(0, 1, 100), np.ones(8)]):
            d = 1 / (z + gamma * s)
            gamma -= (gamma * (1 + nu @ d) - alpha) / (1 + z * nu @ d**2)
        return gamma

    def contour(t):
        x = (np.arange(nodes) + 0.5) * 2 * np.pi / nodes - np.pi
        omega = nodes / t * (0.5017 * x / np.tan(0.6407 * x) - 0.6122 + 0.2645j * x)
        slope = 0.5017 * (1 / np.tan(0.6407 * x) - 0.6407 * x / np.sin(0.6407 * x) ** 2) + 0.2645j
        gamma = np.array([gamma_at(z) for z in omega + decay])
        return omega, np.exp(omega * t) * slope / (1j * t), gamma, 1 / ((omega + decay)[:, None] + np.outer(gamma, s))

    omega, weight, gamma, d = contour(t)
    A, both = R0 - c - decay * c / omega, np.outer(gamma, gamma) / alpha
    Y = (1 - c * c) / np.outer(omega, omega) + np.outer(A, A) * ((d * w) @ d.T) + P0**2 * (d * nu) @ d.T
    Y /= 1 - both * ((d * nu * s) @ d.T)
    R, loss, train_loss = c + weight @ (A * (d @ w)), weight @ Y @ weight, weight @ (both * Y / alpha) @ weight
    omega, weight, gamma, d = contour(2 * t)
    heat = point.temperature * weight * (d @ nu) / omega
    return {
        "R": R.real,
        "loss": (loss + heat.sum()).real / 2,
        "train_loss": (train_loss + heat @ gamma / alpha).real / 2,
    }


def by_copies(point, steps, copies, seed):
    """Descent with so many copies of each mode, in the inputs' own coordinates. It returns as `by_network` does."""
    rng, dt, beta = np.random.default_rng(seed), point.step, point.beta(point.step)
    s, w = (np.repeat(a, copies) for a in spectrum_of(point))
    N, p, (R0, P0) = len(s), round(point.alpha * len(s)), point.start_overlaps
    axis, white = np.sqrt(w / copies), rng.standard_normal((p, len(s)))
    if point.is_mixture:
        centres, labels, chances, width = mixture_of(point)
        drawn = rng.choice(len(centres), p, p=chances)
        white += np.outer(centres[drawn] + (width - 1) * (white @ axis), axis)
        S = labels[drawn]
    else:
        S = unflipped(point, white @ axis, *rng.standard_normal((2, p)))
    S = np.where(rng.random(p) < point.label_noise, -S, S)
    X, B = np.c_[white * np.sqrt(s), np.ones(p)], axis / np.sqrt(np.where(s > 0, s, 1))
    rates, is_weight = np.r_[np.ones(N), point.bias_rate] * point.eta * point.kappa / p, np.arange(N + 1) < N
    history, V = [np.r_[R0 * B + P0 * rng.standard_normal(N) / math.sqrt(N), point.init_bias]], np.zeros(N + 1)
    for _ in range(steps):
        ahead = history[-1] + beta * V * (point.momentum_kind == "nesterov")
        heat = math.sqrt(2 * point.temperature * dt / N) * rng.standard_normal(N + 1)
        change = dt * rates * ((S - X @ ahead) @ X) + is_weight * (heat - dt * point.weight_decay * ahead)
        V = beta * V + (1 - beta) * change
        history.append(history[-1] + V)
    J = np.mean(history[-1 - round(point.averaging_time / dt) :], axis=0)
    x, Q = X @ J, s @ J[:N] ** 2
    values = {
        "Q": Q,
        "R": point.teacher_length * (s * B) @ J[:N],
        "bias": J[N],
        "train_loss": np.mean((S - x) ** 2) / 2,
        "train_error": np.mean(1 - np.sign(S * x)) / 2,
        "test_error": ndtr(-np.sign(S) * x / (point.input_noise * math.sqrt(Q))).mean(),
        "correlation": s @ (history[-1] * history[steps // 2])[:N],
    }
    return values, (x / math.sqrt(Q), white @ axis + point.teacher_bias)

"""Committee machines as they are defined, one NumPy line at a time.

The loops run in the original coordinates, in which the inputs have the variances s. They return √s J.
"""

import numpy as np
from scipy.integrate import solve_ivp
from scipy.special import erf

from learndyn.model.activations import activation
from learndyn.model.committee import unflipped
from learndyn.model.data import rows_of
from learndyn.model.force import Force, compiled
from learndyn.model.teachers import teacher
from learndyn.simulation import problem as perceptron_problem
from learndyn.simulation.committee import problem
from learndyn.simulation.problem import Stream, generator, variances
from tests.points import compute, point
from tests.simulation.online.plain import normals, order_of_examples, signs, uniforms, unwhitened, words


@activation
def leaky(x, leak=0.25, largest=np.inf):
    return max(x, leak * x) if x < largest else np.nan


@teacher(fields=2)
def two_squares(y, noise, blur=0.0):
    return y[0] ** 2 + 0.5 * y[1] ** 2 + blur * noise


UNITS = {
    "erf": lambda x: (erf(x / np.sqrt(2)), np.sqrt(2 / np.pi) * np.exp(-x * x / 2)),
    "relu": lambda x: (np.maximum(x, 0), 1.0 * (x > 0)),
    "tanh": lambda x: (np.tanh(x), np.cosh(x) ** -2),
    "square": lambda x: (x * x, 2 * x),
    "linear": lambda x: (x, np.ones_like(x)),
    "leaky": lambda x: (np.maximum(x, x / 4), np.where(x > 0, 1, 1 / 4)),
}


def committee(mode="online", rule="adaline", init_overlap=0.2, **parameters):
    """Unless told otherwise, two erf units learn two, from the start of the reference tables."""
    start = {} if parameters.get("start") == "random" else {"init_error": np.arccos(init_overlap) / np.pi}
    defaults = {"network": "committee", "hidden": 2, "teacher_hidden": 2, "labels": "linear", "init_norm": 0.5}
    if parameters.get("labels") == "clusters" or "data" in parameters:
        del defaults["teacher_hidden"]
    if mode == "batch" and "alpha" in parameters:
        defaults["reduction"] = "mean"
    return point(mode, rule, **defaults | start | parameters)


def simulate(engine, points, times, context=None):
    """With the overlaps of all units."""
    units = (points[0] if isinstance(points, list) else points).units
    return compute(engine, points, times, context, outputs=frozenset({"overlaps"}), units=units)


def start(p):
    B = problem.teachers(p)
    return B, problem.start(p, B), np.full(p.hidden, p.init_head)


def training_set(p):
    X, size = perceptron_problem.inputs(p), perceptron_problem.set_size(p)
    if p.is_mixture or not p.has_teacher:
        return X, perceptron_problem.labels(p, np.zeros(size), np.sign(X).prod(axis=1))
    noise, nu = (generator(p, s).standard_normal(size) for s in (Stream.NOISE_ARGUMENT, Stream.TEACHER_NOISE))
    S = unflipped(p, X @ problem.teachers(p).T, noise, nu)
    return X, np.where(generator(p, Stream.LABEL_FLIPS).random(size) < p.label_noise, -S, S)


def examples(p, steps):
    """The input and the label of each on-line step, from the random numbers that the kernel uses."""
    if not p.complete_set:
        order = order_of_examples(p, steps)
        return (part[order] for part in training_set(p))
    if p.inputs == "binary":
        X = perceptron_problem.unpack(words(p, "input", steps * -(-p.N // 64)).reshape(steps, -1), p.N)
    else:
        X = normals(words(p, "input", steps * p.N)).reshape(steps, p.N)
    nu, noise = normals(words(p, "label", 2 * steps)).reshape(steps, 2).T
    if p.labels.name == "clusters":
        S = np.where(uniforms(words(p, "label", steps)) < p.class_fraction, 1.0, -1.0)
        X = X + p.separation * np.outer(S, problem.teachers(p))
    elif p.has_teacher:
        S = unflipped(p, X @ problem.teachers(p).T, noise, nu)
    else:
        S = np.sign(X).prod(axis=1) if p.labels.name == "parity" else signs(words(p, "label", steps))
    return X, np.where(uniforms(words(p, "flip", steps)) < p.label_noise, -S, S)


def output(p, J, a, X):
    return UNITS[p.activation.name](X @ J.T)[0] @ a


def drift(p, J, a, X, S, t, weights=1.0):
    """dJ/dt and da/dt without heat, for the examples X."""
    norm, eta = np.sqrt((variances(p) * J**2).sum() / len(J)), p.eta * p.kappa
    if p.schedule.name == "inverse_time":
        eta *= 2 * np.sqrt(2 * np.pi) * norm / (t + p.schedule_offset)
    if p.schedule.function:
        eta *= compiled(p.schedule)(t, norm)
    g, slope = UNITS[p.activation.name](X @ J.T)
    f = weights * eta * Force(p)(g @ a, S, norm, t) / len(X)
    return (f[:, None] * a * slope).T @ X - p.weight_decay * J, p.head_rate * f @ g


def iterate(p, J, a, step, steps, increment):
    """√s J and a after so many steps, where `increment(k, J, a)` is step k without momentum."""
    beta, s = p.momentum or p.momentum_time / (p.momentum_time + step), variances(p)
    J, V, head_velocity, lookahead = unwhitened(J, s), 0.0, 0.0, beta * (p.momentum_kind == "nesterov")
    for k in range(steps):
        dJ, da = increment(k, J + lookahead * V, a + lookahead * head_velocity)
        V, head_velocity = beta * V + (1 - beta) * dJ, beta * head_velocity + (1 - beta) * da
        J, a = J + V, a + head_velocity
    return np.sqrt(s) * J, a


def online(p, steps):
    """The student after so many steps."""
    s, (X, S), heat = variances(p), examples(p, steps), words(p, "heat", steps * p.hidden).reshape(steps, -1)
    heated = np.searchsorted(np.cumsum(s), uniforms(heat) * p.N, "right")

    def increment(k, J, a):
        dJ, da = drift(p, J, a, np.sqrt(s) * X[k, None], S[k], (k + 0.5) / p.N)
        dJ[range(p.hidden), heated[k]] += np.sqrt(2 * p.temperature * p.N / s[heated[k]]) * signs(heat[k])
        return dJ / p.N, da / p.N

    return iterate(p, *start(p)[1:], 1 / p.N, steps, increment)


def descent(p, steps):
    """The student after so many batch steps on the set."""
    (X, S), heat, choice = training_set(p), generator(p, Stream.HEAT), generator(p, Stream.EXAMPLES)

    def increment(k, J, a):
        weights = (choice.random(len(S)) < p.batch_fraction) / p.batch_fraction
        dJ, da = drift(p, J, a, np.sqrt(variances(p)) * X, S, (k + 0.5) * p.step, weights)
        return p.step * dJ + np.sqrt(2 * p.temperature * p.step / p.N) * heat.standard_normal(J.shape), p.step * da

    return iterate(p, *start(p)[1:], p.step, steps, increment)


def flow(p, time, **options):
    """The student of τ w″ + w′ = drift, from SciPy's integrator."""
    (_, J, a), (X, S), K, s, tau = start(p), training_set(p), p.hidden, variances(p), p.momentum_time
    w = np.append(unwhitened(J, s), a)

    def velocity(t, state):
        v, position = state[len(w) :], state[: len(w)]
        force = np.append(*drift(p, position[:-K].reshape(K, -1), position[-K:], np.sqrt(s) * X, S, t))
        return np.append(v, (force - v) / tau) if tau else force

    first, options = np.append(w, 0 * w) if tau else w, {"rtol": 1e-9, "atol": 1e-12} | options
    w = solve_ivp(velocity, (0, time), first, **options).y[: len(w), -1]
    return np.sqrt(s) * w[:-K].reshape(K, -1), w[-K:]


def ensemble(p, steps, runs, step, batch=1):
    """The overlaps of many runs on fresh inputs, with Gaussian heat on every weight."""
    random, (B, J, a), force, s = np.random.default_rng(0), start(p), Force(p), variances(p)
    if p.start == "random":
        J = np.sqrt(s) * random.standard_normal((runs, *J.shape))
        J *= p.init_norm / np.linalg.norm(J, axis=-1, keepdims=True)

    def increment(_, J, a):
        X = random.standard_normal((runs, batch, p.N))
        X = np.sign(X) if p.inputs == "binary" else X
        if p.labels.name == "clusters":
            S = np.where(random.random((runs, batch)) < p.class_fraction, 1.0, -1.0)
            X += p.separation * S[..., None] * B
        else:
            S = unflipped(p, X @ B.T, *random.standard_normal((2, runs, batch)))
        S *= np.where(random.random(S.shape) < p.label_noise, -1, 1)
        X *= np.sqrt(s)
        g, slope = UNITS[p.activation.name](X @ J.swapaxes(1, 2))
        f = step * p.eta / batch * force((g * a[:, None]).sum(axis=-1), S)[..., None]
        dJ = (f * a[:, None] * slope).swapaxes(1, 2) @ X - step * p.weight_decay * J
        dJ += np.sqrt(2 * p.temperature * step / p.N) * random.standard_normal(J.shape)
        return dJ, p.head_rate * (f * g).sum(axis=1)

    J, a = iterate(p, J + np.zeros((runs, 1, 1)), a + np.zeros((runs, 1)), step, steps, increment)
    return overlaps(p.teacher_length * B, J, a)


def overlaps(B, J, a):
    return {"Q_matrix": J @ J.swapaxes(-1, -2), "R_matrix": J @ B.T, "head_weights": a}


def assert_student(curves, p, J, a, tolerance=1e-9):
    """The last time of the first point has this student."""
    for name, value in overlaps(p.teacher_length * problem.teachers(p), J, a).items():
        np.testing.assert_allclose(curves[name][0, -1], value, rtol=0, atol=tolerance, err_msg=name)
    if not p.complete_set:
        X, S = training_set(p)
        o = output(p, J, a, X)
        expected = np.mean((S - o) ** 2) / 2 if p.rule.name == "adaline" else np.nan
        np.testing.assert_allclose(curves["train_loss"][0, -1], expected, rtol=0, atol=tolerance)
        expected = np.mean(o * S < 0) + np.mean(o == 0) / 2 if (abs(S) == 1).all() else np.nan
        np.testing.assert_allclose(curves["train_error"][0, -1], expected)
    if p.data:
        rows, left_out, flip = rows_of(p.data), perceptron_problem.split(p)[1], p.label_noise
        o, S = output(p, J, a, rows.inputs[left_out]), rows.labels[left_out]
        expected = np.mean((1 - flip) * (S - o) ** 2 + flip * (S + o) ** 2) / 2
        np.testing.assert_allclose(curves["loss"][0, -1], expected, rtol=0, atol=tolerance)
        expected = np.mean(o * S < 0) + np.mean(o == 0) / 2 if (abs(S) == 1).all() else np.nan
        np.testing.assert_allclose(curves["gen_error"][0, -1], expected)


def assert_same_distribution(ours, theirs):
    """By Kolmogorov and Smirnov's test of each overlap, at a level of 1e-3 for all of them together."""
    from scipy.stats import ks_2samp

    ours, theirs = (np.hstack([s[name].reshape(len(s[name]), -1) for name in theirs]) for s in (ours, theirs))
    ours, theirs = (np.where(abs(s).max(axis=1, keepdims=True) < 1e6, s, np.inf) for s in (ours, theirs))  # blow-ups
    chances = ks_2samp(ours, theirs, method="asymp").pvalue
    assert chances.min() > 1e-3 / len(chances), chances

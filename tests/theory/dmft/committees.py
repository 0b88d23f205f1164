"""Committee machines for the tests of committee_dmft, and a plain solver of its equations."""

import math

import numpy as np

import learndyn
from learndyn.model.activations import activation
from learndyn.model.committee import aligned_start
from learndyn.model.force import Force
from learndyn.model.units import Activation
from tests.points import compute, point
from tests.theory.dmft.compare import COMMITTEE_DMFT


def committee(mode, rule="adaline", init_overlap=0.2, **parameters):
    """Two erf units learn two, with the square loss."""
    defaults = {"network": "committee", "hidden": 2, "teacher_hidden": 2, "labels": "linear", "init_norm": 0.5}
    defaults |= {"init_error": math.acos(init_overlap) / math.pi}
    defaults |= {"reduction": "mean"} if mode == "batch" else {}
    return point(mode, rule, **defaults | parameters)


def solve(one, times, *outputs, engine=COMMITTEE_DMFT):
    return compute(engine, one, times, outputs=frozenset(outputs), units=one.units)


def reasons(curves):
    return [curves.reasons[code] for code in curves.reason[0]]


@activation
def leaky(x, leak=0.25):
    return max(x, leak * x)


@activation
def own_erf(x):
    return math.erf(x / math.sqrt(2))


@learndyn.teacher(fields=2)
def half_even(y):
    """Even in its first field only, a symmetry that the solver does not know."""
    return abs(y[0]) + 0.3 * y[1]


@learndyn.teacher(fields=2)
def staircase(y, noise):
    return math.tanh(y[0] + y[0] * y[1]) + 0.2 * noise


@learndyn.teacher
def bump(y):
    return math.exp(-((y - 0.5) ** 2))


@learndyn.schedule
def drop(time, norm):
    return (1.0 if time < 1.2 else 0.3) / (0.5 + norm)


def _log_cosh(x, label):
    return math.log(math.cosh(label - x))


@learndyn.rule(output="linear", loss=_log_cosh)
def robust(x, label):
    return math.tanh(label - x)


def explicit_pass(one, draws, h, n):
    """The effective process with explicit orthonormal vectors in double precision. Returns R, P, a and the outputs."""
    (K, M), size, alpha, next_hits = one.units, draws.size, one.alpha, draws.hits()
    force, g, (R, P, a) = Force(one), Activation.of(one.activation), aligned_start(one)
    U, rho, directions, gaussian = [], [], [], []
    # The coordinates of the U_i fill W from the left, and those of the start and the heat from the right.
    W = np.zeros((K, 3 * K * (n + 1) + M + 2))
    W[:, -K:] = np.sqrt(P)

    def orthonormal(vector, others, scale):
        for other in 2 * others:
            vector = vector - other * (other @ vector) / scale
        return vector / math.sqrt(vector @ vector / scale)

    def append(vector, factor):
        U.append(orthonormal(vector, U, size))
        rho.append(factor)

    for vector in (np.ones(size), *draws.y, draws.label):
        append(vector, 1.0)
    for step in range(n + 1):
        for k in range(K):
            directions.append(orthonormal(W[k], directions, 1))
            append(draws.innovations(K * step + k, 1, 1)[0].astype(float), 1.0)
            gaussian.append(U[-1])
        x = R @ draws.y + W @ np.transpose(directions) @ gaussian + rho * W[:, : len(U)] @ U / math.sqrt(alpha)
        if step == n:
            return R, W @ W.T, a, a @ g(x)
        gain = one.eta if one.mode == "online" else h * one.eta * one.kappa / (alpha * one.batch_fraction)
        d, head = np.zeros((K, size)), np.zeros(K)
        for example, count in zip(*next_hits((step + 1) * h), strict=True):
            for _ in range(count):
                values, slopes = g.with_slope(x[:, example] + d[:, example])
                f = gain * force(a @ values, draws.label[example])
                d[:, example] += f * a * slopes
                head += f * values
        for k in range(K):
            append(d[k], math.sqrt(1 - alpha * (len(directions) + M) / size))
        keep = 1 - one.weight_decay * h
        W = keep * W + alpha * (d @ np.transpose(gaussian) / size) @ directions
        W[:, : len(U)] += math.sqrt(alpha) * np.array(rho) * (d @ np.transpose(U)) / size
        W[:, -K * (step + 2) : -K * (step + 1)] = math.sqrt(2 * one.temperature * h) * np.eye(K)
        R, a = keep * R + alpha * d @ draws.y.T / size, a + one.head_rate * alpha * head / size

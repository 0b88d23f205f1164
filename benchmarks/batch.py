"""The batch simulators against the Euler loop that a user would write, one point at a time."""

import math

import numpy as np

from benchmarks.online import own_functions
from benchmarks.row import Row, best_of, race
from learndyn.simulation import problem
from learndyn.simulation.batch.eigenmodes import Eigenmodes
from learndyn.simulation.batch.fixed_set import Descent
from learndyn.simulation.batch.fresh_batch import FreshBatch
from tests.points import compute, point

N, P, STEP, PAIRS = 1000, 2000, 0.05, 100
TIMES = np.arange(1, 41) / 2
FORCES = {"adaline": lambda x, S: S - x, "logistic": lambda x, S: S / (1 + np.exp(S * x))}


def grid(rule, decays, temperatures=(0.0,), **parameters):
    base = point("batch", rule, N=N, alpha=P / N, reduction="sum", **parameters)
    return [base._replace(weight_decay=decay, temperature=T) for decay in decays for T in temperatures]


def euler(point, step, times=TIMES):
    """The loop, which gives gen_error at each time. Its data are free, since a user draws them once."""
    B, X = problem.teacher(point), problem.inputs(point)
    S, start, force = np.sign(X @ B), problem.start(point, B), FORCES[point.rule.name]
    steps, amplitude = round(times[0] / step), math.sqrt(2 * point.temperature * step / N)

    def loop():
        J, random, errors = start, np.random.default_rng(0), []
        for _ in times:
            for noise in amplitude * random.standard_normal((steps, N)) if amplitude else np.zeros(steps):
                J = (1 - step * point.weight_decay) * J + step / N * (force(X @ J, S) @ X) + noise
            errors.append((np.arccos(J @ B / np.linalg.norm(J)) / np.pi, np.mean(S * (X @ J) < 0)))
        return np.array(errors)[:, 0]

    return loop


def bare_products(columns, dtype=np.float64):
    """The work of PAIRS times X·J and f·X."""
    X, J = np.ones((P, N), dtype), np.ones((columns, N), dtype)
    return lambda: sum((J @ X.T @ X)[0, 0] for _ in range(PAIRS))


def rate(columns, seconds):
    return f"{4e-9 * PAIRS * columns * N * P / seconds:.0f} GFLOP/s"


def adaline():
    points, columns = grid("adaline", np.geomspace(0.01, 10, 32), np.linspace(0, 0.35, 8)), 2 * len(TIMES)
    (ours, curves), (cold, cold_errors), (hot, hot_errors), (setup, _), (bare, _) = race(
        7,
        lambda: compute(Eigenmodes(), points, TIMES),
        euler(points[128], STEP),
        euler(points[129], STEP),
        lambda: compute(Eigenmodes(), points[0], TIMES[:1]),
        bare_products(columns),  # per λ: the path without heat, and the heat's part
    )
    fields = 32 * bare / PAIRS / 2
    np.testing.assert_allclose(curves["gen_error"][128], cold_errors, atol=0.01)  # Euler's own step error
    np.testing.assert_allclose(curves["gen_error"][129], hot_errors, atol=0.02)  # and another draw of the noise
    return Row(
        "Batch Adaline, N = 1000, α = 2, 32 λ × 8 T, 40 times to t = 20",
        ours,
        32 * (cold + 7 * hot),
        "Euler loop per point, step 0.05 (scaled from 2 points)",
        least_ratio=200,
        note=f"the data and their eigendecomposition take {setup / ours:.0%} of the time, and the product that "
        f"gives the training fields {fields / ours:.0%}, at {rate(columns, bare)}",
    )


def _descent(precision, least_ratio):
    points = grid("logistic", np.geomspace(0.01, 10, 64), step=STEP, precision=precision)
    compute(Descent(), points[:4], [STEP])
    (ours, curves), (baseline, errors), (products, _) = race(
        5, lambda: compute(Descent(), points, TIMES), euler(points[32], STEP), bare_products(64, precision)
    )
    np.testing.assert_allclose(curves["gen_error"][32], errors, atol=1e-10 if precision == "float64" else 1e-6)
    bare = products / PAIRS * (TIMES[-1] / STEP + len(TIMES) / 2)
    if precision == "float64":  # no loop can beat its own products
        least_ratio = min(least_ratio, round(0.85 * 64 * baseline / bare, 2))
    return Row(
        f"Batch logistic, N = 1000, α = 2, 64 λ, step 0.05, 40 times to t = 20, {precision}",
        ours,
        64 * baseline,
        "matrix-vector loop per point (scaled from 1 point)",
        least_ratio=least_ratio,
        note=f"{bare / ours:.0%} of the speed of the bare matrix products, which run at {rate(64, products)} "
        f"and so allow at most {64 * baseline / bare:.1f}×",
    )


def logistic():
    """The target is 4×, or 85% of the speed of the bare matrix products if that is less."""
    return _descent("float64", 4)


def logistic_float32():
    return _descent("float32", 7)


def logistic_flow():
    """Euler gets, for each λ sampled, the longest step that keeps gen_error within 1e-4."""
    points, sampled = grid("logistic", np.geomspace(0.01, 10, 64)), [8, 24, 40, 56]
    compute(Descent(), points[:4], [STEP])
    ours, curves = best_of(2, lambda: compute(Descent(), points, TIMES))
    exact = compute(Descent(), [points[row]._replace(flow_tolerance=1e-6) for row in sampled], TIMES)["gen_error"]
    error = np.abs(curves["gen_error"][sampled] - exact).max()
    assert error < 1e-4

    baseline, steps = 0.0, []
    for row, reference in zip(sampled, exact, strict=True):
        seconds, errors = best_of(2, euler(points[row], STEP / 2))
        # Euler's error is proportional to its step, and its time to the number of steps.
        steps.append(STEP / 2 * 1e-4 / np.abs(errors - reference).max())
        baseline += 16 * seconds * STEP / 2 / steps[-1]
    check = euler(points[sampled[1]], 0.5 / round(0.5 / steps[1]), TIMES[:4])()
    assert np.abs(check - exact[1, :4]).max() < 1.2e-4
    products = best_of(2, bare_products(64))[0]
    return Row(
        "Batch logistic as a gradient flow to t = 20, gen_error to 1e-4",
        ours,
        baseline,
        "Euler loop at that accuracy (scaled from 4 points at step 0.025)",
        least_ratio=20,
        note=f"our error is {error:.0e}; Euler needs steps of {min(steps):.1g} to {max(steps):.1g}; "
        f"our time is that of {PAIRS * ours / products:.0f} pairs of bare products at {rate(64, products)}",
    )


def _own_on_set(work, **parameters):
    settings = {"N": 500, "alpha": 2, "reduction": "mean", "decays": np.geomspace(0.01, 1, 16), **parameters}
    return own_functions(f"{work}, N = 500, α = 2, 16 λ, to t = 20", Descent(), "batch", 20, **settings)


def own_steps():
    return _own_on_set("`descent`, step 0.05", step=STEP)


def own_flow():
    """A flow's steps follow its dynamics, which the teacher and the schedule change."""
    return _own_on_set("`descent`, flow")


def own_hot_flow():
    return _own_on_set("`descent`, flow at T = 0.1", temperature=0.1)


def own_fresh():
    return own_functions("`fresh_batch`, N = 1000, step 0.05, to t = 20", FreshBatch(), "batch", 20, step=STEP)


ROWS = [adaline, logistic, logistic_float32, logistic_flow, own_steps, own_flow, own_hot_flow, own_fresh]

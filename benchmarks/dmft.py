"""The two-time mean-field solver."""

import functools
import math

import numpy as np

from benchmarks.row import Row, best_of
from learndyn.theory.dmft import ENGINES
from tests.points import compute, point
from tests.structured import POWER_LAW
from tests.theory.dmft.functions import own_sign, steady
from tests.theory.dmft.plain import per_sample_logistic

_ALPHA, _DECAY, _END = 2.0, 0.1, 10.0
_LOGISTIC = point("batch", "logistic", alpha=_ALPHA, weight_decay=_DECAY, reduction="sum")
_STEPS = {"alpha": _ALPHA, "weight_decay": _DECAY, "reduction": "sum", "step": 0.05}
_TIMES = np.linspace(0, _END, 21)


def _timed(one, times):
    """Seconds, and gen_error with its uncertainty at each time."""
    compute(ENGINES[0], one._replace(tolerance=0.1), [1.0])
    seconds, curves = best_of(2, lambda: compute(ENGINES[0], one, times))
    return seconds, curves["gen_error"][0], curves["gen_error_uncertainty"][0]


def _plain_error(steps, samples, seed):
    R, C, _ = per_sample_logistic(_ALPHA, _DECAY, _END / steps, steps, samples, seed)
    return math.acos(R[-1] / math.sqrt(C[-1, -1])) / math.pi


def equal_error() -> Row:
    steps, samples = 200, 2048
    ours, (error,), (uncertainty,) = _timed(_LOGISTIC._replace(step=_END / steps), [_END])
    seconds, plain = best_of(1, lambda: _plain_error(steps, samples, 0))
    # The scatter hardly depends on the step, so many cheap runs measure it.
    scatter = np.std([_plain_error(25, samples, seed) for seed in range(1, 101)], ddof=1)
    assert abs(plain - error) < 4 * scatter
    factor = float(scatter / uncertainty) ** 2
    return Row(
        "dmft, logistic, 200 steps, equal error",
        ours,
        seconds * factor,
        "per-sample responses, O(M n³), pseudo-random samples",
        least_ratio=100,
        note=f"gen_error ± {uncertainty:.1e}; the baseline took {seconds:.2f} s for ± {scatter:.1e} with {samples} "
        f"samples, and is scaled to the {factor * samples:.1e} that it needs",
    )


def _to_tolerance(work, one, expected, most_seconds):
    seconds, error, uncertainty = _timed(one, _TIMES)
    assert uncertainty.max() <= 1e-3
    assert abs(error[-1] - expected) < 3e-3  # an independently computed value
    return Row(work, seconds, most_seconds=most_seconds, note=f"21 times; gen_error ± {uncertainty.max():.1e} at worst")


def logistic_flow() -> Row:
    return _to_tolerance("dmft, logistic flow, α = 2, to t = 10, gen_error to 1e-3", _LOGISTIC, 0.18409, 2)


def online_perceptron() -> Row:
    one = point("online", "perceptron", alpha=_ALPHA)
    return _to_tolerance("dmft, on-line perceptron, α = 2, to t = 10, gen_error to 1e-3", one, 0.2285, 10)


def _against_built_in(work, **own):
    """Steps of a fixed size, so that both take the same steps and samples."""
    ours, built_in = (_timed(point("batch", "logistic", **_STEPS, **extra), _TIMES) for extra in (own, {}))
    assert np.allclose(ours[1], built_in[1], atol=1e-7)
    return Row(work, ours[0], built_in[0], "the built-in one", least_ratio=1 / 1.5)


def own_teacher() -> Row:
    return _against_built_in("dmft, a user's copy of the sign teacher", labels=own_sign)


def own_schedule() -> Row:
    return _against_built_in("dmft, a user's constant schedule", schedule=steady)


def on_a_spectrum(work: str, **settings) -> Row:
    """Steps of a fixed size, so that both take the same steps. Each takes the samples that it needs."""
    model = _STEPS | {"reduction": "mean", **settings}
    spectra = {}, POWER_LAW, POWER_LAW | {"modes": 1000}
    white, ours, long = (_timed(point("batch", "logistic", **model, **inputs), _TIMES / 2)[0] for inputs in spectra)
    note = f"{ours / white:.2f} times the cost, and {long / white:.1f} times with 1,000 modes"
    return Row(f"dmft, {work}, 50 modes, α = 2, 100 steps", ours, white, "white inputs", least_ratio=1 / 2, note=note)


ROWS = [
    equal_error,
    logistic_flow,
    online_perceptron,
    own_teacher,
    own_schedule,
    functools.partial(on_a_spectrum, "logistic descent"),
    functools.partial(on_a_spectrum, "logistic mini-batches", batch_fraction=0.2),
]

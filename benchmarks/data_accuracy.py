"""python -m benchmarks.data_accuracy: how far the theory of a data set's Gaussian model is from the real curves.

The data come with scikit-learn, whose documentation credits each set.
"""

from collections.abc import Iterator

import numpy as np
import xarray as xr
from sklearn import datasets
from sklearn.preprocessing import scale

import learndyn
from learndyn.model.data import rows_of
from tests.structured import data

STEPS, ALPHAS, SEEDS = np.array([5, 20, 100]), [0.5, 1, 3], range(400)
STEP = {"adaline": 5, "logistic": 20}  # over the largest variance
TRAINING = {"mode": "batch", "reduction": "mean", "weight_decay": 0.01, "init_norm": 0, "bias_rate": 1, "momentum": 0.8}


def tasks() -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    images, digit = datasets.load_digits(return_X_y=True)
    features = np.maximum((images - images.mean(axis=0)) @ np.random.default_rng(0).standard_normal((64, 200)), 0)
    yield "Digits, odd against even", images, digit % 2
    yield "Digits, 8 against the rest", images, digit == 8
    yield "Digits, odd against even, through 200 random ReLU features", features, digit % 2
    yield "Digits, odd against even, each pixel at variance 1", scale(images), digit % 2
    X, y = datasets.load_breast_cancer(return_X_y=True)
    yield "Breast cancer, each column at variance 1", scale(X), y
    yield "Digits, the digit as a real target", images, digit
    yield "Diabetes, a real target", *datasets.load_diabetes(return_X_y=True)


def compared(X: np.ndarray, y: np.ndarray, rule: str, variable: str) -> xr.Dataset:
    largest = rows_of(data(X, 1.0 * y)["data"]).variances[0]
    step = min(STEP[rule] / largest, 2.0)  # the bias has the variance 1
    model = {"data": (X, y), "rule": rule, "alpha": ALPHAS, "step": step, "time": step * STEPS, **TRAINING}
    real = learndyn.simulate(seed=SEEDS, **model)[variable]
    found = {"real": real.mean("seed"), "noise": real.std("seed") / len(SEEDS) ** 0.5}
    return xr.Dataset(found | {"theory": learndyn.solve(**model)[variable]}).drop_vars("time")


def main() -> None:
    print(
        "| Task | Variable | Real values | Theory − real: mean | rms | worst | Noise |\n|---|---|---|---|---|---|---|"
    )
    for name, X, y in tasks():
        rules, variable = (STEP, "gen_error") if len(set(y)) == 2 else (["adaline"], "loss")
        parts = [compared(X, y, rule, variable) for rule in rules]
        real, theory, noise = (np.ravel([part[one] for part in parts]) for one in ("real", "theory", "noise"))
        gap = theory - real
        figures = (
            f"{gap.mean():+.3f} | {np.mean(gap**2) ** 0.5:.3f} | {gap[abs(gap).argmax()]:+.3f} | {noise.max():.3f}"
        )
        print(f"| {name} | `{variable}` | {real.min():.2f} to {real.max():.2f} | {figures} |", flush=True)


if __name__ == "__main__":
    main()

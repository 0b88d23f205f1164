"""The absolute error, which recovers a linear teacher exactly despite flipped labels."""

import numpy as np
import pytest
from scipy.optimize import lsq_linear

import learndyn

L1 = {"mode": "batch", "reduction": "sum", "labels": "linear", "label_noise": 0.1, "alpha": 2, "time": "inf"}


def absolute(x, label):
    return np.sign(label - x)


def test_the_teacher_is_recovered_at_weak_decay():
    result = learndyn.solve(rule=absolute, weight_decay=[0.1, 0], **L1)
    for name, value in {"status": 0, "gen_error": 0, "Q": 1, "R": 1, "train_error": 0.1}.items():
        np.testing.assert_allclose(result[name], value, atol=1e-12)


@pytest.mark.slow
def test_the_student_takes_the_scale_and_the_bias_that_fit():
    def halved(x, label):
        return 0.3 if label > 2 * x else -0.7

    changes = {"alpha": 5, "teacher_bias": 0.4, "bias_rate": 1, "label_noise": [0.1, 0.9], "outputs": ["fields"]}
    result = learndyn.solve(rule=halved, weight_decay=0.05, **L1 | changes)
    np.testing.assert_allclose([result["R"], result["bias"]], [[0.5, -0.5], [0.2, -0.2]], atol=1e-12)
    np.testing.assert_allclose(result["gen_error"], [0, 1], atol=1e-9)
    np.testing.assert_allclose(np.trace(result["field_density"][0]) * 0.25**2, 1, atol=1e-3)


@pytest.mark.slow
def test_recovery_ends_where_the_error_of_the_cavity_equations_vanishes():
    """The two are separate calculations. Above the threshold, the error rises linearly."""
    decays = np.array([0.474, 0.476, 0.48])
    recovered, *errors = learndyn.solve(rule=absolute, weight_decay=decays, **L1)["gen_error"].values
    assert recovered == 0 and 0.474 < np.polyfit(errors, decays[1:], 1)[1] < 0.475


@pytest.mark.slow
def test_finite_systems_agree_on_both_sides_of_the_threshold():
    """The minimum from its dual, a bounded least-squares problem: λJ = Σ f ξ/N, with |f| ≤ 1."""
    N, decays, rng = 150, [0.3, 2.0], np.random.default_rng(0)
    lengths = np.empty((8, 2))
    for row in lengths:
        inputs = rng.standard_normal((3 * N, N))
        labels = inputs[:, 0] * np.where(np.arange(3 * N) < 0.1 * 3 * N, -1, 1)
        for i, decay in enumerate(decays):
            gram = np.linalg.cholesky(inputs @ inputs.T / (N * decay) + 1e-6 * np.eye(3 * N))
            f = lsq_linear(gram.T, np.linalg.solve(gram, labels), (-1, 1)).x
            row[i] = np.sum((f @ inputs / (N * decay)) ** 2)
    theory = learndyn.solve(rule=absolute, weight_decay=decays, **L1 | {"alpha": 3})["Q"].values
    assert theory[0] == 1 > theory[1]
    assert (abs(lengths.mean(axis=0) - theory) < 4 * lengths.std(axis=0, ddof=1) / np.sqrt(8) + 1 / N).all()

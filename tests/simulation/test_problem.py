import numpy as np
import pytest
from scipy.stats import beta, kstest

from learndyn.engine.curves import Request
from learndyn.simulation import problem
from learndyn.simulation.observe import field_density, overlaps, set_errors
from tests.points import point
from tests.simulation.own_functions import squared


def hebb(**parameters):
    return point("online", "hebb", **{"N": 70, "alpha": 2.0} | parameters)


@pytest.mark.parametrize("error", [0.0, 1e-9, 0.3, 0.5, 1.0])
def test_start_has_exactly_the_length_and_angle_asked_for(error):
    p = hebb(init_norm=2.0, init_error=error)
    B = problem.teacher(p)
    R, P = overlaps(problem.start(p, B), B)
    assert np.linalg.norm(B) == pytest.approx(1)
    assert np.hypot(R, P) == pytest.approx(2)
    assert np.arctan2(P, R) / np.pi == pytest.approx(error, rel=1e-6, abs=1e-15)


@pytest.mark.parametrize("inputs", ["gaussian", "binary"])
def test_sets_nest_across_alpha_and_depend_on_the_seed_alone(inputs):
    small = hebb(inputs=inputs, labels="random", label_noise=0.2)
    large = small._replace(alpha=50.0, eta=3.0, noise_seed=1)
    X, Y = problem.inputs(small), problem.inputs(large)
    np.testing.assert_array_equal(X, Y[:140])
    np.testing.assert_array_equal(problem.labels(small, X[:, 0]), problem.labels(large, Y[:, 0])[:140])
    assert not np.array_equal(X, problem.inputs(small._replace(seed=1)))
    assert np.abs(Y.T @ Y / len(Y) - np.eye(70)).max() < 6 * np.sqrt(2 / len(Y))


def test_set_bits_are_plus_one_from_the_lowest_up():
    assert problem.unpack(np.array([[0b101, 0b10]], np.uint64), 66)[0, [0, 1, 2, 63, 64, 65]].tolist() == [
        1,
        -1,
        1,
        -1,
        -1,
        1,
    ]


def test_labels():
    z = np.linspace(-2, 2, 10_000)
    np.testing.assert_array_equal(problem.labels(hebb(teacher_bias=0.5), z), np.sign(z + 0.5))
    np.testing.assert_array_equal(problem.labels(hebb(labels="linear", teacher_bias=0.5), z), z + 0.5)
    flipped = problem.labels(hebb(label_noise=0.2), z) != np.sign(z)
    assert flipped.mean() == pytest.approx(0.2, abs=4 * 0.4 / 100)


def test_set_errors_count_a_tie_as_half_and_average_over_input_noise():
    x, S = np.array([1.0, 0.0, -2.0, 3.0]), np.array([1.0, 1.0, 1.0, 0.5])
    errors = set_errors(hebb(input_noise=0.5), x, S, np.array(3.0))
    noisy = x + 1.5 * np.random.default_rng(0).standard_normal((100_000, 4))
    assert errors["train_error"] == 1.5 / 4
    assert errors["test_error"] == pytest.approx(np.mean(noisy < 0), abs=0.003)


def test_field_density_is_over_the_normalized_field_then_the_teachers():
    density = field_density(Request((1.0,), field_bins=2, field_range=2.0), np.array([3.0]), np.array([-1.0]), 2.0)
    assert density.tolist() == [[0, 0], [0.25, 0]]


def test_a_teachers_noises_are_independent_normals_that_nest_and_ignore_the_noise_seed():
    z = np.zeros(4000)
    own, added = hebb(labels=squared, blur=1, teacher_bias=9), hebb(labels=squared, teacher_noise=2)
    noise, g = np.sqrt(problem.labels(own, z)) - 9, problem.labels(added, z) / 2
    assert min(kstest(sample, "norm").pvalue for sample in (noise, g, (noise + g) / np.sqrt(2))) > 1e-3
    both = own._replace(teacher_noise=2.0, noise_seed=1)
    np.testing.assert_allclose(problem.labels(both, z[:99]), ((9 + noise) ** 2 + 2 * g)[:99])
    np.testing.assert_array_equal(problem.labels(hebb(teacher_noise=2), z + 1), np.sign(1 + 2 * g))


def test_a_random_start_is_uniform_on_the_sphere():
    """There (1 + cosine)/2 with any fixed direction is a beta number."""
    points = [hebb(N=4, start="random", init_norm=2.0, seed=seed) for seed in range(1500)]
    B = np.array([problem.teacher(p) for p in points])
    J = np.array([problem.start(p, b) for p, b in zip(points, B, strict=True)])
    np.testing.assert_allclose(np.linalg.norm(J, axis=1), 2)
    for along in ((J * B).sum(axis=1), J[:, 0]):
        assert kstest((1 + along / 2) / 2, beta(1.5, 1.5).cdf).pvalue > 1e-3

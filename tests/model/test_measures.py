import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from learndyn.model.clock import nearest_step
from learndyn.model.measures import disagreement, measure
from tests.points import point

STUDENTS = [(1, 0.5, 0, 0), (1, 0.5, 0.3, -0.2), (1, 0.5, 0, -0.4), (-1, 0.5, -0.3, 0), (1, 0, 0.3, 0.1)]
STUDENTS += [(-1, 0, 0.3, 0.1), (0, 0, 0.3, 0.5), (0, 0, 0, 0.5), (20, 1, -10, -2)]


@pytest.mark.parametrize(("R", "P", "bias", "phi"), STUDENTS)
@pytest.mark.parametrize(("name", "labels"), [("backprop", "sign"), ("adaline", "linear"), ("adaline", "sign")])
def test_against_sampled_examples(name, labels, R, P, bias, phi):
    rng = np.random.default_rng(0)
    z, w, noise = rng.standard_normal((3, 100_000))
    x, y = R * z + P * w + bias, z + phi
    S = (y if labels == "linear" else np.sign(y)) * np.where(rng.random(z.size) < 0.2, -1, 1)
    samples = {
        "gen_error": (1 - np.sign(x * y)) / 2,
        "train_error": (1 - np.sign(x * S)) / 2,
        "test_error": (1 - np.sign((x + 0.7 * np.hypot(R, P) * noise) * S)) / 2,
        "loss": (S - (x if name == "adaline" else np.tanh(x))) ** 2 / 2,
    }
    values = measure(
        point("online", name, labels=labels, teacher_bias=phi, label_noise=0.2, input_noise=0.7), R, P, bias
    )
    for variable, sample in samples.items():
        assert abs(values[variable] - sample.mean()) <= 4 * sample.std() / np.sqrt(z.size) + 1e-12, variable


def test_meaningless_values_are_nan():
    values = measure(point("online", "hebb", labels="random"), 1.0, 1.0)
    assert np.isnan([values["gen_error"], values["loss"]]).all()
    assert values["train_error"] == 0.5


def test_small_errors_keep_their_digits():
    assert disagreement(1, 1e-12) == pytest.approx(1e-12 / np.pi, rel=1e-12, abs=0)
    assert disagreement(1, 1e-9, 0.5, 0.5) == pytest.approx(1e-9 * np.exp(-0.125) / np.pi, rel=1e-6, abs=0)


tenths = st.integers(-30, 30).map(lambda n: n / 10)


@given(tenths, tenths.map(abs), tenths, tenths)
def test_the_opposite_student_errs_exactly_where_this_one_does_not(R, P, bias, phi):
    assert disagreement(R, P, bias, phi) + disagreement(-R, P, -bias, phi) == pytest.approx(1, abs=1e-12)


@given(st.integers(0, 10**6), st.sampled_from([0.1, 0.05, 0.3, 1e-3]))
def test_a_time_between_steps_takes_the_nearest_and_ties_go_up(k, step):
    assert [nearest_step((k + part) * step, step) for part in (0, 0.49, 0.5)] == [k, k, k + 1]

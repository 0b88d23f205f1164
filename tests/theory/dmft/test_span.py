import numpy as np
import pytest

from learndyn.theory.dmft.basis import padded
from learndyn.theory.dmft.span import Span


def directions(span, length):
    return np.array([span.combination(row, length) for row in np.eye(span.rank)])


@pytest.mark.parametrize("novelty", [1, 1e-5])
@pytest.mark.parametrize("seed", range(3))
def test_it_is_the_qr_decomposition_of_growing_vectors(seed, novelty):
    stream, span, vectors, found = np.random.default_rng(seed), Span(1e-7), [], []
    W = stream.normal(size=3)
    for _ in range(40):
        length = len(W) + stream.integers(1, 4)
        W = padded(W, length) + novelty * stream.normal(size=length)
        vectors.append(W)
        found.append(padded(span.extend(W), 40))
    Q, R = np.linalg.qr(np.transpose([padded(vector, len(W)) for vector in vectors]))
    signs, ours = np.sign(np.diag(R)), directions(span, len(W))
    assert np.array(found) == pytest.approx(R.T * signs, abs=1e-12)
    assert ours == pytest.approx((Q * signs).T, abs=1e-13 / novelty)
    assert ours @ ours.T == pytest.approx(np.eye(40), abs=1e-11)
    assert (span.newest == ours[-1]).all()


def test_a_vector_within_the_cutoff_adds_no_direction():
    span = Span(1e-3)
    assert not len(span.extend(np.zeros(2)))
    assert span.extend(np.array([3.0, 4.0])) == pytest.approx([5])
    assert span.extend(np.array([6.0, 8.0, 0.009])) == pytest.approx([10])
    assert span.extend(np.array([6.0, 8.0, 0.011])) == pytest.approx([10, 0.011])
    assert directions(span, 3) == pytest.approx(np.array([[0.6, 0.8, 0], [0, 0, 1]]))

"""Students who see M fresh examples in each evaluation of the force."""

import abc
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from learndyn.engine.curves import Request
from learndyn.functions.jit import kernel
from learndyn.model.measures import measure
from learndyn.model.point import Point
from learndyn.model.rates import ScheduleTable
from learndyn.model.teachers import CLUSTERS, PARITY
from learndyn.simulation import problem
from learndyn.simulation.batch.learner import Learner, Work, length
from learndyn.simulation.batch.training_set import top_eigenvalue
from learndyn.simulation.observe import field_density, overlaps

_CHUNK = 2**14  # examples drawn at once
_CHUNK_BYTES = 2**22


def batch_size(point: Point) -> int:
    """M."""
    return point.batch_size or 10 * point.N


class _Chunk(NamedTuple):
    """x = J·ξ, z = B·ξ, the parities or clusters if they are the labels, and the map from forces f to Σ f ξ."""

    x: np.ndarray
    z: np.ndarray
    given: np.ndarray | None
    gather: Callable[[np.ndarray], np.ndarray]


class FreshLearner(Learner):
    """A subclass says how the examples are drawn."""

    saved = (*Learner.saved, "examples")

    def __init__(self, point: Point, schedule_table: ScheduleTable | None) -> None:
        super().__init__(point, schedule_table)
        self.examples = problem.generator(point, problem.Stream.EXAMPLES)
        self.B, J = self._teacher_and_start()
        self.start = np.append(J, point.init_bias)
        self._top = top_eigenvalue(point)

    def _teacher_and_start(self) -> tuple[np.ndarray, np.ndarray]:
        B = problem.teacher(self.point)
        return B, problem.start(self.point, B)

    @abc.abstractmethod
    def _draw(self, J: np.ndarray, size: int, random: np.random.Generator) -> _Chunk: ...

    def _chunk_size(self) -> int:
        return _CHUNK

    def _chunks(self, J: np.ndarray, random: np.random.Generator) -> Iterator[_Chunk]:
        M, size = batch_size(self.point), self._chunk_size()
        chunks = (self._draw(J, min(size, M - done), random) for done in range(0, M, size))
        return (self._clustered(chunk, J, random) for chunk in chunks) if self.point.labels == CLUSTERS else chunks

    def _clustered(self, noise: _Chunk, J: np.ndarray, random: np.random.Generator) -> _Chunk:
        """The same inputs, each moved along B to the centre of its cluster."""
        C = problem.classes(self.point, len(noise.x), random)
        shift = self.point.separation * C
        x, z = noise.x + J.dot(self.B) * shift, noise.z + shift
        return _Chunk(x, z, C, lambda f: noise.gather(f) + f.dot(shift) * self.B)

    def _complete(self, mean_force: np.ndarray, J: np.ndarray, square: float) -> np.ndarray:
        """Σ f ξ, from what the chunks gave and Σ f²."""
        return mean_force

    def mean_force(self, w: np.ndarray, scale: float) -> Work[np.ndarray]:
        yield from ()  # there is no shared product to wait for
        J, v, square, probe = w[:-1], np.zeros(len(w)), 0.0, None
        for chunk in self._chunks(J, self.examples):
            S = problem.labels(self.point, chunk.z, chunk.given, self.examples)
            f, total = self.forces(chunk.x, w[-1], S)
            v[:-1] += chunk.gather(f)
            v[-1] += self.point.bias_rate * total
            square += f.dot(f)
            probe = probe or (chunk.x[:1024], w[-1], S[:1024])  # enough for `stiffness`
        assert probe
        self._fields = probe
        v[:-1] = self._complete(v[:-1], J, square)
        return v * (scale / batch_size(self.point))

    def curvature(self, mean: float, steepest: float) -> float:
        """No example comes back, so only the mean slope acts; twice that covers the direction of J."""
        return 2 * mean * self._top

    def observe(self, w: np.ndarray, request: Request) -> dict[str, np.ndarray]:
        R, P = overlaps(w[:, :-1], self.B)
        values = measure(self.point, R, P, w[:, -1])
        if "fields" in request.outputs:
            values["field_density"] = np.array([self._density(state, request) for state in w])
        return values

    def _density(self, w: np.ndarray, request: Request) -> np.ndarray:
        """Over one more sample, which does not disturb the learning."""
        point, norm = self.point, length(w[:-1])
        chunks = self._chunks(w[:-1], problem.generator(point, problem.Stream.PROBE))
        counts = (len(c.x) * field_density(request, c.x + w[-1], c.z + point.teacher_bias, norm) for c in chunks)
        return sum(counts, np.zeros(1)) / batch_size(point)


class GaussianLearner(FreshLearner):
    """Gaussian inputs at O(M + N), not O(MN), with the very same distribution.

    f depends on an input only through its two components in the plane of B and J. Given the forces, the rest of
    Σ f ξ is an isotropic Gaussian across that plane, with variance Σ f².
    """

    def _across(self, J: np.ndarray) -> tuple[float, float, np.ndarray]:
        """R, P, and the unit vector with J = RB + Pe; e is 0 where J is along B, to rounding."""
        R = J.dot(self.B)
        across = J - R * self.B
        P = length(across)
        return R, P, across / P if 1e-13 * abs(R) < P else np.zeros_like(J)

    def _draw(self, J: np.ndarray, size: int, random: np.random.Generator) -> _Chunk:
        R, P, e = self._across(J)
        z, u = random.standard_normal((2, size))
        return _Chunk(R * z + P * u, z, None, lambda f: f.dot(z) * self.B + f.dot(u) * e)

    def _complete(self, mean_force: np.ndarray, J: np.ndarray, square: float) -> np.ndarray:
        rest, e = self.isotropic(self.examples)[:-1], self._across(J)[2]
        return mean_force + math.sqrt(square) * (rest - rest.dot(self.B) * self.B - rest.dot(e) * e)


class ChainLearner(GaussianLearner):
    """Gaussian inputs at O(M): by rotation symmetry, (R, P, θ) is a Markov chain at finite N.

    A step starts with J = (R, P, 0, ...) and B = (1, 0, ...). Each isotropic vector that it draws has normal
    components on the axes in use, and the rest of its length, a χ, on one new axis.
    """

    _AXES = 9  # a Runge-Kutta step with heat draws seven vectors
    _used = 2

    def _teacher_and_start(self) -> tuple[np.ndarray, np.ndarray]:
        B, J = np.zeros((2, self._AXES))
        B[0], J[:2] = 1.0, problem.start_overlaps(self.point)
        return B, J

    def isotropic(self, random: np.random.Generator) -> np.ndarray:
        z, used = np.zeros(self._AXES + 1), self._used
        z[:used] = random.standard_normal(used)
        if used < self.point.N:
            z[used], self._used = math.sqrt(random.chisquare(self.point.N - used)), used + 1
        return z

    def canonical_state(self, w: np.ndarray) -> np.ndarray:
        w[1], w[2:-1], self._used = length(w[1:-1]), 0.0, 2
        return w


class ExplicitGaussianLearner(FreshLearner):
    """Gaussian inputs in full, since a parity depends on every component."""

    def _chunk_size(self) -> int:
        return max(_CHUNK_BYTES // (8 * self.point.N), 1)

    def _draw(self, J: np.ndarray, size: int, random: np.random.Generator) -> _Chunk:
        X = random.standard_normal((size, len(J)))
        return _Chunk(X @ J, X @ self.B, problem.parities(X), lambda f: f @ X)


_SIGNS = problem.unpack(np.arange(256, dtype=np.uint8)[:, None], 8)  # the eight inputs that a byte stands for


@kernel
def _look_up(table: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    total = np.zeros(inputs.shape[1], table.dtype)
    for place in range(len(inputs)):
        row, column = table[place], inputs[place]
        for example in range(len(total)):
            total[example] += row[column[example]]
    return total


@kernel
def _tally(f: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    table = np.zeros((len(inputs), 256))
    for place in range(len(inputs)):
        row, column = table[place], inputs[place]
        for example in range(len(f)):
            row[column[example]] += f[example]
    return table


class BinaryLearner(FreshLearner):
    """Inputs ±1, eight to a random byte. Dot products come from a table of each byte's 256 partial sums."""

    def _chunk_size(self) -> int:
        return min(max(8 * _CHUNK_BYTES // self.point.N, 2048), _CHUNK)

    def _draw(self, J: np.ndarray, size: int, random: np.random.Generator) -> _Chunk:
        N, places = len(J), -(-len(J) // 8)
        words = random.bit_generator.random_raw(-(-places * size // 8))
        inputs = words.view(np.uint8)[: places * size].reshape(places, size)
        both = np.zeros(8 * places, complex)  # one look-up then serves both fields
        both[:N] = J + 1j * self.B
        fields, parity = _look_up(both.reshape(places, 8) @ _SIGNS.T, inputs), None
        if self.point.labels == PARITY:
            inputs[-1] |= 256 - 2 ** (N - 8 * (places - 1))  # spare bits stand for +1
            parity = 1.0 - 2 * (np.bitwise_count(np.bitwise_xor.reduce(inputs)) % 2)
        return _Chunk(fields.real.copy(), fields.imag, parity, lambda f: (_tally(f, inputs) @ _SIGNS).ravel()[:N])

"""The sample examples (y, S) of a committee machine's replica, drawn so that they keep the teacher's symmetry.

Labels that are even in y make R = 0 a fixed point. Labels that treat all y_m alike make R_k1 = ... = R_kM one, which is
the plateau. Both are usually unstable, and sampling noise in ⟨d y⟩ would start the escape too early. So:

- A symmetric start stays symmetric, and ⟨d y⟩ is averaged over the symmetry.
- For a start near that, each example comes with its images, at −y or at the cyclic shifts of y. They share all their
  other random numbers, so the noise that breaks the symmetry is in proportion to the asymmetry itself.
"""

import functools
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from learndyn.model.committee import unflipped, without_noise
from learndyn.model.committee_measures import root
from learndyn.model.point import Point
from learndyn.theory.dmft.draws import Streams, sobol_normals

_NEARLY = 0.2  # of the labels' spread, by which those of an example's images may differ
_CLEAR_ASYMMETRY = 0.02  # beyond this, as many independent examples give less noise than images do


class Symmetry(NamedTuple):
    """Matrices (image, M, M) that map y to fields with about the same label, and whether it is the very same."""

    maps: np.ndarray
    is_exact: bool


@functools.lru_cache(256)
def _symmetry(teacher: Point) -> Symmetry:
    M = teacher.units[1]
    noise, *fields = sobol_normals(0, 1024)[: M + 1].astype(float)
    y, same = np.transpose(fields), np.eye(M)
    S = unflipped(teacher, y, noise)
    for maps in (np.array([same, -same]), np.array([np.roll(same, shift, 0) for shift in range(M)])):
        change = np.abs(unflipped(teacher, y @ maps, noise) - S).mean(axis=1).max()
        if change <= _NEARLY * np.abs(S - S.mean()).mean():
            return Symmetry(maps, change <= 1e-12 * np.abs(S).mean())
    return Symmetry(same[None], True)


def symmetry(point: Point) -> Symmetry:
    names = ("labels", "teacher_hidden", "activation", "teacher_activation", "teacher_head")
    return _symmetry(Point("batch", point.rule, **{name: getattr(without_noise(point), name) for name in names}))


def asymmetry(point: Point) -> float:
    """The start's overlap with the teachers, beside the length that the weights have or will soon reach."""
    return abs(point.start_overlaps[0]) / max(point.init_norm, 1.0)


def _is_held(point: Point) -> bool:
    return not asymmetry(point) and symmetry(point).is_exact


def images(point: Point) -> np.ndarray:
    """The maps from an independent example to its copies in the sample."""
    maps = symmetry(point).maps
    return maps[:1] if _is_held(point) or asymmetry(point) > _CLEAR_ASYMMETRY else maps


class CommitteeDraws(Streams):
    """The fields `y` (teacher, example) and the labels. `projector` is the average that ⟨d y⟩ gets."""

    def __init__(self, point: Point, replica: int, independent: int) -> None:
        (K, M), maps, normals = point.units, images(point), list(sobol_normals(replica, independent))
        y, normals = np.transpose(normals[:M]).astype(float), normals[M:]
        chance, noise, nu = (
            normals.pop(0).astype(float) if needed else np.zeros(independent)
            for needed in (point.label_noise, point.labels.asks, point.teacher_noise)
        )
        super().__init__(point, replica, independent, len(maps), normals, K)
        # The y_m are to be U_i, so they are orthonormalised, in a way that treats them all alike.
        y -= (y @ maps).mean(axis=(0, 1))
        y = y @ np.linalg.inv(root((maps.swapaxes(1, 2) @ (y.T @ y / independent) @ maps).mean(axis=0)))
        y = (y.astype(np.float32) @ maps).swapaxes(0, 1).reshape(self.size, M)
        clean = unflipped(point, y, self.shared(noise), self.shared(nu))
        self.y, self.label = y.T.copy(), np.where(self.shared(chance) < ndtri(point.label_noise), -clean, clean)
        self.projector = symmetry(point).maps.mean(axis=0) if _is_held(point) else np.eye(M)

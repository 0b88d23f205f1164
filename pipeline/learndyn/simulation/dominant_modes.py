"""When a few modes of a spectrum dominate a simulation, which is then far from the theory's limit of many copies."""

from collections.abc import Iterator

from learndyn.engine.reasons import Z_IS_OFF
from learndyn.model.inputs import spectrum_of
from learndyn.model.point import Point

# The mean error is off by about an eighth of the largest mode's share, which many seeds resolve from here on.
_NOTICEABLE = 0.02


def _share(point: Point) -> float:
    """The size of the corrections to the theory: max(s)/N, times η where on-line steps are the only noise."""
    share = spectrum_of(point).variances.max() / point.N
    is_noisy = bool(point.temperature or point.start_overlaps[1] or not point.complete_set)
    return share * max(is_noisy, point.eta if point.mode == "online" else 0.0)


def caveats(point: Point) -> Iterator[str]:
    """For a simulated point. Data have their N, and a theory that is marked as approximate."""
    if not point.has_spectrum or point.data:
        return
    (s, w), copies = spectrum_of(point), point.N // point.mode_count
    if s.max() > 2 and _share(point) > _NOTICEABLE:
        yield (
            f"one direction has max(s)/N = {s.max() / point.N:.2g} of the variance, {Z_IS_OFF}. The theory is the "
            "limit of many copies of each mode: raise N at the same modes, or extrapolate in 1/N"
        )
    if point.inputs == "binary" and max(w @ w, s @ s / len(s) ** 2) / copies > _NOTICEABLE:
        yield (
            "a few binary inputs dominate the fields, so gen_error and loss, which take them as Gaussian, are "
            "approximate. Raise N, or use inputs: gaussian"
        )

"""The minimum of a costly, noisy function of one number, and the place where a condition on it ends.

Both searches are deterministic, and ask for no value twice.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.polynomial import polynomial
from scipy.special import stdtrit

from learndyn.engine.curves import Status

LEAST_SEEDS = 4
FEW_SEEDS = f"an estimate from simulation needs at least {LEAST_SEEDS} seeds"
_FALSE_RISE = 0.025  # chance that noise makes one place look worse than the best


class Domain(NamedTuple):
    """A search begins on some rungs of an ascending ladder, walks along it, and then halves intervals."""

    ladder: Sequence[float]
    start: range  # of the rungs
    halvings: int
    negligible: float = -math.inf  # at or below this, a minimum is as good as on the lower end
    resolution: float = 1e-6  # halving stops when a minimum is known to this share of its size


class Estimate(NamedTuple):
    value: float
    uncertainty: float


class Missing(NamedTuple):
    """Why an objective has no value."""

    status: Status
    reason: str


class Optimum(NamedTuple):
    """`bracket` says on which sides of the least value there is a significantly larger one.

    With a bracket only above, `place` is that of the least value, and `rise` the next one that is significantly worse.
    `weights` interpolate from the sampled places to `place`.
    """

    bracket: Literal["both", "below", "above", "none"]
    best: int
    weights: np.ndarray
    place: float = np.nan
    noise: float = np.nan
    misfit: float = 0.0
    rise: float = np.nan

    @property
    def uncertainty(self) -> float:
        return float(np.hypot(self.noise, self.misfit))


class _Fit:
    """A least-squares polynomial in log(x + offset) through the values at some places; in x, if any is negative."""

    def __init__(self, places: np.ndarray, degree: int) -> None:
        even = np.allclose(np.diff(places), places[1])
        offset = 0.0 if places[0] > 0 else places.mean() if even else places[1]
        self._forth = float if places[0] < 0 else lambda x: np.log(x + offset)
        self._back = float if places[0] < 0 else lambda u: max(float(np.exp(u) - offset), 0.0)
        u = np.array([*map(self._forth, places)])
        self._middle, self._half = (u[-1] + u[0]) / 2, (u[-1] - u[0]) / 2
        self._basis = polynomial.polyfit((u - self._middle) / self._half, np.eye(len(places)), degree)

    def minimum(self, values: np.ndarray) -> float:
        fit = self._basis @ (values - values.min())
        turns = polynomial.polyroots(polynomial.polyder(fit))
        candidates = np.r_[-1, 1, np.clip(turns.real[turns.imag == 0], -1, 1)]
        return self._back(self._middle + self._half * candidates[polynomial.polyval(candidates, fit).argmin()])

    def weights(self, place: float) -> np.ndarray:
        return polynomial.polyval((self._forth(place) - self._middle) / self._half, self._basis)


def mean_over_seeds(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """The values, the jackknife's `scatter` and the `significance` for `locate`, from samples (seed, place)."""
    seeds, mean = len(samples), samples.mean(axis=0)
    return mean, (mean - samples) / np.sqrt(seeds * (seeds - 1)), -stdtrit(seeds - 1, _FALSE_RISE)


def locate(places: np.ndarray, values: np.ndarray, scatter: np.ndarray, significance: float) -> Optimum:
    """The minimum of a polynomial through the values around the least one, which are of order 1.

    The values' covariance is scatterᵀ·scatter, and each row of `scatter` is carried through the fit. The fit
    spans the values within `significance` standard errors of the least, and at least two more on each side
    where there are that many. `misfit` is the shift of the minimum when the fit takes in the next values too,
    with a degree more for each; if there are none, when it gives up a degree.
    """
    best = int(values.argmin())
    standard_errors = np.linalg.norm(scatter - scatter[:, best, None], axis=0)
    worse = np.flatnonzero(values - values[best] > significance * standard_errors + 1e-13)
    below, above = worse[worse < best], worse[worse > best]
    weights = 1.0 * (np.arange(len(places)) == best)
    if not len(above):
        return Optimum("below" if len(below) else "none", best, weights)
    if not len(below):
        return Optimum("above", best, weights, float(places[best]), rise=float(places[above[0]]))

    first, last = max(min(below[-1], best - 2), 0), min(max(above[0], best + 2), len(places) - 1)
    window, degree = slice(first, last + 1), min(4, last - first)
    fit = _Fit(places[window], degree)
    place = fit.minimum(values[window])
    shifts = [fit.minimum(values[window] + row) - place for row in scatter[:, window] if row.any()]
    wider = slice(max(first - 1, 0), last + 2)
    if len(places) > last - first + 1:
        misfit = _Fit(places[wider], len(places[wider]) - len(places[window]) + degree).minimum(values[wider]) - place
    elif degree > 2:
        misfit = _Fit(places, degree - 1).minimum(values) - place
    else:  # three points allow no other degree, and pin the minimum to a fraction of their spacing
        misfit = np.ptp(places) / 8
    weights[window] = fit.weights(place)
    return Optimum("both", best, weights, place, float(np.linalg.norm(shifts)), abs(misfit))


def smoothed(optimum: Optimum, places: np.ndarray, values: np.ndarray, errors: np.ndarray) -> Optimum:
    """What `locate` found, mended for independent errors, which its polynomial would follow from place to place.

    A cubic is fitted to the widest window that it describes within the errors, and `misfit` is the shift to a quartic.
    """
    used = np.flatnonzero(optimum.weights)
    for more in (2, 1, 0) if optimum.bracket == "both" else ():
        window = slice(max(used[0] - more, 0), used[-1] + 1 + more)
        near, heights = places[window], values[window]
        if (freedom := len(near) - 4) < 1:
            break
        fit = _Fit(near, 3)
        residuals = (np.array([*map(fit.weights, near)]) @ heights - heights) / errors[window]
        if residuals @ residuals <= freedom + 2 * math.sqrt(2 * freedom):  # χ² within two standard deviations
            place, weights = fit.minimum(heights), np.zeros(len(places))
            weights[window] = fit.weights(place)
            noise = np.linalg.norm([fit.minimum(heights + row) - place for row in np.diag(errors[window])])
            misfit = abs(_Fit(near, 4).minimum(heights) - place)
            return Optimum("both", optimum.best, weights, place, float(noise), misfit)
    return optimum


class Minimum(NamedTuple):
    """The outcome of `minimum`. The value falls towards an end for "low" and "high", and does not vary for "flat".

    It is "cut" if it still falls where the objective goes `missing`, and "nowhere" if that has no value at all.
    """

    outcome: Literal["inside", "low", "high", "flat", "cut", "nowhere"]
    optimum: Optimum | None = None
    value: float = math.nan
    span: float = math.nan  # of all the values seen
    missing: Missing | None = None


def _between(a: float, b: float) -> float:
    return math.sqrt(a * b) if min(a, b) > 0 else (a + b) / 2


def minimum(objective: Callable[[float], Estimate | Missing], domain: Domain) -> Minimum:
    """Walk until the value rises on both sides, then halve the intervals beside the least for as long as that helps.

    Where the start has only `diverged`, the walk goes upwards. It finds the minimum nearest to the start.
    """
    known: dict[float, Estimate] = {}
    lost: dict[float, Missing] = {}

    def evaluate(places: Iterable[float]) -> None:
        for place in places:
            if place not in known and place not in lost:
                found = objective(place)
                (lost if isinstance(found, Missing) else known)[place] = found  # type: ignore[assignment]

    def located() -> tuple[list[float], np.ndarray, Optimum]:
        places = sorted(known)
        values, uncertainties = np.array([known[place] for place in places]).T
        return places, values, locate(np.array(places), values, np.diag(uncertainties), 2.0)

    ladder, low, high = domain.ladder, domain.start[0], domain.start[-1]
    evaluate(ladder[low : high + 1])
    while not known:
        if high == len(ladder) - 1 or lost[ladder[high]].status != Status.DIVERGED:
            return Minimum("nowhere", missing=lost[ladder[high]])
        high += 1
        evaluate([ladder[high]])
    while True:
        bracket = located()[2].bracket
        down = bracket in ("above", "none") and low > 0 and ladder[low] in known
        up = bracket in ("below", "none") and high < len(ladder) - 1 and ladder[high] in known
        if not (down or up):
            break
        low, high = low - down, high + up
        evaluate([ladder[low], ladder[high]])

    for _ in range(domain.halvings):
        places, _, optimum = located()
        tried, best = sorted([*known, *lost]), places[optimum.best]
        beside = tried[max(tried.index(best) - 1, 0) : tried.index(best) + 2]
        if optimum.bracket == "both":
            if optimum.misfit < max(optimum.noise / 2, domain.resolution * abs(optimum.place)):
                break
        elif best <= domain.negligible or not lost.keys() & beside:  # else a minimum can hide next to a lost place
            break
        evaluate(_between(best, other) for other in beside if other != best)

    places, values, optimum = located()
    found = Minimum("inside", optimum, float(optimum.weights @ values), float(np.ptp(values)))
    lost_below, lost_above = lost.get(ladder[low]), lost.get(ladder[high])
    if optimum.bracket == "both":
        evaluate([optimum.place])
        return found._replace(value=known[optimum.place].value) if optimum.place in known else found
    if optimum.bracket == "above" and (places[0] <= domain.negligible or not lost_below):
        return found._replace(outcome="low")
    if optimum.bracket == "below" and not lost_above:
        return found._replace(outcome="high")
    if optimum.bracket == "none" and (len(places) > 2 or not lost):
        return found._replace(outcome="flat")
    nearest = lost_below if optimum.bracket == "above" else lost_above
    return found._replace(outcome="cut", missing=nearest or next(iter(lost.values())))


def threshold(holds: Callable[[float], bool | None], domain: Domain, also: Iterable[float] = ()) -> tuple[float, float]:
    """The largest place at which a condition is seen to hold, and the next at which it does not. NaN for none.

    It walks up from the start while the condition holds, or down until it does, and then bisects. `holds` gives None
    where it cannot tell. `also` are further places to consult, such as those that cost nothing.
    """
    seen = {place: holds(place) for place in also}

    def ask(place: float) -> bool:
        if place not in seen:
            seen[place] = holds(place)
        return bool(seen[place])

    def bracket() -> tuple[float, float]:
        inside = max((place for place, held in seen.items() if held), default=math.nan)
        beyond = (place for place, held in seen.items() if held is not None and not place <= inside)
        return inside, min(beyond, default=math.nan)

    first = domain.start[0]
    at_start = ask(domain.ladder[first])
    for place in domain.ladder[first + 1 :] if at_start else domain.ladder[:first][::-1]:
        if ask(place) != at_start:
            break
    for _ in range(domain.halvings):
        if not math.isnan(sum(bracket())):
            ask(_between(*bracket()))
    return bracket()

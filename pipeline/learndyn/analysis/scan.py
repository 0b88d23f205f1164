"""Read a minimum or a threshold off the values that a variable has at some places, solved or simulated."""

import math
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from learndyn.analysis.phase.reasons import joined
from learndyn.analysis.search import Missing, locate, smoothed
from learndyn.config.searches import STATUSES, Search
from learndyn.config.values import number
from learndyn.engine.curves import Status
from learndyn.model.parameters import PARAMETERS

RESOLUTION = 1e-4  # of a search, relative to its value
_ROUNDING = 1e-10  # the relative error ascribed to an exact solver
_NEGLIGIBLE = 1e-14  # and the absolute one
_FAINT = 1e-9  # a solver may round an error below this to 0


class Result(NamedTuple):
    """One cell of a search's group."""

    value: float = math.nan
    value_uncertainty: float = math.nan
    objective: float = math.nan
    status: Status = Status.OK
    reason: str = ""

    def saying(self, *reasons: str) -> "Result":
        return self._replace(reason=joined(self.reason, *reasons))


class Scan(NamedTuple):
    """Values at ascending places. Their covariance is scatterᵀ·scatter, which is 0 for an exact solver.

    `missing` has the places without a value. For a condition on `status`, a value is the share of runs that meet it.
    """

    places: np.ndarray
    values: np.ndarray
    scatter: np.ndarray
    missing: dict[float, Missing]
    significance: float = 3.0  # in standard errors
    is_discrete: bool = False  # whether the places are steps, with nothing between them
    is_independent: bool = False  # whether each value has a sample of its own


def size(search: Search, place: float) -> float:
    """What a resolution is relative to: the place itself, but near 0 a share of the range."""
    low, high = search.within
    return max(abs(place), 0.0 if low > 0 else (high - low) * (0.002 if low == 0 else 0.05))


def readings(search: Search, values: np.ndarray, status: np.ndarray) -> np.ndarray:
    """What a search looks at. A status that only tells of an engine's reach or of an accident gives NaN."""
    if search.kind != "threshold":
        return values
    condition = search.condition
    if condition.name != "status":
        return abs(values) if condition.absolute else values
    is_telling = [code <= Status.DIVERGED or word in condition.value.lower() for code, word in enumerate(STATUSES)]
    return np.where(is_telling, condition.test(STATUSES), np.nan)[status]


def meets(search: Search, values: np.ndarray) -> np.ndarray:
    """Which readings meet the condition of a threshold."""
    return values >= 0.5 if search.variable == "status" else search.condition.test(values, on_axis=False)


class Scale(NamedTuple):
    """asinh(sign · value/unit), which is to be least. It is of order 1 however many decades the values span."""

    sign: int
    unit: float

    @classmethod
    def of(cls, search: Search, scan: Scan) -> "Scale":
        """A falling error or loss gets a logarithmic scale, down to its noise."""
        sign = 1 if search.kind == "minimize" else -1
        best = int(np.argmin(sign * scan.values))
        unit = max(4 * float(np.linalg.norm(scan.scatter[:, best])), 4 * _NEGLIGIBLE)
        if not (sign > 0 and search.variable.endswith(("error", "loss")) and scan.values[best] >= 0):
            unit = max(unit, abs(scan.values[best]), float(np.median(abs(scan.values))))
        return cls(sign, unit)

    def levels(self, values: np.ndarray) -> np.ndarray:
        return np.arcsinh(self.sign * values / self.unit)

    def scatter(self, values: np.ndarray, scatter: np.ndarray) -> np.ndarray:
        """That of the levels, with rounding."""
        rounding = np.diag(_NEGLIGIBLE + _ROUNDING * abs(values))
        return np.vstack([self.sign * scatter, rounding]) / np.hypot(values, self.unit)

    def value(self, level: float) -> float:
        return self.sign * self.unit * math.sinh(level)


def _left_out(missing: dict[float, Missing]) -> str:
    return f"part of the range has no value ({missing[min(missing)].reason})" if missing else ""


def _nowhere(scan: Scan) -> Result:
    """The status is `diverged` only if every place has."""
    status, reason = max(scan.missing.values(), key=lambda missing: missing.status != Status.DIVERGED)
    return Result(status=status, reason=f"no part of the range has a value ({reason})")


def _has_other_valleys(scan: Scan, sign: int, best: int) -> bool:
    """Whether the values improve again, well beyond their errors, on the way from the best to either end."""
    errors = scan.significance * np.linalg.norm(scan.scatter, axis=0) + _FAINT * np.maximum(abs(scan.values), 1)
    low, high = sign * scan.values - errors, sign * scan.values + errors
    ways = slice(best, None), slice(best, None, -1)
    return any((np.maximum.accumulate(low[way]) > high[way]).any() for way in ways)


def _bounds(search: Search) -> tuple[float, float]:
    """The least and the largest value that exist."""
    if search.over == "time" or search.over_keyword:
        return -math.inf if search.over_keyword else 0.0, math.inf
    return PARAMETERS[search.over].low, PARAMETERS[search.over].high


def _on_an_end(search: Search, scan: Scan, end: int, ties: np.ndarray) -> Result:
    """`end` is 0 or -1, and `ties` marks the places that are as good as the best."""
    distances, bound = abs(scan.places - scan.places[end]), _bounds(search)[end]
    verdict = f"{search.variable} is {'least' if search.kind == 'minimize' else 'greatest'}"
    beyond = [place for place in scan.missing if (place > scan.places[-1] if end else place < scan.places[0])]
    if beyond:  # as the best weight decay may be a limit towards 0, which itself has no steady state
        edge = min(beyond) if end else max(beyond)
        if edge != bound or abs(scan.places[end] - edge) > RESOLUTION * size(search, edge) * 10:
            status, reason = scan.missing[edge]
            return Result(status=status, reason=f"{verdict} at the edge of where it has a value ({reason})")
    found = Result(
        scan.places[end],
        0.0,
        scan.values[end],
        reason=f"{verdict} at the {'upper' if end else 'lower'} end of the range",
    )
    if scan.scatter.any():
        worse = distances[distances > distances[ties].max()]
        found = found._replace(value_uncertainty=worse.min(initial=distances.max()) / 2)
        found = found._replace(reason=found.reason + ", to within its noise" * int(ties.sum() > 1))
    if found.value != bound and not beyond:  # else there is nothing further out
        has_settled = not scan.scatter.any() and distances[ties].max() > 0.01 * size(search, found.value)
        mend = ", where it no longer changes" if has_settled else ". Widen it to look further"
        found = found._replace(status=Status.UNBOUNDED, reason=found.reason + mend)
    return found.saying(_left_out(scan.missing))


def extremum(search: Search, scan: Scan, scale: Scale | None = None) -> Result:
    """The minimum or maximum: of a polynomial through noisy values, or else the best of exact ones."""
    if not len(scan.places):
        return _nowhere(scan)
    scale, is_exact = scale or Scale.of(search, scan), not scan.scatter.any()
    levels, scatter = scale.levels(scan.values), scale.scatter(scan.values, scan.scatter)
    best, places = int(levels.argmin()), scan.places
    ties = levels - levels[best] <= scan.significance * np.linalg.norm(scatter - scatter[:, best, None], axis=0) + 1e-13
    if len(places) < 3 and scan.missing:
        status, reason = scan.missing[min(scan.missing)]
        return Result(status=status, reason=f"too little of the range has a value ({reason})")
    flat = Result(objective=scan.values[best], status=Status.FLAT)
    if ties.all():
        how = "vary" if is_exact else "vary beyond its noise"
        return flat.saying(f"{search.variable} does not {how} within the range", _left_out(scan.missing))
    # A curve that has reached its steady value gains nothing from being stopped.
    is_steady = search.over == "time" and ties[-1]
    if is_exact and not is_steady and np.ptp(places[ties]) > 0.01 * size(search, places[best]):
        mend = ". It has vanished there, so take an earlier time" * bool(abs(flat.objective) < _FAINT and search.at)
        reason = f"a whole range of {search.over} shares the best {search.variable}, to within rounding{mend}"
        return flat.saying(reason, _left_out(scan.missing))

    word = "minima" if search.kind == "minimize" else "maxima"
    others = f"there are several local {word}, and this is the best" * _has_other_valleys(scan, scale.sign, best)
    if ties[best:].all() or ties[: best + 1].all():
        return _on_an_end(search, scan, -1 if ties[best:].all() else 0, ties).saying(others)
    if is_exact:
        spread = abs(np.r_[places[best - 1 : best + 2], places[ties]] - places[best]).max()
        found = Result(places[best], 0.0 if scan.is_discrete else spread, scan.values[best])
    else:
        optimum = locate(places, levels, scatter, scan.significance)
        if scan.is_independent:
            optimum = smoothed(optimum, places, levels, np.linalg.norm(scatter, axis=0))
        found = Result(optimum.place, optimum.uncertainty, scale.value(optimum.weights @ levels))
    return found.saying(others, _left_out(scan.missing))


def _interpolated(places: np.ndarray, excess: np.ndarray, scatter: np.ndarray, i: int) -> tuple[float, float]:
    """Where the chord from place i to the next crosses 0, and the error from noise and from the curve's bend."""
    width, rise = places[i + 1] - places[i], excess[i + 1] - excess[i]
    share = float(np.clip(-excess[i] / rise, 0, 1))
    place = places[i] + share * width
    slopes = np.diff(excess) / np.diff(places)
    bends = (np.diff(slopes) / (places[2:] - places[:-2]))[max(i - 1, 0) : i + 1]
    misfit = min(abs(bends).max(initial=0) * share * (1 - share) * width**3 / abs(rise), width / 2)
    if abs(slopes[i]) > 10 * abs(np.r_[slopes[max(i - 1, 0) : i], slopes[i + 1 : i + 2]]).max(initial=0):  # a jump
        misfit = max(share, 1 - share) * width
    # Noise shifts the crossing along the slope, which is taken from the nearest places that are clear of the noise.
    is_clear = abs(excess) > 2 * np.linalg.norm(scatter, axis=0)
    first = max(np.flatnonzero(is_clear[: i + 1]), default=0)
    last = i + 1 + min(np.flatnonzero(is_clear[i + 1 :]), default=len(places) - i - 2)
    slope = abs(excess[last] - excess[first]) / (places[last] - places[first])
    noise = np.linalg.norm((1 - share) * scatter[:, i] + share * scatter[:, i + 1])
    return place, math.hypot(misfit, noise / slope if slope else np.ptp(places))


def _passes_by(search: Search, scan: Scan) -> str:
    """The mend for a condition such as gen_error = 0.2, if the values lie on both sides of that number."""
    name, relation = search.condition.name, search.condition.relation
    with suppress(ValueError):  # a list, a range or a word
        bound = number(search.condition.value)
        if relation in ("=", "!=") and scan.values.min() < bound < scan.values.max():
            return f"{name} passes {bound:g} without resting there. Write '{name} < {bound:g}'"
    return ""


def crossing(search: Search, scan: Scan) -> Result:
    """The first place at which the condition changes."""
    if not len(scan.places):
        return _nowhere(scan)
    held = meets(search, scan.values)
    if not len(changes := np.flatnonzero(held[1:] != held[:-1])):
        verdict = f"the condition holds {'everywhere' if held[0] else 'nowhere'}"
        if reason := _passes_by(search, scan):
            return Result(status=Status.UNSUPPORTED, reason=reason)
        if scan.missing:
            status, reason = scan.missing[min(scan.missing)]
            return Result(status=status, reason=f"{verdict} in the part of the range that has a value ({reason})")
        return Result(status=Status.UNBOUNDED, reason=f"{verdict} in the range. Widen it to look further")

    i, condition = int(changes[0]), search.condition
    low, high = scan.places[i : i + 2]
    is_status, is_ordered = condition.name == "status", condition.relation not in ("=", "!=")
    gap = {place: missing for place, missing in scan.missing.items() if low < place < high}
    found, is_clear = Result((low + high) / 2, (high - low) / 2), np.ones(len(held), bool)
    if scan.is_discrete:
        found = Result(high, 0.0, math.nan if is_status else scan.values[i + 1])
    elif is_status and scan.scatter.any():
        place, error = _interpolated(scan.places, scan.values - 0.5, scan.scatter, i)
        found = Result(place, math.hypot(error, (high - low) / 2))
    elif is_ordered and not gap:
        excess = scan.values - (bound := number(condition.value.strip("'\"")))
        found = Result(*_interpolated(scan.places, excess, scan.scatter, i), bound)
        is_clear = abs(excess) >= scan.significance * np.linalg.norm(scan.scatter, axis=0)
        if not scan.scatter.any():  # the variable may jump
            found = found._replace(value_uncertainty=max(found.value - low, high - found.value))
    elif not is_status and not gap:
        found = found._replace(objective=scan.values[i + held[i + 1]])

    if low == search.within[0] and high - low <= RESOLUTION * size(search, low) and not scan.is_discrete:
        found = Result(low, high - low, reason="the condition changes at once, at the lower end of the range")
    if not (is_clear[: i + 1].any() and is_clear[i + 1 :].any()):
        found = found.saying("the change is within the noise, and may not be real")
    if np.count_nonzero(np.diff(held[is_clear])) > 1:
        found = found.saying("the condition changes several times, and this is the first")
    if gap:
        return found.saying(f"the change lies where there is no value ({gap[min(gap)].reason})")
    earlier = {place: missing for place, missing in scan.missing.items() if place < low}
    return found.saying(_left_out(earlier if search.over == "time" else scan.missing))

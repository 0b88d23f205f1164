"""Find the fields at which a force needs care, knowing only its values."""

import math
from typing import NamedTuple

import numpy as np

from learndyn.engine.base import Unsupported
from learndyn.functions.compiled import CONTINUED
from learndyn.model.force import Force
from learndyn.model.point import Point
from learndyn.theory import tails

_MOST_BREAKPOINTS = 16
_SAMPLES_PER_SCALE = 50
_UNSCANNED = 1e-4  # the share of the examples that may lie where breakpoints were not sought
_INTRICATE = f"the force has more than {_MOST_BREAKPOINTS} jumps, kinks or bends; use solver 'dmft'"


class Breakpoints(NamedTuple):
    """Values of u. `sharp`: jumps, kinks and attracting zeros of F. `steep`: where F bends fast but smoothly."""

    sharp: np.ndarray
    steep: np.ndarray


def _bend(u: np.ndarray, F: np.ndarray) -> np.ndarray:
    """The distance of each value from the chord between its neighbours."""
    share = (u[1:-1] - u[:-2]) / (u[2:] - u[:-2])
    return np.concatenate(([0.0], np.abs(F[1:-1] - F[:-2] - share * (F[2:] - F[:-2])), [0.0]))


def _neighbours(values: np.ndarray, distance: int) -> tuple[np.ndarray, np.ndarray]:
    index = np.arange(values.size)
    return values.take(index - distance, mode="clip"), values.take(index + distance, mode="clip")


def _peaks(bend: np.ndarray, floor: np.ndarray | float, distance: int) -> np.ndarray:
    """The local maxima above `floor` that stand out from the values `distance` away."""
    left, right = _neighbours(bend, 1)
    peak = (bend > left) & (bend >= right) & (bend > floor) & (bend > 2 * np.minimum(*_neighbours(bend, distance)))
    return np.flatnonzero(peak[distance:-distance]) + distance


class FoldedForce:
    """F(u) = f(u, 1), at the state last given to `follow`."""

    def __init__(self, point: Point) -> None:
        self.force = Force(point)
        self.varies = bool(point.rule.asks)
        self._asked = (math.nan,) * 3
        self._scanned = (math.inf, -math.inf, math.nan)
        self._breakpoints = Breakpoints(np.empty(0), np.empty(0))
        self._sound: tuple[float, float] | None = None  # between the tails' faults, once a scan has run into them

    def follow(self, R: float, C: float, time: float) -> None:
        self._asked = math.sqrt(R * R + C), time, math.atan2(math.sqrt(C), R) / math.pi

    def __call__(self, u: np.ndarray, label: float = 1.0) -> np.ndarray:
        F = label * tails.continued(self.force, label * u, label, *self._asked)[0]
        _check_size(F)
        return F

    def check(self, u: np.ndarray, chance: np.ndarray) -> None:
        """Make sure that examples with these fields and chances keep clear of the faults that were passed over."""
        if self.force.state[CONTINUED] == 1:
            _check_size(tails.weighted(self.force, u, 1.0, chance, *self._asked))
        if self._sound and chance[(u < self._sound[0]) | (u > self._sound[1])].sum() > _UNSCANNED:
            raise Unsupported(_INTRICATE)

    def breakpoints(self, low: float, high: float, scale: float, reach: float = 0.0) -> Breakpoints:
        """Scan from `low` to `high` for what is narrow compared with `scale`, and more coarsely `reach` beyond."""
        first, last, last_scale = self._scanned
        if self.varies or low - reach < first or high + reach > last or not 0.7 < scale / last_scale < 1.4:
            low, high = min(low, 0) - 2 * scale, max(high, 0) + 2 * scale
            core = np.linspace(low, high, min(math.ceil((high - low) / scale * _SAMPLES_PER_SCALE), 20_000))
            s = np.arange(1, 2 + _SAMPLES_PER_SCALE * math.asinh(2 * reach / scale)) / _SAMPLES_PER_SCALE
            u = np.concatenate((low - scale * np.sinh(s[::-1]), core, high + scale * np.sinh(s)))
            self._breakpoints = self._scan_sound_part(u, 1e-7 * np.abs(self(core)).max(), scale)
            self._scanned = u[0] + scale, u[-1] - scale, scale
        return self._breakpoints

    def _scan_sound_part(self, u: np.ndarray, negligible: float, scale: float) -> Breakpoints:
        """Noise in a tail looks like countless jumps. Then the scan ends where the noise begins."""
        if not self._sound:
            try:
                return self._scan(u, negligible, scale)
            except Unsupported:
                if not tails.faults(self.force, 1.0, *self._asked).size:
                    raise
        spoilt = u[tails.is_near(tails.faults(self.force, 1.0, *self._asked), u)]
        low, high = self._sound = spoilt[spoilt < 0].max(initial=-math.inf), spoilt[spoilt > 0].min(initial=math.inf)
        u = u[(low < u) & (u < high)]
        if u.size < 2 * _SAMPLES_PER_SCALE:
            raise Unsupported(_INTRICATE)
        return self._scan(u, negligible, scale)

    def _scan(self, u: np.ndarray, negligible: float, scale: float) -> Breakpoints:
        F = self(u)
        size = np.max(np.abs([F, *_neighbours(F, 1), *_neighbours(F, _SAMPLES_PER_SCALE)]), axis=0)
        uneven = np.abs(self(u, -1.0) - F) > 1e-9 * size + negligible
        if np.any(uneven[1:] & uneven[:-1]):  # a tie at a single field carries no weight
            raise Unsupported("the replica solvers need a rule with f(−x, −S) = −f(x, S); use solver 'dmft'")
        sharp: list[float] = []
        steep = []
        for i in _peaks(_bend(u, F), 2.5e-4 * size + negligible, _SAMPLES_PER_SCALE // 2):
            found = self._singularities(u[i - 2], u[i + 2], 1e-9 * (scale + abs(u[i])))
            sharp += found
            steep += [] if found else [u[i]]
            _check_count(len(sharp) + len(steep))
        signed = np.flatnonzero(np.abs(F) > negligible)
        for i, j in zip(*(ends[np.diff(np.sign(F[signed])) < 0] for ends in (signed[:-1], signed[1:])), strict=True):
            sharp.append(self._zero(u[i], u[j]))
            _check_count(len(sharp) + len(steep))
        places = np.sort([0.0 if abs(place) < 1e-8 * scale else place for place in sharp])
        return Breakpoints(places[np.diff(places, prepend=-np.inf) > 1e-8 * (scale + np.abs(places))], np.array(steep))

    def _singularities(self, low: float, high: float, precision: float) -> list[float]:
        """A jump or a kink stays a narrow peak of the bend at every magnification."""
        if high - low < precision:
            return [(low + high) / 2]
        u = low + (high - low) * np.arange(-3, 68) / 64
        F = self(u)
        bend = _bend(u, F)
        narrow = 4 * np.maximum(*_neighbours(bend, 2))
        peaks = _peaks(bend, np.maximum(narrow, 0.02 * bend.max() + 1e-14 * np.abs(F).max()), 2)
        if not peaks.size and bend.max() > 16 * np.median(bend) + 1e-14 * np.abs(F).max():
            # Singularities too close to be told apart yet, or a narrow smooth bend.
            i = int(np.clip(bend.argmax(), 8, u.size - 9))
            return self._singularities(u[i - 8], u[i + 8], precision)
        _check_count(peaks.size)
        return [place for i in peaks for place in self._singularities(u[i - 2], u[i + 2], precision)]

    def _zero(self, low: float, high: float) -> float:
        """Where F stops being positive."""
        for _ in range(6):
            u = np.linspace(low, high, 65)
            i = max(int(np.argmax(self(u) <= 0)), 1)
            low, high = u[i - 1], u[i]
        return high


def _check_count(count: int) -> None:
    if count > _MOST_BREAKPOINTS:
        raise Unsupported(_INTRICATE)


def _check_size(F: np.ndarray) -> None:
    if not np.all(np.abs(F) < 1e100):
        raise Unsupported("the force overflows at fields that examples can reach; bound it, or ask for earlier times")

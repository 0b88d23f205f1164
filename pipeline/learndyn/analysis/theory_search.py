"""The engine of `search`, which asks the solvers for the values that a minimum or a threshold needs."""

import dataclasses
import functools
import itertools
import json
import math
import zlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from learndyn.analysis.explosion import warn_of_explosions
from learndyn.analysis.overlaps import overlaps
from learndyn.analysis.phase.any_solver import curves_of
from learndyn.analysis.phase.pieces import Pieces
from learndyn.analysis.scan import RESOLUTION, Result, Scale, Scan, crossing, extremum, meets, readings, size
from learndyn.analysis.search import Domain, Estimate, Missing, minimum, threshold
from learndyn.config.searches import Search
from learndyn.engine.base import Context, Cost, Engine
from learndyn.engine.coverage import first_covering
from learndyn.engine.curves import Curves, Request, Status
from learndyn.model.components import Component
from learndyn.model.parameters import PARAMETERS, SET_BY_DATA, contradiction
from learndyn.model.point import Point
from learndyn.model.students import PERCEPTRON
from learndyn.model.variables import ERRORS, OVERLAPS, output_for
from learndyn.theory.solvers import choose_solver

_REVISION = 1
_RUNGS = 9  # of the first scan over a parameter
_MOST_HALVINGS = 24
_ABOVE_ALL_LEVELS = 1e3  # they are logarithms
_TIMES, _SAMPLED_TIMES, _MOST_CALLS = 129, 33, 6  # of a search over time
_EARLY = 0.05  # learning takes times of order 1, which even a very long range must not pass over

_SCOPES = [(n, p.scope) for n, p in PARAMETERS.items() if p.scope and n in Point._field_defaults.keys() - SET_BY_DATA]


def ladder(low: float, high: float, count: int) -> list[float]:
    """Places from end to end: even in the logarithm, or crowded towards an end at 0, or else even."""
    if low > 0:
        places = np.geomspace(low, high, count)
    else:
        places = low + (high - low) * np.linspace(0, 1, count) ** (3 if low == 0 else 1)
    return [low, *places[1:-1].tolist(), high]


def _rungs(search: Search) -> list[float]:
    """Those of the first scan. A momentum β acts through 1/(1 − β), so its rungs crowd towards 1."""
    low, high = search.within
    if search.over != "momentum" or search.over_keyword:
        return ladder(low, high, _RUNGS)
    return [low, *(1 - np.geomspace(1 - low, 1 - high, _RUNGS)[1:-1]).tolist(), high]


def _with_keyword(point: Point, name: str, value: float) -> Point:
    def arguments(keywords: dict[str, float], old: tuple[float, ...]) -> tuple[float, ...]:
        return tuple(value if keyword == name else given for keyword, given in zip(keywords, old, strict=True))

    parts: dict[str, Any] = {
        field: dataclasses.replace(part, arguments=arguments(part.keywords, part.arguments))
        for field, part in point._asdict().items()
        if isinstance(part, Component) and name in part.keywords
    }
    return point._replace(rule_arguments=arguments(point.rule.keywords, point.rule_arguments), **parts)


def moved(point: Point, search: Search, place: float) -> Point:
    """The point at a place in a search's range, with whatever has no effect there at its default."""
    if search.over == "time":
        return point
    if search.over_keyword:
        return _with_keyword(point, search.over, place)
    name, convert = PARAMETERS[search.over].sets or (search.over, float)
    setting: dict[str, Any] = {name: convert(place)}
    point = point._replace(**setting)
    return point._replace(**{name: Point._field_defaults[name] for name, scope in _SCOPES if not scope.holds(point)})


def has_effect(point: Point, search: Search) -> bool:
    """Whether the point depends on what is searched over."""
    return search.over == "time" or moved(point, search, search.middle) != moved(point, search, search.within[1])


def _samples(solver: Engine) -> bool:
    return "tolerance" in solver.uses


def _request(search: Search, solver: Engine | None = None, times: Sequence[float] = ()) -> Request:
    """What a solver is asked for."""
    if search.at is not None:
        times = [search.at]
    elif not times:
        times = ladder(*search.within, _TIMES if solver and not _samples(solver) else _SAMPLED_TIMES)
        if times[0] == 0 and times[1] > _EARLY:
            times = [0.0, *ladder(_EARLY, times[-1], len(times) - 1)]
    outputs = frozenset(filter(None, [output_for(search.variable)]))
    return Request(tuple(times), outputs & solver.outputs if solver else outputs)


@functools.lru_cache(maxsize=16)
def _probes(point: Point, search: Search) -> list[tuple[Point, Engine | str]]:
    """The point in the middle and at the ends of the range, each with its solver or why it has none."""
    points = dict.fromkeys(moved(point, search, place) for place in (search.middle, *search.within))
    return [(one, choose_solver(one, _request(search))) for one in points if not contradiction(one)]


class _Sample(NamedTuple):
    """What a solver gave at one place. The value is NaN if there is none."""

    place: float
    value: float
    uncertainty: float
    status: int
    reason: str


def _scan(samples: Sequence[_Sample]) -> Scan:
    known = sorted(sample for sample in samples if not math.isnan(sample.value))
    places, values, uncertainties = np.array([sample[:3] for sample in known]).reshape(-1, 3).T
    missing = {s.place: Missing(Status(s.status), s.reason) for s in samples if math.isnan(s.value)}
    return Scan(places, values, np.diag(uncertainties), missing)


def _variable(curves: Curves, point: Point, name: str) -> tuple[np.ndarray, np.ndarray]:
    """One row's values and uncertainties at each time."""
    found = {key: array[0] for key, array in curves.values.items()}
    if name in OVERLAPS and "Q" in found:
        found = overlaps(found)
    elif name == "train_loss" and point.complete_set:
        name = "loss"
    values, errors = (
        np.broadcast_to(found.get(n, np.nan), curves.status[0].shape) for n in (name, f"{name}_uncertainty")
    )
    return np.where((curves.status[0] == Status.OK) & np.isfinite(values), values, np.nan), np.nan_to_num(errors)


class _Searcher:
    """The search at one point."""

    def __init__(self, point: Point, search: Search, solvers: Sequence[Engine], context: Context) -> None:
        self._point, self._search, self._solvers, self._context = point, search, solvers, context
        self._pieces = Pieces(point, context.checkpoints)
        self._seen: dict[float, _Sample] = {}

    def _compute(self, point: Point, times: Sequence[float]) -> list[_Sample]:
        """A sample for each time, with the time reached as its place."""
        search, name = self._search, self._search.variable
        request = _request(search, times=times)
        problem = contradiction(point)
        solver = problem[1] if problem else first_covering(self._solvers, point, request)
        if isinstance(solver, str):
            curves = Curves(1, request)
            curves.flag(0, Status.UNSUPPORTED, solver)
        else:
            error = name if name in (*ERRORS, "loss") else ""
            curves = curves_of(solver, [point], _request(search, solver, times), error, self._context)
            warn_of_explosions(curves, request.times, lambda rows: [point])
        (values, errors), status = _variable(curves, point, name), curves.status[0]
        values, reached = readings(search, values, status), curves["time_reached"][0]
        places = np.where(np.isnan(reached), request.times, reached)
        samples = []
        for place, value, noise, code, text in zip(
            places, values, errors, status.tolist(), curves.reason[0], strict=True
        ):
            reason = curves.reasons[text] if code == Status.OK or math.isnan(value) else ""
            if math.isnan(value) and code == Status.OK:
                code, reason = Status.UNSUPPORTED, f"the solver gives no {name} for this model"
            samples.append(_Sample(place, value, noise, code, reason))
        return samples

    def _solve(self, name: str, point: Point, times: Sequence[float] = ()) -> list[_Sample]:
        piece = self._pieces.get(name, lambda: json.dumps(self._compute(point, times)))
        return [_Sample(*row) for row in json.loads(piece.item())]

    def _at(self, place: float) -> _Sample:
        if place not in self._seen:
            name = repr(place) if has_effect(self._point, self._search) else "anywhere"
            (sample,) = self._solve(name, moved(self._point, self._search, place))
            self._seen[place] = sample._replace(place=place)
        return self._seen[place]

    def _scanned(self) -> Scan:
        return _scan(list(self._seen.values()))._replace(is_independent=self._search.over != "time")

    def _extremum(self, rungs: list[float]) -> Result:
        search, scan = self._search, self._scanned()
        if not len(scan.places):
            return extremum(search, scan)
        scale = Scale.of(search, scan)

        def level(place: float) -> Estimate | Missing:
            sample = self._at(place)
            if math.isnan(sample.value):
                return Missing(Status(sample.status), sample.reason)
            value = np.array([sample.value])
            noise = np.linalg.norm(scale.scatter(value, np.array([[sample.uncertainty]])))
            return Estimate(scale.levels(value).item(), float(noise))

        # A minimum can hide between an end and the next rung. Noise would hide the slope at the end itself.
        best = scan.places[scale.levels(scan.values).argmin()]
        for end, neighbour in (rungs[:2], rungs[:-3:-1]):
            if best == end:
                shares = (0.1, 0.3) if scan.scatter.any() else (1e-3, 0.3) if end else (1e-6, 1e-3, 0.3)
                rungs = sorted([*rungs, *(end + share * (neighbour - end) for share in shares)])
        domain = Domain(rungs, range(len(rungs)), _MOST_HALVINGS // 2, resolution=RESOLUTION)
        if scan.scatter.any():
            minimum(level, domain)
        elif minimum(level, domain._replace(resolution=1.0)).outcome == "inside":
            self._polish(level)
        return extremum(search, self._scanned(), scale)

    def _polish(self, level: Callable[[float], Estimate | Missing]) -> None:
        """Without noise, Brent's method needs fewer values than halving does, and is as sure at a kink."""
        from scipy.optimize import minimize_scalar

        def height(place: float) -> float:
            return found.value if isinstance(found := level(place), Estimate) else _ABOVE_ALL_LEVELS

        places = sorted(self._seen)
        best = min(places, key=height)
        low = max(place for place in places if place < best and height(place) > height(best))
        high = min(place for place in places if place > best and height(place) > height(best))
        # Its tolerance is relative, so it must not work near 0.
        shift = 0.0 if self._search.within[0] >= 0 else size(self._search, best) - best
        known = {place + shift: place for place in (low, best, high)}
        minimize_scalar(lambda u: height(known.get(u, float(u - shift))), tuple(known), tol=RESOLUTION / 2)

    def _state(self, sample: _Sample) -> bool | None:
        return None if math.isnan(sample.value) else bool(meets(self._search, np.array([sample.value]))[0])

    def _change(self) -> tuple[_Sample, _Sample] | None:
        """The first two neighbours, among the places with a value, between which the condition changes."""
        known = [sample for sample in sorted(self._seen.values()) if self._state(sample) is not None]
        return next(((a, b) for a, b in itertools.pairwise(known) if self._state(a) != self._state(b)), None)

    def _narrow(self, low: _Sample, high: _Sample, halvings: int) -> None:
        """Bisect down to where the state of `low` ends, or to where the noise would decide."""

        def is_like_low(place: float) -> bool | None:
            if place in self._seen:
                return self._state(self._seen[place]) == self._state(low)
            a, b = self._change() or (low, low)
            width = min(p for p in self._seen if p > place) - max(p for p in self._seen if p < place)
            is_noise = 0 < abs(a.value - b.value) < 4 * (a.uncertainty + b.uncertainty)
            scale = place if self._search.within[0] >= 0 else size(self._search, place)
            if is_noise or width < max(RESOLUTION * scale, (b.place - a.place) / 20):  # the latter beside a gap
                return None
            return self._state(self._at(place)) == self._state(low)

        threshold(is_like_low, Domain([low.place, high.place], range(1), halvings))

    def _crossing(self) -> Result:
        # A change can hide next to a part of the range without values, as that of Q > 100 does before a divergence.
        for low, high in itertools.pairwise(sorted(self._seen.values())):
            if not self._change() and math.isnan(low.value) != math.isnan(high.value):
                self._narrow(low, high, _MOST_HALVINGS // 2)
        while change := self._change():
            count, (low, high) = len(self._seen), change
            between = [sample for sample in sorted(self._seen.values()) if low.place <= sample.place <= high.place]
            self._narrow(low, between[1], _MOST_HALVINGS)
            if len(between) > 2:  # they have no values, so narrow the gap from both sides
                self._narrow(between[-2], high, _MOST_HALVINGS)
            if len(self._seen) == count or len(self._seen) >= _RUNGS + _MOST_HALVINGS:
                break
        return crossing(self._search, self._scanned())

    def _over_time(self) -> Result:
        """Each call after the first spreads its times between the neighbours of what the last one found."""
        search, solver, discrete = self._search, self._solvers[0], self._point.mode == "batch" and self._point.step > 0
        times = _request(search, solver).times
        for call in range(_MOST_CALLS):
            samples = {sample.place: sample for sample in self._solve(f"call {call}", self._point, times)}
            self._seen = {t: s for t, s in self._seen.items() if not min(samples) <= t <= max(samples)} | samples
            scan = self._scanned()
            if not len(scan.places) or scan.scatter.any():  # closer times would only repeat the noise
                break
            places = sorted(self._seen)
            if search.kind != "threshold":
                i = places.index(scan.places[Scale.of(search, scan).levels(scan.values).argmin()])
                low, high = places[max(i - 1, 0)], places[min(i + 1, len(places) - 1)]
            elif change := self._change():
                low, high = change[0].place, change[1].place
            elif lost := [i for i, place in enumerate(places) if i and place in scan.missing]:
                low, high = places[lost[0] - 1], places[lost[0]]
            else:
                break
            if discrete and high - low < _TIMES * self._point.step:
                steps = range(round(low / self._point.step), round(high / self._point.step) + 1)
                times = tuple(step * self._point.step for step in steps)
            else:
                times = tuple(ladder(low, high, _TIMES)) if discrete or high - low > RESOLUTION * high else ()
            if len(times) <= sum(low <= place <= high for place in places):
                break
        scan = scan._replace(is_discrete=discrete and not scan.scatter.any())
        return crossing(search, scan) if search.kind == "threshold" else extremum(search, scan)

    def run(self) -> Result:
        search = self._search
        if search.over == "time":
            result = self._over_time()
        else:
            rungs = _rungs(search)
            first, *_ = map(self._at, rungs)
            if not has_effect(self._point, search) and not math.isnan(first.value):
                objective = math.nan if search.variable == "status" else first.value
                return Result(objective=objective, status=Status.FLAT, reason=f"{search.over} has no effect here")
            result = self._crossing() if search.kind == "threshold" else self._extremum(rungs)
        if failed := [sample for sample in self._seen.values() if sample.status == Status.FAILED]:
            return Result(status=Status.FAILED, reason=failed[0].reason)
        if math.isnan(result.value):
            return result
        known = (sample for sample in self._seen.values() if not math.isnan(sample.value))
        return result.saying(min(known, key=lambda sample: abs(sample.place - result.value)).reason)


class TheorySearch(Engine):
    """One search, for the points whose middle of the range one solver takes."""

    kind = "search"
    summary = "A minimum or a threshold, from a solver's values"
    rank = 0
    uses = frozenset(Point._fields)  # the solver decides

    def __init__(self, search: Search, solver: Engine) -> None:
        self.search = search
        revision = zlib.crc32(repr((_REVISION, solver.revision)).encode())
        vars(self).update(name=f"{solver.name}_search", revision=revision, exact=solver.exact)

    def _solvers(self, point: Point) -> list[tuple[Point, Engine]]:
        return [(probe, solver) for probe, solver in _probes(point, self.search) if isinstance(solver, Engine)]

    def relies_on(self, point: Point) -> list[Engine]:
        return sorted({solver for _, solver in self._solvers(point)}, key=lambda solver: (solver.rank, solver.name))

    def is_outdated(self, point: Point, request: Request, refused: bool) -> bool:
        """A search does not record what its solvers refused, so any value may have been."""
        return any(solver.is_outdated(probe, _request(self.search), True) for probe, solver in self._solvers(point))

    def cost(self, point: Point, request: Request) -> Cost:
        solvers = self._solvers(point)
        costs = [solver.cost(probe, _request(self.search, solver)) for probe, solver in solvers]
        sampled, exact = (1, 3) if self.search.over == "time" else (15, 21)  # the usual numbers of calls
        calls = sampled if _samples(solvers[0][1]) else exact
        typical = float(np.median([cost.seconds + cost.setup for cost in costs]))
        return Cost(calls * (typical + 1e-3), memory=max(cost.memory for cost in costs))

    def compute(self, points: Sequence[Point], request: Request, context: Context) -> Curves:
        results = [_Searcher(point, self.search, self.relies_on(point), context).run() for point in points]
        curves = Curves(len(points), request)
        curves.values = {name: np.array([getattr(one, name) for one in results], float) for name in Result._fields[:3]}
        for row, result in enumerate(results):
            curves.flag(row, result.status, result.reason)
        return curves


_engine = functools.cache(TheorySearch)


def search_engine(search: Search, point: Point) -> Engine | str:
    """The engine that does a search at a point, or why there is none."""
    if search.variable.endswith("loss") and not point.rule.has_loss and point.network == PERCEPTRON:
        return f"this rule has no {search.variable}. Give it one with @rule(loss=...)"
    if point.data and search.over == "alpha" and (problem := contradiction(moved(point, search, search.within[1]))):
        return f"the range ends beyond the data. {problem[0]}: {problem[1].rstrip('.')}"
    probes = _probes(point, search)
    solver = next((solver for _, solver in probes if isinstance(solver, Engine)), None)
    return _engine(search, solver) if solver else str(probes[0][1])

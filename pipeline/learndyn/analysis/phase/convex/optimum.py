"""λ_opt: the least steady-state error along a branch of the static cavity equations."""

import math
from typing import NamedTuple

import numpy as np
from numpy.polynomial import Polynomial

from learndyn.analysis.phase.any_solver import further_rungs, unit_of, variance_range
from learndyn.model.force import Force
from learndyn.model.point import Point
from learndyn.theory.dmft.cavity import Equations
from learndyn.theory.dmft.site import Cavity

_STENCIL = 0.1 * np.arange(-3, 4)  # in log λ, for the last fit
_FLAT = 1e-9
# Nodes along an axis of the cavity equations' quadrature, by the most that they allow.
_NODES = {8192: 2048, 256: 128, 64: 32, 48: 24}


class NoEquilibrium(Exception):
    """The static equations lost their solution."""


class Equilibria:
    """The equilibria of one point at any λ. Each is found from the nearest ones that are known."""

    def __init__(self, point: Point) -> None:
        self.point = point
        self._equations = Equations(point, Force(point))
        self.nodes = _NODES[self._equations.most]
        self._known: dict[float, np.ndarray] = {}

    def _guess(self, decay: float) -> np.ndarray | None:
        near = sorted(self._known, key=lambda other: abs(math.log(other / decay)))
        apart = [other for other in near if abs(math.log(other / near[0])) > 0.05]
        if not apart:
            return next(iter(self._equations.follow([decay])), None)
        share = math.log(decay / near[0]) / math.log(apart[0] / near[0])
        return self._known[near[0]] + share * (self._known[apart[0]] - self._known[near[0]])

    @np.errstate(all="ignore")  # the root finder tries wild values
    def cavity(self, decay: float, nodes: int = 0) -> Cavity:
        """The solution on a quadrature with so many nodes along an axis."""
        nodes, guess = nodes or self.nodes, self._guess(decay)
        found = None if guess is None else self._equations.root(guess, decay, nodes)
        if found is None and (followed := self._equations.follow([decay])):
            found = self._equations.root(followed[0], decay, nodes)
        if found is None:
            raise NoEquilibrium
        self._known[decay] = found
        return self._equations.cavity(found, decay)

    def error(self, name: str, decay: float, nodes: int = 0) -> float:
        """In its `unit_of`."""
        nodes = nodes or self.nodes
        cavity = self.cavity(decay, nodes)
        values = self._equations.observables(cavity)
        if name in ("gen_error", "loss"):
            return float(values[name]) / unit_of(self.point, name)
        fine, coarse = (self._equations.errors(cavity, math.sqrt(values["Q"]), n) for n in (nodes, nodes // 2))
        return float((4 * fine - coarse)[int(name == "test_error")] / 3)  # the blur of the step is O(1/n²)


class Optimum(NamedTuple):
    """`decay` is 0 or inf if the error still falls at that end of the scan, and NaN if it does not vary."""

    decay: float
    uncertainty: float
    error: float


def _scan(equilibria: Equilibria, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Coarse errors at descending λ, until they have risen three times, or vanished.

    The examples pull on a mode with the strength αs. Each such scale can have a minimum, so the scan passes them all.
    """
    point, errors = equilibria.point, []
    (down, up), weakest = further_rungs(point), point.alpha * variance_range(point)[0]
    decays = point.alpha * 10.0 ** (np.arange(6 + up, -15 - down, -1) / 2)
    for decay in decays:
        try:
            errors.append(equilibria.error(name, decay, equilibria.nodes // 2))
        except NoEquilibrium:
            if decay > 1e-4 * weakest and (not errors or errors[-1] == min(errors)):
                raise
            break
        has_risen = len(errors) - np.argmin(errors) > 3 and np.argmin(errors) and errors[-1] > min(errors) + _FLAT
        is_past_modes = not point.is_structured or decay < 0.01 * weakest
        if (has_risen and is_past_modes) or (errors[-1] < _FLAT and name != "loss"):
            break
    return decays[: len(errors)], np.array(errors)


def _vertex(errors: list[float], degree: int) -> tuple[float, float]:
    """The place and the value of the least error within the stencil."""
    fit = Polynomial.fit(_STENCIL, errors, degree)
    turns = fit.deriv().roots()
    places = np.r_[_STENCIL[[0, -1]], np.clip(turns.real[turns.imag == 0], _STENCIL[0], _STENCIL[-1])]
    return places[fit(places).argmin()], fit(places).min()


def find_optimum(equilibria: Equilibria, name: str) -> Optimum:
    """The uncertainty joins the shifts under a coarser quadrature and under a fit of lower degree."""
    from scipy.optimize import minimize_scalar

    decays, errors = _scan(equilibria, name)
    best = int(errors.argmin())
    if np.ptp(errors) < _FLAT:
        return Optimum(math.nan, math.nan, errors[best])
    # Where a bias learns unequal classes, strong decay leaves a plateau, on which rounding would choose the best.
    if best == 0 or (equilibria.point.is_structured and errors[0] < errors[best] + _FLAT):
        return Optimum(math.inf, math.nan, math.nan)
    if errors[-1] < errors[best] + _FLAT:
        return Optimum(0.0, decays[best], errors[-1] if name == "loss" else max(errors[-1], 0.0))
    centre = minimize_scalar(
        lambda x: equilibria.error(name, math.exp(x), equilibria.nodes // 2),
        bounds=np.log(decays[[best + 1, best - 1]]),
        options={"xatol": 0.05},
    ).x
    coarse, fine = (
        [equilibria.error(name, decay, nodes) for decay in np.exp(centre + _STENCIL)]
        for nodes in (equilibria.nodes // 2, equilibria.nodes)
    )
    place, error = _vertex(fine, 5)
    decay = math.exp(centre + place)
    return Optimum(decay, decay * math.hypot(_vertex(coarse, 5)[0] - place, _vertex(fine, 4)[0] - place), error)

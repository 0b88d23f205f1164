"""The flow in the (E, J) plane, and its nullclines."""

import math
from collections.abc import Callable

import numpy as np

from learndyn.engine.base import Unsupported
from learndyn.exceptions import InputError
from learndyn.model.point import Point
from learndyn.theory.ode.flow import Flow, undefined

Velocity = Callable[[float, float], tuple[float, float]]


def plane_velocity(point: Point, time: float) -> Velocity:
    """(dE/dt, dJ/dt) as a function of (E, J), for a point without biases. NaN where it is not defined."""
    try:
        if reason := undefined(point):
            raise Unsupported(reason)
        flow = Flow(point, fineness=8 if point.rule.asks else 1)
        if flow.boundary != (1.0, (0.0,)):
            raise Unsupported(f"the error of teacher '{point.labels}' is not its angle to the student")
        if flow.averages.sampled:
            raise Unsupported(f"this force needs a checked average over the noise of teacher '{point.labels}'")
    except Unsupported as obstacle:
        raise InputError(f"There is no flow field: {obstacle}.") from None

    def velocity(E: float, J: float) -> tuple[float, float]:
        if not (0 < E < 1 and 0 < J < math.inf):
            return math.nan, math.nan
        sin = math.sin(math.pi * E)
        try:
            stretch, turn, _ = flow.rates((0.0, 0.0, 0.0), flow.terms(time, J, math.sin(math.pi * (0.5 - E)), sin, 0.0))
        except Unsupported:
            return math.nan, math.nan
        return sin * turn / math.pi, J * stretch

    return velocity


def zero_curves(velocity: Velocity, E: np.ndarray, J: np.ndarray) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """The curves on which each rate vanishes: marching squares joins the crossings, and a root finder places them."""
    from contourpy import contour_generator
    from scipy.optimize import brentq

    rates = np.array([[velocity(e, j) for e in E.tolist()] for j in J.tolist()])
    rounding = 1e-12 * (abs(rates[..., 0]) + abs(rates[..., 1]) / J[:, None])

    def crossing(which: int, vertex: np.ndarray) -> np.ndarray:
        """The root on the grid's edge that holds a vertex, which is given in units of cells."""
        vertex = np.where(abs(vertex - vertex.round()) < 1e-12, vertex.round(), vertex)
        a, b = (np.array([E[i], J[j]]) for i, j in (np.floor(vertex).astype(int), np.ceil(vertex).astype(int)))
        if not velocity(*a)[which] * velocity(*b)[which] < 0:
            return a
        return a + (b - a) * brentq(lambda s: velocity(*(a + (b - a) * s))[which], 0, 1, xtol=1e-14)

    def curves(which: int, rate: np.ndarray) -> list[np.ndarray]:
        if not np.any(abs(rate) > rounding):
            return []
        lines = contour_generator(z=np.ma.masked_invalid(rate), corner_mask=False, line_type="Separate").lines(0.0)
        return [np.array([crossing(which, vertex) for vertex in np.asarray(line)]) for line in lines]

    return curves(0, rates[..., 0]), curves(1, rates[..., 1] / J[:, None])

"""What the phase engines share that pass their points on to a solver, whichever that is."""

import dataclasses
import math
import zlib
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from learndyn.analysis.phase import reasons
from learndyn.engine.base import Context, Engine
from learndyn.engine.curves import Curves, Request
from learndyn.model.inputs import spectrum_of
from learndyn.model.measures import measure
from learndyn.model.point import Point
from learndyn.theory.dmft.convergence import field_power
from learndyn.theory.solvers import accepted_by_any_solver, choose_solver, solvers

STEADY = Request((math.inf,))
MOST_DECAY_PER_STEP = 0.25  # near 1, every step overshoots, and that dip is no overtraining
_WIDEST = 1e12  # the ratio of variances that a search along λ allows for

# The solvers that the revisions cover. Never add to them: all cached boundaries would be lost.
_FIRST_SOLVERS = ("ode", "spectral", "hebb_exact", "dmft", "replica", "replica_large_alpha", "replica_gaussian")


def typical_decay(point: Point) -> float:
    """The strength with which the examples hold one weight."""
    return (point.eta or 1.0) * point.kappa / (1.0 if point.complete_set else max(point.alpha, 1.0))


def variance_range(point: Point) -> tuple[float, float]:
    """About the least and the largest second moment of the inputs. Each sets a scale of λ and of 1/t."""
    if not point.is_structured:
        return 1.0, 1.0
    s = spectrum_of(point).variances
    return float(np.clip(s[s > 0].min(), s.max() / _WIDEST, 1)), float(s.max() * max(field_power(point), 1))


def further_rungs(point: Point) -> tuple[int, int]:
    """By how many factors of √10 that range lengthens a ladder of λ, downwards and upwards."""
    least, greatest = variance_range(point)
    return round(-2 * math.log10(least)), round(2 * math.log10(greatest))


def solver_of(point: Point, request: Request = STEADY) -> Engine | str:
    """The solver that takes the point once it has a weight decay, or why there is none."""
    return choose_solver(point._replace(weight_decay=typical_decay(point)), request)


def unit_of(point: Point, error: str) -> float:
    """The size of an error, to which thresholds are relative. For a loss it is twice that of a student who says 0."""
    return (2 * abs(float(measure(point, 0.0, 0.0)["loss"])) or 1.0) if error == "loss" else 1.0


def curves_of(solver: Engine, points: Sequence[Point], request: Request, error: str, context: Context) -> Curves:
    """Sealed curves, which need hold no other error."""
    curves = solver.compute(points, dataclasses.replace(request, error=error), context)
    curves.request = request
    return curves.seal()


class AnySolverPhase(Engine):
    kind = "phase"
    uses = frozenset(Point._fields)  # the solver decides
    accepts = accepted_by_any_solver()
    own_revision: ClassVar[int] = 1
    takes_approximations: ClassVar[bool]

    @property
    def revision(self) -> int:  # type: ignore[override]
        first = [s for name in _FIRST_SOLVERS for s in solvers(name) if s.exact or self.takes_approximations]
        return zlib.crc32(repr([self.own_revision, *((s.name, s.revision) for s in first)]).encode())

    def relies_on(self, point: Point) -> list[Engine]:
        """A later solver may give the steady state, the curves, or both at once."""
        later = [solver for solver in solvers(point.solver) if solver.name not in _FIRST_SOLVERS]
        requests = STEADY, Request((1.0,)), Request((1.0, math.inf))
        return [solver for solver in later if any(solver_of(point, request) is solver for request in requests)]

    def refusal(self, point: Point, request: Request) -> str | None:
        if (reason := reasons.undefined(point, request)) or point.constraint != "none":
            return reason
        solver = solver_of(point)
        return f"no solver has the steady state ({solver})" if isinstance(solver, str) else None

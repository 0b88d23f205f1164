"""What the phase engines share that pass their points on to a solver, whichever that is."""

import math
import zlib
from typing import ClassVar

from learndyn.analysis.phase import reasons
from learndyn.engine.base import Engine
from learndyn.engine.curves import Request
from learndyn.model.point import Point
from learndyn.theory.solvers import accepted_by_any_solver, choose_solver, solvers

STEADY = Request((math.inf,))
MOST_DECAY_PER_STEP = 0.25  # near 1, every step overshoots, and that dip is no overtraining

# The solvers that the revisions cover. Never add to them: all cached boundaries would be lost.
_FIRST_SOLVERS = ("ode", "spectral", "hebb_exact", "dmft", "replica", "replica_large_alpha", "replica_gaussian")


def typical_decay(point: Point) -> float:
    """The strength with which the examples hold one weight."""
    return (point.eta or 1.0) * point.kappa / (1.0 if point.complete_set else max(point.alpha, 1.0))


def solver_of(point: Point, request: Request = STEADY) -> Engine | str:
    """The solver that takes the point once it has a weight decay, or why there is none."""
    return choose_solver(point._replace(weight_decay=typical_decay(point)), request)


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

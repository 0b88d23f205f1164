"""The groups of a store, as data."""

from typing import NamedTuple

from learndyn.model.parameters import SEEDS, Parameter
from learndyn.model.variables import OBSERVABLES, PHASE


class Group(NamedTuple):
    """One dataset of a store."""

    sides: tuple[str, ...]  # whose own parameters it has as coordinates, besides the model's
    holds: str = ""
    consumes: tuple[str, ...] = ()  # the parameters over which it searches or averages
    package: str = ""  # that has its engines, unless it is derived from other groups
    variables: tuple[str, ...] = ()  # that it always has
    engine_label: str = ""  # the coordinate that names each point's engine

    @property
    def is_search(self) -> bool:
        """Whether its points have no time."""
        return "time" in self.consumes

    def has(self, parameter: Parameter) -> bool:
        return parameter.name not in self.consumes and parameter.side in ("both", *self.sides)


_CURVES = (*OBSERVABLES, "time_reached")

GROUPS = {
    "simulation": Group(("simulation",), package="learndyn.simulation", variables=_CURVES),
    "theory": Group(("theory",), package="learndyn.theory", variables=_CURVES, engine_label="solver_used"),
    "summary": Group(("simulation", "theory"), "statistics over the seeds", SEEDS),
    "phase": Group(
        ("theory",), "boundaries in weight_decay", ("weight_decay", "time"), "learndyn.analysis", (*PHASE,), "method"
    ),
}
COMPUTED = tuple(name for name, group in GROUPS.items() if group.package)

"""The groups of a store, as data."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from learndyn.model.parameters import SEEDS, Parameter, with_keywords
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

SEARCH = "search"  # the node whose children are the searches, as in "search/best_eta"


def search_group(over: str, keywords: Collection[str] = ()) -> Group:
    """The group of a search. It consumes every spelling of the parameter, unless a name is a function's keyword."""
    table = with_keywords(keywords)
    spellings = [
        n for n, p in table.items() if p.is_spelling_of(over) or (over in table and table[over].is_spelling_of(n))
    ]
    consumed = (over, *(name for name in spellings if over not in keywords and name not in keywords), "time")
    variables = ("value", "value_uncertainty", "objective")
    return Group(("theory",), f"results of a search over {over}", (*dict.fromkeys(consumed),), "", variables, "method")


def group_of(name: str, attrs: Mapping[Any, Any], keywords: Collection[str] = ()) -> Group:
    """Any group of a store, from its path below the root and its own attributes."""
    return GROUPS[name] if name in GROUPS else search_group(attrs["over"], keywords)

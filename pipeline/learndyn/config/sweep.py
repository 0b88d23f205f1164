"""A checked config."""

import json
import math
from dataclasses import dataclass, field
from typing import Any, cast

from learndyn.config.functions import KINDS, Choice
from learndyn.config.searches import Search
from learndyn.config.tables.chooser import TableName
from learndyn.engine.curves import Request
from learndyn.engine.groups import GROUPS, Group, search_group
from learndyn.exceptions import InputError
from learndyn.functions.definition import UserFunction
from learndyn.model.components import Tabulated
from learndyn.model.parameters import NO_DATA, PARAMETERS, SEEDS, SET_BY_DATA, Parameter, with_keywords
from learndyn.model.rules import Rule

FIND = ("lambda_opt", "lambda_ot")
DIP_DEPTH = 1e-4


def spell_infinity(value: Any) -> Any:
    """A value fit for JSON, in which inf is the string "inf"."""
    if isinstance(value, dict):
        return {key: spell_infinity(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [spell_infinity(item) for item in value]
    return str(value) if value in (math.inf, -math.inf) else value


@dataclass(frozen=True)
class Sweep:
    """What to compute. Parameters have their dataset names, and `choices` has what the names of functions stand for."""

    axes: dict[str, tuple[Any, ...]]
    fixed: dict[str, Any]
    cases: dict[str, dict[str, Any]]
    choices: dict[str, dict[str, Choice]]  # for each parameter that may be a function
    request: Request
    compute: tuple[str, ...] = ("simulation", "theory")  # empty, as are the times, if there are only searches
    phase: tuple[str, ...] = ()  # the errors
    find: tuple[str, ...] = FIND
    dip_depth: float = DIP_DEPTH
    searches: dict[str, Search] = field(default_factory=dict)  # by the paths of their groups
    tables: dict[TableName, Tabulated] = field(default_factory=dict)  # the values of `data` and `spectrum`
    scalars: frozenset[str] = frozenset()  # which of `time` and `error` were given as single values
    places: dict[str, str] = field(default_factory=dict, compare=False)  # how a message about each key starts
    notes: tuple[str, ...] = field(default=(), compare=False)  # on what is valid, but may not be what was meant

    @property
    def keywords(self) -> dict[str, list[Choice]]:
        """The keywords of the functions in use, each with those that take it."""
        takers: dict[str, list[Choice]] = {}
        for choice in (choice for used in self.choices.values() for choice in used.values()):
            for name in choice.keywords:
                takers.setdefault(name, []).append(choice)
        return takers

    @property
    def parameters(self) -> dict[str, Parameter]:
        return with_keywords(self.keywords)

    @property
    def rules(self) -> dict[str, Rule]:
        return cast(dict[str, Rule], self.choices["rule"])

    @property
    def has_data(self) -> bool:
        """Whether some point has a data set."""
        return any(key.parameter == "data" for key in self.tables)

    def is_given_with(self, name: str, other: str) -> bool:
        """Whether some point is given both parameters."""
        return any({name, other} <= {*self.axes, *self.fixed, *case} for case in self.cases.values() or [{}])

    def given(self) -> list[str]:
        """The parameters that the config sets anywhere."""
        return list(dict.fromkeys([*self.axes, *self.fixed, *(name for c in self.cases.values() for name in c)]))

    def group(self, path: str) -> Group:
        return search_group(self.searches[path].over, self.keywords) if path in self.searches else GROUPS[path]

    def values_of(self, name: str) -> set[Any]:
        """The values that one of our parameters has anywhere in the grid."""
        default = PARAMETERS[name].default
        if name in self.keywords:
            return {default}
        return {*self.axes.get(name, [(self.fixed | case).get(name, default) for case in self.cases.values() or [{}]])}

    def belongs(self, name: str, group: str) -> bool:
        """Whether a parameter is a coordinate of a group."""
        return self.group(group).has(self.parameters[name])

    def dims(self, group: str) -> dict[str, tuple[Any, ...]]:
        """A group's axes with their values: `case` first, the seeds last."""
        names = [name for name in self.axes if name not in SEEDS] + [name for name in SEEDS if name in self.axes]
        cases = {"case": tuple(self.cases)} if self.cases else {}
        return cases | {name: self.axes[name] for name in names if self.belongs(name, group)}

    def phase_requests(self, error: str) -> list[Request]:
        """λ_dip is a request of its own, so that asking for it leaves the other boundaries cached."""
        requests = []
        if set(FIND) & set(self.find):
            requests.append(Request((math.inf,), error=error, find="" if "lambda_ot" in self.find else "lambda_opt"))
        if "lambda_dip" in self.find:
            requests.append(Request((math.inf,), error=error, find="lambda_dip", dip_depth=self.dip_depth))
        return requests

    def why_not_estimated(self, path: str) -> str | None:
        """What the simulation lacks for an estimate of a search."""
        search = self.searches[path]
        if "seed" not in self.axes:
            return "an axis of seeds"
        if search.at is not None and search.at not in self.request.times:
            return f"{search.at:g} among the times"
        axis = self.request.times if search.at is None else self.dims("simulation").get(search.over, ())
        if sum(search.within[0] <= place <= search.within[1] for place in axis) < 3:
            return f"an axis {search.over} with at least 3 values within its range"
        return None

    def error(self, name: str, message: str) -> InputError:
        """A complaint about a key, at its line; or at the grid's, if the key is missing."""
        return InputError(f"{self.places.get(name, self.places.get('grid', ''))}{name}: {message}")

    def resolved(self) -> str:
        """The config as JSON, with every default and range written out."""
        defaults = {name: p.default for name, p in self.parameters.items() if p.default is not None}
        for name in [*self.given(), "momentum"]:
            if name in defaults or name in self.given():
                defaults.pop(self.parameters[name].replaces, None)
        if NO_DATA not in self.values_of("data"):
            defaults = {name: value for name, value in defaults.items() if name not in SET_BY_DATA}
        if self.phase:
            del defaults["weight_decay"]
        config: dict[str, Any] = {
            "grid": defaults | self.fixed | self.axes,
            "time": self.request.times[0] if "time" in self.scalars else self.request.times,
            "compute": self.compute,
        }
        if not self.compute:
            del config["time"], config["compute"]
        if self.searches:
            config["search"] = {path.partition("/")[2]: search.config for path, search in self.searches.items()}
        if self.cases:
            config["cases"] = self.cases
        if self.phase:
            config["phase"] = self.phase[0] if "error" in self.scalars else self.phase
        if self.find != FIND:
            depth = {"dip_depth": self.dip_depth} if "lambda_dip" in self.find else {}
            config["phase"] = {"error": config["phase"], "find": self.find} | depth
        if self.request.outputs:
            config["outputs"] = sorted(self.request.outputs)
        if "fields" in self.request.outputs:
            config |= {"field_bins": self.request.field_bins, "field_range": self.request.field_range}
        return json.dumps(spell_infinity(config), allow_nan=False)

    def user_functions(self, *parameters: str) -> list[UserFunction]:
        """The user's functions in use; or those that are values of some parameters, such as `rule`."""
        own = [c for p in parameters or KINDS for n, c in self.choices[p].items() if c != KINDS[p].builtins.get(n)]
        return list(dict.fromkeys(cast(UserFunction, getattr(choice, "function", choice)) for choice in own))

"""The config key `search`: minima and thresholds over one parameter, or over time."""

import math
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from learndyn.config import conditions, values
from learndyn.config.conditions import Condition
from learndyn.config.files import blame, where
from learndyn.engine.curves import Request, Status
from learndyn.engine.groups import SEARCH
from learndyn.exceptions import InputError, suggest
from learndyn.model.parameters import ALIASES, ALLOWANCES, PARAMETERS, Parameter
from learndyn.model.variables import PHASE, VARIABLES

KINDS = ("minimize", "maximize", "threshold")
KEYS = (*KINDS, "over", "at", "within")
NAME = r"[^\W_][\w-]{0,63}"  # it names a folder of the store, and a picture
AT = Parameter("at", "time at which the variable is taken; inf is the steady state", low=0, infinite=True)
STATUSES = np.array([status.name.lower() for status in Status if status <= Status.PENDING])
# The variables that are one number at each time.
TARGETS = tuple(
    name
    for name, variable in VARIABLES.items()
    if variable.dims in ((), ("time",)) and name not in (*PHASE, "time_reached") and not name.endswith("_uncertainty")
)
_LARGEST = 1e100
_NARROWEST = 1e-9  # beside the size of its ends
_EXAMPLE = "{minimize: gen_error, over: eta, at: 10, within: [0.01, 10]}"


@dataclass(frozen=True)
class Search:
    """One search. `target` is a variable's name, or for a threshold a condition. Over time, `at` is None."""

    kind: str
    target: str
    over: str
    within: tuple[float, float]
    at: float | None
    over_keyword: bool = False  # whether `over` is a function's keyword, and so no field of a Point

    @property
    def condition(self) -> Condition:
        return conditions.parse(self.target, ())

    @property
    def variable(self) -> str:
        return self.condition.name if self.kind == "threshold" else self.target

    @property
    def middle(self) -> float:
        low, high = self.within
        return math.sqrt(low) * math.sqrt(high) if low > 0 else (low + high) / 2

    @property
    def request(self) -> Request:
        """`find` has the whole definition, and so names the search's folder in the cache."""
        target = str(self.condition) if self.kind == "threshold" else self.target
        definition = repr((self.kind, target, self.over, self.within, self.over_keyword))
        return Request((math.inf if self.at is None else self.at,), error=self.variable, find=definition)

    @property
    def config(self) -> dict[str, Any]:
        at = {} if self.at is None else {"at": self.at}
        return {self.kind: self.target, "over": self.over, **at, "within": self.within}

    @property
    def attributes(self) -> dict[str, Any]:
        """Those of its group in a store."""
        at = {} if self.at is None else {"at": self.at if self.at < math.inf else "inf"}
        return {"kind": self.kind, "target": self.target, "over": self.over, "within": list(self.within), **at}


def is_searchable(parameter: Parameter) -> bool:
    """Whether it is a real number of the model or the theory."""
    is_allowance = parameter.name in ALLOWANCES and not parameter.is_keyword
    return parameter.kind is float and parameter.side != "simulation" and not is_allowance


def _variable(name: Any, others: tuple[str, ...] = ()) -> str:
    if name == "status" and not others:
        raise ValueError("status has no order. Write 'threshold: status = diverged' instead.")
    if not isinstance(name, str):
        raise ValueError("needs the name of one variable, such as gen_error. For several, write several searches.")
    if name in VARIABLES and name not in TARGETS:
        raise ValueError(f"{name} is not a single number of a learning curve. Use one of: {', '.join(TARGETS)}.")
    if name not in (*TARGETS, *others):
        raise ValueError(f"'{name}' is not a variable. {suggest(name, (*TARGETS, *others))}")
    return str(name)


def _condition(raw: Any) -> str:
    try:
        condition = conditions.parse(raw, ())
    except InputError:
        raise ValueError("needs one condition, such as 'gen_error < 0.1' or 'status = diverged'.") from None
    if re.search("[<>=]", condition.value):
        raise ValueError("holds more than one condition. Give each a search of its own.")
    if re.search("first|last|nan", condition.value.lower()):
        raise ValueError(f"'{condition.value}' is no value of {condition.name}. Give one.")
    is_status = _variable(condition.name, ("status",)) == "status"
    condition.test(STATUSES if is_status else np.zeros(1), on_axis=is_status)
    return str(raw).strip()


def _over(raw: Any, table: Mapping[str, Parameter]) -> Parameter:
    if not isinstance(raw, str):
        raise ValueError("needs the name of one parameter, or time. A search varies one at a time.")
    keywords = [name for name, parameter in table.items() if parameter.is_keyword]
    name = raw if raw in keywords else conditions.axis_name(raw, keywords)
    if name == "time":
        return Parameter("time", "time", low=0)
    if name not in table:
        known = [*(name for name, parameter in table.items() if is_searchable(parameter)), "time"]
        mend = suggest(raw, known, ALIASES)
        raise ValueError(f"'{raw}' is not a parameter, nor a keyword of a function in use. {mend}")
    if not is_searchable(table[name]):
        what = "a real parameter of the model" if table[name].kind is float else "a real number"
        raise ValueError(f"{name} is not {what}. Make it an axis of the grid, and compare with 'learndyn query'.")
    return table[name]


def _within(raw: Any, parameter: Parameter) -> tuple[float, float]:
    if not values.is_axis(raw) or isinstance(raw, Mapping) or len(ends := list(raw)) != 2:
        raise ValueError("needs the two ends of a range, as in [0.01, 10].")
    if any(abs(values.number(values.unboxed(end))) > _LARGEST for end in ends):
        raise ValueError(f"needs finite ends, of a size up to {_LARGEST:g}. Write a large number in place of inf.")
    low, high = (values.scalar(parameter, end) for end in ends)
    if low > high:
        raise ValueError("runs backwards. Write its lower end first.")
    if high - low <= _NARROWEST * max(abs(low), abs(high), 1 / _LARGEST):
        raise ValueError("has no width. Move its ends apart.")
    return low, high


def _search(name: Any, section: Any, table: Mapping[str, Parameter]) -> Search:
    with blame(name):
        if not isinstance(section, Mapping):
            raise ValueError(f"must be a mapping, such as {_EXAMPLE}.")
    keys = {str(key).replace("imise", "imize"): key for key in section}
    for key, written in keys.items():
        with blame(written):
            if key not in KEYS:
                raise ValueError(f"is not a key of a search. {suggest(key, KEYS)}")
    with blame(name):
        if len(kinds := [key for key in keys if key in KINDS]) != 1 or len(keys) < len(section):
            raise ValueError(f"needs exactly one of minimize, maximize and threshold, as in {_EXAMPLE}.")
        for key, mend in (("over", "what to vary, as in 'over: eta'"), ("within", "a range, as in 'within: [0.1, 9]'")):
            if key not in keys:
                raise ValueError(f"has no '{key}'. Add {mend}.")
    (kind,) = kinds
    with blame(keys[kind]):
        target = (_condition if kind == "threshold" else _variable)(section[keys[kind]])
    with blame(keys["over"]):
        over = _over(section["over"], table)
    with blame(keys["within"]):
        within = _within(section["within"], over)
    with blame(keys.get("at", name)):
        if over.name == "time" and "at" in keys:
            raise ValueError("has no meaning in a search over time. Remove it.")
        if over.name != "time" and "at" not in keys:
            raise ValueError("has no 'at'. Add the time, as in 'at: 10', or 'at: inf' for the steady state.")
        if values.is_axis(section.get("at")):
            raise ValueError("takes one time. For several, write several searches.")
        at = values.scalar(AT, section["at"]) if "at" in keys else None
    search = Search(kind, target, over.name, within, at, over.is_keyword or over is PARAMETERS["margin"])
    with blame(keys["over"]):
        if at is None and search.variable in VARIABLES and not VARIABLES[search.variable].dims:
            raise ValueError(f"{search.variable} does not depend on time. Search over a parameter.")
    return search


def parse_searches(key: Any, section: Any, table: Mapping[str, Parameter]) -> dict[str, Search]:
    """The searches by the paths of their groups. `table` has the parameters and the keywords."""
    is_mapping = isinstance(section, Mapping)
    if not is_mapping or not section or any(k in KEYS and not isinstance(v, Mapping) for k, v in section.items()):
        raise InputError(f"{where(key)}{key}: must hold searches by name, such as 'best_eta: {_EXAMPLE}'.")
    found: dict[str, Search] = {}
    for written, raw in section.items():
        name = unicodedata.normalize("NFKC", str(written))
        with blame(written):
            if not re.fullmatch(NAME, name):
                raise ValueError(
                    "cannot name a search, whose name is also a folder's. Use up to 64 letters, digits, '_' and '-', "
                    "and begin with a letter."
                )
            if f"{SEARCH}/{name}".casefold() in map(str.casefold, found):
                raise ValueError("differs from another search's name only in case, which some disks ignore. Rename it.")
        found[f"{SEARCH}/{name}"] = _search(written, raw, table)
    return found

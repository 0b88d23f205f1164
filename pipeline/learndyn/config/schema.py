"""The JSON schema of a config, for editors. It is made from the tables that the checks use."""

import math
from typing import Any

from learndyn.config.functions import KINDS
from learndyn.config.parse import PHASE_SETTINGS, SETTINGS, parameter_table
from learndyn.config.searches import AT, TARGETS
from learndyn.config.searches import KINDS as SEARCH_KINDS
from learndyn.config.tables.chooser import BUILT_IN
from learndyn.functions.definition import RESERVED
from learndyn.model.parameters import SEEDS, Parameter

_RANGE = {"$ref": "#/$defs/range"}
_KEYWORD = Parameter("keyword", "keyword of one of your functions", infinite=True)


def _value(parameter: Parameter) -> dict[str, Any]:
    if parameter.name in KINDS:
        return {"type": "string", "examples": list(KINDS[parameter.name].builtins)}
    if parameter.name in BUILT_IN:
        return {"type": "string", "examples": [*BUILT_IN[parameter.name], f"{parameter.name}.csv"]}
    if parameter.name == "label_column":
        return {"anyOf": [{"type": "string"}, {"type": "integer"}]}
    if parameter.kind is str:
        return {"enum": list(parameter.choices)}
    bounds = {"exclusiveMinimum" if parameter.above else "minimum": parameter.low}
    bounds["exclusiveMaximum" if parameter.below else "maximum"] = parameter.high
    number = {"type": "integer" if parameter.kind is int else "number"}
    number |= {name: bound for name, bound in bounds.items() if math.isfinite(bound)}  # type: ignore[misc]
    return {"anyOf": [number, {"const": "inf"}]} if parameter.infinite else number


def _entry(parameter: Parameter, axis: bool = True) -> dict[str, Any]:
    entry: dict[str, Any] = {"description": parameter.meaning}
    if parameter.default is not None:
        entry["default"] = "inf" if parameter.default == math.inf else parameter.default
    items = [_value(parameter)] + [_RANGE] * (parameter.kind is not str)
    listed = {"type": "array", "minItems": 1, "items": {"anyOf": items}}
    return entry | ({"anyOf": [*items, listed]} if axis else _value(parameter))


def _entries(axis: bool) -> dict[str, dict[str, Any]]:
    table = [parameter for parameter in parameter_table().values() if axis or parameter.name not in SEEDS]
    return {key: _entry(parameter, axis) for parameter in table for key in (parameter.name, *parameter.aliases)}


def _parameters(axis: bool) -> dict[str, Any]:
    """A name that is not reserved may be a function's keyword, and then takes any number."""
    keyword = {"$ref": "#/$defs/keyword_axis" if axis else "#/$defs/keyword"}
    entries = _entries(axis)
    for key in entries.keys() - RESERVED:
        notes = {name: entries[key][name] for name in ("description", "default") if name in entries[key]}
        entries[key] = notes | {"anyOf": [entries[key], keyword]}
    return {"type": "object", "properties": entries, "additionalProperties": keyword}


def _unreserved(axis: bool) -> dict[str, Any]:
    """Without a file of functions, those names are parameters too."""
    return {"properties": {key: entry for key, entry in _entries(axis).items() if key not in RESERVED}}


def _phase() -> dict[str, Any]:
    entry = _entry(SETTINGS["phase"])
    keys = {name: _entry(setting, name != "dip_depth") for name, setting in PHASE_SETTINGS.items()}
    entry["anyOf"].append({"type": "object", "required": ["error"], "additionalProperties": False, "properties": keys})
    return entry


def _search() -> dict[str, Any]:
    keys: dict[str, dict[str, Any]] = {
        "minimize": {"description": "variable whose least value is wanted", "enum": list(TARGETS)},
        "maximize": {"description": "variable whose greatest value is wanted", "enum": list(TARGETS)},
        "threshold": {"description": "condition whose change is wanted, such as 'status = diverged'", "type": "string"},
        "over": {"description": "real parameter, keyword of one of your functions, or time", "type": "string"},
        "at": _entry(AT, axis=False),
        "within": {"description": "ends of the range", "type": "array", "items": {"type": "number"}},
    }
    keys["within"] |= {"minItems": 2, "maxItems": 2}
    one = {"type": "object", "required": ["over", "within"], "additionalProperties": False, "properties": keys}
    return {
        "description": "minima, maxima and thresholds over a parameter or time, by name",
        "type": "object",
        "minProperties": 1,
        "additionalProperties": one | {"oneOf": [{"required": [kind]} for kind in SEARCH_KINDS]},
    }


def schema() -> dict[str, Any]:
    """The schema, as plain data."""
    number, count = {"type": "number"}, {"type": "integer", "minimum": 1}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "learndyn sweep",
        "type": "object",
        "required": ["grid"],
        "anyOf": [{"required": ["time"]}, {"required": ["search"]}],
        "additionalProperties": False,
        "properties": {
            "grid": {"description": "the parameters; a list or a range is an axis", **_parameters(axis=True)},
            **{name: _entry(setting, not name.startswith("field_")) for name, setting in SETTINGS.items()},
            "phase": _phase(),
            "search": _search(),
            "rules": {"description": "Python file of your functions, relative to this one", "type": "string"},
            "cases": {
                "description": "named settings that go together; they form the dimension `case`",
                "type": "object",
                "additionalProperties": _parameters(axis=False),
            },
        },
        "if": {"not": {"required": ["rules"]}},
        "then": {
            "properties": {"grid": _unreserved(axis=True), "cases": {"additionalProperties": _unreserved(axis=False)}}
        },
        "$defs": {
            "keyword": _entry(_KEYWORD, axis=False),
            "keyword_axis": _entry(_KEYWORD),
            "range": {
                "type": "object",
                "additionalProperties": False,
                "properties": {
                    **dict.fromkeys(("start", "stop", "step"), number),
                    **dict.fromkeys(("num", "count"), count),
                    "scale": {"enum": ["linear", "log"]},
                },
                "oneOf": [
                    {"required": keys} for keys in (["start", "stop", "num"], ["start", "stop", "step"], ["count"])
                ],
            },
        },
    }

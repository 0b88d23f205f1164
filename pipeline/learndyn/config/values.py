"""One key's value: a number, a choice, a list or a range. ValueError's text continues "<key>: "."""

import math
import numbers
import re
import unicodedata
from collections.abc import Container, Iterable, Mapping
from typing import Any

import numpy as np

from learndyn.exceptions import suggest
from learndyn.model.parameters import ALIASES, Parameter

LONGEST_AXIS = 10**6
RANGE_KEYS = ("start", "stop", "num", "step", "count", "scale")
_RANGE_FORMS = "Write {start: 0, stop: 1, num: 5}, {start: 0, stop: 1, step: 0.25} or {count: 8}."


def canonical_name(key: object, keywords: Container[str] = ()) -> str:
    """A parameter's name in datasets, from that name or an alias. A function's keyword is no alias."""
    name = unicodedata.normalize("NFKC", str(key)).replace("∆", "Δ")
    return name if name in keywords else ALIASES.get(name, name)


def number(raw: Any) -> float:
    """A float from a number or from text, which may spell infinity in any usual way."""
    if isinstance(raw, numbers.Real) and not isinstance(raw, bool):
        value = float(raw)
    elif isinstance(raw, str):
        text = re.sub("[−–]", "-", raw.strip()).lower().replace("∞", "inf").replace(".inf", "inf")
        try:
            value = float(text)
        except ValueError:
            raise ValueError(_not_a_number(raw)) from None
        if math.isinf(value) and "inf" not in text:
            raise ValueError(f"{raw} is too large. Write a smaller number, or inf.")
    else:
        raise ValueError(f"needs a single number here, not a {type(raw).__name__}.")
    if math.isnan(value):
        raise ValueError("NaN is not a value. Write a number.")
    return value + 0.0


def _not_a_number(raw: str) -> str:
    if not raw:
        return "has no value. Give one, or remove the line."
    if re.fullmatch(r"-?\d+,\d+", raw):
        return f"'{raw}' is ambiguous. Write a decimal with a point, a large number without commas, a list in brackets."
    if re.search(r"\d\s*[,; ]\s*-?[\d.]", raw):
        return f"'{raw}' is not one number. Write a list as [1, 2.5, 4], and a number without spaces."
    return f"'{raw}' is not a number. Write one such as 0.5 or 1e-3."


def plain_spelling(word: str) -> str:
    """A choice as it is stored: `On-line` is online, and `Hebbian` is hebb."""
    word = unicodedata.normalize("NFKC", word).lower().replace("-", "")
    return "hebb" if word == "hebbian" else word


def choice(raw: Any, choices: Iterable[str], hint: str = "") -> str:
    """One of the choices, in any letter case. The `hint` is for a word that is like none of them."""
    choices = tuple(choices)
    if not isinstance(raw, str):
        raise ValueError(f"needs a single word here. Use one of: {', '.join(choices)}.")
    for match in (lambda c: c == raw, lambda c: c.lower() == plain_spelling(raw)):
        if found := next(filter(match, choices), None):
            return found
    if not raw:
        raise ValueError(f"has no value. Use one of: {', '.join(choices)}.")
    if "," in raw:
        raise ValueError(f"'{raw}' is not one word. Write a list in brackets: [{raw}].")
    raise ValueError(f"'{raw}' is unknown. {suggest(raw, choices, hint=hint)}")


def free_text(raw: Any) -> str:
    """A name that is not ours to choose, such as a column's. It may be a whole number."""
    if isinstance(raw, bool) or not isinstance(raw, str | numbers.Integral) or raw == "":
        raise ValueError("needs a name here, or a whole number.")
    return str(raw)


def unboxed(raw: Any) -> Any:
    """A Python value from a NumPy or xarray scalar."""
    return raw.item() if getattr(raw, "ndim", None) == 0 else raw


def scalar(parameter: Parameter, raw: Any) -> Any:
    """One value of a parameter, within its bounds."""
    raw = unboxed(raw)
    if parameter.kind is str:
        return choice(raw, parameter.choices) if parameter.choices else free_text(raw)
    value = number(raw)
    if math.isinf(value) and not (parameter.infinite and value > 0):
        raise ValueError(f"cannot be {value}. Write a finite number.")
    if parameter.kind is int and value != round(value):
        raise ValueError(f"{value:g} is not a whole number. Write {round(value)}, or another integer.")
    if value < parameter.low or (parameter.above and value == parameter.low):
        bound = "above" if parameter.above else "at least"
        raise ValueError(f"{value:g} is too small. It must be {bound} {parameter.low:g}.")
    if value > parameter.high or (parameter.below and value == parameter.high):
        bound = "below" if parameter.below else "at most"
        raise ValueError(f"{value:g} is too large. It must be {bound} {parameter.high:.10g}.")
    return parameter.kind(value)


def _count(name: str, value: float) -> int:
    if value > LONGEST_AXIS:
        raise ValueError(f"the range has {value:.0f} values, and the limit is {LONGEST_AXIS}. Use fewer.")
    if value < 1 or value != round(value):
        raise ValueError(f"the range's '{name}' must be a whole number of at least 1.")
    return int(value)


def expand_range(spec: Mapping[Any, Any]) -> list[float]:
    """The values of a range, both ends included, rounded to 12 significant digits."""
    for key in spec:
        if key not in RANGE_KEYS:
            mend = "Put a space after the colon." if ":" in str(key) else suggest(key, RANGE_KEYS)
            raise ValueError(f"a range has no key '{key}'. {mend}")
    given = {key: number(value) for key, value in spec.items() if key != "scale"}
    logarithmic = choice(spec.get("scale", "linear"), ("linear", "log")) == "log"
    if not all(map(math.isfinite, given.values())):
        raise ValueError("a range must be finite. List inf beside it: [{start: 0, stop: 9, num: 10}, inf].")
    start, stop = given.get("start", 0.0), given.get("stop", 0.0)
    if given.keys() - {"start"} == {"count"} and not logarithmic:
        values = start + np.arange(_count("count", given["count"]))
    elif given.keys() == {"start", "stop", "num"}:
        count = _count("num", given["num"])
        if count == 1 and start != stop:
            raise ValueError("one value cannot include both ends of the range. Raise 'num'.")
        if logarithmic and min(start, stop) <= 0:
            raise ValueError("a log range needs positive ends. List 0 beside it: [0, {start: 0.01, ...}].")
        values = np.geomspace(start, stop, count) if logarithmic else np.linspace(start, stop, count)
    elif given.keys() == {"start", "stop", "step"} and not logarithmic:
        steps = (stop - start) / given["step"] if given["step"] else -1.0
        if steps < 0 or (steps < LONGEST_AXIS and abs(steps - round(steps)) > 1e-9 * max(steps, 1)):
            raise ValueError(
                f"steps of {given['step']:g} do not lead from {start:g} to {stop:g}. Change one, or use 'num'."
            )
        values = np.linspace(start, stop, _count("step", np.round(steps) + 1))
    else:
        raise ValueError(f"this is not a whole range. {_RANGE_FORMS} 'scale: log' goes with 'num'.")
    if not logarithmic:  # a value that should be 0 has no significant digits to round to
        values[np.abs(values) < 1e-14 * abs(stop - start)] = 0
    return [label(value) for value in values.tolist()]


def label(value: Any) -> Any:
    """A value as tables print it, as ranges round it and as `merge` tells it from others."""
    return float(f"{value:.12g}") if isinstance(value, float) else value


def written(value: Any) -> str:
    """A coordinate's value, with the digits that select it again."""
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def listed(values: Any, most: int = 8) -> str:
    """An axis's values, or the first few and the last."""
    values = np.atleast_1d(values).tolist()
    shown = values if len(values) <= most else [*values[: most - 4], "...", *values[-2:]]
    return ", ".join(map(written, shown))


def is_axis(raw: Any) -> bool:
    """Whether a value is a list or a range, and not a single value."""
    return isinstance(raw, Iterable) and not isinstance(raw, str | bytes) and getattr(raw, "ndim", 1) > 0


def axis(parameter: Parameter, raw: Any) -> tuple[Any, ...]:
    """The values of a range, or of a list that may hold ranges."""
    values: list[Any] = []
    for item in [raw] if isinstance(raw, Mapping) else raw:
        if isinstance(item, Mapping) and parameter.kind is not str:
            spaced = expand_range(item)
            rounded = parameter.kind is int and str(item.get("scale")).lower() == "log"
            values += [scalar(parameter, round(value) if rounded else value) for value in spaced]
        else:
            values.append(scalar(parameter, item))
        if len(values) > LONGEST_AXIS:
            raise ValueError(f"has more than {LONGEST_AXIS} values. Use fewer.")
    if not values:
        raise ValueError("is an empty list. Give at least one value.")
    seen = set()
    for value in values:
        if value in seen:
            raise ValueError(f"lists {value} twice. Remove one.")
        seen.add(value)
    return tuple(values)

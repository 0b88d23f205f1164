"""Filters such as `alpha=5`, `lambda=0.1:1` or `abs(z)>4`. They are parsed, and nothing is evaluated."""

import operator
import re
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from learndyn.config.values import canonical_name, is_axis, listed, number, plain_spelling, written
from learndyn.exceptions import InputError, suggest

_FORM = re.compile(
    r"\s*(?:abs\(\s*(?P<inside>[\w∆]+)\s*\)|\|\s*(?P<between>[\w∆]+)\s*\||(?P<name>[\w∆]+))"
    r"\s*(?P<relation>[<>!=]=|[<>=≤≥≠])\s*(?P<value>.*?)\s*",
    re.DOTALL,
)
_SPELLINGS = {"==": "=", "≤": "<=", "≥": ">=", "≠": "!="}
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_EXAMPLES = "Write one such as alpha=5, rule=hebb,adaline, lambda=0.1:1, time=last or 'abs(z)>4'."
_SAME = 1e-11  # axes are rounded to 12 digits, and 0.1 + 0.2 should find 0.3
_DIGITS_SHOWN = range(3, 12)  # by legends and titles


def axis_name(text: str, keywords: Collection[str]) -> str:
    """The name of an axis or variable, from an alias of the configs or from `t`."""
    return "time" if text == "t" else canonical_name(text, keywords)


def _equal(values: np.ndarray, value: float) -> np.ndarray:
    return np.isclose(values, value, rtol=_SAME, atol=0)


def _ordered(values: np.ndarray, relation: str, bound: float) -> np.ndarray:
    equal = _equal(values, bound)
    return (_ORDERS[relation](values, bound) & ~equal) | (equal & relation.endswith("="))


def _unrounded(item: Any, axis: np.ndarray) -> Any:
    """The one value of a sorted axis that rounds to a number that is not on it. Otherwise the item."""
    with suppress(ValueError):
        place = int(np.searchsorted(axis, typed := number(item)))
        near = axis[max(place - 2, 0) : place + 2]
        meant = [value for value in near.tolist() if any(float(f"{value:.{n}g}") == typed for n in _DIGITS_SHOWN)]
        if len(meant) == 1 and not _equal(near, typed).any():
            return meant[0]
    return item


def _unquoted(text: str) -> str:
    text = text.strip()
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"" else text


@dataclass(frozen=True)
class Condition:
    """`name relation value`. The value is text as a user typed it, or a Python number, list or slice."""

    name: str
    relation: str
    value: Any
    absolute: bool = False

    def __str__(self) -> str:
        return f"{f'abs({self.name})' if self.absolute else self.name}{self.relation}{self.value}"

    def error(self, message: str) -> InputError:
        return InputError(f"{self}: {message}")

    def _items(self, values: np.ndarray) -> tuple[list[Any], bool]:
        """The alternatives, and whether they were given as one value."""
        if not isinstance(self.value, str):
            if is_axis(self.value):
                return [item.item() if hasattr(item, "item") else item for item in self.value], False
            return [self.value.item() if hasattr(self.value, "item") else self.value], not isinstance(self.value, slice)
        text = _unquoted(self.value)
        if values.dtype.kind in "UO" and text in values:  # a case's name may hold any character
            return [text], True
        if re.search(r"[<>=]", text):
            raise self.error("holds more than one condition. Give each its own --where (Python: give a list).")
        bracketed = text.startswith("[") and text.endswith("]")
        items: list[Any] = [_unquoted(item) for item in (text[1:-1] if bracketed else text).split(",")]
        if values.dtype.kind in "iuf":
            items = [self._range(item) if re.search(r":|\.\.", item) else item for item in items]
        return items, len(items) == 1 and not bracketed and not isinstance(items[0], slice)

    def _range(self, text: str) -> slice:
        return slice(*(end.strip() or None for end in re.split(r":|\.\.", text, maxsplit=2)))

    def _number(self, raw: Any, values: np.ndarray) -> float:
        word, flat = str(raw).lower(), values.ravel()
        if word in ("first", "last", "last_finite"):
            flat = flat[np.isfinite(flat)] if word == "last_finite" else flat
            if not flat.size:
                raise self.error(f"{self.name} has no finite value. Use 'last'.")
            return float(flat[0 if word == "first" else -1])
        try:
            return number(raw)
        except ValueError as error:
            raise self.error(str(error).replace(", or remove the line", "")) from None

    def _absent(self, value: float, values: np.ndarray) -> InputError:
        present = np.unique(values[~np.isnan(values)])
        if len(present) <= 1:
            return self.error(f"this store has only {self.name} = {listed(present) or 'none'}.")
        nearest = [*present[present < value][-1:].tolist(), *present[present > value][:1].tolist()]
        names = " and ".join(map(written, nearest))
        return self.error(
            f"{written(value)} is not among the values of {self.name}. "
            f"The nearest {'are' if len(nearest) > 1 else 'is'} {names}."
        )

    def _number_matches(self, item: Any, values: np.ndarray, on_axis: bool) -> np.ndarray:
        if isinstance(item, slice):
            if item.step is not None:
                raise self.error("a range has two ends and no step. Write low:high, or list the values.")
            low = -np.inf if item.start is None else self._number(item.start, values)
            high = np.inf if item.stop is None else self._number(item.stop, values)
            if low > high:
                raise self.error("the range runs backwards. Write its lower end first.")
            return _ordered(values, ">=", low) & _ordered(values, "<=", high)
        if str(item).lower() == "nan":
            return np.isnan(values)
        if not on_axis and str(item).lower() in ("first", "last", "last_finite"):
            raise self.error(f"'{item}' picks a value of an axis, and {self.name} is none. Give a number.")
        matches = _equal(values, value := self._number(item, values))
        if on_axis and not matches.any():
            raise self._absent(value, values)
        return matches

    def _word_matches(self, item: Any, values: np.ndarray, on_axis: bool) -> np.ndarray:
        word = str(getattr(item, "name", item))  # a rule may be given as its function
        spelt = values.astype(str)
        for matches in (spelt == word, np.char.lower(spelt) == word.lower(), spelt == plain_spelling(word)):
            if matches.any():
                return matches
        if word in ("first", "last"):
            return spelt == spelt.ravel()[0 if word == "first" else -1]
        if on_axis:
            known = list(dict.fromkeys(spelt.ravel().tolist()))
            raise self.error(f"'{word}' is not among the values of {self.name}. {suggest(word, known)}")
        return np.zeros(values.shape, bool)

    def test(self, values: np.ndarray, on_axis: bool = True) -> np.ndarray:
        """Which values pass. On an axis, naming a value that is not there is an error. NaN passes only `=nan`."""
        values = np.asarray(values)
        numeric = values.dtype.kind in "iuf"
        if not numeric and (self.absolute or self.relation in _ORDERS):
            raise self.error(f"{self.name} holds words, which have no order. Use = or !=.")
        values = np.abs(values) if self.absolute else values
        items, single = self._items(values)
        if self.relation in _ORDERS:
            if not single:
                raise self.error(f"'{self.relation}' needs one number.")
            return np.asarray(_ordered(values, self.relation, self._number(items[0], values)))
        matches = np.zeros(values.shape, bool)
        for item in items:
            matches |= (self._number_matches if numeric else self._word_matches)(item, values, on_axis)
        if self.relation == "=":
            return matches
        return np.asarray(~matches & ~np.isnan(values) if numeric else ~matches)

    def unrounded(self, axis: np.ndarray) -> "Condition":
        """With the axis's own value for each number that is written as a picture rounds it."""
        if self.relation in _ORDERS or self.absolute:
            return self
        (items, single), ordered = self._items(axis), np.unique(axis)
        meant = [_unrounded(item, ordered) for item in items]
        if all(map(operator.is_, meant, items)):
            return self
        if single or not isinstance(self.value, str):
            return replace(self, value=meant[0] if single else meant)
        typed = _unquoted(self.value).strip("[]").split(",")
        texts = (text if new is old else written(new) for text, old, new in zip(typed, items, meant, strict=True))
        return replace(self, value=f"[{','.join(texts)}]")

    def picks_one(self, values: np.ndarray) -> bool:
        """Whether this names a single value, so that its axis is no longer a dimension."""
        return self.relation == "=" and not self.absolute and self._items(values)[1]


def parse(text: str, keywords: Collection[str]) -> Condition:
    """One filter."""
    if not isinstance(text, str) or not (form := _FORM.fullmatch(text)):
        raise InputError(f"{text!r} is not a filter. {_EXAMPLES}")
    name = axis_name(form["inside"] or form["between"] or form["name"], keywords)
    relation = _SPELLINGS.get(form["relation"], form["relation"])
    return Condition(name, relation, form["value"], absolute=form["name"] is None)


def gather(
    where: str | Iterable[str] | Mapping[str, Any] | None, values: Mapping[str, Any], keywords: Collection[str]
) -> list[Condition]:
    """The conditions of a call: filters as text, and keywords such as ``alpha=5`` or ``λ=slice(0.1, 1)``."""
    if isinstance(where, Mapping):
        return gather(None, {**where, **values}, keywords)
    texts: Any = [] if where is None else where if is_axis(where) else [where]
    named = (Condition(axis_name(name, keywords), "=", value) for name, value in values.items())
    return [*(parse(text, keywords) for text in texts), *named]

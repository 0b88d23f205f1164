"""Text for Matplotlib: the field's symbols for our names, and users' words as they wrote them."""

import functools
import math
import numbers
import re
from collections.abc import Collection, Mapping
from typing import Any

from matplotlib import font_manager

from learndyn.model.parameters import PARAMETERS
from learndyn.model.variables import VARIABLES

_SYMBOLS = {
    **{name: entry.symbol for name, entry in PARAMETERS.items()},
    **{name: entry.symbol for name, entry in VARIABLES.items()},
    "time": "t",
    "waiting_time": "s",
    "x": "x/|J|",
    "y": "y",
    "best_time": "t^*",
    "best_error": r"\mathrm{least\ error}",
}
_STATISTICS = {"mean": "{}", "sem": r"\mathrm{{SE}}({})", "uncertainty": r"\mathrm{{SE}}({})", "z": "z({})"}
_WORDS = {
    **{name: entry.long_name for name, entry in VARIABLES.items()},
    **{name: PARAMETERS[name].meaning for name in ("eta", "alpha", "weight_decay", "temperature", "N")},
    "teacher_noise": "teacher noise",
    "init_overlap": "initial overlap",
    "time": "time",
    "waiting_time": "earlier time",
    "x": "student's field",
    "y": "teacher's field",
    "Q": "squared length",
    "R": "overlap",
    "test_error": "test error",
    "loss": "loss",
    "train_loss": "training loss",
    "overlap": "overlap",
    "abs_overlap": "overlap",
    "correlation": "correlation",
    "response": "response",
}
_LONGEST_WORDS = 24  # that fit beside a panel
_SPEAK_FOR_THEMSELVES = ("case", "mode", "rule")


@functools.cache
def _glyphs() -> frozenset[int]:
    return frozenset(font_manager.get_font(font_manager.findfont("DejaVu Sans")).get_charmap())


def plain(text: object) -> str:
    """A user's text, drawn as written: never as mathtext, and not dropped from a legend for a leading underscore.

    A character that the font lacks is spelt out, so that two names do not become the same row of boxes.
    """
    shown = "".join(c if c.isascii() or ord(c) in _glyphs() else f"<U+{ord(c):04X}>" for c in str(text))
    shown = re.sub(r"[\x00-\x1f\x7f]", " ", shown).replace("$", r"\$")
    return "\N{ZERO WIDTH SPACE}" * shown.startswith("_") + shown


def _latex(name: str) -> str:
    base, _, statistic = name.rpartition("_")
    if not _SYMBOLS.get(name) and _SYMBOLS.get(base) and statistic in _STATISTICS:
        return _STATISTICS[statistic].format(_SYMBOLS[base])
    return _SYMBOLS.get(name, "")


def symbol(name: str) -> str:
    """A parameter's or variable's symbol, or its name if it has none."""
    return f"${latex}$" if (latex := _latex(name)) else plain(name)


def with_symbols(text: str) -> str:
    """One of our sentences, with symbols for names such as lambda_ot."""
    return re.sub(r"\b[a-z]+(_[a-z]+)+\b", lambda name: symbol(name[0]), plain(text))


def label(name: str) -> str:
    """An axis label: a few words and the symbol, as in "weight decay λ"."""
    words = _WORDS.get(name.removesuffix("_mean"), "")
    return f"{words} {symbol(name)}" if _latex(name) and 0 < len(words) <= _LONGEST_WORDS else symbol(name)


def shown(value: Any, digits: int = 4) -> str:
    """A value on an axis: a short number, ∞, or a user's text."""
    value = value.item() if hasattr(value, "item") else value
    if isinstance(value, numbers.Integral) or not isinstance(value, numbers.Real):
        return plain(value)
    text = str(value).replace("inf", "∞") if math.isinf(value) else f"{float(f'{value:.{digits}g}'):.{max(digits, 5)}g}"
    return re.sub(r"e\+?(-?)0*", r"e\1", text).replace("-", "−")


def setting(name: str, value: Any, digits: int = 4) -> str:
    """One parameter's value, as in "α = 2" or "labels: random"."""
    text = shown(value, digits)
    if name in _SPEAK_FOR_THEMSELVES:
        return text
    is_word = isinstance(value.item() if hasattr(value, "item") else value, str)
    return f"{plain(name)}: {text}" if is_word else f"{symbol(name)} = {text}"


def headings(name: str, values: Collection[Any]) -> list[str]:
    """The settings along an axis, with enough digits to tell them apart."""
    digits = next((n for n in range(3, 12) if len({shown(value, n) for value in values}) == len(values)), 12)
    return [setting(name, value, digits) for value in values]


def settings(values: Mapping[str, Any]) -> str:
    """Several parameters' values, as in "adaline, α = 2, T = 0"."""
    return ", ".join(setting(name, value) for name, value in values.items())

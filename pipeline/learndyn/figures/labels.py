"""Text for Matplotlib: the field's symbols for our names, and users' words as they wrote them."""

import functools
import math
import numbers
import re
import unicodedata
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import matplotlib as mpl
from matplotlib import font_manager
from matplotlib.cbook import is_math_text
from matplotlib.textpath import text_to_path

from learndyn.config import conditions
from learndyn.exceptions import InputError
from learndyn.model.parameters import PARAMETERS
from learndyn.model.variables import VARIABLES

_SYMBOLS = {
    **{name: entry.symbol for name, entry in PARAMETERS.items()},
    **{name: entry.symbol for name, entry in VARIABLES.items()},
    "time": "t",
    "waiting_time": "s",
    "x": "x/|J|",
    "y": "y",
    "1/N": "1/N",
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
    "specialization": "specialization",
    "head": "second layer",
    "head_weights": "second layer",
    "Q_matrix": "overlaps",
    "R_matrix": "teacher overlaps",
}
_LONGEST_WORDS = 24  # that fit beside a panel
_SPEAK_FOR_THEMSELVES = ("case", "mode", "rule")
_EXTREMES = {"minimize": "least", "maximize": "greatest"}

_FOR_TEX = {c: f"\\{c}" for c in "$%&#_{}"} | {c: f"${c}$" for c in "<>|"}
_FOR_TEX |= {"\\": r"$\backslash$", "~": r"\~{}", "^": r"\^{}"}
_AS_MATHS = {"∞": r"\infty", "−": "-", "×": r"\times", "±": r"\pm", "≤": r"\leq", "≥": r"\geq", "≠": r"\neq"}
_GREEK = {c: unicodedata.name(c).split()[-1].replace("LAMDA", "LAMBDA") for c in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"}
_AS_MATHS |= {c: "\\" + (name.title() if c.isupper() else name.lower()) for c, name in _GREEK.items()}
_LATEX_KNOWS = frozenset(map(ord, "–—‘’“”…ŁłŒœŠšŽžČčŐő")) | {c for c in range(0xC0, 0x100) if chr(c) not in "ÐÞðþ×"}
_MATHS = re.compile(r"(?<!\\)(\$(?!\s)[^$\n]*[^$\s\\]\$)(?!\d)")  # as in Pandoc, so that "$5 or $6" is none


@functools.cache
def _glyphs_of(path: str) -> frozenset[int]:
    return frozenset(font_manager.get_font(path).get_charmap())


def _font() -> str:
    return font_manager.findfont(font_manager.FontProperties())


def plain(text: object) -> str:
    """A user's text, drawn as written: never as mathematics, and not dropped from a legend for a leading underscore.

    A character that the font lacks is spelt out, so that two names do not become the same row of boxes.
    """
    tex, written = mpl.rcParams["text.usetex"], re.sub(r"[\x00-\x1f\x7f]", " ", str(text))
    escapes = _FOR_TEX if tex else {"$": r"\$"}
    glyphs = _LATEX_KNOWS if tex or (written.isascii() and written[:1] != "_") else _glyphs_of(_font())

    def drawn(c: str) -> str:
        if c.isascii() or ord(c) in glyphs:
            return escapes.get(c, c)
        return f"${_AS_MATHS[c]}$" if c in _AS_MATHS else plain(f"<U+{ord(c):04X}>")

    return "\N{ZERO WIDTH SPACE}" * (written.startswith("_") and 0x200B in glyphs) + "".join(map(drawn, written))


def with_maths(name: str, text: str) -> str:
    """A title or caption that a user passed: text, but for the mathematics in $...$."""
    lines = [_MATHS.split(line) for line in text.splitlines()]
    for maths in (maths for parts in lines for maths in parts[1::2]):
        try:
            text_to_path.get_text_width_height_descent(
                maths, font_manager.FontProperties(), "TeX" if mpl.rcParams["text.usetex"] else True
            )
        except (ValueError, RuntimeError):
            raise InputError(rf"{name}: {maths} cannot be set as mathematics. Mend it, or write \$ for a $.") from None
    return "\n".join(
        "".join(part if i % 2 else plain(part.replace(r"\$", "$")) for i, part in enumerate(parts)) for parts in lines
    )


@functools.lru_cache(1024)
def _width(word: str, size: float, font: str, maths: str) -> float:
    properties = font_manager.FontProperties(fname=font, size=size, math_fontfamily=maths)
    return text_to_path.get_text_width_height_descent(f"{word}i", properties, is_math_text(word))[0] / 72


def letters(text: str) -> int:
    """About how many characters a text shows."""
    return len(re.sub(r"\\math[a-z]+|[${}^_]", "", re.sub(r"\\(?!math)[a-zA-Z]+", "x", text)))


def width(text: str, size: float) -> float:
    """The inches that a line of text takes, with a space. To ask LaTeX would take a run of it for each word."""
    if mpl.rcParams["text.usetex"]:
        return 0.52 * (letters(text) + 1) * size / 72
    return _width(text.replace("\n", " "), size, _font(), mpl.rcParams["mathtext.fontset"])


def wrapped(text: str, inches: float, size: float) -> str:
    """In lines of at most that length, never broken inside mathematics, and around an equals sign only if need be."""
    lines: list[str] = []
    length = 0.94 * inches  # hinting widens small text

    def pieces(text: str, patterns: Sequence[str]) -> Iterator[str]:
        for piece in re.findall(patterns[0], text):
            yield from pieces(piece, patterns[1:]) if patterns[1:] and width(piece, size) > length else [piece]

    unit = r"\\[a-z]*.(?:\{\})?|\$[^$]*\$"
    for paragraph in text.splitlines():
        room = -1.0
        for word in pieces(paragraph, [rf"(?:{unit}| = |: |\S)+", rf"(?:{unit}|\S)+", rf"(?:{unit}|\S){{1,12}}"]):
            if (needed := width(word, size)) > room:
                lines.append(word)
                room = length - needed
            else:
                lines[-1] += f" {word}"
                room -= needed
    return "\n".join(lines)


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
    parts = re.split(r"\b([a-z]+(?:_[a-z]+)+)\b", text)
    return "".join(symbol(part) if i % 2 else plain(part) for i, part in enumerate(parts))


def label(name: str) -> str:
    """An axis label: a few words and the symbol, as in "weight decay λ"."""
    words = _WORDS.get(name.removesuffix("_mean"), "")
    return f"{words} {symbol(name)}" if _latex(name) and 0 < len(words) <= _LONGEST_WORDS else symbol(name)


def brief(text: str) -> str:
    """An axis label without the words that its symbol repeats."""
    return re.sub(r"^((?:best|threshold|least|greatest) )?[a-z' ]*(?=\$[^$]+\$$)", lambda words: words[1] or "", text)


def searched_variable(search: Mapping[Any, Any]) -> str:
    """From the attributes of a search's group."""
    return search["target"] if search["kind"] in _EXTREMES else conditions.parse(search["target"], ()).name


def search_label(search: Mapping[Any, Any], name: str) -> str:
    """The axis label of a search's variable, as in "best learning rate η"."""
    extreme = _EXTREMES.get(search["kind"], "")
    value = f"{'best' if extreme else 'threshold'} {label(search['over'])}"
    objective = f"{extreme} {label(searched_variable(search))}".strip()
    return {"value": value, "objective": objective, "value_uncertainty": f"uncertainty of the {value}"}.get(
        name, plain(name)
    )


def search_title(search: Mapping[Any, Any]) -> str:
    """What a search asks, as in "η with the least E at t = 10"."""
    over, variable = symbol(search["over"]), symbol(searched_variable(search))
    at = f" at {setting('time', float(search['at']))}" if "at" in search else ""
    if extreme := _EXTREMES.get(search["kind"]):
        return f"{over} with the {extreme} {variable}{at}"
    condition = conditions.parse(search["target"], ())
    variable = f"{plain('|')}{variable}{plain('|')}" if condition.absolute else variable
    relation = {"<=": "≤", ">=": "≥", "!=": "≠"}.get(condition.relation, condition.relation)
    return f"Threshold in {over} of {variable} {plain(relation)} {plain(condition.value)}{at}"


def shown(value: Any, digits: int = 4) -> str:
    """A value on an axis: a short number, ∞, or a user's text."""
    value = value.item() if hasattr(value, "item") else value
    if isinstance(value, numbers.Integral) or not isinstance(value, numbers.Real):
        return plain(value)
    text = str(value).replace("inf", "∞") if math.isinf(value) else f"{float(f'{value:.{digits}g}'):.{max(digits, 5)}g}"
    return plain(re.sub(r"e\+?(-?)0*", r"e\1", text).replace("-", "−"))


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

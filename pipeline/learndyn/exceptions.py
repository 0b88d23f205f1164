"""The errors that are reported to users as one message, without a traceback."""

import difflib
import math
import re
from collections.abc import Iterable, Iterator

from learndyn.synonyms import FALSE_FRIENDS, SYNONYMS


class InputError(ValueError):
    """Bad input. The message names the cause and the mend."""

    exit_status = 2


class RuleError(InputError):
    """A learning rule cannot be used, does not compile, or returned NaN."""


class RunError(RuntimeError):
    """The run cannot go on. The message names the cause and the mend; finished work is kept."""

    exit_status = 1


def causes(error: BaseException) -> Iterator[BaseException]:
    """The error, the one that led to it, and so on, also where `from None` hides them."""
    seen: list[BaseException] = []
    link: BaseException | None = error
    while link is not None and link not in seen:
        yield link
        seen.append(link)
        link = link.__cause__ or link.__context__


def underlying(error: BaseException) -> BaseException | None:
    """The error of the system, a library or the user's code that one of our messages reports."""
    if not isinstance(error, InputError | RunError):
        return error.__cause__
    cause = next((link for link in causes(error) if not isinstance(link, InputError | RunError)), None)
    is_repeated = type(cause) is ValueError and type(error) is InputError  # a complaint about a config's value
    return None if is_repeated else cause


def reraise_interrupt(error: Exception) -> None:
    """numba turns a KeyboardInterrupt that arrives within a kernel into a SystemError."""
    for link in causes(error):
        if isinstance(link, SystemError) and isinstance(link.__cause__, KeyboardInterrupt):
            raise link.__cause__ from None


def _letters(word: object) -> str:
    return re.sub(r"[\s_-]", "", str(word).lower())


def _slips(typed: str, name: str) -> int:
    """The number of letters that were mistyped, swapped, added or left out."""
    matched = sum(block.size for block in difflib.SequenceMatcher(None, typed, name).get_matching_blocks())
    return max(len(typed), len(name)) - matched


def _misspelt(typed: str, names: list[str]) -> list[str]:
    """Only near misses: a short name or a common ending is like many a word for some other quantity."""
    slips = {name: _slips(typed, _letters(name)) for name in names}
    least = min(slips.values(), default=0)
    near = [name for name in names if slips[name] == least]
    return [name for name in near if max(len(typed), len(_letters(name))) >= (0, 4, 11, math.inf)[min(least, 3)]]


def suggest(word: object, known: Iterable[str], elsewhere: Iterable[str] = (), hint: str = "") -> str:
    """The mend for an unknown word: what it is a synonym or a misspelling of, or else all the known ones.

    Names that belong `elsewhere` may be suggested, but are not listed. A `hint` follows the list.
    """
    known, typed = list(dict.fromkeys(known)), _letters(word)
    names = list(dict.fromkeys([*known, *elsewhere]))
    meant = [name for name, others in SYNONYMS.items() if name in names and typed in map(_letters, others.split())]
    meant = meant or ([] if typed in FALSE_FRIENDS else _misspelt(typed, names))
    if not meant or len(meant) > 4:
        return f"Use one of: {', '.join(known)}. {hint}".rstrip()
    return f"Did you mean {' or '.join(f'{name!r}' for name in map(str, meant))}?"


def missing_extra(purpose: str, extra: str) -> InputError:
    """The complaint about an optional dependency that is not installed."""
    return InputError(f"{purpose} needs the '{extra}' extra. In learndyn's folder, run: pip install \".[{extra}]\"")

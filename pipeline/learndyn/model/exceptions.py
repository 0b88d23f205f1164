"""The errors that are reported to users as one message, without a traceback."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """Bad input. The message names the cause and the mend."""

    exit_status = 2


class RuleError(InputError):
    """A learning rule cannot be used, does not compile, or returned NaN."""


class RunError(RuntimeError):
    """The run cannot go on. The message names the cause and the mend; finished work is kept."""

    exit_status = 1


def suggest(word: object, known: Iterable[str]) -> str:
    """The mend for an unknown word: the nearest known one, or else all of them."""
    by_case = {name.lower(): name for name in known}
    near = difflib.get_close_matches(str(word).lower(), by_case, n=1)
    return f"Did you mean '{by_case[near[0]]}'?" if near else f"Use one of: {', '.join(by_case.values())}."


def missing_extra(purpose: str, extra: str) -> InputError:
    """The complaint about an optional dependency that is not installed."""
    return InputError(f"{purpose} needs the '{extra}' extra. In learndyn's folder, run: pip install \".[{extra}]\"")

"""Gather the complaints about a config's keys, so that one message has them all."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from learndyn.exceptions import InputError, RuleError

MOST_MISTAKES = 8  # reading stops here, so that a file that is no config is refused quickly


def _line(error: InputError) -> int:
    found = re.search(r", line (\d+): ", str(error))
    return int(found[1]) if found else 0


def _joined(errors: list[InputError]) -> InputError:
    """In the order of the file. A long list of the known names is given once."""
    lines, lists = [f"The config has at least {len(errors)} mistakes."], set()
    for error in sorted(errors, key=_line):
        complaint, _, names = str(error).partition(" Use one of: ")
        lines.append(complaint if names in lists else str(error))
        lists.add(names)
    return type(errors[0])("\n  ".join(lines))


class Mistakes:
    """A context that ends by raising all that was noted in it, with one line for each mistake."""

    def __init__(self) -> None:
        self.found: list[InputError] = []
        self._doubtful: list[InputError] = []

    def __enter__(self) -> "Mistakes":
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error is not None and not isinstance(error, InputError):
            return
        errors = (self.found or self._doubtful) if error is None else [*self.found, error]
        errors = list({str(one): one for one in errors}.values())  # a YAML alias repeats its anchor's mistake
        if len(errors) > 1:
            raise _joined(errors) from None
        if errors and error is None:
            raise errors[0]

    @contextmanager
    def noted(self, may_follow: bool = False) -> Iterator[None]:
        """Go on after a mistake in this block. One that may follow from another is raised only if there is no other.

        A function that cannot be used ends the reading.
        """
        noted = self._doubtful if may_follow else self.found
        try:
            yield
        except InputError as error:
            if isinstance(error, RuleError) or len(noted) + 1 == MOST_MISTAKES:
                raise
            noted.append(error)

"""Gather the complaints about a config's keys, so that one message has them all."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from learndyn.exceptions import InputError, RuleError

MOST_MISTAKES = 8  # reading stops here, so that a file that is no config is refused quickly


def _line(error: InputError) -> int:
    found = re.search(r", line (\d+): ", str(error))
    return int(found[1]) if found else 0


class Mistakes:
    """A context that ends by raising all that was noted in it, with one line for each mistake."""

    def __init__(self) -> None:
        self.found: list[InputError] = []

    def __enter__(self) -> "Mistakes":
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error is not None and not isinstance(error, InputError):
            return
        errors = self.found if error is None else [*self.found, error]
        if len(errors) > 1:
            count = f"{'at least ' * (error is not None)}{len(errors)}"
            lines = "".join(f"\n  {one}" for one in sorted(errors, key=_line))
            raise type(errors[0])(f"The config has {count} mistakes.{lines}") from None
        if self.found:
            raise self.found[0]

    @contextmanager
    def noted(self) -> Iterator[None]:
        """Go on after a mistake in this block. A function that cannot be used ends the reading."""
        try:
            yield
        except InputError as error:
            if isinstance(error, RuleError) or len(self.found) + 1 == MOST_MISTAKES:
                raise
            self.found.append(error)

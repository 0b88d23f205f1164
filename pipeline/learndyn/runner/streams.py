"""Standard output and error that may be closed, lose their reader or fill their disk, without harm to the work."""

import io
import os
import select
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any


class _Unread(Exception):
    """Ends a `while_read` block."""


class _Output(io.FileIO):
    """Drops what cannot be written, and remembers why."""

    error: OSError | None = None
    interrupts = False

    def write(self, data: Any) -> int:
        try:
            while (written := super().write(data)) is None:  # a full pipe that does not block
                select.select([], [self], [])
        except OSError as error:
            self.error = self.error or error
            if self.interrupts and self.fileno() == 1:
                raise _Unread from None
            return len(data)
        return written


_outputs: dict[str, _Output] = {}


def protect_streams() -> None:
    """Make writing to this process's standard output and error unable to raise."""
    # A closed descriptor would go to the next file that is opened, and workers would print into that file.
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
    for descriptor, name in ((1, "stdout"), (2, "stderr")):
        old = getattr(sys, name)
        if old is getattr(sys, f"__{name}__"):  # and not a notebook's, a test's or already ours
            output = _outputs[name] = _Output(descriptor, "w", closefd=False)
            encoding, errors = (old.encoding, old.errors) if old else ("utf-8", "replace")
            by_line = not old or old.line_buffering or old.write_through
            setattr(sys, name, io.TextIOWrapper(io.BufferedWriter(output), encoding, errors, line_buffering=by_line))


@contextmanager
def while_read() -> Iterator[None]:
    """For work that only prints: it ends quietly once standard output fails."""
    _Output.interrupts = True
    with suppress(_Unread):
        try:
            yield
        finally:
            _Output.interrupts = False


def lost_output() -> OSError | None:
    """Why standard output is incomplete. A reader that has left, such as `head`, did not want the rest."""
    sys.stdout.flush()
    error = _outputs["stdout"].error if "stdout" in _outputs else None
    return None if isinstance(error, BrokenPipeError) else error

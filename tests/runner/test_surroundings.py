"""Output that nobody reads, folders that cannot be written, and the advice that comes with each."""

import errno
import os
from pathlib import Path

import pytest

from learndyn.sweep.files import storage_error


@pytest.mark.parametrize(
    ("number", "advice"),
    [(errno.ENOSPC, "Free some space"), (errno.EACCES, "permissions"), (errno.EMFILE, "ulimit -n"), (errno.EPIPE, "")],
)
def test_advice_fits_the_error(number, advice):
    message = str(storage_error(Path("results"), OSError(number, os.strerror(number))))
    assert os.strerror(number) in message
    assert advice in message
    assert ("Free some space" in message) == (number == errno.ENOSPC)

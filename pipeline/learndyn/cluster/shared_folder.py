"""The output folder is shared, but a network file system may be slow to show one node what another has written."""

import os
import time
from collections.abc import Callable

from learndyn.exceptions import RunError

LAG_SECONDS = 120.0  # NFS trusts what it knows of a folder for up to a minute by default (acdirmax)


def seconds_from_environment(name: str, default: float) -> float:
    text = os.environ.get(name, default)
    try:
        return float(text)
    except ValueError:
        raise RunError(f"{name} is '{text}', not a number. Correct or unset it.") from None


def longest_lag() -> float:
    """Seconds for which to wait for a file of another node's, which LEARNDYN_LAG_SECONDS overrides."""
    return seconds_from_environment("LEARNDYN_LAG_SECONDS", LAG_SECONDS)


def wait_until(condition: Callable[[], object], seconds: float) -> bool:
    """Whether the condition came true in time."""
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.5)
    return True

"""Caveats on good values. A time can have several."""

from typing import Any

import numpy as np

from learndyn.engine.curves import Curves, Status

PERCEPTRON_ONLY = "the outputs fields and two_time need network: perceptron"


def add_caveat(curves: Curves, row: int, caveat: str, when: Any = slice(None)) -> None:
    """Join a caveat to those already given, at the times `when` whose status is OK."""
    chosen = np.zeros(curves.status.shape[1], bool)
    chosen[when] = True
    chosen &= curves.status[row] == Status.OK
    earlier = curves.reason[row].copy()
    for code in np.unique(earlier[chosen]):
        joined = f"{curves.reasons[code]}; {caveat}" if code else caveat
        curves.flag(row, Status.OK, joined, chosen & (earlier == code))

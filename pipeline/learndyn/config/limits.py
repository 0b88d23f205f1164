"""How large a sweep may be."""

import math

from learndyn.config.sweep import Sweep
from learndyn.model.variables import VARIABLES

MOST_POINTS = 10**7  # of one group; a plan takes about 200 bytes for each
MOST_TIMES = 10**5
MOST_VALUES_PER_POINT = 10**7  # of one variable, which is always held whole
MOST_VALUES = 10**10  # of one variable: 80 GB


def too_many_points(count: int) -> str:
    return f"the grid has {count:,} points, and the limit is {MOST_POINTS:,}. Shorten an axis, or split the sweep."


def check_size(sweep: Sweep) -> None:
    """Raise InputError, with the figure and the limit."""
    request, times = sweep.request, len(sweep.request.times)
    if times > MOST_TIMES:
        raise sweep.error("time", f"has {times:,} values, and the limit is {MOST_TIMES:,}. Ask for fewer.")
    width = max([times, *(math.prod(request.shape(n)) for n, v in VARIABLES.items() if v.output in request.outputs)])
    if width > MOST_VALUES_PER_POINT:
        raise sweep.error(
            "outputs",
            f"take {width:,} values a point, and the limit is {MOST_VALUES_PER_POINT:,}. Ask for fewer times.",
        )
    for group in (*sweep.compute, *sweep.searches):
        points = math.prod(map(len, sweep.dims(group).values()))
        if points > MOST_POINTS:
            raise sweep.error("grid", too_many_points(points))
        if points * width > MOST_VALUES:
            raise sweep.error(
                "grid", f"has {points * width:,} values a variable, and the limit is {MOST_VALUES:,}. Split the sweep."
            )

"""The theory of complete training sets, for any rule."""

from learndyn.theory.ode.engine import Ode
from learndyn.theory.ode.tabulate import timetable

ENGINES = (Ode(),)
__all__ = ["ENGINES", "timetable"]

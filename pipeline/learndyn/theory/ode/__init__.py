"""The theory of complete training sets, for any rule."""

from learndyn.theory.ode.engine import Ode
from learndyn.theory.ode.tabulate import schedule_table

ENGINES = (Ode(),)
__all__ = ["ENGINES", "schedule_table"]

"""The force of a point, compiled. Inside a kernel, f(x, label) is force_at(force.address, force.state, x, label)."""

from learndyn.functions.compiled import Compiled, call_at
from learndyn.model.point import Point

force_at = call_at


class Force(Compiled):
    """A point's rule, with the point's values of the rule's keywords."""

    def __init__(self, point: Point) -> None:
        super().__init__(point.rule, point.rule_arguments)

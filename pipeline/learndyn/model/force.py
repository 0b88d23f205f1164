"""A point's functions, compiled. In a kernel, f(x, label) is force_at(force.address, force.state, x, label)."""

from learndyn.functions.compiled import Compiled, call_at
from learndyn.model.components import Component
from learndyn.model.point import Point

force_at = call_at


class Force(Compiled):
    """A point's rule, with the point's values of the rule's keywords."""

    def __init__(self, point: Point) -> None:
        super().__init__(point.rule, point.rule_arguments)


def compiled(component: Component) -> Compiled:
    """The function of a teacher, which takes (y, noise), or of a schedule, which takes (time, norm)."""
    assert component.function
    return Compiled(component.function, component.arguments)


def compiled_loss(point: Point) -> Compiled:
    """The function ℓ(x, label) of a rule that has one."""
    assert point.rule.loss
    return Compiled(point.rule.loss, point.rule_arguments)

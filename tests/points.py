"""Run one engine directly, without the sweep."""

from learndyn.engine.base import Context
from learndyn.engine.curves import Request
from learndyn.model.builtin_rules import BUILTIN_RULES
from learndyn.model.parameters import COMPONENTS
from learndyn.model.point import Point


def point(mode, rule, **parameters):
    """A Point from a built-in rule's name or a @rule function, with the rule's keywords among the rest."""
    frozen = BUILTIN_RULES[rule] if isinstance(rule, str) else rule.freeze()
    arguments = tuple(float(parameters.pop(name, default)) for name, default in frozen.keywords.items())
    parameters |= {name: table[parameters[name]] for name, table in COMPONENTS.items() if name in parameters}
    return Point(mode, frozen, arguments, **parameters)


def compute(engine, points, times, context=None, **wanted):
    """The sealed Curves of a point or a list of points, which the engine must cover."""
    points = [points] if isinstance(points, Point) else list(points)
    request = Request(tuple(map(float, times)), **wanted)
    assert [engine.refusal(p, request) for p in points] == [None] * len(points)
    return engine.compute(points, request, context or Context()).seal()

"""Run one engine directly, without the sweep."""

import dataclasses

from learndyn.config.functions import KINDS
from learndyn.engine.base import Context
from learndyn.engine.curves import Request
from learndyn.model.builtin_rules import BUILTIN_RULES
from learndyn.model.components import Component
from learndyn.model.parameters import COMPONENTS
from learndyn.model.point import Point


def point(mode, rule, **parameters):
    """A Point from names or decorated functions, with the functions' keywords among the rest."""

    def arguments(choice):
        return tuple(float(parameters.pop(name, default)) for name, default in choice.keywords.items())

    for name in COMPONENTS.keys() & parameters.keys():
        if isinstance(value := parameters[name], Component):
            continue
        component = COMPONENTS[name][value] if isinstance(value, str) else KINDS[name].as_choice(value.freeze())
        parameters[name] = dataclasses.replace(component, arguments=arguments(component))
    frozen = BUILTIN_RULES[rule] if isinstance(rule, str) else rule.freeze()
    return Point(mode, frozen, arguments(frozen), **parameters)


def compute(engine, points, times, context=None, **wanted):
    """The sealed Curves of a point or a list of points, which the engine must cover."""
    points = [points] if isinstance(points, Point) else list(points)
    request = Request(tuple(map(float, times)), **wanted)
    assert [engine.refusal(p, request) for p in points] == [None] * len(points)
    return engine.compute(points, request, context or Context()).seal()

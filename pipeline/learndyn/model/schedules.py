"""The values of `schedule`. `rates` has the formulas of the built-in ones."""

from learndyn.model.components import Component, Trait

CONSTANT = Component("constant")
INVERSE_TIME = Component("inverse_time")
NORMALIZING = Component("normalizing", frozenset({Trait.FROM_THEORY}))
OPTIMAL = Component("optimal", frozenset({Trait.FROM_THEORY}))

SCHEDULES = {schedule.name: schedule for schedule in (CONSTANT, INVERSE_TIME, NORMALIZING, OPTIMAL)}

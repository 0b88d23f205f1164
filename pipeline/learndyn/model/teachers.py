"""The values of `labels`."""

from learndyn.model.components import Component, Trait

SIGN = Component("sign", frozenset({Trait.HAS_TEACHER}))
LINEAR = Component("linear", frozenset({Trait.HAS_TEACHER}))
RANDOM = Component("random")
PARITY = Component("parity")

TEACHERS = {teacher.name: teacher for teacher in (SIGN, LINEAR, RANDOM, PARITY)}

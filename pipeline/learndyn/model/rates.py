"""Time-dependent learning rates (Mace & Coolen 1998, section 3). `eta` multiplies each of them."""

import math
from dataclasses import dataclass

import numpy as np
from numba.extending import register_jitable

from learndyn.model.components import Trait
from learndyn.model.point import Point


@register_jitable
def inverse_time(norm: float, time: float, offset: float) -> float:
    """Eq. 31, with an offset that keeps it finite at t = 0."""
    return 2 * math.sqrt(2 * math.pi) * norm / (time + offset)


@register_jitable
def normalizing(fx: float, ff: float) -> float:
    """The rate at which the force leaves |J| unchanged, from ⟨f J·ξ⟩ and ⟨f²⟩. Eq. 32 for any rule."""
    return -2 * fx / ff


@register_jitable
def optimal(norm: float, overlap: float, drive: float, ff: float) -> float:
    """The rate that lowers E fastest (eq. 48), from ω = R/|J|, drive = ⟨f (B − ωJ/|J|)·ξ⟩ and ⟨f²⟩."""
    return norm * drive / (overlap * ff)


@dataclass(frozen=True)
class ScheduleTable:
    """What a student is told in advance, since it may never look at B: functions of time from the theory.

    Interpolate linearly. The learning rate is eta · rate(t) · |J|^norm_power with the student's own |J|;
    `rate` is 1 unless the schedule is `normalizing` or `optimal`. `decay` is the λ(t) of eq. 36 under
    `constraint: decay`, else 0. `error` is E(t).
    """

    times: np.ndarray
    rate: np.ndarray
    decay: np.ndarray
    error: np.ndarray
    norm_power: float


def takes_decay_from_theory(point: Point) -> bool:
    """Whether a simulation of `constraint: decay` follows eq. 36. Otherwise each step finds its own λ."""
    is_held = point.constraint == "decay" and point.mode == "online" and point.complete_set
    return is_held and not (point.has_momentum or point.is_structured)


def needs_schedule_table(point: Point) -> bool:
    """Whether a simulation of the point needs the theory's ScheduleTable."""
    return Trait.FROM_THEORY in point.schedule.traits or "error" in point.rule.asks or takes_decay_from_theory(point)

"""Forces that are NaN, infinite or noisy far out, where rounding spoils a formula such as φ(u)/Φ(u).

A solver evaluates the force at fields that no example has. There it takes the force `continued` from nearer fields,
and then shows that those fields have no weight. `weighted` does both:

    f = weighted(force, x, label, chance)      # in place of force(x, label)
"""

import functools
import math
from contextlib import suppress

import numpy as np
from numpy.typing import ArrayLike

from learndyn.exceptions import RuleError
from learndyn.functions.compiled import CONTINUED, ERROR, NAN_X, NORM, RAISED, TIME
from learndyn.functions.jit import kernel
from learndyn.model.force import Force, force_at
from learndyn.model.labels import are_real
from learndyn.model.point import Point
from learndyn.model.rules import Rule

NEGLIGIBLE = 1e-9  # the chance of all the fields at which the force may be no number

_NEARER = 0.9  # noise lies within this factor of a fault
_SIZES = np.geomspace(1e-2, 1e3, 46_000)
_FIELDS = np.r_[-_SIZES[::-1], _SIZES]
_WINDOW = 21  # of those fields; one kink or jump disturbs nine


@kernel
def nearer_value(address: int, state: np.ndarray, x: float, label: float) -> float:
    """For a field at which the force has just been no number: its value nearer to 0, or else 0.

    A rule that raised is left to be reported, and so is a blow-up.
    """
    if not abs(x) < 1e15:
        return force_at(address, state, x, label)
    found = False
    while state[RAISED] != 1:
        state[NAN_X], state[CONTINUED] = math.nan, 1.0
        x *= _NEARER
        if abs(x) < 1e-3:
            return 0.0
        f = force_at(address, state, x, label)
        if found and math.isfinite(f):
            return f
        found = math.isfinite(f)
    return math.nan


@kernel(_nrt=False)  # counting references to `state` would cost more than a simple force
def continued_at(address: int, state: np.ndarray, x: float, label: float) -> float:
    """`continued` inside a kernel."""
    f = force_at(address, state, x, label)
    return f if math.isfinite(f) else nearer_value(address, state, x, label)


@kernel
def _apply(address: int, state: np.ndarray, x: np.ndarray, label: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    f, faulty = np.empty(x.size), np.zeros(x.size, np.bool_)
    for i in range(x.size):
        f[i] = force_at(address, state, x[i], label[i])
        if not math.isfinite(f[i]):
            f[i], faulty[i] = nearer_value(address, state, x[i], label[i]), True
    return f, faulty


def continued(force: Force, x: ArrayLike, label: ArrayLike, *asked: float) -> tuple[np.ndarray, np.ndarray]:
    """force(x, label, *asked) with a number in every place, and a mask of the places that had none."""
    x, label = np.broadcast_arrays(np.asarray(x, float), np.asarray(label, float))
    force.state[[NORM, TIME, ERROR]] = (*asked, math.nan, math.nan, math.nan)[:3]
    f, faulty = _apply(force.address, force.state, x.flatten(), label.flatten())
    force.check()
    return f.reshape(x.shape), faulty.reshape(x.shape)


def weighted(force: Force, x: ArrayLike, label: ArrayLike, chance: ArrayLike, *asked: float) -> np.ndarray:
    """force(x, label, *asked) at fields with the given chances. Only faults that have weight come through."""
    f, faulty = continued(force, x, label, *asked)
    if faulty.any():
        x, label, chance = (np.broadcast_to(a, f.shape)[faulty] for a in (x, label, chance))
        if chance.sum() > NEGLIGIBLE:
            heavy = np.argsort(-chance)[: np.count_nonzero(chance > NEGLIGIBLE / chance.size)]
            force(x[heavy], label[heavy], *asked)  # a NaN is reported where it weighs most
            f[faulty] = math.inf
    return f


@np.errstate(all="ignore")
def faults(force: Force, label: float, *asked: float) -> np.ndarray:
    """Ascending fields at which the force is no number, or is noise: its differences grow with their order."""
    f, faulty = continued(force, _FIELDS, label, *asked)
    fourth, eighth = np.abs(np.diff(f, 4)[2:-2]), np.abs(np.diff(f, 8))
    rough = np.pad(eighth > fourth + 1e-6 * np.abs(f[4:-4]) + 1e-9, 4)
    return _FIELDS[faulty | (np.convolve(rough, np.ones(_WINDOW), "same") > 0.6 * _WINDOW)]


def is_near(fields: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Which of x lie so near to one of the `faults` that the force's values there say nothing of its shape."""
    low, high = np.sort([x * _NEARER, x / _NEARER], axis=0)
    return np.greater(np.searchsorted(fields, high, "right"), np.searchsorted(fields, low))


def probe_labels(linear: bool) -> np.ndarray:
    """Labels at which to examine a force."""
    return np.linspace(-4, 4, 6) if linear else np.array([-1.0, 1.0])


@functools.lru_cache(256)
def _has_faults(rule: Rule, arguments: tuple[float, ...], linear: bool, noise: bool) -> bool:
    force = Force(Point("batch", rule, arguments))
    with suppress(RuleError):  # a rule that raises is not continued
        found = [faults(force, label, 1.0, 1.0, 0.25).size for label in probe_labels(linear)]
        return any(found) if noise else bool(force.state[CONTINUED] == 1)
    return False


def has_faults(point: Point, *, noise: bool = True) -> bool:
    """Whether the point's force is anywhere no number, or, if that is to count, `noise`."""
    return _has_faults(point.rule, point.rule_arguments, are_real(point), noise)

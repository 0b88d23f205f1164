"""What probing the user's functions tells about a sweep: notes, and the quantities by which it is best judged."""

import itertools
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from learndyn.engine.curves import Request
from learndyn.exceptions import RuleError
from learndyn.model import committee, labels
from learndyn.model.builtin_rules import BUILTIN_RULES
from learndyn.model.components import Component
from learndyn.model.force import Force, compiled_loss
from learndyn.model.point import Point
from learndyn.model.students import COMMITTEE, PERCEPTRON
from learndyn.model.units import Activation

_FIELDS = np.sinh(np.linspace(-2.013, 2.071, 41))[:, None]  # off the round numbers, at which kinks like to lie
_ASKED = 1.0, 1.0, 0.25  # norm, time and error
_STEP = 1e-6
_CLEAR_ASYMMETRY = 3.0  # in units of 1/√N. At 1.7 escape times agree with the theory's, and at 0.17 they do not


def _labels(point: Point) -> np.ndarray:
    if not labels.are_real(point):
        return np.array([-1.0, 1.0])
    S = np.linspace(-2.13, 2.21, 7)
    S = S if point.network == COMMITTEE else labels.unflipped(point, S, 0.37, 0.59)
    return np.r_[S, -S] if point.label_noise else S


def _slope_note(point: Point) -> str | None:
    x, S = np.broadcast_arrays(_FIELDS, _labels(point))
    loss, force = compiled_loss(point), Force(point)
    force.state[: len(_ASKED)] = _ASKED
    f, slope = force.unchecked(x, S), (loss.unchecked(x - _STEP, S) - loss.unchecked(x + _STEP, S)) / (2 * _STEP)
    differs = abs(slope - f) > 1e-4 * (abs(slope) + abs(f)) + 1e-7
    if not differs.any():
        return None
    at = np.flatnonzero(differs)[np.argmin(abs(x[differs]))]
    return (
        f"the force of {point.rule.name} is not minus the slope of its loss: at x = {x.flat[at]:.3g}, label = "
        f"{S.flat[at]:.3g} they are {f.flat[at]:.4g} and {slope.flat[at]:.4g}. So learning need not lower train_loss"
    )


def _can_specialize(point: Point) -> bool:
    """Whether the units have a choice: of several teacher's units, or between B and −B."""
    if point.network != COMMITTEE or not point.has_teacher:
        return False
    with suppress(RuleError):
        return point.units[1] > 1 or np.allclose(
            *committee.unflipped(committee.without_noise(point), np.array([_FIELDS, -_FIELDS]))
        )
    return False


def plateau_notes(typical: Sequence[Point]) -> Iterator[str]:
    """For simulated points that have a theory beside them."""
    typical = [point for point in typical if point.network == COMMITTEE]
    if any(point.start == "random" for point in typical):
        yield "the theory has no random start. To compare with it, use 'start: exact' and an init_overlap such as 0.1"
        return
    leads = [
        abs(p.start_overlaps[0]) / p.init_norm * math.sqrt(p.N) for p in typical if _can_specialize(p) and p.init_norm
    ]
    if leads and 0 < min(leads) < _CLEAR_ASYMMETRY:  # at 0 the theory's own note says more
        yield (
            f"init_overlap is as small as {min(leads):.2g}/sqrt(N), so chance ends a simulation's plateau before the "
            f"theory's. To compare them, raise N or init_overlap until that factor is {_CLEAR_ASYMMETRY:g} or more"
        )


def _check_continuity(activation: Component) -> None:
    """A jump would be a slope of 1/step at a few examples. Halving follows the steepest parts down to it."""
    g, edges = Activation.of(activation), np.linspace(-8.013, 8.031, 2001)
    low, high = edges[:-1], edges[1:]
    for _ in range(36):
        middle = (low + high) / 2
        left, centre, right = g([low, middle, high])
        low, high = np.where(abs(centre - left) > abs(right - centre), [low, middle], [middle, high])
    jumps = abs(right - left) / (1 + abs(centre))
    if jumps.max() > 1e-4:
        assert activation.function
        raise RuleError(
            f"{activation.function.origin} jumps at x = {round(middle[jumps.argmax()], 6) + 0:g}, where it has no "
            "slope. Smooth the step, as math.tanh(x / width) does. A teacher with steps is a @teacher(fields=...)."
        )


def _doubts(point: Point, is_solved: bool) -> Iterator[str]:
    if labels.gives_zero_or_one(point.labels):
        yield f"{point.labels} gives 0 or 1, but the errors and the built-in rules expect ±1. Return 2 * label - 1"
    share = point.data.positive_share if point.data else None
    if share is not None and abs(share - 0.5) > 0.1 and not (point.bias_rate or point.init_bias):
        yield (
            f"one class has {max(share, 1 - share):.0%} of the rows of {point.data}, and the inputs are centred, so "
            "a student without a bias does badly. Set bias_rate: 1"
        )
    is_unaligned = is_solved and point.has_teacher and not point.start_overlaps[0]
    if is_unaligned and _can_specialize(point):
        yield (
            "at init_overlap 0 the units have no preferred direction, so the theory never leaves the plateau, which a "
            "simulation leaves by chance. To compare them, start from an init_overlap such as 0.1"
        )
    elif is_unaligned and point.network == PERCEPTRON and _ignores_sign(point):
        yield (
            "this student cannot tell J from -J, so the theory stays at an overlap of 0, which a simulation leaves "
            "by chance. Set init_overlap well above 1/sqrt(N) to compare them"
        )
    for one, other in itertools.combinations(point.parts, 2):
        for name in sorted(one.keywords.keys() & other.keywords.keys()):
            if one.keywords[name] != other.keywords[name]:
                yield f"{one.name} and {other.name} have different defaults for {name}. Setting it sets both"


def model_notes(typical: Sequence[Point], request: Request, is_solved: bool) -> Iterator[str]:
    """`typical` has a point of each kind in the grid."""
    for activation in {
        one for point in typical for one in (point.activation, point.teacher_activation) if one.function
    }:
        _check_continuity(activation)
    for point in typical:
        yield from _doubts(point, is_solved)
    for rule in dict.fromkeys(point.rule for point in typical):
        if rule.loss and rule != BUILTIN_RULES.get(rule.name):
            yield from [*filter(None, (_slope_note(point) for point in typical if point.rule == rule))][:1]
        elif not rule.has_loss and "train_loss" in request.outputs:
            yield f"{rule.name} has no loss, so its train_loss is NaN. @rule(loss=...) gives a rule one"
    if len({request.wants_train_loss(point) for point in typical if point.rule.has_loss}) == 2:
        yield "only some points get train_loss unasked. 'outputs: [train_loss]' gives it to all"


def _ignores_sign(point: Point) -> bool:
    """Whether J and −J learn alike: the labels are even in the teacher's field, or the force is odd in x."""
    with suppress(RuleError):
        if labels.is_even(point.labels) and not point.teacher_bias:
            return True
        if point.rule != BUILTIN_RULES.get(point.rule.name):
            right, left = Force(point)([_FIELDS, -_FIELDS], _labels(point), *_ASKED)
            return bool(right.any()) and np.allclose(right, -left, 1e-9, 1e-12)
    return False


def judging_notes(typical: Sequence[Point]) -> Iterator[str]:
    """A regression that the first release could run keeps that release's pictures, which may surprise."""
    if typical and all(point.rule.has_loss and labels.are_real(point) and not point.is_extended for point in typical):
        yield "without teacher_noise, the picture and best_time go by gen_error. For the loss, plot with '--var loss'"


def judging_attributes(typical: Sequence[Point]) -> dict[str, str]:
    """`overview` lists what the learning curves show, and `best_by` names what `best_time` goes by.

    Each is left out where it would say what holds for the stores of the first release.
    """
    is_new = any(point.is_extended for point in typical)
    regressions = [is_new and point.rule.has_loss and labels.are_real(point) for point in typical]
    shown: list[str] = []
    for point, is_regression in zip(typical, regressions, strict=True):
        if point.network == COMMITTEE and point.has_teacher:
            by_loss = point.rule.has_loss or labels.are_real(point)
            fresh, on_set = ("loss", "train_loss") if by_loss else ("gen_error", "train_error")
            shown += [fresh, *[on_set] * (not point.complete_set), "specialization"]
        elif point.network != PERCEPTRON or not point.has_teacher:
            shown += ["loss" if point.network != PERCEPTRON else "train_error"]
        else:
            shown += ["abs_overlap"] * _ignores_sign(point) + ["loss"] * is_regression or ["gen_error"]
    found = {"best_by": "loss"} if all(regressions) else {}
    if any(regressions) or not {"abs_overlap", "specialization"}.isdisjoint(shown):
        found["overview"] = ",".join(dict.fromkeys(shown))
    return found

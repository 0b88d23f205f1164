"""One setting of every parameter: what an engine computes."""

import math
from typing import NamedTuple

from learndyn.model.activations import ERF, SAME
from learndyn.model.components import Component, Trait
from learndyn.model.rules import Rule
from learndyn.model.schedules import CONSTANT
from learndyn.model.students import COMMITTEE, PERCEPTRON
from learndyn.model.teachers import SIGN, fields_of


class Point(NamedTuple):
    """The parameters of one learning curve. `model.parameters` describes each.

    The defaults are part of the cache's format, since a key holds only what differs from them.
    """

    mode: str
    rule: Rule
    rule_arguments: tuple[float, ...] = ()  # the values of `rule.keywords`, `margin` among them
    eta: float = 1.0
    alpha: float = math.inf
    weight_decay: float = 0.0
    temperature: float = 0.0
    reduction: str | None = None
    N: int = 1000
    batch_size: int | None = None
    batch_ratio: float = math.inf
    inputs: str = "gaussian"
    solver: str = "auto"
    init_norm: float = 1.0
    init_error: float = 0.5
    start: str = "exact"
    labels: Component = SIGN
    label_noise: float = 0.0
    teacher_noise: float = 0.0
    teacher_bias: float = 0.0
    bias_rate: float = 0.0
    init_bias: float = 0.0
    schedule: Component = CONSTANT
    schedule_offset: float = 1.0
    constraint: str = "none"
    step: float = 0.0
    batch_fraction: float = 1.0
    input_noise: float = 0.0
    averaging_time: float = 0.0
    network: Component = PERCEPTRON
    hidden: int = 10
    teacher_hidden: int = 1
    activation: Component = ERF
    teacher_activation: Component = SAME
    init_head: float = 1.0
    teacher_head: float = 1.0
    head_rate: float = 0.0
    tolerance: float = 1e-3
    flow_tolerance: float = 1e-4
    precision: str = "float64"
    seed: int = 0
    noise_seed: int = 0

    @property
    def complete_set(self) -> bool:
        """Whether every example is fresh (α = inf)."""
        return self.alpha == math.inf

    @property
    def kappa(self) -> float:
        """The factor κ on the batch force: α for `reduction: sum`, else 1."""
        return self.alpha if self.reduction == "sum" else 1.0

    @property
    def has_teacher(self) -> bool:
        """Whether the labels come from the teacher vector B."""
        return Trait.HAS_TEACHER in self.labels.traits

    @property
    def is_extended(self) -> bool:
        """Whether the first release could not write this model, so that no cached row of it lacks a variable."""
        own_functions = self.labels.function or self.schedule.function or self.rule.loss
        return bool(self.teacher_noise or own_functions or self.network == COMMITTEE)

    @property
    def units(self) -> tuple[int, int]:
        """K and M of a committee machine. A user's teacher has as many fields as it takes."""
        return self.hidden, fields_of(self.labels) or self.teacher_hidden

    @property
    def parts(self) -> tuple[Rule | Component, ...]:
        """The choices that may be a user's function, and so have keywords."""
        return self.rule, self.labels, self.schedule, self.activation, self.teacher_activation

    @property
    def start_overlaps(self) -> tuple[float, float]:
        """(R, P) at t = 0: the parts of J along B and across it. Exact at E = 0, 1/2 and 1."""
        E = self.init_error
        cosine, sine = math.sin(math.pi * (0.5 - E)), math.sin(math.pi * min(E, 1 - E))
        return self.init_norm * cosine, self.init_norm * sine

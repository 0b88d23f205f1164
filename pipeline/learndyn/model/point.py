"""One setting of every parameter: what an engine computes."""

import math
from typing import Any, NamedTuple

from learndyn.model.activations import ERF, SAME
from learndyn.model.components import Component, Tabulated, Trait
from learndyn.model.rules import Rule
from learndyn.model.schedules import CONSTANT
from learndyn.model.spectra import FLAT
from learndyn.model.students import COMMITTEE, PERCEPTRON
from learndyn.model.teachers import CLUSTERS, SIGN, fields_of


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
    momentum: float = 0.0
    momentum_time: float = 0.0
    momentum_kind: str = "heavy_ball"
    spectrum: Component = FLAT
    modes: int | None = None
    spectrum_exponent: float | None = None
    teacher_exponent: float | None = None
    separation: float = 1.0
    class_fraction: float = 0.5
    data: Tabulated | None = None  # which has taken in `label_column`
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
        is_beyond = self.has_momentum or self.is_structured or self.network == COMMITTEE
        return bool(self.teacher_noise or own_functions or is_beyond)

    @property
    def has_spectrum(self) -> bool:
        """Whether the inputs' variances may differ."""
        return self.data is not None or (self.spectrum is not FLAT and self.spectrum != FLAT)  # `is` is quick

    @property
    def is_mixture(self) -> bool:
        """Whether the label is no function of a Gaussian field, as for clusters and data."""
        return Trait.MIXTURE in self.labels.traits

    @property
    def is_structured(self) -> bool:
        """Whether the inputs are anything but white noise."""
        return self.has_spectrum or self.is_mixture

    @property
    def input_settings(self) -> dict[str, Any]:
        """The parameters that decide the spectrum."""
        names = "spectrum", "modes", "spectrum_exponent", "teacher_exponent", "data"
        return {name: getattr(self, name) for name in names}

    @property
    def mode_count(self) -> int:
        """L, of which a simulation's N is a multiple. It is 1 for data, whose N is their own."""
        if isinstance(self.spectrum, Tabulated):
            return self.spectrum.shape[0]
        return 1 if self.spectrum == FLAT else self.modes or 1

    @property
    def teacher_length(self) -> float:
        """The R that is reported, over the overlap with the unit vector B̂. For clusters it is J·μ."""
        return self.separation if self.labels == CLUSTERS else 1.0

    @property
    def has_momentum(self) -> bool:
        return bool(self.momentum or self.momentum_time)

    @property
    def memory_time(self) -> float:
        """τ, from either spelling."""
        return self.momentum_time or self.momentum * self.step / (1 - self.momentum)

    def beta(self, step: float) -> float:
        """β for steps that take this time: V ← βV + (1 − β)Δ and J ← J + V, where Δ is the step without momentum."""
        return self.memory_time / (self.memory_time + step) if self.has_momentum else 0.0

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

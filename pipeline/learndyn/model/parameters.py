"""The table of parameters, from which checks, the schema, the reference and axis labels are all made."""

import dataclasses
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal

from learndyn.model.activations import ACTIVATIONS, TEACHER_ACTIVATIONS
from learndyn.model.components import Component, Tabulated, Trait
from learndyn.model.data import size_of
from learndyn.model.point import Point
from learndyn.model.schedules import INVERSE_TIME, SCHEDULES
from learndyn.model.spectra import MOST_MODES, POWER_LAW, SPECTRA
from learndyn.model.students import COMMITTEE, MOST_UNITS, PERCEPTRON, STUDENTS
from learndyn.model.teachers import CLUSTERS, TEACHERS, fields_of

Side = Literal["both", "simulation", "theory"]
NO_DATA, LAST_COLUMN = "none", "last"
_OUTSIDE_POINT = {"margin": 0.0, "data": NO_DATA, "label_column": LAST_COLUMN}  # the defaults as a config has them


@dataclass(frozen=True)
class Scope:
    """The points on which a parameter has an effect."""

    text: str
    holds: Callable[[Point], bool]


@dataclass(frozen=True)
class Parameter:
    """One parameter of the grid. `kind` is str for a choice; bounds are inclusive unless `above` or `below`."""

    name: str
    meaning: str
    kind: type = float
    symbol: str = ""  # LaTeX, without dollars
    aliases: tuple[str, ...] = ()
    choices: tuple[str, ...] = ()
    low: float = -math.inf
    high: float = math.inf
    above: bool = False
    below: bool = False
    infinite: bool = False
    side: Side = "both"
    scope: Scope | None = None
    is_keyword: bool = False  # of a user's function, which has the default
    sets: tuple[str, Callable[[float], float]] | None = None  # for a second spelling: the first, and the conversion
    twin: str = ""  # the other of two spellings that a Point keeps apart, as their ratio depends on `step`

    @property
    def replaces(self) -> str:
        """The spelling whose default does not hold once this one is given, if any."""
        return self.sets[0] if self.sets else self.twin

    def is_spelling_of(self, name: str) -> bool:
        return self.replaces == name

    @property
    def default(self) -> Any:
        """None if there is no default."""
        if self.is_keyword:
            return None
        value = _OUTSIDE_POINT.get(self.name, Point._field_defaults.get(self.name))
        return value.name if isinstance(value, Component) else value


_BATCH = Scope("batch learning", lambda p: p.mode == "batch")
_BATCH_ON_SET = Scope("batch learning at finite alpha", lambda p: p.mode == "batch" and not p.complete_set)
_FRESH_BATCH = Scope("batch learning at alpha = inf", lambda p: p.mode == "batch" and p.complete_set)
_FRESH_STEPS = Scope(f"{_FRESH_BATCH.text} with step > 0", lambda p: _FRESH_BATCH.holds(p) and p.step > 0)
_FLOW = Scope(f"{_BATCH_ON_SET.text} with step = 0", lambda p: _BATCH_ON_SET.holds(p) and p.step == 0)
_FREE_LENGTH = Scope("learning without a constraint", lambda p: p.constraint == "none")
_NONZERO_START = Scope("a start with init_norm > 0", lambda p: p.init_norm > 0)
_TEACHER = Scope("labels that come from a teacher", lambda p: p.has_teacher and not p.is_mixture)
_MOMENTUM = Scope("learning with momentum", lambda p: p.has_momentum)
_POWER_LAW = Scope("spectrum: power_law", lambda p: p.spectrum == POWER_LAW)
_CLUSTERS = Scope("labels: clusters", lambda p: p.labels == CLUSTERS)
_DATA = Scope("points with data", lambda p: p.data is not None)
_NO_DATA = Scope("points without data", lambda p: p.data is None)
_INVERSE_TIME = Scope("schedule: inverse_time", lambda p: p.schedule == INVERSE_TIME)
_TWO_LAYERS = Scope("network: two_layer and committee", lambda p: p.network != PERCEPTRON)
_COMMITTEE = Scope("network: committee", lambda p: p.network == COMMITTEE)
_COMMITTEE_TEACHER = Scope("network: committee with a teacher", lambda p: p.network == COMMITTEE and _TEACHER.holds(p))
_TEACHER_NETWORK = Scope(
    "network: committee with labels: linear or sign",
    lambda p: _COMMITTEE_TEACHER.holds(p) and not p.labels.function,
)

_LARGEST_SEED = 2**32 - 1

# fmt: off
_TABLE = (
    Parameter("mode", "one example per step, or the whole set", str, choices=("online", "batch")),
    Parameter("rule", "learning rule: a built-in one or your own", str),
    Parameter("eta", "learning rate", symbol=r"\eta", aliases=("η",), low=0),
    Parameter("alpha", "examples per weight", symbol=r"\alpha", aliases=("α",),
              low=0, above=True, infinite=True),
    Parameter("weight_decay", "weight decay", symbol=r"\lambda", aliases=("lambda", "λ"),
              low=0, scope=_FREE_LENGTH),
    Parameter("temperature", "temperature", symbol="T", aliases=("T",), low=0),
    Parameter("reduction", "whether the batch force is the mean over the set, or alpha times that", str,
              choices=("mean", "sum"), scope=_BATCH_ON_SET),
    Parameter("seed", "seed of the teacher, the data and the start", int, aliases=("seeds",),
              low=0, high=_LARGEST_SEED, side="simulation"),
    Parameter("noise_seed", "seed of the noise and the order of examples", int,
              low=0, high=_LARGEST_SEED, side="simulation"),
    Parameter("N", "number of weights", int, symbol="N", low=3, high=10**9, side="simulation", scope=_NO_DATA),
    Parameter("batch_size", "fresh examples per batch step (10 N if not given)", int, symbol="M",
              low=1, high=10**10, side="simulation", scope=_FRESH_BATCH),
    Parameter("batch_ratio", "fresh examples per batch step and weight: batch_size/N in the theory",
              symbol="M/N", low=0, above=True, infinite=True, side="theory", scope=_FRESH_STEPS),
    Parameter("inputs", "distribution of the inputs' components", str, choices=("gaussian", "binary"),
              side="simulation", scope=_NO_DATA),
    Parameter("solver", "theory to solve", str, side="theory"),
    Parameter("init_norm", "length of the weights at t = 0", symbol="J_0", low=0, high=1e12),
    Parameter("init_error", "angle between student and teacher at t = 0, over pi", symbol="E_0",
              low=0, high=1, scope=_NONZERO_START),
    Parameter("init_overlap", "cosine of that angle, in place of init_error", symbol="m_0",
              low=-1, high=1, scope=_NONZERO_START, sets=("init_error", lambda m: math.acos(m) / math.pi)),
    Parameter("start", "whether the start has exactly that angle, or a random direction", str,
              choices=("exact", "random"), side="simulation", scope=_NONZERO_START),
    Parameter("labels", "how examples are labelled: a built-in teacher or your own", str, choices=(*TEACHERS,),
              scope=_NO_DATA),
    Parameter("label_noise", "chance that a training label is flipped", symbol=r"\epsilon", low=0, high=1),
    Parameter("teacher_noise", "width of Gaussian noise on the teacher's output, before any sign", symbol=r"\sigma",
              aliases=("output_noise", "σ"), low=0, scope=_TEACHER),
    Parameter("teacher_bias", "teacher's bias", symbol=r"\phi", aliases=("φ",), scope=_TEACHER),
    Parameter("bias_rate", "learning rate of the student's bias, relative to eta", low=0),
    Parameter("init_bias", "student's bias at t = 0", symbol=r"\theta_0"),
    Parameter("margin", "margin of the perceptron and AdaTron rules"),
    Parameter("schedule", "factor on eta that depends on time: a built-in one or your own", str,
              choices=(*SCHEDULES,)),
    Parameter("schedule_offset", "offset of the inverse_time schedule", symbol="t_0",
              low=0, above=True, scope=_INVERSE_TIME),
    Parameter("constraint", "how the weights are held at length init_norm", str,
              choices=("none", "decay", "normalize")),
    Parameter("step", "step of gradient descent (0 is the gradient flow)", symbol=r"\Delta t",
              low=0, scope=_BATCH),
    Parameter("batch_fraction", "chance that an example joins a step", symbol="b",
              low=0, high=1, above=True, scope=_BATCH_ON_SET),
    Parameter("input_noise", "input noise of the test error", symbol=r"\Delta", aliases=("Δ",), low=0),
    Parameter("averaging_time", "window over which the weights are averaged", symbol=r"\tau",
              aliases=("τ",), low=0),
    Parameter("network", "student's architecture", str, choices=(*STUDENTS,)),
    Parameter("hidden", "number of hidden units", int, symbol="K", low=1, high=10**5, scope=_TWO_LAYERS),
    Parameter("teacher_hidden", "number of the teacher's hidden units", int, symbol="M",
              low=1, high=MOST_UNITS, scope=_COMMITTEE_TEACHER),
    Parameter("activation", "function of the hidden units: a built-in one or your own", str,
              choices=(*ACTIVATIONS,), scope=_COMMITTEE),
    Parameter("teacher_activation", "function of the teacher's hidden units; same is the student's", str,
              choices=(*TEACHER_ACTIVATIONS,), scope=_TEACHER_NETWORK),
    Parameter("init_head", "every weight of the second layer at t = 0", symbol="a_0", scope=_COMMITTEE),
    Parameter("teacher_head", "every weight of the teacher's second layer", symbol="b", scope=_TEACHER_NETWORK),
    Parameter("head_rate", "learning rate of the second layer, relative to eta", low=0, scope=_COMMITTEE),
    Parameter("momentum", "share of the last batch step that the next one keeps", symbol=r"\beta", aliases=("β",),
              low=0, high=1, below=True, twin="momentum_time"),
    Parameter("momentum_time", "time for which momentum remembers, in place of momentum", symbol=r"\tau_\mathrm{m}",
              low=0, high=1e12, twin="momentum"),
    Parameter("momentum_kind", "whether the force is taken at the weights, or ahead of them", str,
              choices=("heavy_ball", "nesterov"), scope=_MOMENTUM),
    Parameter("spectrum", "variances of the inputs: built in, or a table of your own", str, choices=(*SPECTRA,),
              scope=_NO_DATA),
    Parameter("modes", "number of modes of a power law", int, symbol="L", low=1, high=MOST_MODES, scope=_POWER_LAW),
    Parameter("spectrum_exponent", "power with which the modes' variances fall", symbol="a",
              low=0, high=12, scope=_POWER_LAW),
    Parameter("teacher_exponent", "power with which the teacher's share in the modes falls", symbol="b",
              low=-12, high=12, scope=_POWER_LAW),
    Parameter("separation", "distance of each cluster from the origin, in units of its width", symbol="d",
              low=0, high=1e6, scope=_CLUSTERS),
    Parameter("class_fraction", "share of the cluster with the label +1", symbol="p_+", low=0, high=1, scope=_CLUSTERS),
    Parameter("data", "CSV, Parquet or npz file of examples to train and test on", str),
    Parameter("label_column", "name of the data's column with the label, or its number from 1", str, scope=_DATA),
    Parameter("tolerance", "uncertainty that a sampling solver aims for, in gen_error or a regression's loss",
              low=1e-6, high=0.1, side="theory"),
    Parameter("flow_tolerance", "error in gen_error allowed in integrating a simulated gradient flow",
              low=1e-10, high=0.1, side="simulation", scope=_FLOW),
    Parameter("precision", "floating-point type allowed in a simulation's matrix products", str,
              choices=("float64", "float32"), side="simulation", scope=_BATCH_ON_SET),
)
# fmt: on

PARAMETERS = {parameter.name: parameter for parameter in _TABLE}
ALIASES = {alias: parameter.name for parameter in _TABLE for alias in parameter.aliases}
SEEDS = ("seed", "noise_seed")
COMPONENTS = {  # the built-in values, by name
    "labels": TEACHERS,
    "schedule": SCHEDULES,
    "network": STUDENTS,
    "spectrum": SPECTRA,
    "activation": ACTIVATIONS,
    "teacher_activation": TEACHER_ACTIVATIONS,
}
SET_BY_DATA = tuple(name for name, parameter in PARAMETERS.items() if parameter.scope is _NO_DATA)
OF_POWER_LAW = tuple(name for name, parameter in PARAMETERS.items() if parameter.scope is _POWER_LAW)

# These allow an error and demand nothing, so an engine that is exact anyway need not read them.
ALLOWANCES = frozenset({"tolerance", "flow_tolerance", "precision"})


def with_keywords(keywords: Iterable[str]) -> dict[str, Parameter]:
    """PARAMETERS, and the keywords of functions. A keyword keeps its name, whatever parameter takes it later."""
    own = {n: Parameter(n, f"keyword {n}", infinite=True, is_keyword=True) for n in keywords if n != "margin"}
    return PARAMETERS | {n: dataclasses.replace(p, twin="") for n, p in PARAMETERS.items() if p.twin in own} | own


def beyond_rows(data: Tabulated, alpha: float) -> str | None:
    """Why the data cannot give αN rows to train on and one to test on."""
    rows, N = size_of(data)
    if alpha * N < rows and 1 <= round(alpha * N) < rows:
        return None
    mend = f"Set alpha between {math.ceil(1e4 / N) / 1e4:g} and {10**4 * (rows - 1) // N / 1e4:.10g}."
    if alpha == math.inf:
        return f"is inf, the default, which needs fresh examples without end, and {data} has {rows:,} rows. {mend}"
    if alpha * N < 1:
        return f"{alpha:g} takes no row of {data} to train on, as N is {N:,}. {mend}"
    return (
        f"{alpha:g} takes {alpha * N:,.0f} rows to train on, as N is {N:,}. {data} has {rows:,}, and one must be left "
        f"to test on. {mend}"
    )


def contradiction(point: Point, is_simulated: bool = False) -> tuple[str, str] | None:
    """The parameter to blame and the message, if the point defines no model."""
    if point.momentum and not (point.mode == "batch" and point.step):
        return "momentum", (
            "is a factor for each batch step, so it needs 'mode: batch' and a 'step' above 0. "
            "For a flow or on-line learning, set 'momentum_time' instead."
        )
    if point.spectrum == POWER_LAW:
        for name, example in (("modes", 100), ("spectrum_exponent", 1), ("teacher_exponent", 1.5)):
            if getattr(point, name) is None:
                return name, f"is missing, and a power law needs it. Add it, as in '{name}: {example}'."
    if is_simulated and point.N % (L := point.mode_count):
        N, least = f"{point.N}{', the default,' * (PARAMETERS['N'].default == point.N)}", math.ceil(3 / L)
        mend = f"Set 'N: {L * max(round(point.N / L), least)}', for one, or 'compute: theory'."
        return "N", f"must be a multiple of the spectrum's {L} modes, and {N} is not. {mend}"
    if point.data and (reason := beyond_rows(point.data, point.alpha)):
        return "alpha", reason
    if point.mode == "batch":
        if point.complete_set and point.reduction == "sum":
            return "reduction", "'sum' makes the force infinite at alpha = inf. Use 'mean', or finite alpha."
        if not point.complete_set and point.reduction is None:
            return "reduction", (
                "batch learning at finite alpha must state it, as the two conventions differ by a factor "
                "alpha. Add 'reduction: mean' (Mace & Coolen) or 'reduction: sum' (Wong, Li & Tong)."
            )
        if point.batch_fraction < 1 and point.step == 0:
            return "batch_fraction", "mini-batches need discrete steps. Set 'step' above 0."
    if point.network == COMMITTEE:
        if point.hidden > MOST_UNITS:
            return "hidden", f"a committee machine has at most {MOST_UNITS} hidden units. Lower it."
        if (fields := fields_of(point.labels)) not in (0, point.teacher_hidden):
            return "teacher_hidden", (
                f"must be {fields} for {point.labels}, the number of its fields. "
                "Remove it, or change the teacher with @teacher(fields=...)."
            )
    elif Trait.MULTI_INDEX in point.labels.traits:
        return "labels", f"{point.labels} takes several fields, and so needs 'network: committee'. Add that."
    if point.start == "random" and point.init_error != 0.5:
        return "start", "a random start has no set angle to the teacher. Remove init_error or init_overlap."
    if point.init_norm == 0 and point.constraint != "none":
        return "init_norm", "a constraint holds the weights at length init_norm. Set it above 0."
    return None

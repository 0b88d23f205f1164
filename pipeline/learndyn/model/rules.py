"""A learning rule: the force f(x, S), written once for every simulator and solver."""

from __future__ import annotations

import functools
import hashlib
import inspect
import math
import numbers
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, overload

from learndyn.exceptions import RuleError
from learndyn.functions.capture import Captured, capture, listing, scalar_function, unwrapped

ASKABLE = ("norm", "time", "error")
RULE_OUTPUTS = ("sign", "linear", "tanh")

# The names that the first release refused as keywords. Never add to them: a later name stays a rule's if it has it.
_OBSERVABLES = "Q R bias gen_error train_error test_error loss"
_VARIABLES = f"""{_OBSERVABLES} time_reached Q_spread R_spread gen_error_spread rate_min rate_max rate_decay rate_bias
    correlation response field_density lambda_opt lambda_ot lambda_ot_lower_bound dip_threshold error_opt
    early_stopping_gain early_stopping_time""".split()
_VARIABLES += [
    f"{name}_uncertainty" for name in f"{_OBSERVABLES} correlation response field_density lambda_opt".split()
]
_OTHERS = """mode rule eta alpha weight_decay temperature reduction seed noise_seed N batch_size batch_ratio inputs
    solver init_norm init_error labels label_noise teacher_bias bias_rate init_bias margin schedule schedule_offset
    constraint step batch_fraction input_noise averaging_time network hidden tolerance flow_tolerance precision
    η α lambda λ T seeds φ Δ τ time waiting_time x y case error status reason solver_used approximate method
    n_seeds best_time best_error outputs"""
_TAKEN = {*_OTHERS.split(), *(name + suffix for name in _VARIABLES for suffix in ("", "_mean", "_sem", "_z"))}

# How strongly a word in an argument's name suggests the student's field, or if negative the label.
_LEANINGS = {
    3: "student pred predicted prediction hat yhat ypred logit logits score estimate",
    2: "x field",
    1: "h activation preactivation output",
    -1: "y s t sigma σ",
    -2: "label labels",
    -3: "teacher true truth ytrue target targets desired actual",
}


@dataclass(frozen=True)
class Rule:
    """A frozen rule, as engines get it. Two are equal if their code, helpers and constants are."""

    name: str
    digest: str
    output: str = field(compare=False)
    arguments: tuple[str, ...] = field(compare=False, repr=False)  # those after x and label
    keywords: dict[str, float] = field(compare=False, repr=False)
    code: Captured = field(compare=False, repr=False)

    @functools.cached_property
    def asks(self) -> frozenset[str]:
        """Which of `norm`, `time` and `error` the force depends on."""
        return frozenset(self.arguments) & frozenset(ASKABLE)

    @property
    def origin(self) -> str:
        """The rule's name, file and line, for messages."""
        return _origin(self.name, self.code.file, self.code.line + _decorator_lines(self.code.text))

    @property
    def source(self) -> str:
        """The rule with its helpers and constants."""
        return listing(self.code)


def _origin(name: str, file: str, line: int) -> str:
    return f"rule '{name}' ({Path(file).name}, line {line})"


def _decorator_lines(text: str) -> int:
    return next((i for i, line in enumerate(text.split("\n")) if line.lstrip().startswith("def ")), 0)


def _leaning(name: str) -> int:
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower())
    return max((lean for lean, known in _LEANINGS.items() if set(words) & set(known.split())), key=abs, default=0)


def _keywords(arguments: list[inspect.Parameter]) -> dict[str, float]:
    if any(a.kind == a.VAR_POSITIONAL for a in arguments[:2]):
        raise RuleError("its arguments have no names. If it is a decorator's wrapper, put @functools.wraps above that.")
    if len(arguments) < 2 or any(a.name in ASKABLE for a in arguments[:2]):
        raise RuleError("its first two arguments must be the field and the label: write (x, label, ...).")
    first, second = (argument.name for argument in arguments[:2])
    if first == "label" or _leaning(second) - _leaning(first) >= 2:
        raise RuleError(
            f"its first two arguments must be the student's field and the label, and ({first}, {second}) looks like "
            f"the other order. Write ({second}, {first}), or if the order is right, name them (x, label)."
        )
    keywords = {}
    for argument in arguments[2:]:
        name, default = argument.name, argument.default
        if name in ASKABLE:
            continue
        if name == "margin" and default != 0:
            raise RuleError("'margin' is already a parameter, with default 0. Write margin=0.0, or rename it.")
        if name in _TAKEN and name != "margin":
            raise RuleError(f"its keyword '{name}' collides with a name that learndyn uses. Rename it.")
        if not isinstance(default, numbers.Real) or math.isnan(default):
            raise RuleError(
                f"its argument '{name}' needs a number as default, as in {name}=1.0. "
                f"Only {', '.join(ASKABLE)} are supplied by learndyn."
            )
        keywords[name] = float(default)
    return keywords


class RuleFunction:
    """What `@rule` returns: still the plain function, and frozen into a Rule at each use.

    Freezing late lets helpers be defined below the rule, and notices a constant changed in a notebook.
    """

    def __init__(self, function: Callable[..., float], output: str) -> None:
        plain = unwrapped(scalar_function(function) or function)
        if not inspect.isfunction(plain):
            raise RuleError(f"A rule must be a plain function f(x, label), not {function!r}.")
        functools.update_wrapper(self, plain)
        self.py_func: Any = plain
        self.name: str = self.py_func.__name__.strip("<>")
        self.output = output
        self._arguments = list(inspect.signature(self.py_func).parameters.values())
        try:
            if output not in RULE_OUTPUTS:
                raise RuleError(f"output={output!r} is unknown. Use one of: {', '.join(RULE_OUTPUTS)}.")
            self._keywords = _keywords(self._arguments)
        except RuleError as error:
            raise self._located(error) from None

    def __call__(self, *args: float, **kwargs: float) -> float:
        return self.py_func(*args, **kwargs)

    def _located(self, error: RuleError) -> RuleError:
        code = self.py_func.__code__
        return RuleError(f"{_origin(self.name, code.co_filename, code.co_firstlineno)}: {error}")

    def freeze(self) -> Rule:
        """The rule as it stands now."""
        try:
            code = capture(self.py_func)
        except RuleError as error:
            raise self._located(error) from None
        digest = hashlib.sha256(f"{self.output}\n{listing(code, bare=True)}".encode()).hexdigest()[:24]
        arguments = tuple(argument.name for argument in self._arguments[2:])
        return Rule(self.name, digest, self.output, arguments, self._keywords, code)


@overload
def rule(function: Callable[..., float], /) -> RuleFunction: ...
@overload
def rule(*, output: str) -> Callable[[Callable[..., float]], RuleFunction]: ...
def rule(function: Any = None, /, *, output: str = "sign") -> Any:
    """Make a learning rule of a force f(x, label).

    Parameters
    ----------
    function
        Takes the student's field and the label, and returns the force. It may also ask by name for
        `norm` (|J|), `time` and `error` (the theory's E(t)). Each further keyword, with a number as its
        default, becomes a parameter of the grid.
    output
        The student's answer: ``"sign"``, ``"linear"`` (x) or ``"tanh"``. The last two give `loss` a value.

    Examples
    --------
    >>> @rule
    ... def hinge(x: float, label: float, width: float = 1.0) -> float:
    ...     return label if label * x < width else 0.0
    >>> hinge(0.5, 1.0)
    1.0
    """
    if function is None:
        return functools.partial(RuleFunction, output=output)
    return RuleFunction(function, getattr(function, "output", output))

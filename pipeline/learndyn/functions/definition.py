"""A function that defines a part of the model: its signature, its keywords and its digest."""

from __future__ import annotations

import functools
import hashlib
import inspect
import math
import numbers
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from learndyn.exceptions import RuleError
from learndyn.functions.capture import Captured, capture, listing, scalar_function, unwrapped

# The names that the first release refused as keywords. Never add to them: a later name stays a keyword if it is one.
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
RESERVED = {*_OTHERS.split(), *(name + suffix for name in _VARIABLES for suffix in ("", "_mean", "_sem", "_z"))}


class Signature(NamedTuple):
    """How a kind of function is called. Two `inputs` change from call to call.

    The `positional` ones come first, under any names. What is `supplied` is asked for by name.
    """

    kind: str
    inputs: tuple[str, str]
    positional: int
    supplied: tuple[str, ...]
    demand: str  # what its first arguments must be
    probes: tuple[tuple[float, float], ...]  # typical inputs
    fields: int = 0  # the length of the first input, if that is an array


@dataclass(frozen=True)
class UserFunction:
    """A frozen function, as engines get it. Two are equal if their code, helpers and constants are."""

    name: str
    digest: str
    signature: Signature = field(compare=False, repr=False)
    arguments: tuple[str, ...] = field(compare=False, repr=False)  # those after the positional ones
    keywords: dict[str, float] = field(compare=False, repr=False)
    code: Captured = field(compare=False, repr=False)

    @functools.cached_property
    def asks(self) -> frozenset[str]:
        """Which of the supplied arguments the function depends on."""
        return frozenset(self.arguments) & frozenset(self.signature.supplied)

    @property
    def parts(self) -> tuple[UserFunction, ...]:
        """The further functions that come with it."""
        return ()

    @property
    def origin(self) -> str:
        """The function's name, file and line, for messages."""
        decorators = next((i for i, line in enumerate(self.code.text.split("\n")) if line.lstrip()[:4] == "def "), 0)
        return _origin(self.signature, self.name, self.code.file, self.code.line + decorators)

    @property
    def source(self) -> str:
        """The function with its helpers and constants."""
        return "\n".join([*(part.source for part in self.parts), listing(self.code)])


def _origin(signature: Signature, name: str, file: str, line: int) -> str:
    return f"{signature.kind} '{name}' ({Path(file).name}, line {line})"


class Decorated:
    """What a decorator such as `@rule` returns: still the plain function, and frozen at each use.

    Freezing late lets helpers be defined below the function, and notices a constant changed in a notebook.
    """

    signature: Signature

    def __init__(self, function: Callable[..., float]) -> None:
        plain, signature = unwrapped(scalar_function(function) or function), self.signature
        if isinstance(function, Decorated) and signature.kind not in (function.signature.kind, "loss"):
            raise RuleError(f"'{function.name}' is a {function.signature.kind}, not a {signature.kind}.")
        if not inspect.isfunction(plain):
            inputs = ", ".join(signature.inputs[: signature.positional])
            raise RuleError(f"Your {signature.kind} must be a plain function f({inputs}), not {function!r}.")
        functools.update_wrapper(self, plain)
        self.py_func: Any = plain
        self.name: str = plain.__name__.strip("<>")
        arguments = list(inspect.signature(plain).parameters.values())
        first, rest = arguments[: signature.positional], arguments[signature.positional :]
        self._arguments = tuple(argument.name for argument in rest)
        with self.located():
            self._check_inputs(first)
            self.keywords = {a.name: self._default(a) for a in rest if a.name not in signature.supplied}

    def __call__(self, *args: float, **kwargs: float) -> float:
        return self.py_func(*args, **kwargs)

    def _check_inputs(self, first: list[inspect.Parameter]) -> None:
        if any(a.kind == a.VAR_POSITIONAL for a in first):
            raise RuleError(
                "its arguments have no names. If it is a decorator's wrapper, put @functools.wraps above that."
            )
        if len(first) < self.signature.positional or any(a.name in self.signature.supplied for a in first):
            raise RuleError(self.signature.demand)

    def _default(self, argument: inspect.Parameter) -> float:
        name, default = argument.name, argument.default
        if name == "margin" and default != 0:
            raise RuleError("'margin' is already a parameter, with default 0. Write margin=0.0, or rename it.")
        if name in RESERVED and name != "margin":
            raise RuleError(f"its keyword '{name}' collides with a name that learndyn uses. Rename it.")
        if not isinstance(default, numbers.Real) or math.isnan(default):
            raise RuleError(
                f"its argument '{name}' needs a number as default, as in {name}=1.0. "
                f"learndyn supplies only {', '.join(self.signature.supplied)}."
            )
        return float(default)

    @contextmanager
    def located(self) -> Iterator[None]:
        """Start a complaint with the function's name, file and line."""
        try:
            yield
        except RuleError as error:
            code = self.py_func.__code__
            origin = _origin(self.signature, self.name, code.co_filename, code.co_firstlineno)
            raise RuleError(f"{origin}: {error}") from None

    def _frozen(self, preamble: str) -> UserFunction:
        """The digest covers the preamble too."""
        with self.located():
            code = capture(self.py_func)
        digest = hashlib.sha256(f"{preamble}\n{listing(code, bare=True)}".encode()).hexdigest()[:24]
        return UserFunction(self.name, digest, self.signature, self._arguments, self.keywords, code)

    def freeze(self) -> UserFunction:
        """The function as it stands now."""
        kind, fields = self.signature.kind, self.signature.fields
        return self._frozen(f"{kind} of {fields}" if fields else kind)

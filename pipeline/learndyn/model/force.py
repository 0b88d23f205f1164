"""A rule compiled to machine code.

Kernels call it through its address, so each kernel is compiled once and serves every rule:

    force = Force(point)
    my_kernel(force.address, force.state, ...)     # inside: force_at(address, state, x, label)
    force.check()

A kernel keeps state[NORM], state[TIME] and state[ERROR] up to date if the rule asks for them.
"""

import ctypes
import functools
import itertools
import math
import re
import threading
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, cast

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import ArrayLike

from learndyn.exceptions import RuleError
from learndyn.functions.capture import functions, rebuild
from learndyn.functions.compiler import MOST_TURNS, SIGNED_POWER, EndlessLoop, Literal, Respelling
from learndyn.functions.jit import kernel
from learndyn.functions.spellings import advice, elementwise
from learndyn.model.point import Point
from learndyn.model.rules import ASKABLE, Rule

# The slots of `state`. RAISED is 1 once the rule has raised, and CONTINUED once a solver has passed over a fault.
NORM, TIME, ERROR, NAN_X, _NAN_LABEL, RAISED, CONTINUED, _KEYWORDS = range(8)

# A C function cannot raise, and numba would return 0 for it. NaN at a huge field is a blow-up, not the rule's fault.
# After the first fault the rule is not called again, since an endless loop is slow to notice.
_ADAPTER = f"""
def adapter(x, label, state):
    if state[{NAN_X}] == state[{NAN_X}]:
        return nan
    try:
        f = 1.0 * function(x, label, {{arguments}})
    except Exception:
        f = nan
        if abs(x) < 1e15:
            state[{RAISED}] = 1.0
    if f != f and abs(x) < 1e15:
        state[{NAN_X}] = x
        state[{_NAN_LABEL}] = label
    return f
"""
_compiling = threading.Lock()


class _Compiled(NamedTuple):
    function: Any  # takes the rule's own arguments, and can raise
    adapter: Any
    has_signed_power: bool


def _place(rule: Rule, complaint: str) -> tuple[str, str]:
    """The first of the user's own lines that numba's complaint names: where it is, and its text if known."""
    for file, number in re.findall(r'File "([^"]+)", line (\d+)', complaint):
        own = [f for f in functions(rule.code) if Path(f.file).name == Path(file).name and f.line <= int(number)]
        if own:
            function = max(own, key=lambda f: f.line)
            lines = function.text.split("\n")[int(number) - function.line :]
            return f" at {Path(file).name}, line {number}", lines[0].strip() if lines else ""
    return "", ""


def _compile_failure(rule: Rule, error: Exception) -> RuleError:
    text = re.sub(r"\x1b\[[0-9;]*m", "", str(error))
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    causes = [line for line in lines if not line.startswith("Failed in nopython")] or [type(error).__name__]
    cause = " ".join(causes[:2]) if causes[0].endswith(":") else causes[0]
    where, source = _place(rule, text)
    quoted = f", '{source}'" if source else ""
    return RuleError(
        f"{rule.origin} does not compile{where}{quoted}: {cause.rstrip('.')}. {advice(f'{source} {cause}')}"
    )


def _raised(rule: Rule, compiled: _Compiled, x: float, label: float, given: dict[str, float]) -> str:
    """What the compiled rule raises at a field, if anything. RuleError if it never returns."""
    try:
        compiled.function(x, label, *(given[name] for name in rule.arguments))
    except EndlessLoop as place:
        raise RuleError(
            f"{rule.origin} does not return at x = {x:.3g}, label = {label:.3g}: the loop at {place} is still going "
            f"after {MOST_TURNS:,} turns. Make it end for every field, as 'for _ in range(100)' does."
        ) from None
    except Exception as error:
        return f" ({type(error).__name__}: {error})"
    return ""


def _compare_with_python(rule: Rule, compiled: _Compiled) -> None:
    """A last guard against what numba computes otherwise than Python."""
    function = rebuild(rule.code, lambda plain: plain, np.vectorize)
    given = {"norm": 1.23, "time": 0.77, "error": 0.31} | rule.keywords
    values = [*(given[name] for name in ASKABLE), *[math.nan] * (_KEYWORDS - len(ASKABLE)), *rule.keywords.values()]
    for x, label in itertools.product(np.sinh(np.linspace(-2.31, 2.43, 24)).tolist(), (-1.0, 1.0)):
        found = compiled.adapter.ctypes(x, label, (ctypes.c_double * len(values))(*values))
        raised = _raised(rule, compiled, x, label, given) if math.isnan(found) else ""
        try:
            with warnings.catch_warnings(action="ignore"):
                expected = float(function(x, label, *map(given.get, rule.arguments)))
        except Exception:  # that gives NaN when compiled, and is reported if a run ever gets there
            continue
        if math.isfinite(expected) and not math.isclose(found, expected, rel_tol=1e-5, abs_tol=1e-9):
            raise RuleError(
                f"{rule.origin} gives {expected:.6g} in Python but {found:.6g} when compiled{raised}, at x = {x:.3g}, "
                f"label = {label:g}. Write its constants as floats (4.0, not 4), above all in powers and products."
            )


def _compile_with(rule: Rule, compiler: type) -> _Compiled:
    slots = {name: slot for slot, name in enumerate(ASKABLE)}
    slots |= {name: slot for slot, name in enumerate(rule.keywords, _KEYWORDS)}
    parts: list[Any] = []

    def jit(plain: Any) -> Any:
        parts.append(numba.njit(error_model="numpy", boundscheck=True, pipeline_class=compiler)(plain))
        return parts[-1]

    function = rebuild(rule.code, jit, elementwise)
    scope = {"function": function, "nan": math.nan, "__name__": "rules"}
    exec(_ADAPTER.format(arguments=", ".join(f"state[{slots[name]}]" for name in rule.arguments)), scope)
    signature = types.float64(types.float64, types.float64, types.CPointer(types.float64))
    with warnings.catch_warnings(action="ignore"):
        try:
            function.get_call_template((types.float64,) * (2 + len(rule.arguments)), {})  # compiles, for *args too
        except Exception as error:  # numba's errors have no common base
            raise _compile_failure(rule, error) from None
        try:
            adapter = numba.cfunc(signature, error_model="numpy")(scope["adapter"])
        except Exception:
            returned = function.nopython_signatures[0].return_type
            raise RuleError(f"{rule.origin} returns {returned}. Return one real number, as in 'return 0.0'.") from None
    results = [result for part in parts for result in part.overloads.values()]
    compiled = _Compiled(function, adapter, any(SIGNED_POWER in result.metadata for result in results))
    _compare_with_python(rule, compiled)
    return compiled


@functools.cache
def _compiled(rule: Rule) -> _Compiled:
    try:
        return _compile_with(rule, Respelling)
    except RuleError:
        with suppress(RuleError):
            return _compile_with(rule, Literal)
        raise


def compile_rule(rule: Rule) -> int:
    """The address of the compiled rule. It is compiled once per process; RuleError if it cannot be."""
    with _compiling:
        return _compiled(rule).adapter.address


def was_miscompiled(rule: Rule) -> bool:
    """Whether the first release, in which 10**-2 compiled to 0, may have computed another force."""
    try:
        with _compiling:
            return _compiled(rule).has_signed_power
    except RuleError:
        return True


def _force_at(typing_context: Any, address: Any, state: Any, x: Any, label: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        double = ir.DoubleType()
        function_type = ir.FunctionType(double, [double, double, double.as_pointer()])
        function = builder.inttoptr(values[0], function_type.as_pointer())
        data = context.make_array(signature.args[1])(context, builder, values[1]).data
        return builder.call(function, [values[2], values[3], data])

    return types.float64(types.int64, state, types.float64, types.float64), generate


# force_at(address, state, x, label) is f(x, label) inside a kernel.
force_at: Callable[[int, np.ndarray, float, float], float] = cast(Any, intrinsic(_force_at))


@kernel
def _apply(address: int, state: np.ndarray, x: np.ndarray, label: np.ndarray, out: np.ndarray) -> None:
    for i in range(x.size):
        out[i] = force_at(address, state, x[i], label[i])


class Force:
    """The force of one point: its compiled rule, with the point's values of the rule's keywords."""

    def __init__(self, point: Point) -> None:
        self.rule = point.rule
        self.address = compile_rule(point.rule)
        values = dict(zip(self.rule.keywords, point.rule_arguments, strict=True)).values()
        self.state = np.array([*[math.nan] * _KEYWORDS, *values])

    def __call__(
        self, x: ArrayLike, label: ArrayLike, norm: float = math.nan, time: float = math.nan, error: float = math.nan
    ) -> np.ndarray:
        """f(x, label), broadcast over both."""
        x, label = np.broadcast_arrays(np.asarray(x, float), np.asarray(label, float))
        self.state[[NORM, TIME, ERROR]] = norm, time, error
        out = np.empty(x.shape)
        _apply(self.address, self.state, x.flatten(), label.flatten(), out.reshape(-1))
        self.check()
        return out

    def check(self) -> None:
        """Raise RuleError if the rule has returned NaN, or raised, for an ordinary field."""
        x, label = self.state[NAN_X], self.state[_NAN_LABEL]
        if not math.isnan(x):
            given = dict(zip(ASKABLE, self.state, strict=False))
            given |= zip(self.rule.keywords, self.state[_KEYWORDS:], strict=True)
            raised = _raised(self.rule, _compiled(self.rule), x, label, given)
            raise RuleError(
                f"{self.rule.origin} returned NaN or raised at x = {x:.3g}, label = {label:.3g}{raised}. "
                "Make it return a number for every field."
            )

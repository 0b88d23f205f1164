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
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import ArrayLike

from learndyn.model.capture import rebuild
from learndyn.model.exceptions import RuleError
from learndyn.model.jit import kernel
from learndyn.model.point import Point
from learndyn.model.rules import ASKABLE, Rule

NORM, TIME, ERROR, _NAN_X, _NAN_LABEL, _KEYWORDS = range(6)

# A C function cannot raise, and numba would return 0 for it. NaN at a huge field is a blow-up, not the rule's fault.
_ADAPTER = f"""
def adapter(x, label, state):
    try:
        f = 1.0 * function(x, label, {{arguments}})
    except Exception:
        f = nan
    if f != f and abs(x) < 1e15:
        state[{_NAN_X}] = x
        state[{_NAN_LABEL}] = label
    return f
"""
_compiling = threading.Lock()


def _compile_failure(rule: Rule, error: Exception) -> RuleError:
    text = re.sub(r"\x1b\[[0-9;]*m", "", str(error))
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    causes = [line for line in lines if not line.startswith("Failed in nopython")]
    cause = " ".join(causes[:2]) if causes[0].endswith(":") else causes[0]
    place = re.search(r'File "([^"]+)", line (\d+)', text)
    where = f" at {Path(place[1]).name}, line {place[2]}" if place and place[1] != "<string>" else ""
    return RuleError(
        f"{rule.origin} does not compile{where}: {cause.rstrip('.')}. "
        "Return one number, and use only arithmetic, your own helpers, and functions of math or numpy."
    )


def _compare_with_python(rule: Rule, compiled: Any) -> None:
    """Compiled integers differ from Python's: 4**-1 is 0, and large ones wrap round."""
    function = rebuild(rule.code, lambda plain: plain)
    given = {"norm": 1.23, "time": 0.77, "error": 0.31} | rule.keywords
    values = [given[name] for name in ASKABLE]
    state = (ctypes.c_double * (_KEYWORDS + len(rule.keywords)))(*values, 0, 0, *rule.keywords.values())
    for x, label in itertools.product(np.sinh(np.linspace(-2.31, 2.43, 24)).tolist(), (-1.0, 1.0)):
        try:
            with warnings.catch_warnings(action="ignore"):
                expected = float(function(x, label, *map(given.get, rule.arguments)))
        except Exception:  # that gives NaN when compiled, and is reported if a run ever gets there
            continue
        found = compiled.ctypes(x, label, state)
        if math.isfinite(expected) and not math.isclose(found, expected, rel_tol=1e-5, abs_tol=1e-9):
            raise RuleError(
                f"{rule.origin} gives {expected:.6g} in Python but {found:.6g} when compiled, at x = {x:.3g}, "
                f"label = {label:g}. Write its constants as floats (4.0, not 4), above all in powers."
            )


@functools.cache
def _compiled(rule: Rule) -> Any:
    slots = {name: slot for slot, name in enumerate(ASKABLE)}
    slots |= {name: slot for slot, name in enumerate(rule.keywords, _KEYWORDS)}
    jit = numba.njit(error_model="numpy", boundscheck=True)
    scope = {"function": rebuild(rule.code, jit), "nan": math.nan, "__name__": "rules"}
    exec(_ADAPTER.format(arguments=", ".join(f"state[{slots[name]}]" for name in rule.arguments)), scope)
    signature = types.float64(types.float64, types.float64, types.CPointer(types.float64))
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            scope["function"].compile((types.float64,) * (2 + len(rule.arguments)))
            compiled = numba.cfunc(signature, error_model="numpy")(scope["adapter"])
    except Exception as error:  # numba's errors have no common base
        raise _compile_failure(rule, error) from None
    _compare_with_python(rule, compiled)
    return compiled


def compile_rule(rule: Rule) -> int:
    """The address of the compiled rule. It is compiled once per process; RuleError if it cannot be."""
    with _compiling:
        return _compiled(rule).address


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
        if not math.isnan(self.state[_NAN_X]):
            raise RuleError(
                f"{self.rule.origin} returned NaN or raised at x = {self.state[_NAN_X]:.3g}, "
                f"label = {self.state[_NAN_LABEL]:.3g}. Make it return a number for every field."
            )

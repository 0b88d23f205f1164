"""Everyday functions that numba does not compile for single numbers: what stands in for them, or else what to write."""

import ctypes
import functools
import re
import sys
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba import types
from numba.extending import get_cython_function_address, overload

jit: Callable[..., Any] = functools.partial(numba.njit, error_model="numpy")

_ADVICE = {
    r"stats|norm\.(cdf|pdf|sf|log)|norm_gen": "For norm.cdf(u) write scipy.special.ndtr(u), and for norm.pdf(u) "
    "math.exp(-u * u / 2) / math.sqrt(2 * math.pi).",
    r"\*\*kw|VAR_KEYWORD": "Write the wrapper as 'def wrapper(*args)', with @functools.wraps above it.",
    r"piecewise": "Write the pieces with if and else, or with np.select.",
    r"\blog\([^()]*,": "Write math.log(a) / math.log(base).",
    r"isclose": "Write abs(a - b) < 1e-9.",
    r"\bquad\b|integrate|optimize": "Write it as a loop, or tabulate it outside the rule and read it with np.interp.",
    r"interp1d|Spline": "Keep the table in two arrays, and write np.interp(x, nodes, values).",
    r"\bpartial\b": "Write a function that makes the call, as in 'def soft(u): return step(u, 4.0)'.",
    r"is a list|\(list\(": "Write np.array([1.0, 2.0]) in place of the list.",
    r"is a (dict|SimpleNamespace)": "Keep each number in a constant of its own, or all in a collections.namedtuple.",
    r"_like\(|asarray\(x|\[\w*mask\w*\]|array\(float64, 0d": "The field and the label are single numbers, not arrays: "
    "write 'a if condition else b'.",
    r"is not defined": "Define or import that name.",
}
_PLAIN = (
    "Write it with single numbers: arithmetic, 'a if condition else b', loops, min, max, abs, "
    "and functions such as math.exp, np.sign or scipy.special.erf."
)


def advice(clues: str) -> str:
    """A spelling that works, given the line that does not and the complaint about it."""
    return next((text for pattern, text in _ADVICE.items() if re.search(pattern, clues)), _PLAIN)


def _by_types(choose: Callable[..., Any]) -> Any:
    """A function for compiled code only. `choose` takes the types of its arguments, and returns the implementation."""

    @functools.wraps(choose)
    def function(*arguments: Any) -> None:
        raise NotImplementedError

    overload(function, strict=False, jit_options={"error_model": "numpy"})(choose)
    return function


def elementwise(function: Any) -> Any:
    """A compiled function of numbers, made to take an array as its first argument too."""

    def each(*arguments: Any) -> Any:
        return np.array([function(u, *arguments[1:]) for u in arguments[0].ravel()]).reshape(arguments[0].shape)

    return _by_types(lambda *kinds: each if isinstance(kinds[0], types.Array) else lambda *values: function(*values))


@jit
def _clip(a: Any, a_min: Any = None, a_max: Any = None) -> Any:
    if a_min is None:
        return np.minimum(a, a_max)
    if a_max is None:
        return np.maximum(a, a_min)
    return np.minimum(np.maximum(a, a_min), a_max)


@jit
def _heaviside(u: float, at_zero: float) -> float:
    return 1.0 if u > 0 else 0.0 if u < 0 else 1.0 * at_zero if u == 0 else np.nan


@_by_types
def _where(*kinds: Any) -> Any:
    if len(kinds) == 3 and all(isinstance(kind, types.Number | types.Boolean) for kind in kinds):
        return lambda *values: values[1] if values[0] else values[2]
    return lambda *values: np.where(*values)


@_by_types
def _select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    def first(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
        for condition, choice in zip(condlist, choicelist):  # noqa: B905  (numba has no `strict`)
            if condition:
                return choice
        return default

    if isinstance(condlist.dtype, types.Array):
        return lambda condlist, choicelist, default=0: np.select(condlist, choicelist, default)
    return first


@_by_types
def _float(value: Any) -> Any:
    return (lambda value: 1.0 * value.item()) if isinstance(value, types.Array) else lambda value: 1.0 * value


@_by_types
def _astype(value: Any, dtype: Any) -> Any:
    if isinstance(value, types.Array):
        return lambda value, dtype: value.astype(dtype)
    return lambda value, dtype: dtype(1 * value)


def _of_list(reduction: Any) -> Any:
    return _by_types(
        lambda a: (lambda a: reduction(np.array(a))) if isinstance(a, types.List) else lambda a: reduction(a)
    )


@functools.cache
def _special(name: str) -> Any:
    """SciPy's own machine code for a special function of real arguments, or None if it exports none."""
    from scipy import LowLevelCallable
    from scipy.special import cython_special

    count = getattr(sys.modules["scipy.special"], name).nin
    for symbol in cython_special.__pyx_capi__:
        if re.fullmatch(rf"(__pyx_fuse_[\d_]+)?{name}", symbol):
            signature = LowLevelCallable.from_cython(cython_special, symbol).signature
            if signature == f"double ({'double, ' * count}int __pyx_skip_dispatch)":
                prototype = ctypes.CFUNCTYPE(ctypes.c_double, *[ctypes.c_double] * count, ctypes.c_int)
                code = prototype(get_cython_function_address(cython_special.__name__, symbol))
                return elementwise(jit(lambda *values: code(*(values + (0,)))))  # noqa: B023, RUF005
    return None


METHODS = {"astype": _astype, "clip": _clip}
_FUNCTIONS = [(np.clip, _clip), (np.heaviside, elementwise(_heaviside)), (np.where, _where), (np.select, _select)]
_FUNCTIONS += [(float, _float), *((reduction, _of_list(reduction)) for reduction in (np.max, np.min))]


def stand_in(function: Any) -> Any:
    """What compiled code calls in place of a library's function, or None."""
    name = getattr(function, "__name__", "")
    if isinstance(function, np.ufunc) and getattr(sys.modules.get("scipy.special"), name, None) is function:
        return _special(name)
    return next((ours for theirs, ours in _FUNCTIONS if theirs is function), None)

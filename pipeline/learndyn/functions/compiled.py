"""A user's function compiled to machine code.

Kernels call it through its address, so each kernel is compiled once and serves every function:

    force = Compiled(definition, values)
    my_kernel(force.address, force.state, ...)     # inside: call_at(address, state, x, label)
    force.check()

A kernel keeps state[NORM], state[TIME] and state[ERROR] up to date if a rule asks for them.
A function of several fields reads them from the end of `state`, where `put_fields` puts them.
"""

import ctypes
import functools
import math
import re
import threading
import warnings
from collections.abc import Callable, Sequence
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
from learndyn.functions.definition import UserFunction
from learndyn.functions.jit import cached_cfunc, kernel
from learndyn.functions.spellings import advice, elementwise

# The slots of `state`. RAISED is 1 once the function has raised, and CONTINUED once a solver has passed over a fault.
NORM, TIME, ERROR, NAN_X, _NAN_LABEL, RAISED, CONTINUED, _KEYWORDS = range(8)
_ASKABLE = ("norm", "time", "error")

# A C function cannot raise, and numba would return 0 for it. NaN at a huge field is a blow-up, not its fault.
# After the first fault it is not called again, since an endless loop is slow to notice.
_ADAPTER = f"""
def adapter(x, label, state):
    if state[{NAN_X}] == state[{NAN_X}]:
        return nan
    try:
        f = 1.0 * function({{arguments}})
    except Exception:
        f = nan
        if abs(x) < 1e15:
            state[{RAISED}] = 1.0
    if f != f and abs(x) < 1e15:
        state[{NAN_X}] = x
        state[{_NAN_LABEL}] = label
    return f
"""
_ADAPTER_TYPE = types.float64(types.float64, types.float64, types.CPointer(types.float64))
_BUILT_IN = Path(__file__).parents[1] / "model"
_compiling = threading.Lock()


class _Machine(NamedTuple):
    function: Any  # takes the function's own arguments, and can raise
    adapter: Any
    has_signed_power: bool


def _place(definition: UserFunction, complaint: str) -> tuple[str, str]:
    """The first of the user's own lines that numba's complaint names: where it is, and its text if known."""
    for file, number in re.findall(r'File "([^"]+)", line (\d+)', complaint):
        own = [f for f in functions(definition.code) if Path(f.file).name == Path(file).name and f.line <= int(number)]
        if own:
            function = max(own, key=lambda f: f.line)
            lines = function.text.split("\n")[int(number) - function.line :]
            return f" at {Path(file).name}, line {number}", lines[0].strip() if lines else ""
    return "", ""


def _compile_failure(definition: UserFunction, error: Exception) -> RuleError:
    text = re.sub(r"\x1b\[[0-9;]*m", "", str(error))
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    causes = [line for line in lines if not line.startswith("Failed in nopython")] or [type(error).__name__]
    cause = " ".join(causes[:2]) if causes[0].endswith(":") else causes[0]
    where, source = _place(definition, text)
    quoted = f", '{source}'" if source else ""
    mend = advice(f"{source} {cause}")
    if definition.signature.kind == "teacher" and not definition.signature.fields and "getitem(float64" in text:
        mend = "A teacher gets an array of fields only if it says so, as in @teacher(fields=2)."
    return RuleError(f"{definition.origin} does not compile{where}{quoted}: {cause.rstrip('.')}. {mend}")


def _arguments(definition: UserFunction, x: Any, label: Any, state: Any) -> list[Any]:
    """What the function is called with, in order."""
    signature = definition.signature
    x = state[len(state) - signature.fields :] if signature.fields else x
    given = {name: state[slot] for slot, name in enumerate(_ASKABLE)}
    given |= {signature.inputs[1]: label} | {name: state[i] for i, name in enumerate(definition.keywords, _KEYWORDS)}
    return [*(x, label)[: signature.positional], *map(given.get, definition.arguments)]


def _at(definition: UserFunction, x: float, label: float, state: Any) -> str:
    signature = definition.signature
    first = f"[{', '.join(f'{y:.3g}' for y in state[-signature.fields :])}]" if signature.fields else f"{x:.3g}"
    names = signature.inputs[: signature.positional + bool(definition.asks)]
    return ", ".join(f"{name} = {text}" for name, text in zip(names, (first, f"{label:.3g}"), strict=False))


def _domain(definition: UserFunction) -> str:
    return "time" if definition.signature.inputs[0] == "time" else "field"


def _raised(definition: UserFunction, compiled: _Machine, x: float, label: float, state: Any) -> str:
    """What the compiled function raises at these inputs, if anything. RuleError if it never returns."""
    try:
        compiled.function(*_arguments(definition, x, label, state))
    except EndlessLoop as place:
        raise RuleError(
            f"{definition.origin} does not return at {_at(definition, x, label, state)}: the loop at {place} is "
            f"still going after {MOST_TURNS:,} turns. Make it end for every {_domain(definition)}, "
            "as 'for _ in range(100)' does."
        ) from None
    except Exception as error:
        return f" ({type(error).__name__}: {error})"
    return ""


def _compare_with_python(definition: UserFunction, compiled: _Machine) -> None:
    """A last guard against what numba computes otherwise than Python."""
    function = rebuild(definition.code, lambda plain: plain, np.vectorize)
    slots = [1.23, 0.77, 0.31, *[math.nan] * (_KEYWORDS - len(_ASKABLE)), *definition.keywords.values()]
    for x, label in definition.signature.probes:
        fields = 2 * np.sin((x + 0.1) * np.arange(1, definition.signature.fields + 1) ** 1.5)
        values: Any = np.r_[slots, fields] if len(fields) else slots
        found = compiled.adapter.ctypes(x, label, (ctypes.c_double * len(values))(*values))
        raised = _raised(definition, compiled, x, label, values) if math.isnan(found) else ""
        try:
            with warnings.catch_warnings(action="ignore"):
                expected = float(function(*_arguments(definition, x, label, values)))
        except Exception:  # that gives NaN when compiled, and is reported if a run ever gets there
            continue
        if math.isfinite(expected) and not math.isclose(found, expected, rel_tol=1e-5, abs_tol=1e-9):
            raise RuleError(
                f"{definition.origin} gives {expected:.6g} in Python but {found:.6g} when compiled{raised}, at "
                f"{_at(definition, x, label, values)}. Write its constants as floats (4.0, not 4), above all in powers "
                "and products."
            )


def _adapter(definition: UserFunction, function: Any) -> Any:
    """The adapter around the function, not yet compiled."""
    start, fields = _KEYWORDS + len(definition.keywords), definition.signature.fields
    arguments = _arguments(definition, "x", "label", [f"state[{slot}]" for slot in range(start + fields)])
    if fields:
        arguments[0] = f"carray(state, {start + fields})[{start}:]"
    scope = {"function": function, "nan": math.nan, "carray": numba.carray, "__name__": "rules"}
    exec(compile(_ADAPTER.format(arguments=", ".join(arguments)), __file__, "exec"), scope)
    return scope["adapter"]


def _jit(plain: Any, compiler: type) -> Any:
    return numba.njit(error_model="numpy", boundscheck=True, pipeline_class=compiler)(plain)


def _compile_with(definition: UserFunction, compiler: type) -> _Machine:
    kinds: list[Any] = [types.float64] * (definition.signature.positional + len(definition.arguments))
    if definition.signature.fields:
        kinds[0] = types.float64[::1]
    parts: list[Any] = []

    def jit(plain: Any) -> Any:
        parts.append(_jit(plain, compiler))
        return parts[-1]

    function = rebuild(definition.code, jit, elementwise)
    with warnings.catch_warnings(action="ignore"):
        try:
            function.get_call_template(tuple(kinds), {})  # compiles, for *args too
        except Exception as error:  # numba's errors have no common base
            raise _compile_failure(definition, error) from None
        try:
            adapter = numba.cfunc(_ADAPTER_TYPE, error_model="numpy")(_adapter(definition, function))
        except Exception:
            returned = function.nopython_signatures[0].return_type
            raise RuleError(
                f"{definition.origin} returns {returned}. Return one real number, as in 'return 0.0'."
            ) from None
    results = [result for part in parts for result in part.overloads.values()]
    compiled = _Machine(function, adapter, any(SIGNED_POWER in result.metadata for result in results))
    _compare_with_python(definition, compiled)
    return compiled


@functools.cache
def _compiled(definition: UserFunction) -> _Machine:
    try:
        return _compile_with(definition, Respelling)
    except RuleError:
        with suppress(RuleError):
            return _compile_with(definition, Literal)
        raise


@functools.cache
def _built_in(definition: UserFunction) -> Any:
    """The adapter of a built-in rule or cost, which is cached on disk.

    numba links by name, across what it loads and what it compiles, so each name is given the digest. Users' functions
    are not cached, since they may hold closures and library code whose names we cannot set.
    """

    def named(plain: Any) -> Any:
        plain.__qualname__ = f"{plain.__name__}_{definition.digest}"
        plain.__module__ = plain.__globals__["__name__"] = __name__  # numba imports it on loading
        return plain

    function = rebuild(definition.code, lambda plain: _jit(named(plain), Respelling), elementwise)
    return cached_cfunc(named(_adapter(definition, function)), _ADAPTER_TYPE)


@functools.cache
def _address(definition: UserFunction) -> int:
    is_built_in = Path(definition.code.file).parent == _BUILT_IN
    return (_built_in(definition) if is_built_in else _compiled(definition).adapter).address


def compile_function(definition: UserFunction) -> int:
    """The address of the compiled function. It is compiled at most once per process; RuleError if it cannot be."""
    with _compiling:
        for part in definition.parts:
            _address(part)
        return _address(definition)


def was_miscompiled(definition: UserFunction) -> bool:
    """Whether the first release, in which 10**-2 compiled to 0, may have computed another force."""
    try:
        with _compiling:
            return _compiled(definition).has_signed_power
    except RuleError:
        return True


def _call_at(typing_context: Any, address: Any, state: Any, x: Any, label: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        double = ir.DoubleType()
        function_type = ir.FunctionType(double, [double, double, double.as_pointer()])
        function = builder.inttoptr(values[0], function_type.as_pointer())
        data = context.make_array(signature.args[1])(context, builder, values[1]).data
        return builder.call(function, [values[2], values[3], data])

    return types.float64(types.int64, state, types.float64, types.float64), generate


# call_at(address, state, x, label) is f(x, label) inside a kernel, whatever the two inputs are called.
call_at: Callable[[int, np.ndarray, float, float], float] = cast(Any, intrinsic(_call_at))


@kernel
def _apply(address: int, state: np.ndarray, x: np.ndarray, label: np.ndarray, out: np.ndarray) -> None:
    for i in range(x.size):
        out[i] = call_at(address, state, x[i], label[i])


@kernel(inline="always")
def put_fields(state: np.ndarray, y: np.ndarray, count: int) -> None:
    """Hand so many fields to a function whose first input is an array."""
    if math.isnan(state[NAN_X]):  # or else the fields of the fault stay, for its message
        for m in range(count):
            state[len(state) - count + m] = y[m]


@kernel(inline="always")
def call_on_fields(address: int, state: np.ndarray, y: np.ndarray, label: float) -> float:
    """`call_at` for such a function."""
    put_fields(state, y, len(y))
    return call_at(address, state, y[0], label)


@kernel
def _apply_to_rows(address: int, state: np.ndarray, y: np.ndarray, label: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(y)):
        out[i] = call_on_fields(address, state, y[i], label[i])


class Compiled:
    """A compiled function, with values for its keywords."""

    def __init__(self, definition: UserFunction, values: Sequence[float]) -> None:
        self.definition, self.address = definition, compile_function(definition)
        assert len(values) == len(definition.keywords)
        self.state = np.array([*[math.nan] * _KEYWORDS, *values, *[math.nan] * definition.signature.fields])

    def __call__(
        self, x: ArrayLike, label: ArrayLike, norm: float = math.nan, time: float = math.nan, error: float = math.nan
    ) -> np.ndarray:
        """The values at the two inputs, broadcast over both. Several fields lie along the last axis of x."""
        self.state[[NORM, TIME, ERROR]] = norm, time, error
        out = self.unchecked(x, label)
        self.check()
        return out

    def unchecked(self, x: ArrayLike, label: ArrayLike) -> np.ndarray:
        """The same, with NaN from the first fault on, which `check` then reports."""
        if fields := self.definition.signature.fields:
            y, label = np.broadcast_arrays(np.asarray(x, float), np.asarray(label, float)[..., None])
            out = np.empty(y.shape[:-1])
            rows = y.flatten().reshape(out.size, fields)
            _apply_to_rows(self.address, self.state, rows, label[..., 0].flatten(), out.reshape(-1))
            return out
        x, label = np.broadcast_arrays(np.asarray(x, float), np.asarray(label, float))
        out = np.empty(x.shape)
        _apply(self.address, self.state, x.flatten(), label.flatten(), out.reshape(-1))
        return out

    def check(self) -> None:
        """Raise RuleError if the function has returned NaN, or raised, for ordinary inputs."""
        definition, x, label = self.definition, self.state[NAN_X], self.state[_NAN_LABEL]
        if not math.isnan(x):
            raised = _raised(definition, _compiled(definition), x, label, self.state)
            raise RuleError(
                f"{definition.origin} returned NaN or raised at {_at(definition, x, label, self.state)}{raised}. "
                f"Make it return a number for every {_domain(definition)}."
            )

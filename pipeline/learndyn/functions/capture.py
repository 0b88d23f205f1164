"""A function with the helpers and constants that it uses, as plain data that can be hashed and shipped.

A pickled function is only a reference to a file that a worker may not have, so source text travels instead.
Where Python kept no source (the bare prompt, `exec`, a lambda), bytecode takes its place.
"""

from __future__ import annotations

import ast
import bisect
import collections
import dis
import functools
import importlib
import inspect
import marshal
import numbers
import sys
import textwrap
import tokenize
import types
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from learndyn.exceptions import RuleError

_LIBRARIES = sys.stdlib_module_names | {"numpy", "scipy", "numba"}
_INCIDENTAL = ("NOP", "RESUME", "PUSH_NULL", "COPY_FREE_VARS", "EXTENDED_ARG")
_ALIKE = {"LOAD_DEREF": "LOAD_GLOBAL", "LOAD_METHOD": "LOAD_ATTR"}


@dataclass(frozen=True)
class Imported:
    """A library module, or one of its members."""

    module: str
    member: str = ""


@dataclass(frozen=True)
class Namespace:
    """The members of a user's module that a function uses."""

    members: dict[str, Any]


@dataclass(frozen=True)
class Record:
    """A named tuple."""

    fields: tuple[str, ...]
    values: tuple[Any, ...]


@dataclass(frozen=True)
class Vectorized:
    """A helper under np.vectorize or numba.vectorize."""

    function: Captured


@dataclass(frozen=True)
class Captured:
    """A function and what its free names stood for. `text` is empty when there is only `bytecode`."""

    name: str
    file: str
    line: int
    text: str
    bytecode: bytes
    defaults: tuple[Any, ...]
    bindings: dict[str, Any]


def _codes(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _codes(constant)


def _definition(text: str) -> ast.FunctionDef:
    """The bare definition: without what does not affect a call, or would need further names to run."""
    indented = text[:1].isspace()
    node: Any = ast.parse(f"if 1:\n{text}").body[0].body[0] if indented else ast.parse(text).body[0]  # type: ignore[attr-defined]
    ast.increment_lineno(node, -indented)
    node.decorator_list, node.returns = [], None
    if ast.get_docstring(node) is not None and len(node.body) > 1:
        del node.body[0]
    # numba handles positional arguments best, and a keyword call still reaches them.
    node.args = ast.arguments(
        posonlyargs=[], args=[*node.args.posonlyargs, *node.args.args, *node.args.kwonlyargs],
        kwonlyargs=[], kw_defaults=[], defaults=[], vararg=node.args.vararg, kwarg=node.args.kwarg,
    )  # fmt: skip
    for argument in filter(None, [*node.args.args, node.args.kwarg]):
        argument.annotation = None
    return node


def _without_kwargs(node: ast.FunctionDef) -> ast.FunctionDef:
    """numba has no **kwargs. A rule's arguments come by position, so a decorator has none to pass on."""
    if node.args.kwarg:
        passed_on, node.args.kwarg = f"**{node.args.kwarg.arg}", None
        for call in ast.walk(node):
            if isinstance(call, ast.Call):
                call.keywords = [keyword for keyword in call.keywords if ast.unparse(keyword) != passed_on]
    return node


def _code_from(node: ast.FunctionDef, file: str, line: int) -> types.CodeType:
    module = ast.Module([ast.increment_lineno(node, line - 1)], [])
    return next(c for c in compile(module, file, "exec").co_consts if isinstance(c, types.CodeType))


def _operations(code: types.CodeType) -> list[Any]:
    """What a code object computes, less the details that depend on where it was defined."""
    operations: list[Any] = [code.co_name, code.co_varnames]
    for part in _codes(code):
        steps = [step for step in dis.get_instructions(part) if step.opname not in _INCIDENTAL]
        offsets = [step.offset for step in steps]
        for step in steps:
            argument = bisect.bisect_left(offsets, step.argval) if step.opcode in dis.hasjrel else step.argval
            operations.append((_ALIKE.get(step.opname, step.opname), getattr(argument, "co_name", argument)))
    return operations


def _source(code: types.CodeType) -> str:
    """The source, unless there is none or its file has changed since the function was loaded."""
    try:
        text = inspect.getsource(code)
        return text if _operations(_code_from(_definition(text), code.co_filename, 1)) == _operations(code) else ""
    except (OSError, SyntaxError, AttributeError, TypeError, StopIteration, tokenize.TokenError):
        return ""


def _is_constant(value: Any) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_constant, value))
    is_array = type(value).__module__ == "numpy" and hasattr(value, "tolist")
    return value is None or is_array or isinstance(value, numbers.Number | str)


def _constant(value: Any) -> Any:
    """A copy that later changes cannot reach, and that needs no class of the user's."""
    if not isinstance(value, tuple):
        return value.copy() if hasattr(value, "copy") else value
    items = tuple(map(_constant, value))
    return Record(value._fields, items) if hasattr(value, "_fields") else items


def _in_full(value: Any) -> str:
    """A constant with every digit: NumPy's repr rounds, and leaves out the middle of a long array."""
    if isinstance(value, Record):
        return f"namedtuple('Record', {value.fields})(*{_in_full(value.values)})"
    if isinstance(value, tuple):
        return f"({''.join(f'{_in_full(item)}, ' for item in value)})"
    return f"array({value.tolist()!r}, '{value.dtype}')" if hasattr(value, "tolist") else repr(value)


def _passing_on(function: Any) -> Any:
    return lambda *args, **kwargs: function(*args, **kwargs)


def unwrapped(function: Any) -> Any:
    """The plain function inside a rule, a compiled function, or a decorator that only passes its arguments on."""
    if not isinstance(function, types.FunctionType):  # a decorator's wrapper has a copy of `py_func`, which skips it
        return unwrapped(function.py_func) if hasattr(function, "py_func") else function
    if function.__code__.co_code == _passing_on(None).__code__.co_code:
        return unwrapped(cast(Any, function.__closure__)[0].cell_contents)
    return function


def scalar_function(value: Any) -> Any:
    """The function under np.vectorize or numba.vectorize, unless those round its values. Else None."""
    kind = type(value).__module__.partition(".")[0], type(value).__name__
    if kind == ("numpy", "vectorize") and value.otypes in (None, "d"):
        return value.pyfunc
    if kind == ("numba", "DUFunc") and (not value._frozen or any(set(loop) == set("d->") for loop in value.types)):
        return value.__wrapped__
    return None


class _Unusable(RuleError):
    """About something that a function uses, before it is known at which line."""


def _binding(name: str, value: Any, members: list[str], callers: tuple[Any, ...]) -> Any:
    value = unwrapped(value)
    if scalar := scalar_function(value):
        inner = _binding(name, scalar, members, callers)
        return Vectorized(inner) if isinstance(inner, Captured) else inner
    if _is_constant(value):
        return _constant(value)
    is_module = isinstance(value, types.ModuleType)
    home = value.__name__ if is_module else getattr(value, "__module__", None) or type(value).__module__
    member = getattr(value, "__name__", "")
    if type(value).__name__ == "ufunc" and getattr(sys.modules.get("scipy.special"), member, None) is value:
        return Imported("scipy.special", member)
    in_library = home.partition(".")[0] in _LIBRARIES
    if in_library and ("random" in home or (is_module and "random" in members)):
        raise _Unusable(
            f"'{name}' draws random numbers that no seed controls. Use temperature, or a teacher's `noise`."
        )
    if is_module and in_library:
        return Imported(home)
    if is_module:
        used = {m: getattr(value, m) for m in members if getattr(value, m, value) is not value}
        return Namespace({m: _binding(m, member, members, callers) for m, member in used.items()})
    if in_library and getattr(sys.modules.get(home), member, None) is value:
        return Imported(home, member)
    if isinstance(value, types.FunctionType):
        if value in callers:
            raise _Unusable(f"'{name}' calls itself, which cannot be compiled. Write it as a loop.")
        return capture(value, callers)
    from learndyn.functions.spellings import advice

    complaint = f"'{name}' is a {type(value).__name__}, which cannot be compiled."
    raise _Unusable(f"{complaint} {advice(complaint)}")


def capture(function: Any, callers: tuple[Any, ...] = ()) -> Captured:
    """Freeze a function with the present values of everything that it uses."""
    code = function.__code__
    steps = [step for part in _codes(code) for step in dis.get_instructions(part)]
    members = sorted({step.argval for step in steps if step.opname in ("LOAD_ATTR", "LOAD_METHOD")})
    names = {step.argval for step in steps if step.opname == "LOAD_GLOBAL"}
    used = {name: function.__globals__[name] for name in names if name in function.__globals__}
    used.update(zip(code.co_freevars, (c.cell_contents for c in function.__closure__ or ()), strict=True))
    text = _source(code)
    arguments = inspect.signature(function, follow_wrapped=False).parameters.values()

    def bound(name: str, value: Any, callers: tuple[Any, ...]) -> Any:
        try:
            return _binding(name, value, members, callers)
        except _Unusable as error:
            lines = (step.positions.lineno for step in steps if step.argval == name and step.positions)
            line = next(filter(None, lines), code.co_firstlineno)
            raise RuleError(f"at {Path(code.co_filename).name}, line {line}, {error}") from None

    return Captured(
        name=code.co_name,
        file=code.co_filename,
        line=code.co_firstlineno,
        text=text,
        bytecode=b"" if text else marshal.dumps(code),
        defaults=tuple(bound(a.name, a.default, callers) for a in arguments if a.default is not a.empty),
        bindings={n: bound(n, used[n], (*callers, function)) for n in sorted(used)},
    )


def functions(item: Any) -> Iterator[Captured]:
    """Every function in something captured."""
    if isinstance(item, Captured):
        yield item
        item = (*item.bindings.values(), *item.defaults)
    elif isinstance(item, Namespace | Vectorized):
        item = tuple(item.members.values()) if isinstance(item, Namespace) else (item.function,)
    for part in item if isinstance(item, tuple) else ():
        yield from functions(part)


def rebuild(item: Any, wrap: Callable[[Any], Any], vectorize: Callable[[Any], Any]) -> Any:
    """The object that was captured, with `wrap` applied to every function in it, and then `vectorize` where due."""
    again = functools.partial(rebuild, wrap=wrap, vectorize=vectorize)
    if isinstance(item, Vectorized):
        return vectorize(again(item.function))
    if isinstance(item, Imported):
        module = importlib.import_module(item.module)
        return getattr(module, item.member) if item.member else module
    if isinstance(item, Namespace):
        module = types.ModuleType("helpers")
        vars(module).update({name: again(member) for name, member in item.members.items()})
        return module
    if isinstance(item, Record):
        return cast(Any, collections.namedtuple)("Record", item.fields)(*again(item.values))
    if isinstance(item, tuple):
        return tuple(map(again, item))
    if not isinstance(item, Captured):
        return item
    scope = {"__name__": "rules", **{name: again(value) for name, value in item.bindings.items()}}
    if item.text:
        code = _code_from(_without_kwargs(_definition(item.text)), item.file, item.line)
    else:
        code = marshal.loads(item.bytecode)
    cells = tuple(types.CellType(scope[name]) for name in code.co_freevars)
    return wrap(types.FunctionType(code, scope, item.name, again(item.defaults) or None, cells))


def listing(item: Any, name: str = "", *, bare: bool = False) -> str:
    """The captured code as text. `bare` leaves out comments and layout, which cannot change a result."""
    if isinstance(item, Imported):
        source = f"from {item.module} import {item.member}" if item.member else f"import {item.module}"
        return source if source.endswith(f" {name}") else f"{source} as {name}"
    if isinstance(item, Namespace):
        return "\n".join(listing(value, f"{name}.{key}", bare=bare) for key, value in item.members.items())
    if isinstance(item, Vectorized):
        return f"{listing(item.function, name, bare=bare)}\n{name} = vectorize({name})"
    if not isinstance(item, Captured):
        return f"{name} = {_in_full(item)}"
    lines = [listing(value, key, bare=bare) for key, value in item.bindings.items()]
    if not item.text:
        steps = _operations(marshal.loads(item.bytecode))
        shape = [(s[0], sorted(map(repr, s[1]))) if s and isinstance(s[-1], frozenset) else s for s in steps]
        lines.append(f"# {item.name}: Python kept no source; bytecode {shape}, defaults {_in_full(item.defaults)}")
    elif bare:
        lines.append(f"{ast.unparse(_definition(item.text))}\n# defaults {_in_full(item.defaults)}")
    else:
        lines.append(textwrap.dedent(item.text))
    if name not in ("", item.name):
        lines.append(f"{name} = {item.name}")
    return "\n".join(lines)

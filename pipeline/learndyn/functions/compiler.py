"""numba's compiler, with two more passes that make a rule mean what it means in Python.

The passes rewrite numba's intermediate code and not the source, which a lambda or a rule typed at the prompt lacks.
Arithmetic on floats is left as it is.
"""

import operator
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from numba.core import ir, types
from numba.core.analysis import compute_cfg_from_blocks
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.ir_utils import build_definitions, get_definition, guard
from numba.core.typed_passes import type_inference_stage
from numba.core.untyped_passes import FindLiterallyCalls, LiteralPropagationSubPipelinePass

from learndyn.functions.spellings import METHODS, jit, stand_in

MOST_TURNS = 10**7  # of the loops in one call of a function
SIGNED_POWER = "signed_power"  # in a compiled function's metadata: it raises an integer to a power that may be negative

_POWERS = (operator.pow, operator.ipow, pow, np.power)
_PRODUCTS = (operator.mul, operator.imul)


class EndlessLoop(Exception):
    """Raised by compiled code, with the loop's file and line."""


@jit
def _float_power(base: Any, exponent: Any) -> Any:
    return (1.0 * base) ** exponent


@jit
def _checked_power(base: Any, exponent: Any) -> Any:
    if np.any(np.asarray(exponent < 0)) or np.any(np.asarray(np.abs((1.0 * base) ** exponent) >= 2.0**63)):
        raise OverflowError("the power of two integers is no 64-bit integer")
    return base**exponent


@jit
def _checked_product(a: int, b: int) -> int:
    if abs(1.0 * a * b) >= 2.0**63:
        raise OverflowError("the product of two integers is no 64-bit integer")
    return a * b


def _turn_counter(place: str) -> Any:
    def count(turns: int) -> int:
        if turns > MOST_TURNS:
            raise EndlessLoop(place)
        return turns + 1

    return jit(count)


def _assignments(code: Any) -> Iterator[tuple[Any, Any]]:
    """Each assignment, with its block."""
    return ((block, statement) for block in code.blocks.values() for statement in list(block.find_insts(ir.Assign)))


def _named(code: Any, value: Any) -> Any:
    """The global object that a value stands for, such as np.clip. None if it is computed."""
    value = guard(get_definition, code, value) if isinstance(value, ir.Var) else value
    if isinstance(value, ir.Global | ir.FreeVar):
        return value.value
    if getattr(value, "op", "") == "getattr" and isinstance(module := _named(code, value.value), ModuleType):
        return getattr(module, value.attr, None)
    return None


def _make_call(block: Any, statement: Any, function: Any, arguments: Any, keywords: Any = ()) -> None:
    """Let an assignment take its value from a function of ours."""
    loc = statement.loc
    variable = block.scope.redefine("$stand_in", loc)
    position = next(i for i, other in enumerate(block.body) if other is statement)
    block.body.insert(position, ir.Assign(ir.Global("stand_in", function, loc), variable, loc))
    statement.value = ir.Expr.call(variable, list(arguments), keywords, loc)


def _respell(code: Any) -> None:
    for block, statement in _assignments(code):
        value = statement.value
        if getattr(value, "op", "") != "call":
            named = _named(code, value)
            if named is not float and (ours := stand_in(named)):  # `float` is also a dtype
                statement.value = ir.Global("stand_in", ours, statement.loc)
            continue
        callee, named = guard(get_definition, code, value.func), _named(code, value.func)
        if named is float and len(value.args) == 1:
            if not isinstance(guard(get_definition, code, value.args[0]), ir.Const):  # as in float("inf")
                _make_call(block, statement, stand_in(float), value.args)
        elif named is None and getattr(callee, "op", "") == "getattr" and callee.attr in METHODS:
            _make_call(block, statement, METHODS[callee.attr], [callee.value, *value.args], value.kws)
            next(s for _, s in _assignments(code) if s.value is callee).value = ir.Const(None, callee.loc)


def _bound_loops(code: Any) -> None:
    entry = code.blocks[min(code.blocks)]
    turns = entry.scope.redefine("$turns", entry.loc)
    headers = [code.blocks[label] for label in compute_cfg_from_blocks(code.blocks).loops()]
    for block in headers:
        loc = block.terminator.loc
        block.body.insert(0, ir.Assign(turns, turns, loc))
        _make_call(block, block.body[0], _turn_counter(f"{Path(loc.filename).name}, line {loc.line}"), [turns])
    if headers:
        entry.insert_before_terminator(ir.Assign(ir.Const(0, entry.loc), turns, entry.loc))


def _is_integer(kind: Any) -> bool:
    return isinstance(kind.dtype if isinstance(kind, types.Array) else kind, types.Integer | types.Boolean)


def _widen_integers(state: Any) -> None:
    """numba's integers have 64 bits and stay integers: 10**-2 is 0, and large ones wrap round."""
    code = state.func_ir
    kinds = type_inference_stage(state.typingctx, state.targetctx, code, state.args, None, raise_errors=False).typemap
    for block, statement in _assignments(code):
        value, op = statement.value, getattr(statement.value, "op", "")
        if op in ("binop", "inplace_binop"):
            function, operands = value.fn, [value.lhs, value.rhs]
        elif op == "call" and len(value.args) == 2:
            function, operands = _named(code, value.func), value.args
        else:
            continue
        pair = [kinds.get(operand.name) for operand in operands]
        if not all(map(_is_integer, pair)):
            continue
        a, b = (getattr(kind, "literal_value", None) for kind in pair)
        if function in _PRODUCTS and all(types.unliteral(kind) == types.int64 for kind in pair):
            _make_call(block, statement, _checked_product, operands)
        elif function in _POWERS and a not in (1, -1):
            if b is not None and b >= 0 and (a is None or abs(a) ** min(b, 64) < 2**63):
                _make_call(block, statement, _checked_power, operands)
            else:
                state.metadata[SIGNED_POWER] = True
                _make_call(block, statement, _float_power if state.respell else _checked_power, operands)


class _Pass(FunctionPass):
    rewrite: Any  # takes the compiler's state

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        self.rewrite(state)
        state.func_ir._definitions = build_definitions(state.func_ir.blocks)
        return True


@register_pass(mutates_CFG=False, analysis_only=False)
class _CallsAndLoops(_Pass):
    _name = "learndyn_calls_and_loops"

    def rewrite(self, state: Any) -> None:
        if state.respell:
            _respell(state.func_ir)
            state.typingctx.refresh()  # a stand-in may be new
        _bound_loops(state.func_ir)


@register_pass(mutates_CFG=False, analysis_only=False)
class _Integers(_Pass):
    _name = "learndyn_integers"
    rewrite = staticmethod(_widen_integers)


class Respelling(CompilerBase):
    """Library functions give way to their stand-ins, and doubtful powers of integers become floats."""

    respell = True

    def define_pipelines(self) -> list[Any]:
        self.state.respell = self.respell
        passes = DefaultPassBuilder.define_nopython_pipeline(self.state)
        passes.add_pass_after(_CallsAndLoops, FindLiterallyCalls)
        passes.add_pass_after(_Integers, LiteralPropagationSubPipelinePass)
        passes.finalize()
        return [passes]


class Literal(Respelling):
    """For a rule that needs the types as written, as in range(2**n). A power that is no integer then raises."""

    respell = False

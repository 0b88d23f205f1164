"""Arithmetic with inputs of ±1 that stay packed, 64 to a word, as in `problem.packed_inputs`.

A block holds BLOCK inputs as its columns, with the spare bits cleared. Their fields come from the method of the four
Russians: the 16 signed sums of four weights are formed once, and four bits of each input pick one of them. Compilers
do not find these forms, so they are written in LLVM's vector types. Every processor adds in the same order.
"""

import functools
from collections.abc import Callable, Iterator
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from learndyn.simulation.online.draws import helper

BLOCK = 32

_BYTE, _INT, _WORD, _REAL = ir.IntType(8), ir.IntType(32), ir.IntType(64), ir.DoubleType()
_REALS, _WORDS = ir.VectorType(_REAL, 8), ir.VectorType(_WORD, 8)
_SIGNS = [_REALS([2.0 * (lane >> bit & 1) - 1 for lane in range(8)]) for bit in range(3)]
_ONES = _REALS([1.0] * 8)
_GROUPS = range(BLOCK // 8)  # of 8 inputs, one in each lane of a vector


def padded(vector: np.ndarray) -> np.ndarray:
    """A copy that is filled with zeros to a multiple of 64, as all vectors here must be.

    It starts on a page. Reading one vector just behind the writes to another, modulo 4096 bytes, can halve the speed.
    """
    size = -(-len(vector) // 64) * 64
    room = np.zeros(size + 512)
    copy = room[-room.ctypes.data % 4096 // 8 :][:size]
    copy[: len(vector)] = vector
    return copy


def empty_block(N: int) -> np.ndarray:
    """Room for BLOCK inputs."""
    size = -(-N // 64) * BLOCK
    return padded(np.zeros(size))[:size].view(np.uint64).reshape(-1, BLOCK)


def runs_of(s: np.ndarray) -> np.ndarray:
    """The runs of equal s within each word, as rows (first component, mask). Empty if they are too short to help."""
    first = np.union1d(np.flatnonzero(np.diff(s)) + 1, np.arange(0, len(s), 64)).astype(np.uint64)
    if len(first) > len(s) / 4:
        return np.empty((0, 2), np.uint64)
    lengths = np.diff(first, append=np.uint64(len(s)))
    return np.column_stack([first, ~np.uint64(0) >> (64 - lengths) << first % 64])


class _Code:
    """Shorthand for emitting an intrinsic."""

    def __init__(self, context: Any, builder: Any, kinds: Any, values: Any) -> None:
        self.context, self.builder, self.kinds, self.values = context, builder, kinds, values

    def _array(self, argument: int) -> Any:
        return self.context.make_array(self.kinds[argument])(self.context, self.builder, self.values[argument])

    def rows(self) -> Any:
        """A loop over the rows of the first argument."""
        return cgutils.for_range(self.builder, self.builder.extract_value(self._array(0).shape, 0))

    def at(self, argument: int, element: Any, row: Any, width: int, place: Any) -> Any:
        """The address of [row, place] in an argument that is read as rows of `width` elements."""
        data = self.builder.bitcast(self._array(argument).data, element.as_pointer())
        start = self.builder.gep(data, [self.builder.mul(row, _WORD(width))])
        return self.builder.gep(start, [_WORD(place) if isinstance(place, int) else place])

    def load(self, address: Any) -> Any:
        return self.builder.load(address, align=1)

    def spread(self, value: Any) -> Any:
        """A number in all 8 lanes."""
        lanes = self.builder.insert_element(ir.VectorType(value.type, 8)(ir.Undefined), value, _INT(0))
        return self.builder.shuffle_vector(lanes, lanes, ir.VectorType(_INT, 8)([0] * 8))

    def call(self, name: str, result: Any, *arguments: Any) -> Any:
        kind = ir.FunctionType(result, [argument.type for argument in arguments])
        return self.builder.call(cgutils.get_or_insert_function(self.builder.module, kind, name), arguments)

    def accumulate(self, total: Any, term: Any) -> None:
        self.builder.store(self.builder.fadd(self.load(total), term), total, align=8)

    def sums(self) -> list[Any]:
        """Room for a sum, in several parts that do not wait for each other."""
        return [cgutils.alloca_once_value(self.builder, _REALS([0.0] * 8)) for _ in range(4)]

    def product(self, u: Any, v: Any, plus: Any) -> Any:
        """u v + plus, rounded once where the processor can."""
        return self.call("llvm.fmuladd.v8f64", _REALS, u, v, plus)

    def gather(self, sums: list[Any], turn: int, u: Any, v: Any) -> None:
        """Add u v to `sums`."""
        part = sums[turn % len(sums)]
        self.builder.store(self.product(u, v, self.builder.load(part)), part)

    def total(self, sums: list[Any]) -> Any:
        lanes = functools.reduce(self.builder.fadd, map(self.builder.load, sums))
        terms = [self.builder.extract_element(lanes, _INT(lane)) for lane in range(8)]
        while len(terms) > 1:
            terms = list(map(self.builder.fadd, terms[: len(terms) // 2], terms[len(terms) // 2 :]))
        return terms[0]

    def signed(self, row: Any, size: Any) -> Iterator[Any]:
        """Emits ±size for the 8 bytes of one word. The first two arguments are the block and the input's column."""
        builder = self.builder
        masks = builder.bitcast(self.at(0, _WORD, row, BLOCK, self.values[1]), _BYTE.as_pointer())
        for byte in range(8):
            mask = builder.bitcast(self.load(builder.gep(masks, [_INT(byte)])), ir.VectorType(ir.IntType(1), 8))
            yield builder.select(mask, size, builder.fneg(size))

    def table(self, w: list[Any]) -> Callable[[Any], Any]:
        """Emits look-ups of ±w0 ± w1 ± w2 ± w3 by the lowest bits of each lane. AVX-512 has an instruction for it."""
        builder = self.builder
        three = builder.fmul(w[0], _SIGNS[0])
        for i in (1, 2):  # a product with ±1 is exact, so fusing it with the addition changes nothing
            three = builder.fadd(three, builder.fmul(w[i], _SIGNS[i], flags=["contract"]), flags=["contract"])
        low, high = builder.fsub(three, w[3]), builder.fadd(three, w[3])
        if "+avx512f" in self.context.codegen().magic_tuple()[2]:
            return lambda bits: self.call("llvm.x86.avx512.vpermi2var.pd.512", _REALS, low, bits, high)
        halves = cgutils.alloca_once(builder, _REALS, size=2)
        builder.store(low, halves)
        builder.store(high, builder.gep(halves, [_INT(1)]))
        entries = builder.bitcast(halves, _REAL.as_pointer())

        def look_up(bits: Any) -> Any:
            found = _REALS(ir.Undefined)
            for lane in map(_INT, range(8)):
                index = builder.and_(builder.extract_element(bits, lane), _WORD(15))
                found = builder.insert_element(found, builder.load(builder.gep(entries, [index])), lane)
            return found

        return look_up


def _fields(typing_context: Any, block: Any, vectors: Any, out: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        arrays = cgutils.unpack_tuple(builder, values[1])
        code = _Code(context, builder, (block, out, *vectors), (values[0], values[2], *arrays))
        sums = [[cgutils.alloca_once_value(builder, _REALS([0.0] * 8)) for _ in _GROUPS] for _ in arrays]
        words = [cgutils.alloca_once(builder, _WORDS) for _ in _GROUPS]
        with code.rows() as row:
            for group, lanes in enumerate(words):
                builder.store(code.load(code.at(0, _WORDS, row.index, len(_GROUPS), group)), lanes)
            with cgutils.for_range_slice(builder, _WORD(0), _WORD(64), _WORD(4)) as (bit, _):
                for argument, totals in enumerate(sums, 2):
                    four = code.at(argument, _REAL, row.index, 64, bit)
                    look_up = code.table([code.spread(code.load(builder.gep(four, [_INT(i)]))) for i in range(4)])
                    for total, lanes in zip(totals, words, strict=True):
                        code.accumulate(total, look_up(builder.load(lanes)))
                for lanes in words:
                    builder.store(builder.lshr(builder.load(lanes), _WORDS([4] * 8)), lanes)
        for line, totals in enumerate(sums):
            for group, total in enumerate(totals):
                builder.store(builder.load(total), code.at(1, _REALS, _WORD(line), len(_GROUPS), group), align=8)
        return context.get_dummy_value()

    return types.none(block, vectors, out), generate


def _add(typing_context: Any, block: Any, column: Any, amount: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        code = _Code(context, builder, signature.args, values)
        up = code.spread(values[2])
        with code.rows() as row:
            for byte, change in enumerate(code.signed(row.index, up)):
                code.accumulate(code.at(3, _REALS, row.index, 8, byte), change)
        return context.get_dummy_value()

    return types.none(block, types.int64, types.float64, vector), generate


def _field(typing_context: Any, block: Any, column: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        code = _Code(context, builder, signature.args, values)
        sums = code.sums()
        with code.rows() as row:
            for byte, signs in enumerate(code.signed(row.index, _ONES)):
                code.gather(sums, byte, signs, code.load(code.at(2, _REALS, row.index, 8, byte)))
        return code.total(sums)

    return types.float64(block, types.int64, vector), generate


def _add_weighted(
    typing_context: Any, block: Any, column: Any, amount: Any, vector: Any, s: Any, c: Any, B: Any
) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        code = _Code(context, builder, signature.args, values)
        up, shift = code.spread(values[2]), code.spread(builder.fmul(values[2], values[5]))
        square, overlap = code.sums(), code.sums()
        with code.rows() as row:
            for byte, change in enumerate(code.signed(row.index, up)):
                place = code.at(3, _REALS, row.index, 8, byte)
                centre = None if isinstance(B, types.NoneType) else code.load(code.at(6, _REALS, row.index, 8, byte))
                moved = code.product(shift, centre, change) if centre else change
                moved = code.product(code.load(code.at(4, _REALS, row.index, 8, byte)), moved, code.load(place))
                builder.store(moved, place, align=8)
                code.gather(square, byte, moved, moved)
                if centre:
                    code.gather(overlap, byte, moved, centre)
        return context.make_tuple(builder, signature.return_type, [code.total(square), code.total(overlap)])

    return types.UniTuple(types.float64, 2)(block, types.int64, types.float64, vector, s, types.float64, B), generate


def _unpack(typing_context: Any, block: Any, column: Any, out: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        code = _Code(context, builder, signature.args, values)
        with code.rows() as row:
            for byte, signs in enumerate(code.signed(row.index, _ONES)):
                builder.store(signs, code.at(2, _REALS, row.index, 8, byte), align=8)
        return context.get_dummy_value()

    return types.none(block, types.int64, out), generate


def _distances(typing_context: Any, block: Any, column: Any, out: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        code = _Code(context, builder, signature.args, values)
        counts = [cgutils.alloca_once_value(builder, _WORDS([0] * 8)) for _ in _GROUPS]
        with code.rows() as row:
            own = code.spread(code.load(code.at(0, _WORD, row.index, BLOCK, values[1])))
            for group, count in enumerate(counts):
                differing = builder.xor(own, code.load(code.at(0, _WORDS, row.index, len(_GROUPS), group)))
                builder.store(builder.add(builder.load(count), code.call("llvm.ctpop.v8i64", _WORDS, differing)), count)
        for group, count in enumerate(counts):
            builder.store(builder.sitofp(builder.load(count), _REALS), code.at(2, _REALS, _WORD(0), 0, group), align=8)
        return context.get_dummy_value()

    return types.none(block, types.int64, out), generate


def _weighted_distances(typing_context: Any, runs: Any, block: Any, column: Any, s: Any, out: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        code = _Code(context, builder, signature.args, values)
        sums = [cgutils.alloca_once_value(builder, _REALS([0.0] * 8)) for _ in _GROUPS]
        with code.rows() as run:
            first, mask = (code.load(code.at(0, _WORD, run.index, 2, place)) for place in range(2))
            row, variance = builder.lshr(first, _WORD(6)), code.spread(code.load(code.at(3, _REAL, first, 1, 0)))
            own = code.spread(code.load(code.at(1, _WORD, row, BLOCK, values[2])))
            for group in _GROUPS:
                differing = builder.xor(own, code.load(code.at(1, _WORDS, row, len(_GROUPS), group)))
                count = code.call("llvm.ctpop.v8i64", _WORDS, builder.and_(differing, code.spread(mask)))
                code.gather(sums, group, variance, builder.sitofp(count, _REALS))
        for group, total in enumerate(sums):
            builder.store(builder.load(total), code.at(4, _REALS, _WORD(0), 0, group), align=8)
        return context.get_dummy_value()

    return types.none(runs, block, types.int64, s, out), generate


# fields(block, (u, v, ...), out) is out[0, j] = u·ξ_j, out[1, j] = v·ξ_j, ...
fields: Callable[[np.ndarray, tuple[np.ndarray, ...], np.ndarray], None] = cast(Any, intrinsic(_fields))
# add(block, j, a, v) is v += a ξ_j. The padding takes part, and must be cleared afterwards.
add: Callable[[np.ndarray, int, float, np.ndarray], None] = cast(Any, intrinsic(_add))
# field(block, j, v) returns v·ξ_j.
field: Callable[[np.ndarray, int, np.ndarray], float] = cast(Any, intrinsic(_field))
# add_weighted(block, j, a, v, s, c, B) is v += a s (ξ_j + c B), and returns (v·v, v·B). A B of None counts as 0.
add_weighted: Callable[..., tuple[float, float]] = cast(Any, intrinsic(_add_weighted))
# unpack(block, j, out) is out = ξ_j, with −1 in the padding.
unpack: Callable[[np.ndarray, int, np.ndarray], None] = cast(Any, intrinsic(_unpack))
# distances(block, j, out) is out[l] = the number of components in which ξ_j and ξ_l differ.
distances: Callable[[np.ndarray, int, np.ndarray], None] = cast(Any, intrinsic(_distances))
# weighted_distances(runs_of(s), block, j, s, out) is out[l] = the sum of s over those components.
weighted_distances: Callable[..., None] = cast(Any, intrinsic(_weighted_distances))


@helper()
def clear_spare_bits(block: np.ndarray, N: int) -> None:
    """Call this after filling a block."""
    used = ~np.uint64(0) >> np.uint64(64 * len(block) - N)
    for j in range(BLOCK):
        block[len(block) - 1, j] &= used

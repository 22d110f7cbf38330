"""Vector instructions for kernels: sixteen floats at a time, and tests of 64 small integers at a time.

LLVM splits them to fit any processor. Only exactly rounded operations are used, in a fixed order, so that
workers on different processors agree to the bit.
"""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 16
WORD = 64

Lanes = Any
"""Sixteen float32 in compiled code. `+ - * /` take another such value, or a number, on the right."""

Emitter = Callable[..., Any]

_FLOAT, _INDEX, _WORD = ir.FloatType(), ir.IntType(32), ir.IntType(WORD)
_FLOATS, _INDEXES, _WORDS = (ir.VectorType(item, LANES) for item in (_FLOAT, _INDEX, _WORD))
_NONE = cgutils.voidptr_t(None)


class _LanesType(types.Type):  # type: ignore[misc]
    pass


_lanes = _LanesType("Lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def _instruction(result: Any, *parameters: Any) -> Callable[[Emitter], Callable[..., Any]]:
    """Make a function for compiled code from `emit(builder, *arguments)`. None stands for any pointer."""

    def declare(emit: Emitter) -> Callable[..., Any]:
        def define(_typing: Any, *given: Any) -> Any:
            kinds = types.StarArgTuple(
                [wanted or kind for wanted, kind in zip(parameters, given, strict=True)]
            )
            return result(kinds), lambda _context, builder, _signature, packed: emit(
                builder, *cgutils.unpack_tuple(builder, packed[0])
            )

        return cast(Callable[..., Any], intrinsic(define))

    return declare


def _repeat(builder: Any, value: Any, count: int = LANES) -> Any:
    vector = builder.insert_element(ir.VectorType(value.type, count)(None), value, _INDEX(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INDEX, count)(None))


def _address(builder: Any, pointer: Any, index: Any, vector: Any) -> Any:
    return builder.bitcast(builder.gep(pointer, [index]), vector.as_pointer())


def _floats(builder: Any, pointer: Any, index: Any) -> Any:
    return builder.load(_address(builder, pointer, index, _FLOATS), align=4)


def _call(builder: Any, name: str, *arguments: Any) -> Any:
    kind = ir.FunctionType(arguments[0].type, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _greater(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


def _fold(builder: Any, combine: Emitter, value: Any) -> Any:
    """Make every lane the combination of all."""
    for distance in (8, 4, 2, 1):
        partners = _INDEXES([lane ^ distance for lane in range(LANES)])
        value = combine(builder, value, builder.shuffle_vector(value, value, partners))
    return value


def _define_operator(function: Callable[..., Any], emit: Emitter) -> None:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        left, right = arguments
        if signature.args[1] != _lanes:
            right = _repeat(builder, context.cast(builder, right, signature.args[1], types.float32))
        return emit(builder, left, right)

    type_callable(function)(lambda _typing: lambda left, right: _lanes if left == _lanes else None)
    lower_builtin(function, _LanesType, types.Any)(lower)


_define_operator(operator.add, ir.IRBuilder.fadd)
_define_operator(operator.sub, ir.IRBuilder.fsub)
_define_operator(operator.mul, ir.IRBuilder.fmul)
_define_operator(operator.truediv, ir.IRBuilder.fdiv)


def stack_space(scalar: Any, count: int) -> Callable[[], Any]:
    """Make `space()`: a pointer to `count` unset items, which last until the calling function returns."""

    def emit(builder: Any) -> Any:
        item = _FLOAT if scalar == types.float32 else ir.IntType(scalar.bitwidth)
        with builder.goto_entry_block():
            space = builder.alloca(ir.ArrayType(item, count))
        space.align = 4 * LANES
        return builder.bitcast(space, item.as_pointer())

    return _instruction(types.CPointer(scalar))(emit)


def layer(rows: int, width: int) -> Callable[..., None]:
    """Make `apply(inputs, matrix, bias, outputs)` of four pointers, which holds its sums in registers."""
    # Rows take turns at separate sums, so that no addition waits for the one before it.
    turns = max(1, 4 * LANES // width)
    columns = [_WORD(column) for column in range(0, width, LANES)]

    def emit(builder: Any, inputs: Any, matrix: Any, bias: Any, outputs: Any) -> Any:
        sums = [[cgutils.alloca_once_value(builder, _FLOATS(0.0)) for _ in columns] for _ in range(turns)]
        with cgutils.for_range(builder, _WORD(rows // turns)) as loop:
            for turn in range(turns):
                row = builder.add(builder.mul(loop.index, _WORD(turns)), _WORD(turn))
                factor = _repeat(builder, builder.load(builder.gep(inputs, [row])))
                weights = builder.gep(matrix, [builder.mul(row, _WORD(width))])
                for column, partial in zip(columns, sums[turn], strict=True):
                    product = builder.fmul(_floats(builder, weights, column), factor)
                    builder.store(builder.fadd(builder.load(partial), product), partial)
        for column, *partials in zip(columns, *sums, strict=True):
            value = reduce(builder.fadd, map(builder.load, partials), _floats(builder, bias, column))
            builder.store(value, _address(builder, outputs, column, _FLOATS), align=4)
        return _NONE

    assert rows % turns == 0
    return _instruction(types.none, None, None, None, None)(emit)


@_instruction(types.CPointer(types.float32), None, types.int64)
def starting_at(builder: Any, pointer: Any, index: Any) -> Any:
    """`starting_at(pointer, index)`: a pointer to the float at `pointer[index]`."""
    return builder.gep(pointer, [index])


@_instruction(_lanes, types.float32)
def spread(builder: Any, value: Any) -> Any:
    """`spread(value)`: that number in every lane."""
    return _repeat(builder, value)


@_instruction(_lanes, None, types.int64)
def load(builder: Any, pointer: Any, index: Any) -> Any:
    """`load(pointer, index)`: the floats from `pointer[index]` on."""
    return _floats(builder, pointer, index)


@_instruction(types.none, None, types.int64, _lanes)
def store(builder: Any, pointer: Any, index: Any, value: Any) -> Any:
    """`store(pointer, index, lanes)`: the reverse of `load`."""
    builder.store(value, _address(builder, pointer, index, _FLOATS), align=4)
    return _NONE


@_instruction(_lanes, _lanes, types.float32)
def at_least(builder: Any, value: Any, floor: Any) -> Any:
    """`at_least(lanes, floor)`: the greater of each lane and a number."""
    return _greater(builder, value, _repeat(builder, floor))


@_instruction(_lanes, types.int64, _lanes, types.float32)
def where(builder: Any, bits: Any, value: Any, otherwise: Any) -> Any:
    """`where(bits, lanes, otherwise)`: the lanes whose bit is set, and a number in the rest."""
    chosen = builder.bitcast(builder.trunc(bits, ir.IntType(LANES)), ir.VectorType(ir.IntType(1), LANES))
    return builder.select(chosen, value, _repeat(builder, otherwise))


@_instruction(types.float32, _lanes)
def total(builder: Any, value: Any) -> Any:
    """`total(lanes)`: their sum."""
    return builder.extract_element(_fold(builder, ir.IRBuilder.fadd, value), _INDEX(0))


@_instruction(types.float32, _lanes)
def greatest(builder: Any, value: Any) -> Any:
    """`greatest(lanes)`: their maximum."""
    return builder.extract_element(_fold(builder, _greater, value), _INDEX(0))


@_instruction(types.int64, _lanes)
def greatest_lane(builder: Any, value: Any) -> Any:
    """`greatest_lane(lanes)`: the first lane that holds their maximum."""
    equal = builder.fcmp_ordered("==", value, _fold(builder, _greater, value))
    return builder.zext(builder.cttz(builder.bitcast(equal, ir.IntType(LANES)), ir.IntType(1)(0)), _WORD)


@_instruction(_lanes, _lanes)
def log2(builder: Any, value: Any) -> Any:
    """`log2(lanes)` of positive numbers, to within 0.008: the exponent, and a parabola in the mantissa."""
    bits = builder.bitcast(value, _INDEXES)
    exponent = builder.sitofp(builder.sub(builder.lshr(bits, _INDEXES(23)), _INDEXES(127)), _FLOATS)
    mantissa = builder.sitofp(builder.and_(bits, _INDEXES((1 << 23) - 1)), _FLOATS)
    mantissa = builder.fmul(mantissa, _FLOATS(2.0**-23))
    slope = builder.fsub(_FLOATS(1.34375), builder.fmul(mantissa, _FLOATS(0.34375)))
    return builder.fadd(exponent, builder.fmul(mantissa, slope))


def _items(builder: Any, pointer: Any, index: Any, *numbers: Any) -> list[Any]:
    """The 64 items from `pointer[index]` on, and each of `numbers` as 64 such items."""
    item = pointer.type.pointee
    items = builder.load(_address(builder, pointer, index, ir.VectorType(item, WORD)), align=1)
    return [items, *(_repeat(builder, builder.trunc(number, item), WORD) for number in numbers)]


@_instruction(types.int64, None, types.int64, types.int64, types.int64)
def between(builder: Any, *arguments: Any) -> Any:
    """`between(pointer, index, lowest, span)`: a bit for each of 64 unsigned items from `pointer[index]` on.

    It is set if the item is `lowest` or up to `span` above it, counting round the items' range as on a dial.
    """
    items, lowest, span = _items(builder, *arguments)
    return builder.bitcast(builder.icmp_unsigned("<=", builder.sub(items, lowest), span), _WORD)


@_instruction(types.int64, None, types.int64, types.int64, types.int64)
def matching(builder: Any, *arguments: Any) -> Any:
    """`matching(pointer, index, mask, wanted)`: like `between`, for `item & mask == wanted`."""
    items, mask, wanted = _items(builder, *arguments)
    return builder.bitcast(builder.icmp_unsigned("==", builder.and_(items, mask), wanted), _WORD)


@_instruction(types.int64, None, None, types.int64, types.int64, types.int64)
def spanning_arcs(builder: Any, starts: Any, ends: Any, index: Any, point: Any, margin: Any) -> Any:
    """`spanning_arcs(starts, ends, index, point, margin)`: like `between`, for arcs on the dial.

    Bit i is set if `point` is within `margin` of the arc from `starts[index + i]` to `ends[index + i + 1]`.
    """
    first, point, margin = _items(builder, starts, index, point, margin)
    (last,) = _items(builder, ends, builder.add(index, _WORD(1)))
    name = f"llvm.uadd.sat.v{WORD}i{first.type.element.width}"
    span = _call(builder, name, builder.sub(last, first), builder.add(margin, margin))
    offset = builder.sub(builder.add(point, margin), first)
    return builder.bitcast(builder.icmp_unsigned("<=", offset, span), _WORD)


@_instruction(_lanes, None, types.int64, types.int64)
def overlaps(builder: Any, pointer: Any, index: Any, bits: Any) -> Any:
    """`overlaps(pointer, index, bits)`: how many of `bits` each of 16 words from `pointer[index]` on has."""
    words = builder.load(_address(builder, pointer, index, _WORDS), align=8)
    counts = _call(builder, f"llvm.ctpop.v{LANES}i{WORD}", builder.and_(words, _repeat(builder, bits)))
    return builder.sitofp(builder.trunc(counts, _INDEXES), _FLOATS)


@_instruction(types.int64, types.int64)
def bit_count(builder: Any, bits: Any) -> Any:
    """`bit_count(bits)`: how many of the 64 are set."""
    return builder.ctpop(bits)

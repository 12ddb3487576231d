"""Steps on a block of values at once, where LLVM does not find the vectors by itself. It fits them to any CPU."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

BLOCK = 32
_VECTOR = ir.VectorType(ir.DoubleType(), BLOCK)
_INT = ir.IntType(64)


def _block(context: Any, builder: Any, kind: Any, array: Any, start: Any) -> Any:
    """The address of array[start : start + BLOCK]."""
    view = context.make_array(kind)(context, builder, array)
    if context.enable_boundscheck:
        for end in (start, builder.add(start, _INT(BLOCK - 1))):
            cgutils.do_boundscheck(context, builder, end, view.nitems)
    return builder.bitcast(builder.gep(view.data, [start]), _VECTOR.as_pointer())


def _in_every_lane(builder: Any, value: Any) -> Any:
    first = builder.insert_element(_VECTOR(ir.Undefined), value, _INT(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), BLOCK)(None))


def _comparison(operator: str) -> Any:
    def compare(typing: Any, values: Any, start: Any, threshold: Any) -> Any:
        def write(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            block = builder.load(_block(context, builder, values, args[0], args[1]), align=8, typ=_VECTOR)
            passed = builder.fcmp_ordered(operator, block, _in_every_lane(builder, args[2]))
            return builder.zext(builder.bitcast(passed, ir.IntType(BLOCK)), _INT)

        return types.int64(values, types.int64, types.float64), write

    return intrinsic(compare)


# (values, start, threshold) -> a bit for each value of the block that passes. Little-endian, as Numba's targets are.
above = _comparison(">")
reaching = _comparison(">=")


@intrinsic
def raise_to(typing: Any, maxima: Any, at: Any, values: Any, start: Any) -> Any:
    """Raises a block of maxima to a block of values."""

    def write(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        target = _block(context, builder, maxima, args[0], args[1])
        old = builder.load(target, align=8, typ=_VECTOR)
        new = builder.load(_block(context, builder, values, args[2], args[3]), align=8, typ=_VECTOR)
        builder.store(builder.select(builder.fcmp_ordered(">", new, old), new, old), target, align=8)

    return types.void(maxima, types.int64, values, types.int64), write


@intrinsic
def count_above(typing: Any, values: Any, n: Any, counts: Any, at: Any) -> Any:
    """For each of the first block of values, how many of the first n are above it: into a block of int64 counts."""

    def write(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address, whole = _block(context, builder, values, args[0], _INT(0)), ir.VectorType(_INT, BLOCK)
        block, total = builder.load(address, align=8, typ=_VECTOR), cgutils.alloca_once_value(builder, whole(None))
        with cgutils.for_range(builder, args[1]) as loop:
            value = builder.load(builder.gep(builder.bitcast(address, _VECTOR.element.as_pointer()), [loop.index]))
            exceeds = builder.fcmp_ordered(">", _in_every_lane(builder, value), block)
            builder.store(builder.add(builder.load(total), builder.zext(exceeds, whole)), total)
        target = builder.bitcast(_block(context, builder, counts, args[2], args[3]), whole.as_pointer())
        builder.store(builder.load(total), target, align=8)

    return types.void(values, types.int64, counts, types.int64), write


@intrinsic
def count_bits(typing: Any, bits: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, signature, args: builder.ctpop(args[0])


@intrinsic
def lowest_bit(typing: Any, bits: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, signature, args: builder.cttz(args[0], ir.IntType(1)(0))

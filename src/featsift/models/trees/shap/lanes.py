"""A float64 for each of 32 rows, which a kernel handles as one value.

LLVM maps the vectors to whatever the processor has. Arithmetic takes lanes on the left, and lanes or a number
on the right. A set of rows is an integer with one bit for each. Loads and stores are not bounds-checked.
"""

import operator
from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 32
ALL_ROWS = 2**LANES - 1

_DOUBLES = ir.VectorType(ir.DoubleType(), LANES)
_INTS = ir.VectorType(ir.IntType(32), LANES)
_FLAGS = ir.VectorType(ir.IntType(1), LANES)


def zero_lanes(*shape: int) -> np.ndarray:
    """Zeros of shape (*shape, LANES) that start on a cache line, so that no load straddles two."""
    size = prod(shape) * LANES
    memory = np.zeros(size + 8)
    start = -memory.ctypes.data % 64 // 8
    return memory[start : start + size].reshape(*shape, LANES)


class _RowLanes(types.Type):
    def __init__(self) -> None:
        super().__init__("RowLanes")


_ROW_LANES = _RowLanes()


@register_model(_RowLanes)
class _RowLanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _RowLanes):
        super().__init__(manager, lanes, _DOUBLES)


def _repeated(builder: Any, number: Any, vector: Any) -> Any:
    blank = ir.Constant(vector, ir.Undefined)
    first = builder.insert_element(blank, number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, blank, ir.Constant(_INTS, None))


def _define(symbol: Any, emit: Callable[..., Any]) -> None:
    """Give a Python operator a meaning for lanes. A product and a sum may fuse into one instruction."""

    @type_callable(symbol)
    def typed(_: Any) -> Any:
        return lambda left, right: left if left == _ROW_LANES else None

    @lower_builtin(symbol, _RowLanes, _RowLanes)
    def with_lanes(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *values, flags=["contract"])

    @lower_builtin(symbol, _RowLanes, types.float64)
    def with_number(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, values[0], _repeated(builder, values[1], _DOUBLES), flags=["contract"])


_define(operator.add, ir.IRBuilder.fadd)
_define(operator.sub, ir.IRBuilder.fsub)
_define(operator.mul, ir.IRBuilder.fmul)


def _address(context: Any, builder: Any, signature: Any, values: Any, vector: Any) -> Any:
    """Of `array[index]`, where those are the first two arguments and the array's last axis is the rows."""
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, values[0])
    index = [
        context.cast(builder, position, kind, types.intp)
        for position, kind in zip(cgutils.unpack_tuple(builder, values[1]), index_type, strict=True)
    ]
    first_row = context.get_constant(types.intp, 0)
    pointer = cgutils.get_item_pointer(context, builder, array_type, array, [*index, first_row])
    return builder.bitcast(pointer, vector.as_pointer())


@intrinsic
def broadcast(_: Any, number: Any) -> Any:
    """The same number for every row."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _repeated(builder, values[0], _DOUBLES)

    return _ROW_LANES(types.float64), emit


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """`array[index]`, for a tuple of positions."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values, _DOUBLES), align=8, typ=_DOUBLES)

    return _ROW_LANES(array, index), emit


@intrinsic
def store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """`array[index] = lanes`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values, _DOUBLES), align=8)

    return types.none(array, index, lanes), emit


@intrinsic
def where(_: Any, rows: Any, chosen: Any, other: Any) -> Any:
    """`chosen` in that set of rows, and `other` in the rest."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        flags = builder.bitcast(builder.trunc(values[0], ir.IntType(LANES)), _FLAGS)
        return builder.select(flags, values[1], values[2])

    return _ROW_LANES(types.int64, chosen, other), emit


@intrinsic
def rows_at_most(_: Any, codes: Any, index: Any, limit: Any) -> Any:
    """The set of rows in which `codes[index] <= limit`. The codes are int32."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        loaded = builder.load(_address(context, builder, signature, values, _INTS), align=4, typ=_INTS)
        flags = builder.icmp_signed("<=", loaded, _repeated(builder, values[2], _INTS))
        return builder.zext(builder.bitcast(flags, ir.IntType(LANES)), ir.IntType(64))

    return types.int64(codes, index, types.int32), emit

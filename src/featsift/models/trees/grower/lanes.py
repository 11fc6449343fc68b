"""Sixteen 32-bit numbers that a kernel handles as one value.

Numba vectorises only long loops, and a tree's nodes are mostly short. These operations spell the vectors
out; LLVM maps them to whatever the processor has. Arithmetic and comparisons take lanes on the left, and
lanes or a number on the right. Loads and stores are not bounds-checked: pad arrays to whole lanes.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 16


class _Lanes(types.Type):
    def __init__(self, element: Any):
        self.element = element
        super().__init__(f"Lanes({element})")


_INTS, _FLOATS, _FLAGS = _Lanes(types.int32), _Lanes(types.float32), _Lanes(types.boolean)


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _Lanes):
        super().__init__(manager, lanes, ir.VectorType(manager.lookup(lanes.element).get_value_type(), LANES))


def _vector(bits: int) -> Any:
    return ir.VectorType(ir.IntType(bits), LANES)


def _constant(numbers: Any) -> Any:
    return ir.Constant(_vector(32), list(numbers))


def _as_lanes(context: Any, builder: Any, value: Any, given: Any, wanted: _Lanes) -> Any:
    if isinstance(given, _Lanes):
        return value
    blank = ir.Constant(context.get_value_type(wanted), ir.Undefined)
    first = builder.insert_element(
        blank, context.cast(builder, value, given, wanted.element), ir.IntType(32)(0)
    )
    return builder.shuffle_vector(first, blank, _constant([0] * LANES))


def _define(symbol: Any, for_ints: Callable[..., Any], for_floats: Any, result: _Lanes | None = None) -> None:
    """Give a Python operator a meaning for lanes."""

    @type_callable(symbol)
    def typed(_: Any) -> Any:
        return lambda left, right: (result or left) if isinstance(left, _Lanes) else None

    @lower_builtin(symbol, _Lanes, types.Any)
    def lowered(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        left, right = signature.args
        emit = for_floats if left == _FLOATS else for_ints
        return emit(builder, values[0], _as_lanes(context, builder, values[1], right, left))


def _define_comparison(symbol: Any, sign: str) -> None:
    def for_ints(builder: Any, left: Any, right: Any) -> Any:
        return builder.icmp_signed(sign, left, right)

    def for_floats(builder: Any, left: Any, right: Any) -> Any:
        return builder.fcmp_ordered(sign, left, right)

    _define(symbol, for_ints, for_floats, _FLAGS)


_define(operator.add, ir.IRBuilder.add, ir.IRBuilder.fadd)
_define(operator.sub, ir.IRBuilder.sub, ir.IRBuilder.fsub)
_define(operator.mul, ir.IRBuilder.mul, ir.IRBuilder.fmul)
_define(operator.truediv, ir.IRBuilder.sdiv, ir.IRBuilder.fdiv)
_define(operator.and_, ir.IRBuilder.and_, None)
_define_comparison(operator.le, "<=")
_define_comparison(operator.ge, ">=")
_define_comparison(operator.gt, ">")


def _address(context: Any, builder: Any, signature: Any, values: Any, vector: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    offset = context.cast(builder, values[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(data, [offset]), vector.as_pointer())


@intrinsic
def broadcast(_: Any, number: Any) -> Any:
    """The same number in every lane."""
    lanes = _FLOATS if isinstance(number, types.Float) else _INTS

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return _as_lanes(context, builder, values[0], number, lanes)

    return lanes(number), emit


@intrinsic
def lane_numbers(_: Any) -> Any:
    """0 to 15."""
    return _INTS(), lambda *_: _constant(range(LANES))


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    """From a contiguous int32 or float32 array, at a flat offset."""
    lanes = _Lanes(array.dtype)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(
            _address(context, builder, signature, values, context.get_value_type(lanes)), align=4
        )

    return lanes(array, offset), emit


@intrinsic
def load_halves(_: Any, array: Any, offset: Any) -> Any:
    """The low and the high 32 bits of sixteen int64."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        whole = builder.load(_address(context, builder, signature, values, _vector(64)), align=8)
        high = builder.lshr(whole, ir.Constant(_vector(64), [32] * LANES))
        halves = [builder.trunc(half, _vector(32)) for half in (whole, high)]
        return context.make_tuple(builder, signature.return_type, halves)

    return types.UniTuple(_INTS, 2)(array, offset), emit


@intrinsic
def store(_: Any, array: Any, offset: Any, lanes: Any) -> Any:
    """Into a contiguous int32 or int64 array, at a flat offset."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        vector = _vector(array.dtype.bitwidth)
        builder.store(
            builder.sext(values[2], vector), _address(context, builder, signature, values, vector), align=4
        )

    return types.none(array, offset, lanes), emit


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Ask for the cache line at a flat offset, without waiting for it."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, signature, values, ir.IntType(8))
        shape = ir.FunctionType(ir.VoidType(), [address.type, *[ir.IntType(32)] * 3])
        function = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        builder.call(function, [address, *(ir.Constant(ir.IntType(32), flag) for flag in (0, 3, 1))])

    return types.none(array, offset), emit


@intrinsic
def where(_: Any, flags: Any, chosen: Any, otherwise: Any) -> Any:
    """As `np.where`; `otherwise` may be a number."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.select(values[0], values[1], _as_lanes(context, builder, values[2], otherwise, chosen))

    return chosen(flags, chosen, otherwise), emit


@intrinsic
def as_floats(_: Any, ints: Any) -> Any:
    """Each lane as a float32."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.sitofp(values[0], context.get_value_type(_FLOATS))

    return _FLOATS(ints), emit


@intrinsic
def running_sum(_: Any, ints: Any) -> Any:
    """Each lane plus all before it."""

    def emit(_context: Any, builder: Any, _: Any, values: Any) -> Any:
        sums = values[0]
        for shift in 1, 2, 4, 8:
            earlier = _constant(range(LANES - shift, 2 * LANES - shift))
            sums = builder.add(sums, builder.shuffle_vector(_constant([0] * LANES), sums, earlier))
        return sums

    return _INTS(ints), emit


@intrinsic
def broadcast_last(_: Any, ints: Any) -> Any:
    """The last lane's number in every lane."""

    def emit(_context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.shuffle_vector(values[0], values[0], _constant([LANES - 1] * LANES))

    return _INTS(ints), emit


@intrinsic
def largest_key(_: Any, scores: Any, tags: Any) -> Any:
    """The best lane as one int64: the score's bits, then the tag's bits inverted.

    Keys order as their scores do, the smaller tag wins a tie, and a negative score gives a negative key.
    """

    def emit(_context: Any, builder: Any, _: Any, values: Any) -> Any:
        high = builder.zext(builder.bitcast(values[0], _vector(32)), _vector(64))
        high = builder.shl(high, ir.Constant(_vector(64), [32] * LANES))
        keys = builder.or_(high, builder.zext(builder.not_(values[1]), _vector(64)))
        reduction = ir.FunctionType(ir.IntType(64), [_vector(64)])
        name = f"llvm.vector.reduce.smax.v{LANES}i64"
        return builder.call(cgutils.get_or_insert_function(builder.module, reduction, name), [keys])

    return types.int64(scores, tags), emit

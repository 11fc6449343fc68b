"""Comparing eight codes with a threshold in one instruction, which Numba does not find by itself."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

LANES = 8


@intrinsic
def lanes_at_most(typing_context: Any, codes: Any, chunk: Any, limit: Any) -> Any:
    """Bit i of the result says whether `codes[LANES * chunk + i] <= limit`. Codes are unsigned and flat."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(codes)(context, builder, arguments[0])
        vector = ir.VectorType(ir.IntType(codes.dtype.bitwidth), LANES)
        address = builder.gep(array.data, [builder.mul(arguments[1], arguments[1].type(LANES))])
        values = builder.load(builder.bitcast(address, vector.as_pointer()), align=1, typ=vector)
        narrow_limit = builder.trunc(arguments[2], vector.element)
        limits = ir.Constant(vector, None)
        for lane in range(LANES):
            limits = builder.insert_element(limits, narrow_limit, ir.IntType(32)(lane))
        bits = builder.bitcast(builder.icmp_unsigned("<=", values, limits), ir.IntType(LANES))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(codes, types.int64, types.int64), generate

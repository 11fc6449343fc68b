"""SciPy's BLAS and LAPACK from inside kernels, in place and at no cost in compile time."""

from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import get_cython_function_address, intrinsic

from featsift.runtime.jit import REORDER_SUMS, inner_kernel

# These are long loops, so inlining them would only lengthen the compile.
vector_kernel = inner_kernel(forceinline=False, fastmath=REORDER_SUMS)

LOWER = ord("L")
UPPER = ord("U")
RIGHT = ord("R")
PLAIN = ord("N")
TRANSPOSED = ord("T")


def _routine(library: str, name: str, letters: int) -> Any:
    """The Fortran routine, whose first `letters` arguments are letters, in its first matrix's precision.

    Whole numbers and floats go as they are, and a matrix as `(array, offset of its first element)`.
    """
    for precision in "sd":
        address = get_cython_function_address(f"scipy.linalg.cython_{library}", precision + name)
        binding.add_symbol(f"featsift_{precision}{name}", address)

    @intrinsic
    def call(_: Any, arguments: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
            # Fortran takes every argument by reference.
            pointers = []
            real = next(kind[0].dtype for kind in signature.args[0] if isinstance(kind, types.BaseTuple))
            values = cgutils.unpack_tuple(builder, packed[0])
            for position, (kind, value) in enumerate(zip(signature.args[0], values, strict=True)):
                if isinstance(kind, types.BaseTuple):
                    array, offset = cgutils.unpack_tuple(builder, value)
                    pointer = builder.gep(context.make_array(kind[0])(context, builder, array).data, [offset])
                else:
                    if isinstance(kind, types.Integer):
                        value = builder.trunc(value, ir.IntType(8 if position < letters else 32))
                    else:
                        value = context.cast(builder, value, kind, real)
                    pointer = cgutils.alloca_once_value(builder, value)
                pointers.append(builder.bitcast(pointer, cgutils.voidptr_t))
            shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t] * len(pointers))
            symbol = f"featsift_{'s' if real == types.float32 else 'd'}{name}"
            builder.call(cgutils.get_or_insert_function(builder.module, shape, symbol), pointers)
            return context.get_dummy_value()

        return types.none(arguments), generate

    return call


gemm = _routine("blas", "gemm", 2)
syrk = _routine("blas", "syrk", 2)
trsm = _routine("blas", "trsm", 4)
potrf = _routine("lapack", "potrf", 1)

"""Numba's compiler, spared the work that it would repeat.

Numba optimises each function and turns it into machine code, and then does both again inside every caller,
so a function five calls deep is compiled six times. Here a kernel that another kernel calls stops at LLVM's
intermediate form. Only the kernel that Python calls is optimised, once, with all that it calls.
"""

import uuid
from typing import Any

from llvmlite import binding
from numba import _dynfunc
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler, CompileResult, Flags, compile_result

_DEFAULT_FLAGS = Flags().values()
# Of the function that unpacks the arguments of a call from Python.
_WRAPPER_PREFIX = "_ZN7cpython"


class _Flags(Flags):
    def values(self) -> dict[str, Any]:
        """Numba compares flags for each call that it types, and its own way takes a twentieth of the time."""
        return _DEFAULT_FLAGS | self._values


class _Library(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        """The first passes over new code. Merely tidying a kernel here would slow it by up to a sixth."""
        module.data_layout = self._codegen._data_layout
        for function in module.functions:
            if function.is_declaration:
                continue
            if function.name.startswith(_WRAPPER_PREFIX):
                passes, builder = _tidying_passes(), self._codegen._pass_builder()
            else:
                passes, builder = self._codegen._function_pass_manager()
            passes.run(function, builder)


def _tidying_passes() -> Any:
    passes = binding.create_new_function_pass_manager()
    passes.add_sroa_pass()
    passes.add_instruction_combine_pass()
    passes.add_simplify_cfg_pass()
    passes.add_refprune_pass()
    return passes


class _InnerLibrary(_Library):
    """Code that is only ever linked into other code."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True
        # Callers link the form that is stored, so they get the same code with or without a cache.
        self.bitcode = self._get_module_for_linking().as_bitcode()
        self._shared_module = binding.parse_bitcode(self.bitcode)


class OuterCompiler(Compiler):
    """For a kernel that Python calls."""

    library_class = _Library

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.state.flags = _Flags(self.state.flags)

    def define_pipelines(self) -> Any:
        state = self.state
        state.library = self.library_class(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        # Numba numbers its symbols from 1 in each process, so those of two processes could clash.
        state.func_id.unique_id = uuid.uuid4().int >> 80
        return super().define_pipelines()

    @staticmethod
    def pack(compiled: CompileResult) -> Any:
        """What a cache has to store."""
        return compiled._reduce()

    @staticmethod
    def unpack(context: Any, packed: Any) -> CompileResult:
        return CompileResult._rebuild(context, *packed)


class InnerCompiler(OuterCompiler):
    """For a kernel that other kernels call."""

    library_class = _InnerLibrary

    def define_pipelines(self) -> Any:
        # This context is a copy, made for the one function.
        self.state.targetctx.get_executable = _placeholder
        return super().define_pipelines()

    @staticmethod
    def pack(compiled: CompileResult) -> Any:
        compiled.fndesc.typemap = compiled.fndesc.calltypes = None
        return compiled.library.bitcode, compiled.fndesc, compiled.environment, compiled.signature

    @staticmethod
    def unpack(context: Any, packed: Any) -> CompileResult:
        bitcode, description, environment, signature = packed
        library = _InnerLibrary(context.codegen(), description.qualname)
        library._shared_module = binding.parse_bitcode(bitcode)
        library._finalized = True
        return compile_result(
            typing_context=context.typing_context,
            target_context=context,
            entry_point=_placeholder(library, description, environment),
            library=library,
            fndesc=description,
            environment=environment,
            signature=signature,
            objectmode=False,
            lifted=(),
        )


def _placeholder(library: Any, description: Any, environment: Any) -> Any:
    """Numba knows compiled code by a built-in function. This one has no address, and is never called."""
    library._ensure_finalized()
    module = description.lookup_module()
    return _dynfunc.make_function(module, description.qualname, "", 0, environment, (library,))

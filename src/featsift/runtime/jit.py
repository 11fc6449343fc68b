"""The one way to declare a Numba kernel."""

import gc
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any, TypeVar, overload

import numba
from numba import types
from numba.core import event
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher

from featsift.runtime.compiler import InnerCompiler, OuterCompiler
from featsift.runtime.kernel_cache import KernelCache, cache_folder

Function = TypeVar("Function", bound=Callable[..., Any])

# Every fast-math licence except "no NaN" and "no infinity", which break isnan.
REORDER_SUMS = {"reassoc", "contract", "arcp", "nsz"}

# Numba takes the last three, where they are not given, from whichever caller happens to compile first.
_DEFAULTS = {
    "nopython": True,
    "nogil": True,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "fastmath": False,
    "forceinline": False,
    "_nrt": True,
}
_INLINED = {"_nrt": False, "forceinline": True}

# What `inner_kernel` does, as options for Numba's `overload` and `register_jitable`.
INNER_OPTIONS = _DEFAULTS | _INLINED | {"no_cpython_wrapper": True, "pipeline_class": InnerCompiler}


@overload
def kernel(function: Function, /) -> Function: ...
@overload
def kernel(**options: Any) -> Callable[[Function], Function]: ...
def kernel(function: Any = None, /, **options: Any) -> Any:
    """Compile without the GIL and without checks for division by zero. Options are `numba.njit`'s."""
    if function is None:
        return lambda function: kernel(function, **options)
    if numba.config.DISABLE_JIT:
        return function
    return _OuterKernel(function, _DEFAULTS | options)


def inner_kernel(function: Any = None, /, **options: Any) -> Any:
    """A kernel that is meant for other kernels and allocates nothing: no reference counts, no call."""
    return kernel(function, **(_INLINED | options))


class _Kernel(CPUDispatcher):
    compiler: type[OuterCompiler]

    def __init__(self, function: Any, options: dict[str, Any]) -> None:
        super().__init__(function, targetoptions=options, pipeline_class=self.compiler)
        folder = cache_folder(Path(function.__code__.co_filename))
        # The source does not say what a closure holds.
        if folder and not function.__closure__:
            self._cache = KernelCache(function, self.compiler, folder)


class _InnerKernel(_Kernel):
    compiler = InnerCompiler

    def get_call_template(self, arguments: Any, keywords: Any) -> Any:
        """Numba would compile `f(2)` and `f(4)` apart."""
        return super().get_call_template([types.unliteral(kind) for kind in arguments], keywords)


class _OuterKernel(_Kernel):
    """What Python calls. Other kernels see `inner` in its place."""

    compiler = OuterCompiler

    def __init__(self, function: Any, options: dict[str, Any]) -> None:
        super().__init__(function, options)
        self.inner = _InnerKernel(function, options | {"no_cpython_wrapper": True})
        self.typingctx._remove_global(self)
        self.typingctx.insert_global(self, self._numba_type_)

    @property
    def _numba_type_(self) -> Any:
        return types.Dispatcher(self.inner)

    def compile(self, signature: Any) -> Any:
        with global_compiler_lock, self._claimed(signature):
            # Compiling makes millions of small objects, and looking them over takes a tenth of the time.
            thresholds = gc.get_threshold()
            gc.set_threshold(50_000, 50, 100)
            try:
                return super().compile(signature)
            finally:
                gc.set_threshold(*thresholds)

    def _claimed(self, signature: Any) -> AbstractContextManager[None]:
        """Inner kernels make no claims, so no process waits while it holds one."""
        if isinstance(self._cache, KernelCache):
            return self._cache.claimed(signature, self.targetctx)
        return nullcontext()

    def __reduce__(self) -> str:
        """By name, as a plain function is pickled."""
        return self.__qualname__


@contextmanager
def on_first_compile(
    callback: Callable[[], None], *, after_seconds: float = 0, only_ours: bool = False
) -> Iterator[None]:
    """Call back once if kernels are compiled, rather than loaded, for `after_seconds` inside the block."""

    class Listener(event.Listener):
        has_called = False
        depth = 0  # a kernel's compiling holds that of the kernels that it calls
        seconds = 0.0
        last_event = 0.0

        def on_start(self, started: Any) -> None:
            self.count(started, 1)

        def on_end(self, ended: Any) -> None:
            self.count(ended, -1)

        def count(self, compiling: Any, step: int) -> None:
            if only_ours and not isinstance(compiling.data["dispatcher"], _Kernel):
                return
            now = time.perf_counter()
            if self.depth > 0:
                self.seconds += now - self.last_event
            self.last_event = now
            self.depth = max(self.depth + step, 0)
            if not self.has_called and step > 0 and self.seconds >= after_seconds:
                self.has_called = True
                callback()

    with event.install_listener("numba:compile", Listener()):
        yield

"""numba compilation with a disk cache that cannot go stale.

numba checks only the file that defines a kernel, and misses a change to a helper in another file.
So the cache folder is named after the sources of the kernel's whole layer, of `model` and of `functions`.
It is named after the CPU and numba's version too, since nodes that share an index can overwrite each other's code.
"""

import functools
import hashlib
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast, overload

import llvmlite.binding as llvm
import numba
import numpy as np
import platformdirs
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.caching import FunctionCache
from numba.core.ccallback import CFunc
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic

_Function = TypeVar("_Function", bound=Callable[..., Any])
_PACKAGE = Path(__file__).parents[1]
_LONG_COMPILATION = 5.0  # seconds, for one kernel


def _caches() -> Path:
    return platformdirs.user_cache_path("learndyn") / "numba"


@functools.cache
def _cache_folder(layer: Path) -> str:
    config = cast(Any, numba.config)
    cpu = llvm.get_host_cpu_name(), get_host_cpu_features(), config.CPU_NAME, config.CPU_FEATURES
    digest = hashlib.sha256(repr((cpu, numba.__version__, sys.version_info[:2])).encode())
    own = layer.rglob("*.py") if layer.parent == _PACKAGE else layer.glob("*.py")
    for path in sorted({*own, *_PACKAGE.glob("functions/*.py"), *_PACKAGE.glob("model/*.py")}):
        digest.update(path.read_bytes())
    return str(_caches() / digest.hexdigest()[:16])


def is_compiling() -> bool:
    """Whether some process that shares our cache, such as a worker, has lately begun to compile a kernel."""
    try:
        return time.time() - (_caches() / "compiling").stat().st_mtime < _LONG_COMPILATION
    except OSError:
        return False


class _OptionalCache(FunctionCache):
    """numba's own lets errors through. Here a file that cannot be read or written only costs a compilation."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            if (found := super().load_overload(sig, target_context)) is not None:
                return found
        except Exception:  # damage surfaces as any of a dozen types
            with suppress(OSError):
                self.flush()  # an empty index, so that what is compiled now takes the damaged entry's place
        with suppress(OSError):
            (_caches() / "compiling").touch()
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):
            super().save_overload(sig, data)


def _cache_on_disk(compiled: Any, function: Any) -> None:
    config = cast(Any, numba.config)
    folders = Path(function.__code__.co_filename).parents
    layer = next((folder for folder in folders if folder.parent == _PACKAGE), folders[0])
    previous, config.CACHE_DIR = config.CACHE_DIR, _cache_folder(layer)
    try:
        with suppress(RuntimeError, OSError):  # nowhere to write: compile in each process
            compiled._cache = _OptionalCache(function)
    finally:
        config.CACHE_DIR = previous


@overload
def kernel(function: _Function, /) -> _Function: ...
@overload
def kernel(**options: Any) -> Callable[[_Function], _Function]: ...
def kernel(function: Any = None, /, **options: Any) -> Any:
    """`numba.njit`, compiled on first use. It frees the GIL, so that a busy worker still answers."""
    if function is None:
        return functools.partial(kernel, **options)
    compiled = cast(Any, numba.njit(**{"nogil": True, "error_model": "numpy", **options})(function))
    _cache_on_disk(compiled, function)
    return compiled


def cached_cfunc(function: Any, signature: Any) -> Any:
    """`numba.cfunc`, with the kernels' cache."""
    compiled: Any = CFunc(function, (signature.args, signature.return_type), {}, {"error_model": "numpy"})
    _cache_on_disk(compiled, function)
    compiled.compile()
    return compiled


def _prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data, word = context.make_array(array)(context, builder, values[0]).data, ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        address = builder.bitcast(builder.gep(data, [values[1]]), cgutils.voidptr_t)
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, word(0), word(2), word(1)])  # to read, into the second cache, data
        return context.get_dummy_value()

    return types.none(array, types.int64), generate


# In a kernel, prefetch(array, i) asks memory for the cache line of array.flat[i], without waiting for it.
prefetch: Callable[[np.ndarray, int], None] = cast(Any, intrinsic(_prefetch))

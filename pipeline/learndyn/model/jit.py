"""numba compilation with a disk cache that cannot go stale.

numba checks only the file that defines a kernel, and misses a change to a helper in another file.
So the cache folder is named after the sources of the kernel's whole layer and of `model`.
"""

import functools
import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast, overload

import numba
import platformdirs

_Function = TypeVar("_Function", bound=Callable[..., Any])
_PACKAGE = Path(__file__).parents[1]


@functools.cache
def _cache_folder(folder: Path) -> str:
    digest = hashlib.sha256()
    layers = [folder, *(parent for parent in folder.parents if _PACKAGE in parent.parents)]
    for layer in (_PACKAGE / "model", *layers):
        for path in sorted(layer.glob("*.py")):
            digest.update(path.read_bytes())
    return str(platformdirs.user_cache_path("learndyn") / "numba" / digest.hexdigest()[:16])


@overload
def kernel(function: _Function, /) -> _Function: ...
@overload
def kernel(**options: Any) -> Callable[[_Function], _Function]: ...
def kernel(function: Any = None, /, **options: Any) -> Any:
    """`numba.njit`, compiled on first use. It frees the GIL, so that a busy worker still answers."""
    if function is None:
        return functools.partial(kernel, **options)
    compiled = cast(Any, numba.njit(**{"nogil": True, "error_model": "numpy", **options})(function))
    config = cast(Any, numba.config)
    previous, config.CACHE_DIR = config.CACHE_DIR, _cache_folder(Path(function.__code__.co_filename).parent)
    try:
        with suppress(RuntimeError):  # nowhere to write: compile in each process
            compiled.enable_caching()
    finally:
        config.CACHE_DIR = previous
    return compiled

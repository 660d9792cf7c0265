"""The decorators through which everything is compiled, and the cache behind them."""

import contextlib
import functools
import gc
import hashlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import caching, types
from numba.core.compiler import Compiler
from numba.core.typing import templates
from numba.extending import overload, register_jitable

Array = np.ndarray[Any, np.dtype[Any]]
Function = TypeVar("Function", bound=Callable[..., Any])
# An unsigned index spares the test for a negative one. `signed(0)` is no literal, for which Numba
# would compile the callee once more.
unsigned, signed = cast(Callable[[Any], int], np.uint64), cast(Callable[[Any], int], np.int64)


class _OnePass(Compiler):
    """Leaves out LLVM's passes over single functions, which its passes over the module repeat."""

    def define_pipelines(self) -> Any:
        library = self.state.library = self.state.targetctx.codegen().create_library("fastenet")
        library.enable_object_caching()
        layout = self.state.targetctx.target_data
        library._optimize_functions = lambda module: setattr(module, "data_layout", str(layout))
        return super().define_pipelines()


# Reassociation lets sums vectorize and, unlike full fastmath, keeps NaN and inf meaningful.
# Without Numba's runtime, slicing an array in a hot loop costs no atomic reference count.
_FLAGS: dict[str, Any] = {
    "fastmath": {"reassoc", "contract"},
    "error_model": "numpy",
    "_nrt": False,
    "pipeline_class": _OnePass,
    "no_cfunc_wrapper": True,
}

_SOURCE_STAMP = hashlib.sha256(
    b"".join(file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py")))
).digest()


class _FilePerSignature:
    """Cache files that go stale with any kernel's source, and that no two signatures share.

    Numba's own index misses a change to a callee in another file, and two cold processes can
    write different signatures to the same numbered file.
    """

    def __init__(self, folder: str, name: str) -> None:
        self.folder, self.name = folder, name

    def _file(self, key: Any) -> Any:
        identity = repr((key[:2], numba.config.BOUNDSCHECK))
        suffix = hashlib.sha256(identity.encode()).hexdigest()[:16]
        return caching.IndexDataCacheFile(self.folder, f"{self.name}.{suffix}", _SOURCE_STAMP)

    def load(self, key: Any) -> Any:
        return self._file(key).load(_SOURCE_STAMP)

    def save(self, key: Any, compiled: Any) -> None:
        self._file(key).save(_SOURCE_STAMP, compiled)


@contextlib.contextmanager
def _without_collection() -> Iterator[None]:
    """The collector would take a tenth of the compile time, to free nothing."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def kernel(function: Function) -> Function:
    """Compile an entry point: callable from Python, cached on disk, and free of the GIL."""
    compiled = numba.njit(nogil=True, **_FLAGS)(function)
    compiled.compile = _without_collection()(compiled.compile)
    with contextlib.suppress(RuntimeError):  # no writable cache folder: compile in each process
        compiled.enable_caching()
        cache = compiled._cache
        cache._cache_file = _FilePerSignature(cache.cache_path, cache._impl.filename_base)
    return cast(Function, compiled)


def helper(function: Function) -> Function:
    """Compile a function that only kernels call."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, **_FLAGS)(function))


def inlined(function: Function) -> Function:
    """A helper for an inner loop, or with one caller, which would otherwise optimize it again."""
    return cast(Function, numba.njit(inline="always")(function))


def job(function: Function) -> Function:
    """A helper that is passed to `in_parallel`. As a plain function it leaves the cache intact."""
    return cast(Function, register_jitable(**_FLAGS)(function))


_method_names: set[str] = set()


def method(function: Function) -> Function:
    """Let kernels call a NamedTuple's method, chosen by type at compile time and inlined."""
    name = function.__name__
    if name not in _method_names:
        _method_names.add(name)

        @functools.wraps(function)
        def choose(owner: Any, *_: Any) -> Any:
            return getattr(owner.instance_class, name, None)

        options = {"jit_options": {**_FLAGS, "forceinline": True}, "strict": False}
        template = templates.make_overload_method_template(
            types.BaseNamedTuple, name, choose, "never", **options
        )

        # As `overload_method`, which would also hide any field of this name in a user's own tuples.
        @templates.infer_getattr
        class OwnTuplesOnly(template):  # type: ignore[misc,valid-type]
            def _resolve(self, owner: Any, attribute: str) -> Any:
                return None if attribute in owner.fields else super()._resolve(owner, attribute)

        overload(choose, **options)(choose)
    return function

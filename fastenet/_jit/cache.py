"""The disk cache of compiled kernels. A stale or damaged file is compiled again, and never run.

Numba's own cache misses a change to a callee in another file, runs whatever bytes it finds, and
lets two cold processes write different signatures to one numbered file. Here each signature has a
file of its own, which begins with a checksum of its code and of everything that it was built from.
"""

import contextlib
import functools
import hashlib
import inspect
import os
import pickle
import secrets
import sys
from collections.abc import Iterator
from importlib import resources
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any

import llvmlite
import numba

#: The packages that hold compiled code. A change to any of their files makes every kernel stale.
COMPILED_PACKAGES = "_jit", "_kernels", "_runtime", "_design", "_families", "_penalties", "_solver"
_CHECKSUM_BYTES = 32


def _sources(folder: Traversable) -> Iterator[bytes]:
    """The modules below a folder, which may lie inside a zip archive."""
    for entry in sorted(folder.iterdir(), key=lambda each: each.name):
        if entry.name.endswith((".py", ".pyc")):
            yield entry.read_bytes()
        elif entry.is_dir() and entry.name != "__pycache__":
            yield from _sources(entry)


def _build_stamp() -> bytes:
    digest = hashlib.sha256(f"{numba.__version__} {llvmlite.__version__}".encode())
    for name in COMPILED_PACKAGES:
        for source in _sources(resources.files("fastenet") / name):
            digest.update(source)
    return digest.digest()


_BUILD_STAMP = _build_stamp()


class _CheckedFiles:
    """Takes the place of Numba's index and data files for one kernel.

    Files are looked for in all `folders`, and written to the first.
    """

    def __init__(self, folders: list[str], kernel_name: str) -> None:
        self.folders, self.kernel_name = list(map(Path, dict.fromkeys(folders))), kernel_name

    def _name(self, key: Any) -> str:
        signature, processor, _ = key
        identity = repr((signature, processor, numba.config.BOUNDSCHECK))
        return f"{self.kernel_name}.{hashlib.sha256(identity.encode()).hexdigest()[:16]}.kernel"

    @staticmethod
    def _checksum(file: Path, code: bytes) -> bytes:
        return hashlib.sha256(_BUILD_STAMP + file.name.encode() + code).digest()

    def load(self, key: Any) -> Any:
        for folder in self.folders:
            file = folder / self._name(key)
            with contextlib.suppress(OSError):
                content = file.read_bytes()
                checksum, code = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
                if checksum == self._checksum(file, code):
                    return pickle.loads(code)
        return None

    def save(self, key: Any, compiled: Any) -> None:
        file, code = self.folders[0] / self._name(key), numba.core.serialize.dumps(compiled)
        draft = file.with_name(f"{secrets.token_hex(8)}.tmp")
        try:
            draft.write_bytes(self._checksum(file, code) + code)
            os.replace(draft, file)
        finally:
            draft.unlink(missing_ok=True)


@functools.cache
def _cache_class() -> Any:
    """Numba's own refuses to exist where it cannot write, though there may be files to read."""
    caching = numba.core.caching

    class ReadOnlyLocator(caching.InTreeCacheLocator):  # type: ignore[name-defined]
        def ensure_cache_path(self) -> None:
            pass

    class Implementation(caching.CompileResultCacheImpl):  # type: ignore[name-defined]
        _locator_classes = (*caching.CompileResultCacheImpl._locator_classes, ReadOnlyLocator)

    return type("Cache", (caching.FunctionCache,), {"_impl_class": Implementation})


def _usual_folders(function: Any) -> list[str]:
    """Where another user may have filled the cache, as when a container image was built."""
    caching = numba.core.caching
    locators = [caching.InTreeCacheLocator, caching.UserWideCacheLocator]
    locators = [caching.UserProvidedCacheLocator] if numba.config.CACHE_DIR else locators
    return [each(function, inspect.getfile(function)).get_cache_path() for each in locators]


def enable_cache(dispatcher: Any) -> None:
    """Cache a kernel where Numba would. If that cannot be done, each process compiles it."""
    # RuntimeError and ValueError: there is no folder for it. AttributeError: this Numba's
    # cache is built differently, and must not be used in place of ours.
    with contextlib.suppress(RuntimeError, ValueError, OSError, AttributeError):
        function = dispatcher.py_func
        cache = _cache_class()(function)
        del cache._cache_file  # raises if Numba has renamed it
        name = f"{function.__module__}.{function.__qualname__}.{sys.implementation.cache_tag}"
        cache._cache_file = _CheckedFiles([cache.cache_path, *_usual_folders(function)], name)
        save = cache.save_overload

        def save_if_possible(*arguments: Any) -> None:
            with contextlib.suppress(OSError):  # a full disk must not fail the fit
                save(*arguments)

        cache.save_overload = save_if_possible
        dispatcher._cache = cache

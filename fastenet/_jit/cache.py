"""The disk cache of compiled kernels. A stale or damaged file is compiled again, and never run.

Numba's own cache misses a change to a callee in another file, runs whatever bytes it finds, and
lets two cold processes write different signatures to one numbered file. Here each signature has a
file of its own, which begins with a checksum of its code and of everything that it was built from.
"""

import contextlib
import hashlib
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
    """Takes the place of Numba's index and data files for one kernel."""

    def __init__(self, folder: str, kernel_name: str) -> None:
        self.folder, self.kernel_name = Path(folder), kernel_name

    def _file(self, key: Any) -> Path:
        signature, processor, _ = key
        identity = repr((signature, processor, numba.config.BOUNDSCHECK))
        suffix = hashlib.sha256(identity.encode()).hexdigest()[:16]
        return self.folder / f"{self.kernel_name}.{suffix}.kernel"

    @staticmethod
    def _checksum(file: Path, code: bytes) -> bytes:
        return hashlib.sha256(_BUILD_STAMP + file.name.encode() + code).digest()

    def load(self, key: Any) -> Any:
        file = self._file(key)
        try:
            content = file.read_bytes()
        except OSError:
            return None
        checksum, code = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
        return pickle.loads(code) if checksum == self._checksum(file, code) else None

    def save(self, key: Any, compiled: Any) -> None:
        file, code = self._file(key), numba.core.serialize.dumps(compiled)
        draft = file.with_name(f"{secrets.token_hex(8)}.tmp")
        try:
            draft.write_bytes(self._checksum(file, code) + code)
            os.replace(draft, file)
        finally:
            draft.unlink(missing_ok=True)


def enable_cache(dispatcher: Any) -> None:
    """Cache a kernel where Numba would. If that cannot be done, each process compiles it."""
    # RuntimeError and ValueError: there is no writable folder. AttributeError: this Numba's
    # cache is built differently, and must not be used in place of ours.
    with contextlib.suppress(RuntimeError, ValueError, OSError, AttributeError):
        cache = numba.core.caching.FunctionCache(dispatcher.py_func)
        del cache._cache_file  # raises if Numba has renamed it
        name = f"{dispatcher.py_func.__module__}.{dispatcher.py_func.__qualname__}"
        cache._cache_file = _CheckedFiles(
            cache.cache_path, f"{name}.{sys.implementation.cache_tag}"
        )
        save = cache.save_overload

        def save_if_possible(*arguments: Any) -> None:
            with contextlib.suppress(OSError):  # a full disk must not fail the fit
                save(*arguments)

        cache.save_overload = save_if_possible
        dispatcher._cache = cache

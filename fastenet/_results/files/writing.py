"""Write a result as a zip of one JSON tree and plain .npy arrays."""

import hashlib
import io
import json
import os
import secrets
import zipfile
from pathlib import Path
from typing import IO, Any

import numpy as np

from ..._families.registry import BUILT_IN
from .schema import FORMAT, RECORD_NAMES, RECORDS, Field

File = str | os.PathLike[str] | IO[bytes]


class _Tree:
    """`root` is a result as JSON, whose nodes refer to `arrays` by number."""

    def __init__(self, result: Any, is_for_comparison: bool = False) -> None:
        self.is_for_comparison = is_for_comparison
        self.arrays: list[Any] = []
        self.root = self._record(result)

    def _record(self, item: Any) -> Any:
        name = RECORD_NAMES[type(item)]
        fields = {
            key: self._field(getattr(item, field.attribute or key), field)
            for key, field in RECORDS[name].items()
            if field.is_compared or not self.is_for_comparison
        }
        return {"type": name, "fields": fields}

    def _field(self, item: Any, field: Field) -> Any:
        if field.many == "list":
            return [self._value(each, field) for each in item]
        if field.many == "dict":
            return {"mapping": {key: self._value(each, field) for key, each in item.items()}}
        return None if item is None else self._value(item, field)

    def _value(self, item: Any, field: Field) -> Any:
        match field.kind:
            case "record":
                return self._record(item)
            case "labels" if item.dtype == object:  # such as dates or intervals
                return {"labels": [each if isinstance(each, int) else str(each) for each in item]}
            case "array" | "labels":
                return self._array(item)
            case "csr":
                parts = [self._array(each) for each in (item.data, item.indices, item.indptr)]
                return {"csr": parts, "shape": list(map(int, item.shape))}
            case "family":
                is_ours = BUILT_IN.get(item.name) is type(item)
                return {"family": item.name, "parameters": item.parameters() if is_ours else None}
        return item.item() if isinstance(item, np.generic) else item

    def _array(self, array: Any) -> Any:
        self.arrays.append(array)
        return {"array": len(self.arrays) - 1}


def fingerprint(item: Any) -> bytes:
    """Equal for results with the same content."""
    tree = _Tree(item, is_for_comparison=True)
    digest = hashlib.sha256(json.dumps(tree.root).encode())
    for array in tree.arrays:
        digest.update(
            np.ascontiguousarray(array, int if array.dtype.kind == "i" else None).tobytes()
        )
    return digest.digest()


def _write(tree: _Tree, stream: IO[bytes]) -> None:
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(
            "fastenet.json", json.dumps({"fastenet_format": FORMAT, "result": tree.root})
        )
        for number, array in enumerate(tree.arrays):
            with archive.open(f"{number}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def save(result: Any, file: File) -> None:
    """A path is replaced only once the new file is whole."""
    tree = _Tree(result)
    if not isinstance(file, str | os.PathLike):
        if isinstance(file, io.TextIOBase) or not hasattr(file, "write"):
            raise TypeError(f"file must be a path, or a file opened with 'wb'; got {file!r}")
        _write(tree, file)
        return
    target = Path(file).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot save {file}: there is no folder {target.parent}")
    draft = target.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as stream:
            _write(tree, stream)
            stream.flush()
            os.fsync(stream.fileno())
        if target.exists():
            draft.chmod(target.stat().st_mode)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)

"""The saved format: a zip of one JSON tree and plain .npy arrays. See docs/files.md."""

import dataclasses
import hashlib
import json
import os
import secrets
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from .._families.protocol import Family
from .._families.registry import BUILT_IN, Unavailable
from .._inputs.frames import Encoding

FORMAT = 1
_TYPES: dict[str, type] = {"Encoding": Encoding}


def register(kind: type) -> None:
    _TYPES[kind.__name__] = kind


def _encode(item: Any, arrays: list[Any]) -> Any:
    if isinstance(item, np.ndarray):
        if item.dtype == object:  # labels such as dates or enum members
            return {"labels": [each if isinstance(each, int) else str(each) for each in item]}
        arrays.append(item)
        return {"array": len(arrays) - 1}
    if sparse.issparse(item):
        parts = (item.data, item.indices, item.indptr)
        return {
            "csr": [_encode(part, arrays) for part in parts],
            "shape": list(map(int, item.shape)),
        }
    if isinstance(item, Family):
        is_ours = BUILT_IN.get(item.name) is type(item)
        return {"family": item.name, "parameters": item.parameters() if is_ours else None}
    if dataclasses.is_dataclass(item):
        fields = {
            each.name: _encode(getattr(item, each.name), arrays)
            for each in dataclasses.fields(item)
        }
        return {"type": type(item).__name__, "fields": fields}
    if isinstance(item, dict):
        return {"mapping": {key: _encode(value, arrays) for key, value in item.items()}}
    if isinstance(item, tuple):
        return [each if isinstance(each, str) else _encode(each, arrays) for each in item]
    return item.item() if isinstance(item, np.generic) else item


def _decode(node: Any, archive: zipfile.ZipFile, own_family: Family | None) -> Any:
    def decode(child: Any) -> Any:
        return _decode(child, archive, own_family) if isinstance(child, list | dict) else child

    match node:
        case list():
            return tuple(map(decode, node))
        case {"array": int(number)}:
            with archive.open(f"{number}.npy") as stream:
                array = np.lib.format.read_array(stream, allow_pickle=False)
                stream.read()  # reaching the end is what verifies the checksum
                return array
        case {"labels": list(labels)}:
            return np.array(labels, object)
        case {"csr": list(parts), "shape": list(shape)}:
            matrix = sparse.csr_array(tuple(map(decode, parts)), shape=tuple(shape))
            matrix.check_format(full_check=True)
            return matrix
        case {"family": str(name), "parameters": None}:
            return (
                own_family
                if own_family is not None and own_family.name == name
                else Unavailable(name)
            )
        case {"family": str(name), "parameters": dict(parameters)}:
            return BUILT_IN[name](**parameters)
        case {"type": str(name), "fields": dict(fields)}:
            return _TYPES[name](**{key: decode(value) for key, value in fields.items()})
        case {"mapping": dict(mapping)}:
            return {key: decode(value) for key, value in mapping.items()}
    raise ValueError(f"unknown entry {node!r:.60}")


def fingerprint(item: Any) -> bytes:
    arrays: list[Any] = []
    digest = hashlib.sha256(json.dumps(_encode(item, arrays)).encode())
    for array in arrays:
        digest.update(
            np.ascontiguousarray(array, int if array.dtype.kind == "i" else None).tobytes()
        )
    return digest.digest()


def save(result: Any, file: str | os.PathLike[str]) -> None:
    arrays: list[Any] = []
    tree = {"fastenet_format": FORMAT, "result": _encode(result, arrays)}
    target = Path(file).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot save {file}: there is no folder {target.parent}")
    draft = target.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as stream:
            with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
                archive.writestr("fastenet.json", json.dumps(tree))
                for number, array in enumerate(arrays):
                    with archive.open(f"{number}.npy", "w", force_zip64=True) as member:
                        np.lib.format.write_array(member, array, allow_pickle=False)
            stream.flush()
            os.fsync(stream.fileno())
        if target.exists():
            draft.chmod(target.stat().st_mode)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def load(file: str | os.PathLike[str], *, family: Family | None = None) -> Any:
    """Read what a result's `save` wrote. No code in the file is ever run.

    A file keeps only the name of a family of your own, so pass that as `family`.
    """
    damage = (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        KeyError,
        TypeError,
        ValueError,
        RuntimeError,
    )
    try:
        with zipfile.ZipFile(file) as archive:
            tree = json.loads(archive.read("fastenet.json"))
            version = tree["fastenet_format"]
            result: Any = _decode(tree["result"], archive, family) if version <= FORMAT else None
    except damage as error:
        raise ValueError(
            f"{file} is not a fastenet file, or is cut short or damaged: {error}"
        ) from error
    if version > FORMAT:
        raise ValueError(f"{file} has format {version}, newer than {FORMAT}; upgrade fastenet")
    if family is not None and hasattr(result, "setup") and result.setup.family is not family:
        raise ValueError(f"family is {family!r}, but {file} needs {result.setup.family!r}")
    return result

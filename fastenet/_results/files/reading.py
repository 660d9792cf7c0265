"""Read a saved result, checking it against the schema. No code in a file is ever run."""

import contextlib
import io
import json
import math
import os
import zipfile
from typing import IO, Any

import numpy as np
from scipy import sparse

from ..._families.protocol import Family
from ..._families.registry import BUILT_IN, Unavailable
from .migrations import MIGRATIONS
from .schema import CLASSES, FORMAT, RECORDS, Field
from .writing import File

_MOST_INFLATION = 1032  # of the deflate algorithm
_SCALARS: dict[str, Any] = {"flag": bool, "count": int, "number": int | float, "text": str}
Sizes = dict[str, int]  # the sizes that the names in the schema's shapes have stood for so far


def _require(holds: Any, problem: str) -> None:
    if not holds:
        raise ValueError(problem)


class _Archive:
    """Allocates nothing that the bytes of the file could not fill."""

    def __init__(self, stream: IO[bytes]) -> None:
        size = stream.seek(0, os.SEEK_END)
        self.zip = zipfile.ZipFile(stream)
        self.unread = {each.filename: each for each in self.zip.infolist()}
        declared = sum(each.file_size for each in self.unread.values())
        _require(declared <= _MOST_INFLATION * size, f"it declares {declared:,} bytes of content")
        methods = {each.compress_type for each in self.unread.values()}
        _require(methods <= {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}, "an unknown compression")
        self.shapes: dict[str, tuple[int, ...]] = {}

    def _take(self, name: str) -> zipfile.ZipInfo:
        _require(name in self.unread, f"it lacks {name}")
        return self.unread.pop(name)

    def tree(self) -> Any:
        return json.loads(self.zip.read(self._take("fastenet.json")))

    def read_headers(self) -> None:
        """Check each array's declared size against its bytes."""
        for name in self.unread:
            with self.zip.open(name) as stream:
                _require(np.lib.format.read_magic(stream) == (1, 0), "an array of unknown version")
                shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
                _require(not dtype.hasobject, "a pickled array, which needs allow_pickle")
                size = math.prod(shape) * dtype.itemsize
                held = self.unread[name].file_size - stream.tell()
                problem = f"an array declares {size:,} bytes, and has {held:,}"
                _require(size == held and dtype.itemsize, problem)
                self.shapes[name] = shape

    def array(self, number: int) -> Any:
        with self.zip.open(self._take(f"{number}.npy")) as stream:
            array = np.lib.format.read_array(stream, allow_pickle=False)
            stream.read()  # reaching the end is what verifies the checksum
            return array


class _Reader:
    def __init__(self, archive: _Archive, version: int, own_family: Family | None) -> None:
        self.archive, self.version, self.own_family = archive, version, own_family

    def record(self, node: Any, sizes: Sizes) -> Any:
        name, schema = node["type"], RECORDS[node["type"]]
        fields = {
            key: self._field(each, schema[key], sizes) for key, each in node["fields"].items()
        }
        _check_consistency(name, fields, sizes)
        for version in range(self.version, FORMAT):
            fields = MIGRATIONS[version].get(name, dict)(fields)
        return CLASSES[name](
            **{
                field.attribute or key: fields[key]
                for key, field in schema.items()
                if key in fields
            }
        )

    def _field(self, node: Any, field: Field, sizes: Sizes) -> Any:
        if field.many == "list":
            return tuple(self._value(each, field, {}) for each in node)
        if field.many == "dict":
            return {key: self._value(each, field, {}) for key, each in node["mapping"].items()}
        return None if node is None and field.optional else self._value(node, field, sizes)

    def _value(self, node: Any, field: Field, sizes: Sizes) -> Any:
        match field.kind, node:
            case "record", {"type": field.record}:
                return self.record(node, sizes)
            case "texts", list() if all(isinstance(each, str) for each in node):
                return tuple(node)
            case "labels", {"labels": list(labels)}:
                return np.fromiter(labels, object)
            case "labels", {"array": int(number)}:
                labels = self.archive.array(number)
                _require(labels.ndim == 1, "labels that are no list")
                return labels
            case "array", {"array": int(number)}:
                _check_shape(self.archive.shapes[f"{number}.npy"], field, sizes)
                array = self.archive.array(number)
                _require(array.dtype.kind in field.dtypes, f"an array of dtype {array.dtype}")
                return array
            case "csr", {"csr": list(parts), "shape": [int(), int()] as shape}:
                _check_shape(shape, field, sizes)
                arrays = tuple(self.archive.array(part["array"]) for part in parts)
                _require(arrays[0].dtype.kind == "f", f"coefficients of dtype {arrays[0].dtype}")
                matrix = sparse.csr_array(arrays, shape=tuple(shape))
                matrix.check_format(full_check=True)
                return matrix
            case "family", {"family": str(name), "parameters": None}:
                is_given = self.own_family is not None and self.own_family.name == name
                return self.own_family if is_given else Unavailable(name)
            case "family", {"family": str(name), "parameters": dict(parameters)}:
                return BUILT_IN[name](**parameters)
            case kind, _ if isinstance(node, _SCALARS.get(kind, ())):
                return node
        raise ValueError(f"{node!r:.60} in the place of a {field.record or field.kind}")


def _check_shape(shape: Any, field: Field, sizes: Sizes) -> None:
    if field.shape is not None:
        expected = [sizes.setdefault(name, size) for name, size in zip(field.shape, shape)]
        _require(len(shape) == len(field.shape) and list(shape) == expected, "arrays that disagree")


def _check_consistency(record: str, fields: dict[str, Any], sizes: Sizes) -> None:
    """What one field's shape cannot say."""
    if record == "Encoding":
        _require(set(fields["levels"]) <= set(fields["columns"]), "levels of an unknown column")
        own = len(fields["columns"]) - fields.get("n_covariates", 0)
        _require(0 < own <= len(fields["columns"]), "covariates that disagree with the columns")
        for name in "counted_alleles", "other_alleles", "means":
            _require(fields.get(name) is None or fields[name].shape == (own,), f"misshapen {name}")
    elif record == "Setup":
        encoding, groups = fields["encoding"], fields["groups"]
        width = sizes["p"] if encoding is None else encoding.widths.sum()
        _require(width == sizes["p"], "names that disagree with the columns")
        if fields.get("copies") is not None:
            _require(
                0 <= fields["copies"].min() <= fields["copies"].max() < sizes["p"], "stray copies"
            )
            groups = np.append(groups, fields["copy_groups"])
        count = sizes["p"] if groups is None else groups.max() + 1
        _require(count == sizes["groups"], "penalty factors that disagree with the columns")
        _require(len(fields.get("group_names", ())) in (0, count), "misshapen group names")
        sizes["C"] = 0 if encoding is None else len(encoding.levels)
    elif record == "Path":
        _require(sizes["L"] and sizes["K * p"] == sizes["K"] * sizes["p"], "misshapen coefficients")
        latent = sizes["K"] * (sizes["p"] + sizes["copies"]) if "copies" in sizes else None
        _require(sizes.get("K * (p + copies)") == latent, "misshapen latent coefficients")
        family, classes = fields["setup"].family, fields["setup"].classes
        if family.is_multiple or family.is_classifier:
            _require(len(classes) == (sizes["K"] if family.is_multiple else 2), "missing classes")
    elif record == "Model":
        _require(sizes["L"] == 1, "a model with several lambdas")


def _open(file: File) -> Any:
    if isinstance(file, str | os.PathLike):
        return open(file, "rb")
    if isinstance(file, io.TextIOBase) or not hasattr(file, "read"):
        raise TypeError(f"file must be a path, or a file opened with 'rb'; got {file!r}")
    can_seek = hasattr(file, "seekable") and file.seekable()
    return contextlib.nullcontext(file if can_seek else io.BytesIO(file.read()))


def load(file: File, *, family: Family | None = None) -> Any:
    """Read a result that `save` wrote. No code in the file is ever run.

    Parameters
    ----------
    file : path or binary file
        What to read.
    family : Family, optional
        A file keeps only the name of a family of your own, so pass the object here.

    Returns
    -------
    object
        The result, of the type that was saved.

    Examples
    --------
    >>> import fastenet as fe
    >>> X, y = fe.datasets.simulate()
    >>> model = fe.fit(X, y, lam=0.3)
    >>> model.save("model.fastenet")
    >>> fe.load("model.fastenet") == model
    True
    """
    with _open(file) as stream:
        try:
            archive = _Archive(stream)
            tree = archive.tree()
            version = tree["fastenet_format"]
            _require(type(version) is int and version >= 1, f"the format {version!r:.20}")
            if version <= FORMAT:
                archive.read_headers()
                result = _Reader(archive, version, family).record(tree["result"], {})
                _require(hasattr(result, "save"), "no result")
        # Damage reaches zipfile, zlib, json and NumPy's header parser, which raise a dozen types.
        except Exception as error:
            raise ValueError(
                f"{file} is not a fastenet file, or is cut short or damaged: {error}"
            ) from error
    if version > FORMAT:
        raise ValueError(f"{file} has format {version}, newer than {FORMAT}; upgrade fastenet")
    if family is not None and hasattr(result, "setup") and result.setup.family is not family:
        raise ValueError(f"family is {family!r}, but {file} needs {result.setup.family!r}")
    return result

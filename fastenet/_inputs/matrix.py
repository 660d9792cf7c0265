"""X in any form, brought to one of the forms that the designs read."""

import re
import sys
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from .._design.beyond_memory.bed import Calls
from .._design.beyond_memory.blocks import Blocks
from .._design.beyond_memory.chunked import ChunkedBlocks, is_large_chunked_array
from .._design.beyond_memory.dask import DaskBlocks, is_dask_array
from .._design.beyond_memory.genotypes import GenotypeBlocks
from .._design.beyond_memory.mapped import MappedBlocks, is_large_map
from .._design.dense import MISSING_DOSAGE, readable
from .._design.registry import read_columns
from .._runtime.runtime import Runtime
from .._typing import Array
from . import arrays, formulas
from .arrays import refuse_missing_dosages
from .encoding import Encoding, places_of_columns
from .frames import Encoded, encode_as_fitted, encode_to_fit
from .identifiers import Samples, some
from .labels import Labels, read_labels
from .missing import impute
from .plink import Genotypes
from .variants import encoding_of, match_variants


@dataclass(frozen=True)
class Matrix:
    data: Any  # a dense array, a canonical CSC array, Blocks, or Stacked
    resolution: Array | float  # see `arrays.resolution`
    index: Any = None  # the pandas index that arguments with one value a row must agree with
    index_owner: str = "X"
    samples: Samples | None = None  # the ids by which pandas arguments are matched
    # A frame also has these, as in `Encoded`.
    encoding: Encoding | None = None
    codes: dict[str, Array] = field(default_factory=dict)
    doubts: list[str] = field(default_factory=list)
    fills: Array | None = None  # what missing numbers became
    features: Array | None = None  # of new rows: which of the fit's these are, if not all

    def column_name(self, j: int) -> str:
        return str(j) if self.encoding is None else repr(self.encoding.feature_names[j])

    def refuse_column(self, j: int) -> NoReturn:
        """Say what is wrong in a column that is known to hold a missing or a huge value."""
        values = read_columns(self.data, np.array([j])).ravel().astype(float)
        row = int(np.where(np.isfinite(values), np.abs(values), np.inf).argmax())
        if values[row] == MISSING_DOSAGE:
            raise ValueError(
                f"X holds int8 dosages with {MISSING_DOSAGE} at column {self.column_name(j)}, row "
                f"{row}, which is bed-reader's code for a missing call. Use read_plink, or "
                "missing='impute'."
            )
        raise ValueError(
            f"X has {arrays.describe(values[row])} at column {self.column_name(j)}, row {row}"
            + arrays.IMPUTE_HINT * bool(np.isnan(values[row]))
        )

    def aligned(self, values: Any, name: str) -> Any:
        """Rows are matched by position, which is surely wrong if the labels are a reordering."""
        if nw.dependencies.is_dask_dataframe(values) or _is_dask_series(values):
            values = values.compute()
        values = formulas.as_dense(values)
        index = _pandas_index(values)
        if index is not None and self.samples is not None:
            values = self.samples.matched(values, name)
            index = None if self.samples.are_in(index) else index
        if self.index is None or index is None or self.index.equals(index):
            return values
        if len(index) == len(self.index) and index.isin(self.index).all():
            owner = self.index_owner
            raise ValueError(
                f"The index of {name} is a reordering of the index of {owner}, so their rows do "
                f"not match. Use {name}.loc[{owner}.index], or pass an array to match by position."
            )
        return values

    def indexed_by(self, **arguments: Any) -> "Matrix":
        """If X has no index, the first of these arguments that has one speaks for the rows."""
        for name, values in arguments.items() if self.index is None else ():
            index = _pandas_index(values[0] if isinstance(values, tuple) and values else values)
            if index is not None and not (self.samples and self.samples.are_in(index)):
                return replace(self, index=index, index_owner=name)
        return self

    def per_row(self, values: Any, name: str, largest: float = arrays.LARGEST) -> Array:
        values = self.aligned(values, name)
        try:
            numbers = arrays.finite(values, name, largest)
        except ValueError as error:
            if self.samples is None or not (found := re.search(r"row (\d+)$", str(error))):
                raise
            ids = self.samples.ids[int(found[1]) :][:1]  # rows are now in the order of the .fam
            raise ValueError(f"{error}, which is sample {some(ids)}") from None
        return arrays.one_a_row(numbers, name, self.data.shape[0])

    def labels_per_row(self, values: Any, name: str) -> Labels:
        distinct, codes = read_labels(self.aligned(values, name), name)
        return Labels(distinct, arrays.one_a_row(codes, name, self.data.shape[0]))


def _pandas_index(values: Any) -> Any:
    index = getattr(values, "index", None)
    return index if hasattr(index, "equals") else None


def _is_dask_series(values: Any) -> bool:
    return isinstance(values, getattr(sys.modules.get("dask.dataframe"), "Series", ()))


def read_matrix(
    X: Any, runtime: Runtime, categories: str = "all", imputes: bool = False, names: Any = None
) -> Matrix:
    """X for a fit. Values are not yet checked: the fit finds bad ones in its first pass."""
    matrix = _read_to_fit(arrays.unmasked(X) if imputes else X, runtime, categories, imputes, names)
    if imputes and not isinstance(X, Genotypes):  # which have their own means
        data, fills = impute(matrix.data)
        matrix = replace(matrix, data=data, fills=fills)
    return matrix


def _read_to_fit(X: Any, runtime: Runtime, categories: str, imputes: bool, names: Any) -> Matrix:
    if formulas.is_model_matrix(X) and names is None:
        X, names = X.__wrapped__, formulas.column_names(X)
        names = None if arrays.is_frame(X) else names
    X = require_eager(X)
    if names is not None and (
        isinstance(X, Genotypes) or formulas.is_model_matrix(X) or arrays.is_frame(X)
    ):
        raise ValueError("feature_names cannot be used with an X that has names of its own")
    if isinstance(X, Genotypes):
        return _from_genotypes(X, X.calls, encoding_of(X), runtime)
    if arrays.is_frame(X):
        return _from_frame(X, encode_to_fit(X, categories, imputes), runtime)
    data, resolution = _stored(X, runtime)
    if names is None:
        return Matrix(data, resolution)
    if np.shape(names) != data.shape[1:]:
        raise ValueError(
            f"feature_names must list one name for each of X's {data.shape[1]} columns; got shape "
            f"{np.shape(names)}"
        )
    columns = tuple(
        map(str, names if isinstance(names, list | tuple) else np.asarray(names).tolist())
    )
    arrays.require_unique(columns, "feature_names has duplicate columns named")
    return Matrix(data, resolution, encoding=Encoding(columns, {}, categories))


def _from_genotypes(
    X: Genotypes, calls: Calls, encoding: Encoding | None, runtime: Runtime
) -> Matrix:
    return Matrix(GenotypeBlocks(calls, runtime), 0.0, samples=X.known_samples, encoding=encoding)


def read_new_genotypes(
    X: Genotypes, runtime: Runtime, fitted: Encoding | None, needed: Array, may_lack: bool
) -> Matrix:
    """For a model that uses the `needed` columns."""
    calls = X.calls if fitted is None else match_variants(X, fitted, needed, may_lack)
    return _from_genotypes(X, calls, fitted, runtime)


def read_new_matrix(
    X: Any,
    runtime: Runtime,
    fitted: Encoding | None,
    needed: Array | None = None,
    fills: Array | None = None,
) -> Matrix:
    """X for a model that was fitted with this encoding, or on an array, and imputes these `fills`.

    Where columns are found by name, only those behind the `needed` features are read.
    """
    names = None
    if formulas.is_model_matrix(X):
        X, names = X.__wrapped__, formulas.column_names(X)
    X, features = require_eager(X if fills is None else arrays.unmasked(X)), None
    is_frame = arrays.is_frame(X)
    if fitted is not None and (is_frame or names) and needed is not None:
        fitted, features = fitted.narrowed(needed)
    if fitted is not None and not fitted.columns:  # the intercept alone still needs the rows
        index = _pandas_index(X)
        return Matrix(np.zeros((X.shape[0], 1)), 0.0, index, features=np.zeros(1, int))
    if is_frame:
        fitted = fitted or Encoding(tuple(map(str, arrays.column_names(X))), {}, "all")
        matrix = _from_frame(X, encode_as_fitted(X, fitted, fills is not None), runtime)
    elif fitted is not None and names:
        matrix = Matrix(
            *_stored(X[:, places_of_columns(names, fitted.feature_names)], runtime), encoding=fitted
        )
    else:
        first = X[0] if isinstance(X, list | tuple) and X else X
        if fitted is not None and (nw.dependencies.is_into_series(first) or hasattr(X, "coords")):
            raise TypeError(f"X is a {type(X).__name__}, whose labels are not read; pass a frame")
        matrix = Matrix(*_stored(X, runtime))
    fills = fills if fills is None or features is None else fills[features]
    if fills is not None and fills.size == matrix.data.shape[1]:  # else the caller refuses it
        matrix = replace(matrix, data=impute(matrix.data, fills)[0])
    return replace(matrix, features=features)


def require_eager(X: Any) -> Any:
    """Refuse the tables whose names would be lost in a conversion to NumPy."""
    if formulas.is_model_matrix(X):
        return X if not arrays.is_frame(X.__wrapped__) else X.__wrapped__
    if isinstance(X, np.ndarray | Genotypes):
        return X
    kind = type(X).__name__
    if kind == "RecordBatch":
        return sys.modules["pyarrow"].Table.from_batches([X])
    if hasattr(type(X), "collect"):
        raise TypeError(f"X is a lazy frame ({kind}); call its collect() first")
    if nw.dependencies.is_dask_dataframe(X):
        raise TypeError(
            "X is a Dask frame. Call its compute() to match columns by name, or its "
            "to_dask_array(lengths=True) to read it a block at a time, by position."
        )
    if not arrays.is_frame(X) and hasattr(X, "columns"):
        raise TypeError(f"X is a {kind}; convert it to a pandas, polars or Arrow frame")
    return X


def _from_frame(X: Any, encoded: Encoded, runtime: Runtime) -> Matrix:
    native = X.to_native() if isinstance(X, nw.DataFrame) else X
    return Matrix(
        _stored(encoded.data, runtime)[0],
        encoded.resolution,
        _pandas_index(native),
        encoding=encoded.encoding,
        codes=encoded.codes,
        doubts=encoded.doubts,
    )


def _blocks_type(X: Any, runtime: Runtime) -> type[Blocks] | None:
    if is_dask_array(X):
        return DaskBlocks
    if is_large_chunked_array(X, runtime):
        return ChunkedBlocks
    return MappedBlocks if is_large_map(X, runtime) else None


def _stored(X: Any, runtime: Runtime) -> tuple[Any, float]:
    """The form that a design reads, and the resolution of the caller's own dtype."""
    blocks = _blocks_type(X, runtime)
    if not (blocks or sparse.issparse(X)):
        X = arrays.numeric(X, "X")
    if X.dtype.kind not in "biuf":
        raise TypeError(f"X must hold real numbers; got dtype {X.dtype}")
    if blocks and np.isnan(X.shape).any():
        raise ValueError("X has chunks of unknown size; call its compute_chunk_sizes() first")
    if X.ndim != 2 or not (X.shape[0] > 0 and X.shape[1] > 0):
        raise ValueError(
            f"X must be 2-D, with at least one row and one column; got shape {X.shape}"
        )
    if sparse.issparse(X) and X.dtype == np.int8:
        refuse_missing_dosages(X.tocoo().data[None], "X")
    data = blocks(X, runtime) if blocks else _canonical(X) if sparse.issparse(X) else readable(X)
    return data, arrays.resolution(X.dtype)


def _canonical(X: Any) -> sparse.csc_array:
    """A float64 copy without duplicates. SciPy's conversions trust the indices, so check first."""
    try:
        if X.format in ("csr", "csc"):
            kind = sparse.csr_array if X.format == "csr" else sparse.csc_array
            X = kind((X.data.astype(float), X.indices.copy(), X.indptr.copy()), shape=X.shape)
            X.check_format(full_check=True)
        else:
            X = X.tocoo()
            X = sparse.coo_array((X.data.astype(float), (X.row, X.col)), shape=X.shape)
    except ValueError as error:
        raise ValueError(
            f"X has sparse indices out of range for shape {X.shape}: {error}"
        ) from None
    X = X.tocsc()
    X.sum_duplicates()
    return X

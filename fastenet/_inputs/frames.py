"""Data frames: numeric columns stay as they are, and categories become indicator columns."""

from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from .._typing import Array
from . import arrays
from .encoding import Encoding, places_of_columns
from .labels import (
    UNKNOWN,
    Labels,
    MissingLabelError,
    as_names,
    match,
    read_labels,
    read_labels_with_gaps,
    respellings,
    with_missing_level,
)
from .text_columns import require_category

_TENSOR_TYPES = {
    "float",
    "double",
    *(f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64)),
}


class Encoded(NamedTuple):
    """`codes` has each categorical column's level in each row, or UNKNOWN.

    `doubts` are sentences on levels that are spelt in two ways, or that the fit never saw.
    """

    data: Any
    encoding: Encoding
    codes: dict[str, Array]
    doubts: list[str]
    resolution: Array | float


class _Frame:
    """Types are looked at once each, not once a column, as a frame may have 100,000."""

    def __init__(self, X: Any, imputes: bool = False) -> None:
        self.imputes = imputes
        self.native = X = X.to_native() if isinstance(X, nw.DataFrame) else X
        self.is_pandas = nw.dependencies.is_pandas_like_dataframe(X)
        is_arrow = nw.dependencies.is_pyarrow_table(X)
        names = X.column_names if is_arrow else X.columns.tolist() if self.is_pandas else X.columns
        self.names = tuple(map(str, names))
        arrays.require_unique(self.names, "X has duplicate columns named")
        types = X.schema.types if is_arrow else list(X.dtypes)
        self.types = self.kinds = types
        if not self.is_pandas:  # the types of Arrow and polars are slow to hash
            self.kinds = [each.id if is_arrow else type(each).__name__ for each in types]

    def _examples(self, places: list[int]) -> dict[Any, int]:
        """One column of each kind."""
        return {self.kinds[j]: j for j in places}

    def column(self, j: int) -> Any:
        return self.native.iloc[:, j] if self.is_pandas else self.native[self.names[j]]

    def categorical(self, places: list[int]) -> list[int]:
        """Those of `places` that hold labels. Types that hold neither those nor numbers raise."""
        dtypes = {}
        for kind, j in self._examples(places).items():
            if getattr(kind, "kind", "O") not in "biuf":
                dtype = nw.from_native(self.column(j), series_only=True).dtype
                if not (dtype.is_numeric() or dtype == nw.Boolean):
                    dtypes[kind] = dtype
        others = [j for j in places if self.kinds[j] in dtypes] if dtypes else []
        return [j for j in others if self._holds_labels(j, dtypes[self.kinds[j]])]

    def _holds_labels(self, j: int, dtype: Any) -> bool:
        if dtype in (nw.Categorical, nw.Enum):
            return True
        if dtype in (nw.String, nw.Object, nw.Unknown):
            return any(isinstance(each, str) for each in arrays.as_array(self.column(j), "X"))
        raise TypeError(
            f"{self.title(j)} has type {self.types[j]}, which is neither a real number "
            "nor a category. Convert it to one of those."
        )

    def title(self, j: int) -> str:
        return f"X column {self.names[j]!r}"

    def labels(self, j: int) -> Labels:
        """If the frame `imputes`, a missing value has the code UNKNOWN."""
        try:
            return read_labels(self.column(j), self.title(j), may_mix_types=True)
        except MissingLabelError as error:
            if not self.imputes:
                raise ValueError(f"{error}{arrays.IMPUTE_HINT}") from None
        return read_labels_with_gaps(self.column(j), self.title(j))

    def is_declared_category(self, j: int) -> bool:
        return nw.from_native(self.column(j), series_only=True).dtype in (nw.Categorical, nw.Enum)

    def resolutions(self, places: list[int]) -> Array:
        """For each column, `resolution` of its own type, which a mixed matrix would hide."""
        by_kind = {}
        for kind, j in self._examples(places).items():
            dtype = kind if isinstance(kind, np.dtype) else np.asarray(self.column(j)[:1]).dtype
            by_kind[kind] = arrays.resolution(dtype)
        if len(by_kind) == 1:
            return np.full(len(places), next(iter(by_kind.values())))
        return np.array([by_kind[self.kinds[j]] for j in places])

    def numbers(self, places: list[int]) -> Array:
        frame, kinds = self.native, [self.types[j] for j in self._examples(places).values()]
        is_whole = places == list(range(len(self.names)))
        if len(kinds) > 1 and (narrow := [k for k in kinds if str(k).lower() == "int8"]):
            own = [j for j in places if self.types[j] == narrow[0]]
            arrays.refuse_missing_dosages(self.numbers(own).T, "X")
        if self.is_pandas:
            frame = frame if is_whole else frame.iloc[:, places]
            if all(isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in kinds):
                return frame.to_numpy(np.result_type(*kinds))
            if all(getattr(kind, "fill_value", None) == 0 for kind in kinds):
                return _from_sparse_columns(frame)
        elif nw.dependencies.is_polars_dataframe(frame):
            block = (frame if is_whole else frame[:, places]).to_numpy()
            if block.dtype != object:
                return block
        elif all(str(kind) in _TENSOR_TYPES for kind in kinds):
            batches = (frame if is_whole else frame.select(places)).to_batches()
            parts = [
                each.to_tensor(null_to_nan=True, row_major=False).to_numpy() for each in batches
            ]
            return parts[0] if len(parts) == 1 else np.concatenate(parts)
        each = [arrays.numeric(self.column(j), self.title(j)) for j in places]
        return np.array(each).T


def _from_sparse_columns(frame: Any) -> sparse.csc_array:
    """pandas' own conversion fails on columns of mixed types."""
    columns = [column.array for _, column in frame.items()]
    values = np.concatenate([each.sp_values for each in columns], dtype=float)
    rows = np.concatenate([each.sp_index.to_int_index().indices for each in columns])
    starts = np.cumsum([0, *(each.npoints for each in columns)])
    return sparse.csc_array((values, rows, starts), shape=frame.shape)


def column_resolutions(X: Any) -> Array:
    frame = _Frame(X)
    return frame.resolutions(list(range(len(frame.names))))


def encode_to_fit(X: Any, categories: str, imputes: bool) -> Encoded:
    frame = _Frame(X, imputes)
    places = list(range(len(frame.names)))
    levels, codes, doubts = {}, {}, []
    for j in frame.categorical(places) if len(frame.native) else ():
        found = frame.labels(j)
        if not frame.is_declared_category(j):
            require_category(found, frame.title(j))
        levels[frame.names[j]], codes[frame.names[j]] = with_missing_level(found)
        doubts += respellings(found.distinct, frame.title(j))
    encoding = Encoding(frame.names, levels, categories)
    if levels:
        arrays.require_unique(
            encoding.feature_names,
            "X has duplicate features, once its categories are encoded, named",
        )
    return _encoded(frame, places, encoding, codes, doubts)


def encode_as_fitted(X: Any, fitted: Encoding, imputes: bool) -> Encoded:
    """The fit's columns are found by name, and others are ignored."""
    frame = _Frame(X, imputes)
    places = list(range(len(frame.names)))
    if frame.names != fitted.columns:
        places = places_of_columns(frame.names, fitted.columns)
    place = dict(zip(fitted.columns, places))
    numeric = (
        [j for j in places if frame.names[j] not in fitted.levels] if fitted.levels else places
    )
    for j in frame.categorical(numeric):
        raise TypeError(f"{frame.title(j)} holds labels, but numbers in the fit")
    codes, doubts = {}, []
    for name, levels in fitted.levels.items():
        distinct, own_codes = with_missing_level(frame.labels(place[name]))
        found = match(levels, distinct)
        if name in fitted.weightless:
            found[np.isin(found, fitted.weightless[name])] = UNKNOWN
        codes[name] = found[own_codes]
        if (found == UNKNOWN).any():
            doubts.append(_describe_unseen(name, distinct[found == UNKNOWN], codes[name]))
    return _encoded(frame, places, fitted, codes, doubts)


def _describe_unseen(name: str, levels: Array, codes: Array) -> str:
    shown = ", ".join(map(repr, as_names(levels[:10])))
    more = f" and {levels.size - 10:,} more" if levels.size > 10 else ""
    return (
        f"X column {name!r} has the level{'s' * (levels.size > 1)} {shown}{more}, which the fit "
        f"never saw, in {np.count_nonzero(codes == UNKNOWN):,} of {codes.size:,} rows."
    )


def _encoded(
    frame: _Frame, places: list[int], encoding: Encoding, codes: dict[str, Array], doubts: list[str]
) -> Encoded:
    if not (places and len(frame.native)):
        return Encoded(np.empty((len(frame.native), len(places))), encoding, codes, doubts, 0.0)
    data = _with_indicators(frame, places, encoding, codes) if codes else frame.numbers(places)
    return Encoded(data, encoding, codes, doubts, frame.resolutions(places).repeat(encoding.widths))


def _with_indicators(
    frame: _Frame, places: list[int], encoding: Encoding, codes: dict[str, Array]
) -> Any:
    """Sparse if it is large and mostly zeros, as with a category of many levels."""
    n, p = len(frame.native), int(encoding.widths.sum())
    starts = encoding.starts
    is_number = np.array([name not in codes for name in encoding.columns])
    block = np.empty((n, 0), np.int8)
    if is_number.any():
        block = frame.numbers(np.array(places)[is_number].tolist())
    # The appended -1 is what the code UNKNOWN picks: such a row has no indicator.
    indicators = [np.append(encoding.indicators[name], -1)[codes[name]] for name in codes]
    size = n * p * block.dtype.itemsize
    if sparse.issparse(block) or (size > 2**23 and 8 * len(places) < p):
        spans = {
            name: (start, width)
            for name, start, width in zip(encoding.columns, starts, encoding.widths)
        }
        parts = [_sparse_indicators(each, *spans[name]) for name, each in zip(codes, indicators)]
        columns = np.concatenate(
            [starts[is_number], *(spans[name][0] + np.arange(spans[name][1]) for name in codes)]
        )
        return sparse.hstack([sparse.csc_array(block, dtype=float), *parts], "csc")[
            :, np.argsort(columns)
        ]
    matrix = np.zeros((n, p), block.dtype, order="F")
    matrix[:, starts[is_number]] = block
    for columns in indicators:
        rows = np.flatnonzero(columns >= 0)
        matrix[rows, columns[rows]] = 1
    return matrix


def _sparse_indicators(columns: Array, start: int, width: int) -> sparse.csc_array:
    """`columns` has each row's, counted from `start`, or -1."""
    is_set = columns >= 0
    rows = (
        np.ones(np.count_nonzero(is_set)),
        columns[is_set] - start,
        np.append(0, np.cumsum(is_set)),
    )
    return sparse.csr_array(rows, shape=(columns.size, width)).tocsc()

"""Data frames: numeric columns stay as they are, and categories become indicator columns."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from .._typing import Array
from . import arrays

_TENSOR_TYPES = {
    "float",
    "double",
    *(f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64)),
}


@dataclass(frozen=True, eq=False)
class Encoding:
    """A frame's column names, and the levels of the categorical ones, with the reference first."""

    columns: tuple[str, ...]
    levels: dict[str, Array]

    @cached_property
    def widths(self) -> Array:
        """How many features each column becomes. A lone level keeps one, of zeros."""
        if not self.levels:
            return np.ones(len(self.columns), int)
        return np.array([max(len(self.levels.get(name, ())) - 1, 1) for name in self.columns])

    @cached_property
    def feature_names(self) -> tuple[str, ...]:
        if not self.levels:
            return self.columns
        names: list[str] = []
        for name in self.columns:
            levels = self.levels[name].tolist() if name in self.levels else None
            names += [f"{name} = {each}" for each in levels[1:] or levels] if levels else [name]
        return tuple(names)


def is_frame(X: Any) -> bool:
    return nw.dependencies.is_into_dataframe(X)


def _unique(names: tuple[str, ...], what: str) -> tuple[str, ...]:
    if len(set(names)) < len(names):
        raise ValueError(f"X has duplicate {what} {Counter(names).most_common(1)[0][0]!r}")
    return names


class _Frame:
    """Types are looked at once each, not once a column, as a frame may have 100,000."""

    def __init__(self, X: Any) -> None:
        self.native = X = X.to_native() if isinstance(X, nw.DataFrame) else X
        self.is_pandas = nw.dependencies.is_pandas_like_dataframe(X)
        is_arrow = nw.dependencies.is_pyarrow_table(X)
        names = X.column_names if is_arrow else X.columns.tolist() if self.is_pandas else X.columns
        self.names = _unique(tuple(map(str, names)), "columns named")
        types = X.schema.types if is_arrow else list(X.dtypes)
        self.kinds = [each.id for each in types] if is_arrow else types  # Arrow's are slow to hash
        self.types = types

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
            return any(isinstance(each, str) for each in np.asarray(self.column(j)))
        raise TypeError(
            f"X column {self.names[j]!r} has type {self.types[j]}, which is neither a real number "
            "nor a category. Convert it to one of those."
        )

    def numbers(self, places: list[int]) -> Array:
        frame, kinds = self.native, [self.types[j] for j in self._examples(places).values()]
        is_whole = places == list(range(len(self.names)))
        if self.is_pandas:
            frame = frame if is_whole else frame.iloc[:, places]
            if all(isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in kinds):
                return frame.to_numpy(np.result_type(*kinds))
            if all(getattr(kind, "fill_value", None) == 0 for kind in kinds):
                return frame.sparse.to_coo()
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
        each = [arrays.numeric(self.column(j), f"X column {self.names[j]!r}") for j in places]
        return np.array(each).T


def encode(X: Any, fitted: Encoding | None) -> tuple[Any, Encoding]:
    """The frame as a matrix. Given the encoding of a fit, its columns are found by name."""
    frame = _Frame(X)
    places = list(range(len(frame.names)))
    if not (places and len(frame.native)):
        return np.empty((len(frame.native), len(places))), Encoding(frame.names, {})
    if fitted is None:
        found = {
            frame.names[j]: arrays.labels(frame.column(j), f"X column {frame.names[j]!r}")
            for j in frame.categorical(places)
        }
        encoding = Encoding(frame.names, {name: levels for name, (levels, _) in found.items()})
        codes = {name: each for name, (_, each) in found.items()}
        if found:
            _unique(encoding.feature_names, "features, once its categories are encoded, named")
    else:
        encoding, place = fitted, dict(zip(frame.names, places))
        if frame.names != fitted.columns:
            for name in fitted.columns:
                if name not in place:
                    raise ValueError(f"X lacks the column {name!r}, which the model was fitted on")
            places = [place[name] for name in fitted.columns]
        for j in frame.categorical(places):
            if frame.names[j] not in fitted.levels:
                raise TypeError(f"X column {frame.names[j]!r} holds labels, but numbers in the fit")
        codes = {
            name: arrays.places_in(levels, frame.column(place[name]), f"X column {name!r}")
            for name, levels in fitted.levels.items()
        }
    if not codes:
        return frame.numbers(places), encoding
    return _with_indicators(frame, places, encoding, codes), encoding


def _with_indicators(
    frame: _Frame, places: list[int], encoding: Encoding, codes: dict[str, Array]
) -> Any:
    """Sparse if it is large and mostly zeros, as with a category of many levels."""
    n, p = len(frame.native), int(encoding.widths.sum())
    starts = np.cumsum(encoding.widths) - encoding.widths
    is_number = np.array([name not in codes for name in encoding.columns])
    block = np.empty((n, 0), np.int8)
    if is_number.any():
        block = frame.numbers(np.array(places)[is_number].tolist())
    stacked = np.array([codes[name] for name in encoding.columns if name in codes])
    which, rows = np.nonzero(stacked)
    columns = starts[~is_number][which] + stacked[which, rows] - 1
    size = n * p * block.dtype.itemsize
    if sparse.issparse(block) or (size > 2**23 and 8 * len(places) < p):
        stored = sparse.coo_array(block.astype(float))
        values = np.concatenate((stored.data, np.ones(rows.size)))
        where = np.append(stored.row, rows), np.append(starts[is_number][stored.col], columns)
        return sparse.csc_array((values, where), shape=(n, p))
    matrix = np.zeros((n, p), block.dtype, order="F")
    matrix[:, starts[is_number]] = block
    matrix[rows, columns] = 1
    return matrix

"""Covariates: unpenalized columns in front of X, which keep their own precision."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from .._design.registry import Stacked, first_bad_column, read_columns
from .._typing import Array
from . import arrays
from .encoding import Encoding
from .matrix import Matrix

_SMALL_ENTRIES = 2**20  # up to here, a float64 copy of X with the covariates is the fastest form


def _as_table(X: Matrix, covariates: Any) -> Any:
    """Aligned with X's rows. One column may come as a Series or a vector."""
    covariates = X.aligned(covariates, "covariates")
    if nw.dependencies.is_into_series(covariates):
        series = nw.from_native(covariates, series_only=True)
        return series.alias(str(series.name or "covariate0")).to_frame().to_native()
    if arrays.is_frame(covariates) or hasattr(covariates, "columns") or sparse.issparse(covariates):
        return covariates
    values = arrays.numeric(covariates, "covariates")
    return values[:, None] if values.ndim == 1 else values


def read_covariates(X: Matrix, covariates: Any, read: Callable[[Any], Matrix]) -> Matrix:
    """`read` is the function that would read them if they were an X."""
    table = _as_table(X, covariates)
    try:
        front = read(table)
        front = replace(front, data=_dense(front.data))
        if not (is_fine := np.abs(front.data) <= arrays.LARGEST).all():
            front.refuse_column(int(is_fine.all(axis=0).argmin()))
    except (TypeError, ValueError) as error:  # the messages speak of X
        raise type(error)(_of_covariates(str(error))) from None
    if len(front.data) != X.data.shape[0]:
        raise ValueError(
            f"covariates must have a row for each of X's {X.data.shape[0]}; got {len(front.data)}"
        )
    return replace(front, doubts=list(map(_of_covariates, front.doubts)))


def _of_covariates(message: str) -> str:
    return "covariates" + message[1:] if message.startswith("X ") else message


def _dense(data: Any) -> Array:
    values = read_columns(data, np.arange(data.shape[1]))
    arrays.refuse_missing_dosages(values.T, "X")
    return np.asfortranarray(values, float)


def _joined_encoding(front: Matrix, X: Matrix) -> Encoding:
    parts = [
        matrix.encoding
        or Encoding(tuple(f"{stem}{j}" for j in range(matrix.data.shape[1])), {}, "")
        for matrix, stem in ((front, "covariate"), (X, "x"))
    ]
    joined = replace(
        parts[1],
        columns=parts[0].columns + parts[1].columns,
        levels=parts[0].levels | parts[1].levels,
        categories=parts[not parts[0].levels].categories or "all",
        n_covariates=len(parts[0].columns),
        unnamed=tuple(
            name for name, each in (("covariates", front), ("X", X)) if not each.encoding
        ),
    )
    for names in joined.columns, joined.feature_names:
        arrays.require_unique(names, "covariates and X both have a column named")
    return joined


def stack(front: Matrix, X: Matrix, fitted: Encoding | None = None) -> Matrix:
    """One matrix of the covariates and then X."""
    (n, p), data = X.data.shape, X.data
    if sparse.issparse(data):
        data = sparse.hstack((sparse.csc_array(front.data), data), "csc")
    elif isinstance(data, np.ndarray) and n * p <= _SMALL_ENTRIES:
        if (bad := first_bad_column(data, np.arange(p))) is not None:
            X.refuse_column(bad)
        data = np.hstack((front.data, data))
    else:
        data = Stacked(front.data, data)
    resolutions = [np.broadcast_to(each.resolution, each.data.shape[1]) for each in (front, X)]
    count, fills = front.data.shape[1], front.fills
    if fills is not None:  # genotypes have their own means
        fills = np.append(fills, np.zeros(p) if X.fills is None else X.fills)
    return replace(
        X,
        data=data,
        fills=fills,
        features=None if X.features is None else np.append(np.arange(count), count + X.features),
        resolution=np.concatenate(resolutions),
        encoding=fitted or _joined_encoding(front, X),
        codes=front.codes | X.codes,
        doubts=front.doubts + X.doubts,
    )


def without_covariates(values: Any, count: int, p: int, default: float, option: str) -> Any:
    """An option for each of X's `p` columns, which may also have been given for the covariates."""
    if hasattr(values, "keys") or np.shape(values) != (count + p,):
        return values
    if (arrays.numeric(values, option)[:count] != default).any():
        raise ValueError(
            f"covariates are free, so their {option} can only be {default:g}. Give one value for "
            f"each of X's own {p} columns."
        )
    return np.asarray(values)[count:]

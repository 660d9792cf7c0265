"""What is given for each row: y in each family's form, weights, offsets and strata."""

import contextlib
from typing import Any, NamedTuple

import numpy as np

from .._families.protocol import Family, NothingToFitError
from .._typing import Array
from . import arrays
from .labels import as_names, places_in
from .matrix import Matrix
from .survival import read_survival


class Response(NamedTuple):
    y: Array  # one row a response; for Cox, the time, the event and the stratum
    n_predictors: int = 1
    classes: Array | None = None  # or the names of several responses, or of Cox's strata
    trials: Array | float = 1.0  # which multiply the weights
    in_days: bool = False  # whether survival times came as timedeltas


class Outcomes(NamedTuple):
    """What a score compares predictions with. See `Response`."""

    family: Family
    y: Array
    weights: Array
    classes: Array | None


def read_response(X: Matrix, y: Any, family: Family, strata: Any, weights: Array) -> Response:
    if y is None:
        raise TypeError("y is required; got None")
    y = X.aligned(y, "y")
    if family.is_survival:
        return _survival(X, y, strata)
    if strata is not None:
        raise ValueError(f"strata applies only to family='cox'; got family={family!r}")
    is_pair = isinstance(y, tuple) and len(y) == 2 and np.ndim(y[0]) == 1
    if is_pair and family.is_classifier and not family.is_multiple:
        y = np.column_stack([X.per_row(each, "y") for each in y])  # successes and failures
    n, shape = X.data.shape[0], arrays.as_array(y, "y").shape
    is_table = len(shape) == 2 and (shape[1] > 1 or not family.is_classifier)
    if family.is_multiple and (is_table or not family.is_classifier):
        table = arrays.finite(y, "y")
        if table.ndim not in (1, 2) or len(table) != n or not table.size:
            raise ValueError(f"y must have shape ({n}, K), with a row for each of X's; got {shape}")
        table = np.ascontiguousarray(table.reshape(n, -1).T)
        if family.is_classifier and not ((table >= 0).all() and np.allclose(table.sum(axis=0), 1)):
            raise ValueError("y must hold labels, or rows of class proportions that sum to 1")
        names = arrays.column_names(y) if arrays.is_frame(y) else list(range(len(table)))
        arrays.require_unique(names, "y has duplicate columns named")
        if family.is_classifier:
            table /= table.sum(axis=0)
        return Response(table, len(table), np.array(names))
    if not family.is_classifier:
        try:
            return Response(X.per_row(y, "y")[None])
        except TypeError as error:
            raise TypeError(
                f"{error}. For classes, pass family='binomial' or 'multinomial'."
            ) from None
    if shape == (n, 2):
        return _successes_and_failures(y, weights)
    classes, codes = X.labels_per_row(y, "y")
    if classes.size > 2:  # a class that only rows without weight have is no class
        is_present = np.bincount(codes, weights) > 0
        classes, codes = classes[is_present], np.maximum(np.cumsum(is_present) - 1, 0)[codes]
    if family.is_multiple:
        if classes.size > n / 2 and classes.dtype.kind == "f" and (classes % 1).any():
            raise ValueError("y must hold classes for family 'multinomial', but is continuous")
        return Response((codes == np.arange(classes.size)[:, None]) * 1.0, classes.size, classes)
    is_number = classes.dtype.kind in "biuf"
    if is_number:
        arrays.finite(classes[codes], "y")
    if is_number and (classes.size != 2 or (classes.min() >= 0 and classes.max() <= 1)):
        is_whole = classes.size == 2 and not (classes % 1).any()
        return Response(
            classes[codes][None] * 1.0, 1, np.sort(classes) if is_whole else np.arange(2)
        )
    if classes.size > 2:
        raise ValueError(f"y has {classes.size} classes; use family='multinomial' for more than 2")
    return Response(codes[None] * 1.0, 1, classes)


def require_strata_as_fitted(strata: Any, fitted: Array | None) -> None:
    if (strata is None) != (fitted is None):
        raise ValueError("strata must be given if, and only if, the model was fitted with them")


def read_new_outcomes(
    X: Matrix,
    y: Any,
    family: Family,
    classes: Array | None,
    count: int,
    sample_weight: Any,
    strata: Any,
) -> Outcomes:
    """For a model with these `classes` and `count` responses. New rows may lack some classes."""
    X = X.indexed_by(y=y, sample_weight=sample_weight)
    weights, y = read_weights(X, sample_weight), X.aligned(y, "y")
    if family.is_survival:
        require_strata_as_fitted(strata, classes)
    if family.is_classifier and classes is not None and strata is None and _are_labels(y, classes):
        codes = arrays.one_a_row(places_in(classes, y, "y"), "y", weights.size)
        return Outcomes(
            family, (codes == np.arange(classes.size)[-count:, None]) * 1.0, weights, classes
        )
    order = classes if family.is_multiple or classes is None else classes[::-1]
    y = y if family.is_survival else in_order_of(y, order)
    response = read_response(X, y, family, strata, weights)
    if response.n_predictors != count:
        raise ValueError(f"y has {response.n_predictors} responses, but the model has {count}")
    weights = weights * response.trials
    with contextlib.suppress(NothingToFitError):
        family.check(response.y, weights)
    return Outcomes(family, response.y, weights, classes)


def _are_labels(y: Any, classes: Array) -> bool:
    """As against proportions, or a table of counts."""
    values = arrays.as_array(y, "y")
    if values.size != len(values):
        return False
    if values.dtype.kind != "f" or np.isin(values, classes).all():
        return True
    return not ((values > 0) & (values < 1)).any()


def _successes_and_failures(y: Any, weights: Array) -> Response:
    counts = arrays.finite(y, "y")
    if counts.min() < 0:
        row = int(counts.min(axis=1).argmin())
        raise ValueError(f"y's successes and failures must be at least 0; row {row} is negative")
    trials = counts.sum(axis=1)
    if not trials @ weights:
        raise ValueError("y's successes and failures are zero in every row")
    shares = np.divide(counts[:, 0], trials, np.zeros(trials.size), where=trials > 0)
    names = arrays.column_names(y)[::-1] if arrays.is_frame(y) else []
    is_named = names and all(isinstance(name, str) for name in names)
    return Response(shares[None], 1, np.array(names) if is_named else np.arange(2), trials)


def _survival(X: Matrix, y: Any, strata: Any) -> Response:
    start, stop, event, in_days = read_survival(X, y)
    names, codes = (
        (None, np.zeros(stop.size)) if strata is None else X.labels_per_row(strata, "strata")
    )
    rows = [stop, event, codes] + ([] if start is None else [start])
    return Response(np.array(rows, float), 1, names, in_days=in_days)


def read_weights(X: Matrix, sample_weight: Any) -> Array:
    """As given, not yet divided by their sum."""
    if sample_weight is None:
        return np.ones(X.data.shape[0])
    weights = X.per_row(sample_weight, "sample_weight", largest=1e300)
    if weights.min() < 0:
        row = int((weights < 0).argmax())
        raise ValueError(
            f"sample_weight must be at least 0; row {row} is negative ({weights[row]:g})"
        )
    if not weights.any():
        raise ValueError("sample_weight is zero in every row; at least one must be positive")
    return weights * (weights > 1e-200 * weights.max())


def read_offset(X: Matrix, offset: Any, count: int, names: Array | None) -> Array | None:
    """With shape (responses, rows). `names` are the classes or responses."""
    if offset is None:
        return None
    if np.ndim(offset) == 0:
        offset = np.full(X.data.shape[0], offset)
    if count == 1 or np.ndim(offset) < 2:
        return np.tile(X.per_row(offset, "offset"), (count, 1))
    offset = in_order_of(X.aligned(offset, "offset"), names)
    table, shape = arrays.finite(offset, "offset"), (X.data.shape[0], count)
    if table.shape != shape:
        raise ValueError(f"offset must have shape {shape} or ({shape[0]},); got {table.shape}")
    return np.ascontiguousarray(table.T)


def in_order_of(table: Any, names: Array | None) -> Any:
    """A frame whose columns are these classes or responses is read by name."""
    if names is None or not arrays.is_frame(table):
        return table
    own, wanted = list(map(str, arrays.column_names(table))), as_names(names)
    if sorted(own) != sorted(wanted):
        return table
    return arrays.as_array(table, "y")[:, [own.index(name) for name in wanted]]

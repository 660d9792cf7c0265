"""Numbers and labels out of anything array-like, or an error that names the entry at fault."""

import decimal
import numbers
from typing import Any

import numpy as np

from .._typing import Array

LARGEST = 1e153  # beyond this a square overflows


def _place(index: Any) -> str:
    return f"row {index[0]}" if len(index) == 1 else f"column {index[1]}, row {index[0]}"


def _first(mask: Array) -> tuple[int, ...]:
    """The first marked entry, going column by column."""
    return tuple(np.argwhere(np.atleast_1d(mask).T)[0][::-1])


def _is_missing(value: Any) -> bool:
    return value is None or ((value == value) is not True and (value == value) is not np.True_)


def as_array(values: Any, name: str) -> Array:
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        raise ValueError(
            f"{name} has a masked entry at {_place(_first(np.ma.getmaskarray(values)))}"
        )
    try:
        return np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} must be rectangular: {error}") from None


def numeric(values: Any, name: str) -> Array:
    """An array of a real dtype. Missing objects become NaN."""
    array = as_array(values, name)
    if array.dtype == object:
        array = array.copy()
        for index, value in np.ndenumerate(array):
            if not isinstance(value, numbers.Real | decimal.Decimal | np.bool_):
                if not (np.ndim(value) == 0 and _is_missing(value)):
                    where = f" at {_place(index)}" if index else ""
                    raise TypeError(f"{name} must hold real numbers; found {value!r:.60}{where}")
                array[index] = np.nan
        return array.astype(float)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold real numbers; got dtype {array.dtype}")
    return array


def finite(values: Any, name: str, largest: float = LARGEST) -> Array:
    """A float64 copy."""
    array = numeric(values, name).astype(float)
    is_fine = np.abs(array) <= largest
    if not is_fine.all():
        index = _first(~is_fine)
        value = np.atleast_1d(array)[index]
        raise ValueError(f"{name} has {describe(value)} at {_place(index)}")
    return array


def describe(value: float) -> str:
    if np.isnan(value):
        return "a missing value (NaN or None)"
    if np.isinf(value):
        return f"an infinite value ({value})"
    return f"a value so large that the problem overflows ({value:g})"


def one_a_row(array: Array, name: str, n: int) -> Array:
    if array.shape not in ((n,), (n, 1)):
        raise ValueError(
            f"{name} must have one value for each of X's {n} rows; got shape {array.shape}"
        )
    return array.reshape(n)


def labels(values: Any, name: str) -> tuple[Array, Array]:
    """The distinct labels, sorted or in a categorical's own order, and each entry's place there."""
    array = as_array(values, name)
    if array.dtype.kind == "U" and isinstance(values, list | tuple):
        array = np.array(values, object)  # NumPy would have turned a NaN or a number into text
    flat = array.ravel()
    if flat.dtype != object:
        is_missing = flat != flat
        distinct, codes = np.unique(flat, return_inverse=True)
    else:
        places: dict[Any, int] = {}
        codes = np.array([places.setdefault(each, len(places)) for each in flat.tolist()], int)
        is_missing = np.array([_is_missing(each) for each in places], bool)[codes]
    if is_missing.any():
        raise ValueError(f"{name} has a missing value (NaN or None) at row {is_missing.argmax()}")
    if flat.dtype == object:
        try:
            ordered = sorted(places)
        except TypeError:
            kinds = sorted({type(each).__name__ for each in places})
            raise TypeError(f"{name} mixes values of types {' and '.join(kinds)}") from None
        codes = np.argsort([places[each] for each in ordered])[codes]
        is_plain = all(np.isscalar(each) for each in ordered)
        distinct = np.array(ordered) if is_plain else np.fromiter(ordered, object)
    declared = _declared_levels(values)
    if declared is not None:
        rank = {level: place for place, level in enumerate(declared)}
        order = np.argsort([rank.get(each, 0) for each in distinct.tolist()], kind="stable")
        distinct, codes = distinct[order], np.argsort(order)[codes]
    return distinct, codes.reshape(array.shape)


def _declared_levels(values: Any) -> list[Any] | None:
    """Of a pandas Categorical, a polars Enum or an Arrow dictionary."""
    categories = getattr(getattr(values, "dtype", None), "categories", None)
    if hasattr(categories, "to_list"):
        return list(categories.to_list())  # type: ignore[union-attr]
    if hasattr(getattr(values, "type", None), "index_type"):
        values = values.combine_chunks() if hasattr(values, "chunks") else values
        return list(values.dictionary.to_pylist())
    return None


def places_in(known: Array, values: Any, name: str) -> Array:
    """Each value's place among the labels that were seen in the fit."""
    distinct, codes = labels(values, name)
    place = {label: i for i, label in enumerate(known.tolist())}
    for label in distinct.tolist():
        if label not in place and known.dtype == object and str(label) in place:
            place[label] = place[str(label)]  # a file keeps intervals, dates and the like as text
        if label not in place:
            raise ValueError(f"{name} has the level {label!r}, which was not seen in the fit")
    return np.array([place[label] for label in distinct.tolist()], int)[codes]

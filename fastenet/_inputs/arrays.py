"""Numbers out of anything array-like, or an error that names the entry at fault."""

import decimal
import numbers
from collections import Counter
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from .._design.dense import MISSING_DOSAGE, missing_dosages
from .._typing import Array

IMPUTE_HINT = ". fastenet's option missing='impute' fits and predicts with such values filled in."
LARGEST = 1e153  # beyond this a square overflows


def _place(index: Any) -> str:
    return f"row {index[0]}" if len(index) == 1 else f"column {index[1]}, row {index[0]}"


def _first(mask: Array) -> tuple[int, ...]:
    """The first marked entry, going column by column."""
    return tuple(np.argwhere(np.atleast_1d(mask).T)[0][::-1])


def is_missing(value: Any) -> bool:
    return value is None or ((value == value) is not True and (value == value) is not np.True_)


def is_frame(X: Any) -> bool:
    is_array = isinstance(X, np.ndarray | sparse.sparray | list | None)  # narwhals is slow to say
    return not is_array and nw.dependencies.is_into_dataframe(X)


def column_names(frame: Any) -> list[Any]:
    return list(frame.column_names if hasattr(type(frame), "column_names") else frame.columns)


def require_unique(names: Any, problem: str) -> None:
    if len(set(names)) < len(names):
        raise ValueError(f"{problem} {Counter(names).most_common(1)[0][0]!r}")


def without_dictionaries(values: Any) -> Any:
    """Arrow's conversion to NumPy puts some level in the place of a dictionary's null."""
    if not type(values).__module__.startswith("pyarrow"):
        return values
    if hasattr(values, "column_names"):
        columns = [without_dictionaries(each) for each in values.columns]
        return type(values).from_arrays(columns, values.column_names)
    kind = getattr(values, "type", None)
    return values.cast(kind.value_type) if hasattr(kind, "index_type") else values  # type: ignore[union-attr]


def unmasked(X: Any) -> Any:
    """A masked array with NaN for its masked entries. Anything else is returned as it is."""
    is_masked = isinstance(X, np.ma.MaskedArray) and np.ma.is_masked(X)
    return X.astype(np.result_type(X.dtype, np.float32)).filled(np.nan) if is_masked else X


def as_array(values: Any, name: str) -> Array:
    values = without_dictionaries(values)
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        raise ValueError(
            f"{name} has a masked entry at {_place(_first(np.ma.getmaskarray(values)))}"
            + IMPUTE_HINT * (name == "X")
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
                if not (np.ndim(value) == 0 and is_missing(value)):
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


def refuse_missing_dosages(columns: Array, name: str) -> None:
    """For int8 columns, one a row, that are about to become floats."""
    if columns.dtype == np.int8 and missing_dosages(columns).size:
        raise ValueError(
            f"{name} holds int8 dosages with {MISSING_DOSAGE}, which is bed-reader's code for a "
            "missing call. Use read_plink, or missing='impute' on an array."
        )


def resolution(dtype: np.dtype[Any]) -> float:
    """The share of its mean up to which a column's deviation is just its dtype's rounding error.

    Integers are exact. A narrow float has few digits to spare, so it is allowed fewer roundings.
    """
    if dtype.kind != "f":
        return 0.0
    roundings = {2: 0.25, 4: 4.0}.get(dtype.itemsize, 8.0)
    return roundings * max(float(np.finfo(dtype).eps), float(np.finfo(float).eps))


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

"""Survival outcomes in their several forms, with durations as numbers or as timedeltas."""

import datetime
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from .._typing import Array
from . import arrays
from .matrix import Matrix


class Survival(NamedTuple):
    start: Array | None
    stop: Array
    event: Array
    in_days: bool  # whether the times came as timedeltas


def read_durations(values: Any, name: str) -> tuple[Array, bool]:
    """As numbers, and whether they were timedeltas, which are counted in days."""
    array = arrays.as_array(values, name)
    if array.dtype == object and any(isinstance(each, datetime.timedelta) for each in array.flat):
        array = np.array(
            [None if arrays.is_missing(v) else v for v in array.flat], "m8[us]"
        ).reshape(array.shape)
    if array.dtype.kind == "M":
        raise TypeError(f"{name} holds dates. Subtract each row's origin, to give durations.")
    is_timedelta = array.dtype.kind == "m"
    return arrays.finite(
        array / np.timedelta64(1, "D") if is_timedelta else array, name
    ), is_timedelta


def _columns(y: Any, n: int) -> list[Any]:
    if isinstance(y, tuple) or (isinstance(y, list) and len(y) != n):
        return list(y)
    if arrays.is_frame(y):
        return [each.to_native() for each in nw.from_native(y, eager_only=True).iter_columns()]
    table = arrays.as_array(y, "y")
    if table.dtype.names is None:
        return list(table.T) if table.ndim == 2 else []
    # As in scikit-survival, the event is the boolean field.
    names = list(table.dtype.names)
    event = next((name for name in names if table.dtype[name].kind == "b"), None)
    if event is None:
        raise ValueError("y is a structured array, so its event must be a boolean field")
    return [table[name] for name in names if name != event] + [table[event]]


def read_survival(X: Matrix, y: Any) -> Survival:
    n = X.data.shape[0]
    *times, event = _columns(y, n) or [None]
    if len(times) not in (1, 2):
        raise ValueError(
            "y must be (time, event) or (start, stop, event) for family 'cox': a tuple of arrays, "
            f"a table of shape ({n}, 2) or ({n}, 3), or a structured array"
        )
    names = ["y's time"] if len(times) == 1 else ["y's start", "y's stop"]
    values, kinds = zip(
        *(read_durations(X.aligned(t, name), name) for t, name in zip(times, names))
    )
    *start, stop = (arrays.one_a_row(each, name, n) for each, name in zip(values, names))
    if len(set(kinds)) > 1 and start[0].any():
        raise ValueError("y's start and stop must both be timedeltas, or both be numbers")
    return Survival(start[0] if start else None, stop, X.per_row(event, "y's event"), kinds[-1])

"""What is given for each column, by position or by name: penalty factors, bounds and groups."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from .._typing import Array
from . import arrays
from .labels import read_labels
from .matrix import Matrix


@dataclass(frozen=True)
class Overlapping:
    """Groups that may share columns, such as gene pathways. Pass it as `groups`.

    The fit is the group lasso on copies of the shared columns, with their coefficients added up. A
    column that is in no group stands alone.

    Parameters
    ----------
    members : dict
        Each group's name, and its columns by name or position.

    Examples
    --------
    >>> import fastenet as fe
    >>> X, y = fe.datasets.simulate()
    >>> pathways = fe.Overlapping({"repair": [0, 1], "growth": [1, 2], "idle": [2, 3, 4]})
    >>> fe.fit(X, y, lam=0.4, groups=pathways).active
    array([0, 1, 2])
    """

    members: Mapping[Any, Any]

    def __post_init__(self) -> None:
        if not (isinstance(self.members, Mapping) and self.members):
            raise TypeError("Overlapping takes a dict of each group's name and its columns")


class Grouping(NamedTuple):
    """`labels` has the group of each column, and then of each further copy of one in `copies`."""

    labels: Array | None
    factor: Array  # one a group, or one a column if there are no labels
    names: list[str]
    copies: Array


def _as_mapping(values: Any, X: Matrix | None, option: str) -> Mapping[Any, Any] | None:
    """A dict, or a pandas Series whose index says more than position does."""
    if isinstance(values, Mapping):
        arrays.require_unique(list(map(str, values)), f"{option} gives two values for")
        return values
    if not hasattr(getattr(values, "index", None), "equals") or values.ndim != 1:
        return None
    keys = values.index.tolist()
    if X is not None and X.encoding is None and any(isinstance(key, str) for key in keys):
        return None  # X has no names to match
    is_named = (
        X is not None and X.encoding is not None and set(map(str, keys)) <= set(X.encoding.columns)
    )
    if not is_named and keys == list(range(len(keys))):
        return None
    arrays.require_unique(list(map(str, keys)), f"{option} gives two values for")
    return dict(values.items())


def _features_by_name(X: Matrix, keys: Any, option: str) -> list[Any]:
    """A categorical column's name stands for all its indicators. Arrays have positions."""
    p, encoding = X.data.shape[1], X.encoding
    known: dict[str, Any] = {}
    if encoding is not None:
        known = dict(zip(encoding.feature_names, range(p)))
        for name, start, width in zip(encoding.columns, encoding.starts, encoding.widths):
            if name in encoding.levels:
                known[name] = slice(start, start + width)
    places = []
    for key in keys:
        is_position = encoding is None and isinstance(key, int | np.integer) and 0 <= key < p
        if not is_position and str(key) not in known:
            raise ValueError(f"{option} names {key!r}, which is not a column of X")
        places.append(key if is_position else known[str(key)])
    return places


def find_columns(X: Matrix, columns: Any, option: str) -> Array:
    """From names, positions or a mask. A categorical column stands for all its indicators."""
    p = X.data.shape[1]
    keys = list(columns) if np.iterable(columns) and not isinstance(columns, str) else [columns]
    if len(keys) == p and all(isinstance(key, bool | np.bool_) for key in keys):
        keys, X = np.flatnonzero(keys).tolist(), replace(X, encoding=None)
    names = () if X.encoding is None else set(X.encoding.columns)
    if all(isinstance(key, int | np.integer) and str(key) not in names for key in keys):
        X = replace(X, encoding=None)
    if not keys or any(isinstance(key, bool | np.bool_) for key in keys):
        raise ValueError(f"{option} must list some of X's {p} columns, or be a mask for all")
    positions = np.arange(p)
    found = np.hstack([positions[each] for each in _features_by_name(X, keys, option)])
    arrays.require_unique(list(map(X.column_name, found)), f"{option} repeats the column")
    return found


def _by_place(X: Matrix, keys: Any, values: Any, option: str) -> list[tuple[Any, Any]]:
    """(place, value) pairs. Single levels come last, so that they override their whole column."""
    pairs = zip(_features_by_name(X, keys, option), values)
    return sorted(pairs, key=lambda pair: not isinstance(pair[0], slice))


def _numbers(values: Any, option: str, count: int, each: str) -> Array:
    array = arrays.numeric(values, option).astype(float)
    if array.shape not in ((), (count,)):
        raise ValueError(
            f"{option} must have one value for each of {count} {each}s; got shape {array.shape}. "
            "A category counts by its indicators, or pass a dict by name."
        )
    if np.isnan(array).any():
        raise ValueError(f"{option} has a missing value at {each} {np.isnan(array).argmax()}")
    return np.full(count, array)


def per_column(X: Matrix, values: Any, option: str, default: float) -> Array:
    p, mapping = X.data.shape[1], _as_mapping(values, X, option)
    if mapping is not None:
        values = np.full(p, default)
        for place, value in _by_place(X, mapping, mapping.values(), option):
            values[place] = arrays.numeric(value, option)
    return _numbers(default if values is None else values, option, p, "column")


def read_bounds(X: Matrix, lower: Any, upper: Any) -> tuple[Array, Array]:
    lower = per_column(X, lower, "lower_bounds", -np.inf)
    upper = per_column(X, upper, "upper_bounds", np.inf)
    is_empty = (lower > upper) | (lower == np.inf) | (upper == -np.inf)
    if is_empty.any():
        j = int(is_empty.argmax())
        raise ValueError(
            f"lower_bounds must be at most upper_bounds, with a finite value between them; column "
            f"{X.column_name(j)} has [{lower[j]:g}, {upper[j]:g}]"
        )
    return lower, upper


def _read_groups(X: Matrix, groups: Any) -> tuple[Array, dict[Any, Any]]:
    """Each column's group, and the groups by label. Columns that a dict leaves out stand alone."""
    p, encoding = X.data.shape[1], X.encoding
    if isinstance(groups, str):
        if groups != "categories" or encoding is None:
            raise ValueError("As a word, groups can only be 'categories', and X must be a frame")
        codes = np.repeat(np.arange(len(encoding.columns)), encoding.widths)
        return codes, {name: g for g, name in enumerate(encoding.columns)}
    mapping = _as_mapping(groups, X, "groups")
    if mapping and any(np.iterable(v) and not isinstance(v, str | tuple) for v in mapping.values()):
        raise TypeError(
            "A dict of groups gives each column's label. To list each group's columns, pass "
            "fastenet.Overlapping({name: columns})."
        )
    names, codes = read_labels(groups if mapping is None else list(mapping.values()), "groups")
    known = {label: g for g, label in enumerate(names.tolist())}
    if mapping is None:
        if codes.shape != (p,):
            raise ValueError(
                f"groups must have one label for each of {p} columns, with a category counted by "
                f"its indicators; got shape {codes.shape}"
            )
        return codes, known
    named = np.full(p, -1)
    for place, code in _by_place(X, mapping, codes, "groups"):
        named[place] = code
    alone = np.flatnonzero(named < 0)
    named[alone] = len(known) + np.arange(alone.size)
    if encoding is not None:
        keys = [*encoding.feature_names, *encoding.levels]
        places = dict(zip(keys, _features_by_name(X, keys, "groups")))
        known = {
            key: named[j] for key, j in places.items() if np.min(named[j]) >= len(known)
        } | known
    return named, known


def _read_overlapping(X: Matrix, groups: Overlapping) -> tuple[Array, dict[Any, Any], Array]:
    """Each column is itself in the first of its groups, and has a copy for each other."""
    p, members = X.data.shape[1], groups.members
    arrays.require_unique(list(map(str, members)), "groups gives two values for")
    keys = [
        list(each) if np.iterable(each) and not isinstance(each, str) else [each]
        for each in members.values()
    ]
    if any(isinstance(key, bool | np.bool_) for own in keys for key in own):
        raise TypeError("Overlapping takes each group's columns by name or position, and no mask")
    places, positions = (
        iter(_features_by_name(X, [k for own in keys for k in own], "groups")),
        np.arange(p),
    )
    parts = []
    for name, own in zip(members, keys):
        if not own:
            raise ValueError(f"groups gives {name!r} no columns")
        parts.append(np.unique(np.hstack([positions[next(places)] for _ in own])))
    columns, codes = (
        np.concatenate(parts),
        np.arange(len(parts)).repeat([each.size for each in parts]),
    )
    labels, is_copy = np.full(p, -1), np.ones(columns.size, bool)
    is_copy[np.unique(columns, return_index=True)[1]] = False
    labels[columns[~is_copy]] = codes[~is_copy]
    alone = np.flatnonzero(labels < 0)
    labels[alone] = len(parts) + np.arange(alone.size)
    names = alone.tolist() if X.encoding is None else [X.encoding.feature_names[j] for j in alone]
    known = dict(zip(names, labels[alone])) if X.encoding else {}
    return (
        np.append(labels, codes[is_copy]),
        known | dict(zip(members, range(len(parts)))),
        columns[is_copy],
    )


def _group_names(X: Matrix, codes: Array, known: dict[Any, Any]) -> list[str]:
    """A group's label or, for a column that stands alone, the column's name."""
    labels = {int(g): str(label) for label, g in reversed(known.items()) if np.ndim(g) == 0}
    names = None if X.encoding is None else X.encoding.feature_names
    first = np.unique(codes, return_index=True)[1].tolist()
    return [labels.get(g) or (names[j] if names else f"x{j}") for g, j in enumerate(first)]


def read_penalty(X: Matrix, groups: Any, factor: Any, keeps_singles: bool) -> Grouping:
    """If every column stands alone there are no labels, unless it `keeps_singles`."""
    copies = np.empty(0, np.int64)
    names: list[str] = []
    if groups is None:
        codes, factor = None, per_column(X, factor, "penalty_factor", 1.0)
    else:
        if isinstance(groups, Overlapping):
            codes, known, copies = _read_overlapping(X, groups)
        else:
            codes, known = _read_groups(X, groups)
        default, mapping = np.sqrt(np.bincount(codes)), _as_mapping(factor, None, "penalty_factor")
        for label, value in (mapping or {}).items():
            if label not in known and str(label) not in known:
                raise ValueError(f"penalty_factor names {label!r}, which is not one of the groups")
            default[known[label if label in known else str(label)]] = arrays.numeric(
                value, "penalty_factor"
            )
        given = default if factor is None or mapping is not None else factor
        factor = _numbers(given, "penalty_factor", default.size, "group")
        if default.size == codes.size and not (keeps_singles or copies.size):
            codes, factor = None, factor[codes]
        else:
            names = _group_names(X, codes, known)
    if factor.min() < 0:
        raise ValueError(f"penalty_factor must be in [0, inf]; entry {factor.argmin()} is negative")
    return Grouping(codes, factor, names, copies)

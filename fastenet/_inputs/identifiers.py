"""Finding samples and variants by their ids, which are compared as text."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._typing import Array


def some(ids: Any) -> str:
    """For a message."""
    more = f" and {len(ids) - 10:,} more" if len(ids) > 10 else ""
    return ", ".join(map(repr, list(ids[:10]))) + more


def _text(label: Any) -> Any:
    if isinstance(label, tuple | list):
        return tuple(map(_text, label))
    return str(int(label) if isinstance(label, float) and label.is_integer() else label)


def _lookup(wanted: list[Any], known: list[Any]) -> tuple[Array, list[Any], list[Any]]:
    """Each wanted id's place in `known`; and those that it lacks, and that it has twice."""
    place, counts = dict(zip(known, range(len(known)))), Counter(known)
    places = np.array([place.get(each, -1) for each in wanted], np.int64)
    return places, [e for e in wanted if not counts[e]], [e for e in wanted if counts[e] > 1]


def find_ids(labels: Sequence[Any], ids: Any, name: str) -> Array:
    places, absent, repeated = _lookup(list(map(_text, labels)), list(ids))
    if absent:
        raise ValueError(f"{name} has ids that the files lack: {some(absent)}")
    if repeated:
        raise ValueError(f"{name} has ids that the files repeat: {some(repeated)}; use positions")
    return places


def _is_pandas(values: Any) -> bool:
    return hasattr(values, "isin")


def _counts_rows(index: Any) -> bool:
    return index.name is None and index.tolist() == list(range(len(index)))


def read_places(
    chosen: Any, find: Callable[[list[Any], str], Array], ids: Array, name: str
) -> Array:
    """From ids, a mask, positions or a slice. `find(labels, name)` gives the places of ids."""
    values = np.arange(ids.size)[chosen] if isinstance(chosen, slice) else chosen
    values = np.atleast_1d(sorted(values) if isinstance(values, set | frozenset) else values)
    if values.dtype == bool:
        if _is_pandas(chosen) and hasattr(chosen, "index") and not _counts_rows(chosen.index):
            return np.sort(find(chosen.index[values].tolist(), name))
        if values.shape != ids.shape:
            raise ValueError(
                f"A mask of {name} needs {ids.size:,} entries; got shape {values.shape}"
            )
        return np.flatnonzero(values)
    if values.dtype.kind not in "iu" or (_is_pandas(chosen) and any(map(str.isdecimal, ids))):
        return find(values.tolist(), name)
    if (
        values.ndim != 1
        or not -ids.size <= values.min(initial=0) <= values.max(initial=0) < ids.size
    ):
        raise ValueError(
            f"As positions, {name} must lie within 0 to {ids.size - 1:,}. Pass ids as text."
        )
    return values.astype(np.int64) % ids.size


class Samples(NamedTuple):
    """A sample is known by its individual id, or by the pair of its family's id and that."""

    ids: Array
    families: Array
    in_file: int  # samples, before any selection

    def _keys(self, labels: Sequence[Any]) -> list[Any]:
        are_pairs = len(labels) > 0 and isinstance(labels[0], tuple | list)
        return list(zip(self.families, self.ids)) if are_pairs else self.ids.tolist()

    def find(self, labels: Sequence[Any], name: str) -> Array:
        return find_ids(labels, self._keys(labels), name)

    def are_in(self, index: Any) -> bool:
        """Whether a pandas index has all their ids."""
        labels = list(map(_text, index.tolist()))
        return set(self._keys(labels)) <= set(labels)

    def places(self, chosen: Any, name: str) -> Array:
        """Those of some samples, in any form that `Genotypes.select` takes."""
        if _is_pandas(chosen) and not hasattr(chosen, "index"):
            self.require_named(chosen, name)
        elif _is_pandas(chosen) and chosen.dtype == bool and not _counts_rows(chosen.index):
            self.require_named(chosen.index, name)
        return read_places(chosen, self.find, self.ids, name)

    def require_named(self, index: Any, name: str) -> None:
        """Refuse integers that could be ids, or just as well the row numbers that a filter left."""
        is_doubtful = index.dtype.kind in "iu" and index.name is None and len(index)
        if is_doubtful and index.max() < self.in_file and set(map(str, index)) & set(self.ids):
            raise ValueError(
                f"The index of {name} may hold sample ids or row numbers, as it counts from 0 or "
                "near it. Give it a name to match by id, or pass an array to match by position."
            )

    def matched(self, values: Any, name: str) -> Any:
        """A pandas object's rows in the order of the samples. Any others are dropped.

        An index that only counts the rows, as pandas' default does, matches by position.
        """
        labels = list(map(_text, values.index.tolist()))
        keys = self._keys(labels)
        places, absent, repeated = _lookup(keys, labels)
        if _counts_rows(values.index) and len(labels) == len(keys) and (absent or labels == keys):
            return values
        self.require_named(values.index, name)
        if absent:
            raise ValueError(
                f"The index of {name} lacks {len(absent):,} of the {len(keys):,} sample ids: "
                f"{some(absent)}. Index it by sample id and `select` the samples that it has, or "
                "pass an array to match by position."
            )
        if repeated:
            raise ValueError(f"The index of {name} repeats the sample ids {some(repeated)}")
        if len(set(keys)) < len(keys):
            raise ValueError(
                f"The .fam repeats the sample id {Counter(keys).most_common(1)[0][0]!r}, so index "
                f"{name} by both the family's id and the sample's"
            )
        return values.iloc[places]

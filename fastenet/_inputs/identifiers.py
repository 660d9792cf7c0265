"""Finding samples and variants by their ids, which are compared as text."""

from collections import Counter
from collections.abc import Sequence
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


class Samples(NamedTuple):
    """A sample is known by its individual id, or by the pair of its family's id and that."""

    ids: Array
    families: Array

    def _keys(self, labels: Sequence[Any]) -> list[Any]:
        are_pairs = len(labels) > 0 and isinstance(labels[0], tuple | list)
        return list(zip(self.families, self.ids)) if are_pairs else self.ids.tolist()

    def find(self, labels: Sequence[Any], name: str) -> Array:
        return find_ids(labels, self._keys(labels), name)

    def are_in(self, index: Any) -> bool:
        """Whether a pandas index has all their ids."""
        labels = list(map(_text, index.tolist()))
        return set(self._keys(labels)) <= set(labels)

    def matched(self, values: Any, name: str) -> Any:
        """A pandas object's rows in the order of the samples. Any others are dropped.

        An index that only counts the rows, as pandas' default does, matches by position.
        """
        labels = list(map(_text, values.index.tolist()))
        keys = self._keys(labels)
        if labels == keys:
            return values
        places, absent, repeated = _lookup(keys, labels)
        if values.index.name is None and labels == list(map(str, range(len(labels)))):
            if absent or len(labels) != len(keys):
                return values
            raise ValueError(
                f"The index of {name} counts from 0, and so do the sample ids, in another order. "
                "Give the index a name to match by id, or pass an array to match by position."
            )
        if absent:
            raise ValueError(
                f"The index of {name} lacks {len(absent):,} of the {len(keys):,} sample ids: "
                f"{some(absent)}. Use X.select(samples={name}.index), or pass an array to match by "
                "position."
            )
        if repeated:
            raise ValueError(f"The index of {name} repeats the sample ids {some(repeated)}")
        if len(set(keys)) < len(keys):
            raise ValueError(
                f"The .fam repeats the sample id {Counter(keys).most_common(1)[0][0]!r}, so index "
                f"{name} by both the family's id and the sample's"
            )
        return values.iloc[places]

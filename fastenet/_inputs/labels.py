"""Labels (levels, classes, strata, groups): their codes, their names, and finding them again."""

import contextlib
import datetime
import decimal
import numbers
import unicodedata
from collections.abc import Hashable
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from .._typing import Array
from .arrays import as_array, is_missing

MISSING_LEVEL = "(missing)"
UNKNOWN = -1  # the code of a label that a fit never saw


class MissingLabelError(ValueError):
    """A label is NaN or None."""


class Labels(NamedTuple):
    """`distinct` is sorted, or in a categorical's own order. `codes` holds places in it."""

    distinct: Array
    codes: Array


def read_labels(values: Any, name: str, may_mix_types: bool = False) -> Labels:
    if hasattr(values, "factorize") and values.dtype.kind == "O":  # pandas hashes far faster
        codes, uniques = values.factorize()
        _refuse_missing(codes < 0, name)
        distinct, places = _distinct(uniques, name, may_mix_types)
        codes = places[codes]
    else:
        distinct, codes = _distinct(values, name, may_mix_types)
    declared = _declared_levels(values)
    if declared is not None:
        rank = match(np.fromiter(declared, object), distinct)
        order = np.argsort(rank, kind="stable")
        distinct, codes = distinct[order], np.argsort(order)[codes]
    return Labels(distinct, codes)


def read_labels_with_gaps(values: Any, name: str) -> Labels:
    """As `read_labels` for a column of X, with the code UNKNOWN for a missing value."""
    column = nw.from_native(values, series_only=True)
    is_present = ~column.is_null().to_numpy()
    if column.dtype.is_float():  # polars and Arrow tell NaN from null
        is_present &= ~np.isnan(as_array(values, name).astype(float))
    distinct, present = read_labels(column.filter(is_present.tolist()).to_native(), name, True)
    codes = np.full(is_present.size, UNKNOWN)
    codes[is_present] = present
    return Labels(distinct, codes)


def with_missing_level(labels: Labels) -> Labels:
    """The code UNKNOWN becomes a level of its own, which comes last."""
    if not (labels.codes == UNKNOWN).any():
        return labels
    levels = as_values(labels.distinct)
    levels += [MISSING_LEVEL] * (MISSING_LEVEL not in levels)
    is_text = all(isinstance(each, str) for each in levels)
    return Labels(
        np.array(levels) if is_text else np.fromiter(levels, object),
        np.where(labels.codes == UNKNOWN, levels.index(MISSING_LEVEL), labels.codes),
    )


def _refuse_missing(is_absent: Array, name: str) -> None:
    if is_absent.any():
        raise MissingLabelError(
            f"{name} has a missing value (NaN or None) at row {is_absent.argmax()}"
        )


def _distinct(values: Any, name: str, may_mix_types: bool) -> Labels:
    array = as_array(values, name)
    if array.dtype.kind == "U" and isinstance(values, list | tuple):
        array = np.array(values, object)  # NumPy would have turned a NaN or a number into text
    flat = array.ravel()
    if flat.dtype.kind not in "OT":
        _refuse_missing(flat != flat, name)
        distinct, codes = np.unique(flat, return_inverse=True)
        return Labels(distinct, codes.reshape(array.shape))
    places: dict[Any, int] = {}
    codes = np.array([places.setdefault(each, len(places)) for each in flat.tolist()], int)
    _refuse_missing(np.array([is_missing(each) for each in places], bool)[codes], name)
    try:
        ordered = sorted(places)
        has_dtype = all(np.isscalar(each) for each in ordered)
    except TypeError:
        if not may_mix_types:
            kinds = sorted({type(each).__name__ for each in places})
            raise TypeError(f"{name} mixes values of types {' and '.join(kinds)}") from None
        ordered, has_dtype = sorted(places, key=str), False
    codes = np.argsort([places[each] for each in ordered])[codes]
    distinct = np.array(ordered) if has_dtype else np.fromiter(ordered, object)
    return Labels(distinct, codes.reshape(array.shape))


def _declared_levels(values: Any) -> list[Any] | None:
    """Of a pandas Categorical, a polars Enum or an Arrow dictionary."""
    categories = getattr(getattr(values, "dtype", None), "categories", None)
    if hasattr(categories, "to_list"):
        return list(categories.to_list())  # type: ignore[union-attr]
    if hasattr(getattr(values, "type", None), "index_type"):
        values = values.combine_chunks() if hasattr(values, "chunks") else values
        return list(values.dictionary.to_pylist())
    return None


def as_values(distinct: Array) -> list[Any]:
    """Python objects. `tolist` alone would turn dates in nanoseconds into integers."""
    if distinct.dtype.kind in "Mm":
        return distinct.astype(f"{distinct.dtype.kind}8[us]").tolist()
    if distinct.dtype.kind == "f" and distinct.itemsize < 8:  # 0.1, not 0.10000000149
        return distinct.astype(str).astype(float).tolist()
    return distinct.tolist()


def as_names(distinct: Array) -> list[str]:
    """Text for tables and plots. Dates with no time of day are shown without one."""
    return [
        str(each).removesuffix(" 00:00:00") if isinstance(each, datetime.datetime) else str(each)
        for each in as_values(distinct)
    ]


def _meaning(label: Any) -> Hashable:
    """What a label stands for whatever its type, so that 1, 1.0 and "1" are equal."""
    text = str(label)
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if isinstance(label, str | numbers.Number):
        with contextlib.suppress(decimal.InvalidOperation):
            if decimal.Decimal(text).is_finite():
                return decimal.Decimal(text)
    with contextlib.suppress(ValueError):
        moment = datetime.datetime.fromisoformat(text)  # NumPy keeps one with a zone as UTC
        return moment.replace(tzinfo=None) - (moment.utcoffset() or datetime.timedelta())
    return text


def match(known: Array, distinct: Array) -> Array:
    """The place in `known` of each distinct label, or UNKNOWN.

    A file reader may give a label another type than it had in the fit, so a label with no equal is
    matched by its meaning, if just one known label has that. Two different texts never match.
    """
    known_values, values = as_values(known), as_values(distinct)
    exact = {label: place for place, label in enumerate(known_values)}
    places = np.array([exact.get(label, UNKNOWN) for label in values], int)
    missed = np.flatnonzero(places == UNKNOWN)
    by_meaning: dict[Hashable, list[int]] = {}
    for place, label in enumerate(known_values if missed.size else ()):
        by_meaning.setdefault(_meaning(label), []).append(place)
    for i in missed:
        found = by_meaning.get(_meaning(values[i]), [])
        if len(found) == 1 and not all(
            isinstance(each, str) for each in (values[i], known_values[found[0]])
        ):
            places[i] = found[0]
    return places


def places_in(known: Array, values: Any, name: str) -> Array:
    """Each value's place among the labels of the fit, all of which must be known."""
    distinct, codes = read_labels(values, name)
    places = match(known, distinct)
    for label in as_names(distinct[places == UNKNOWN]):
        raise ValueError(f"{name} has the level {label!r}, which was not seen in the fit")
    return places[codes]


def respellings(distinct: Array, name: str) -> list[str]:
    """A sentence on labels that differ only in case, surrounding space or Unicode form, if any."""
    spellings: dict[str, list[str]] = {}
    for label in distinct.tolist() if distinct.dtype.kind in "OU" else ():
        if isinstance(label, str):
            plain = unicodedata.normalize("NFKC", label).casefold().strip()
            spellings.setdefault(plain, []).append(label)
    clashes = [" and ".join(map(repr, each)) for each in spellings.values() if len(each) > 1]
    if not clashes:
        return []
    more = f", and {len(clashes) - 5:,} more" if len(clashes) > 5 else ""
    return [
        f"{name} has levels that differ only in case, surrounding space or Unicode form, and that "
        f"count as different: {'; '.join(clashes[:5])}{more}."
    ]

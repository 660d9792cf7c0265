"""Which rows each fold trains on and is scored on."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._inputs.labels import as_names
from .._inputs.options import integer
from .._inputs.request import Request
from .._runtime.warnings import DataWarning, warn
from .._typing import Array

ALWAYS_TRAINS = -1  # the fold id of a row that is never held out


class TooFewRowsError(ValueError):
    """The rows of a fold cannot be split again."""


class Folds(NamedTuple):
    """A round is a run of folds whose test rows do not overlap; repeats make several."""

    train: Array  # (F, n): how often each row is used
    tests: list[Array]
    rounds: Array  # (F,)
    ids: Array  # (rounds, n)
    groups: Array | None  # each row's code in `fold_groups`
    in_final_fit: Array  # (n,): False for a row that given (train, test) pairs never name
    #: Labels of the rows that a search within a fold must keep together: `groups`, or the test sets
    #: of given folds, which the caller may have drawn by person or by site.
    clusters: Array | None


def generator(seed: Any) -> np.random.Generator:
    is_ready = seed is None or isinstance(seed, np.random.Generator)
    return np.random.default_rng(seed if is_ready else integer(seed, "seed", 0))


def read_fold_groups(request: Request, fold_groups: Any) -> Array | None:
    return None if fold_groups is None else request.X.labels_per_row(fold_groups, "fold_groups")[1]


def _strata(request: Request) -> list[Array]:
    """The labellings of the rows that folds should spread evenly, the most important first."""
    strata = request.spec.family.strata(request.spec.y)
    rows: Any = [] if strata is None else np.atleast_2d(strata)
    return [np.unique(each, return_inverse=True)[1] for each in rows]


def deal(
    request: Request, count: int, rng: np.random.Generator, groups: Array | None = None
) -> Array:
    """A random fold for each row. Strata, and rows without weight, are spread evenly."""
    n, strata = request.weights.size, _strata(request)
    if groups is None:
        ids = np.empty(n, int)
        order = np.lexsort((rng.permutation(n), *strata[::-1], request.weights == 0))
        ids[order] = np.arange(n) % count
    else:
        ids = _deal_groups(groups, [np.zeros(n, int), *strata], request.weights > 0, count, rng)
    if strata:
        ids[_indispensable(request, strata[0], np.arange(n) if groups is None else groups)] = (
            ALWAYS_TRAINS
        )
    return ids


def _deal_groups(
    groups: Array, strata: list[Array], has_weight: Array, count: int, rng: np.random.Generator
) -> Array:
    """Each group goes where it adds least to the sum of the folds' squared shares of the strata.

    Groups with the largest shares, such as those that hold a rare class, go first.
    """
    blocks = []
    for labels in strata:
        share = has_weight / np.maximum(np.bincount(labels, has_weight), 1)[labels]
        # Many small strata together count no more than two classes do.
        blocks.append(sparse.csr_array((share / np.sqrt(labels.max() + 1), (groups, labels))))
    shares = sparse.hstack(blocks, format="csr")
    order, load = rng.permutation(shares.shape[0]), np.zeros((count, shares.shape[1]))
    fold_of = np.empty(order.size, int)
    for group in order[np.argsort(-(shares**2).sum(axis=1)[order].astype("f4"), kind="stable")]:
        entries = slice(shares.indptr[group], shares.indptr[group + 1])
        places, own = shares.indices[entries], shares.data[entries]
        fold_of[group] = (load[:, places] @ own).argmin()
        load[fold_of[group], places] += own
    return fold_of[groups]


def _indispensable(request: Request, labels: Array, units: Array) -> Array:
    """Marks the row or group without which nothing can be fitted, as with a single event."""
    has_weight, is_needed = request.weights > 0, np.zeros(labels.size, bool)
    first, last = np.full(labels.max() + 1, units.size), np.full(labels.max() + 1, -1)
    np.minimum.at(first, labels[has_weight], units[has_weight])
    np.maximum.at(last, labels[has_weight], units[has_weight])
    for unit in first[first == last]:
        try:
            require_fittable(request, units != unit)
        except ValueError:
            is_needed |= units == unit
    return is_needed


def require_fittable(request: Request, counts: Array) -> None:
    part = request.on_rows(counts)
    part.spec.family.check(part.spec.y, part.weights)


def _random_rounds(
    request: Request, folds: Any, groups: Array | None, repeats: int, seed: Any
) -> list[Array]:
    count, has_weight, rng = integer(folds, "folds", 2), request.weights > 0, generator(seed)
    units = has_weight.sum() if groups is None else np.unique(groups[has_weight]).size
    if count > units:
        what = "rows of positive weight" if groups is None else "fold_groups"
        raise ValueError(f"folds={count} is more than the {units} {what}, so a fold would be empty")
    rounds = [deal(request, count, rng, groups) for _ in range(repeats)]
    for ids in rounds:  # a fold that has lost its only row of weight is no fold
        ids[~np.isin(ids, ids[has_weight])] = ALWAYS_TRAINS
    kept = np.flatnonzero(rounds[0] == ALWAYS_TRAINS)
    if kept.size:
        warn(
            f"Row {kept[0]}{'' if groups is None else ', with its fold group,'} is never held out, "
            "as nothing can be fitted without it. The folds say nothing of outcomes like its own.",
            DataWarning,
        )
    return rounds


def _given_ids(request: Request, ids: Any) -> Array:
    labels, codes = request.X.labels_per_row(ids, "folds")
    always_trains = np.isin(as_names(labels), ["-1", "-1.0"])
    return np.where(always_trains[codes], ALWAYS_TRAINS, codes)


def _are_pairs(folds: Any) -> bool:
    def is_pair(item: Any) -> bool:
        return isinstance(item, list | tuple) and len(item) == 2 and np.ndim(item[0]) == 1

    return isinstance(folds, Iterator) or (
        isinstance(folds, list | tuple) and all(map(is_pair, folds))
    )


def _splits(
    request: Request, folds: Any, groups: Array | None, repeats: int, seed: Any
) -> Iterable[Any]:
    """(train, test) pairs, from any form of `folds`."""
    n = request.weights.size
    if folds is None or np.isscalar(folds):
        rounds = _random_rounds(request, folds, groups, repeats, seed)
    elif repeats != 1:
        raise ValueError("repeats needs folds to be a count")
    elif hasattr(folds, "split"):
        strata, target = _strata(request), request.spec.y[0]
        if strata:
            target = np.ravel_multi_index(strata, [each.max() + 1 for each in strata])
        return folds.split(np.empty((n, 1)), target, *([] if groups is None else [groups]))
    elif groups is not None:
        raise ValueError("fold_groups needs folds to be a count or a splitter")
    elif _are_pairs(folds):
        return folds
    elif isinstance(folds, tuple) and len(folds) == 2 and np.size(folds[0]) not in (1, n):
        raise ValueError("folds looks like one (train, test) pair; pass [(train, test)]")
    else:
        rows = folds if np.ndim(folds) == 2 and np.shape(folds)[1] == n else [folds]
        rounds = [_given_ids(request, each) for each in rows]
    return _pairs(rounds)


def _pairs(rounds: list[Array]) -> Iterable[Any]:
    return ((ids != f, ids == f) for ids in rounds for f in np.unique(ids[ids != ALWAYS_TRAINS]))


def _checked(request: Request, fold: int, train: Any, test: Any) -> tuple[Array, Array]:
    """How often each row is trained on, and the test rows."""
    rows = np.arange(request.weights.size)
    train, test = (
        request.X.aligned(each, "folds") if _is_mask(each) else each for each in (train, test)
    )
    if (samples := request.X.samples) is not None:
        train, test = (
            np.asarray(each) if _is_mask(each) else samples.places(each, "folds")
            for each in (train, test)
        )
    try:
        counts, test = np.bincount(rows[train], minlength=rows.size), rows[test]
    except IndexError as error:
        raise ValueError(f"Fold {fold} must list rows of X: {error}") from None
    can_train = (request.weights * counts).any()
    if not (can_train and request.weights[test].any()):
        part = "test" if can_train else "training"
        raise ValueError(f"Fold {fold} has no {part} rows of positive weight; check folds")
    try:
        require_fittable(request, counts)
    except ValueError as error:
        raise ValueError(f"In the training rows of fold {fold}, {error}") from None
    return counts, test


def _is_mask(rows: Any) -> bool:
    return getattr(rows, "dtype", None) == np.dtype(bool)


def _gather(request: Request, splits: Iterable[Any], groups: Array | None) -> Folds:
    n = request.weights.size
    trains, tests, rounds, ids = [], [], [], [np.full(n, ALWAYS_TRAINS)]
    is_named = np.zeros(n, bool)
    for f, (train, test) in enumerate(splits):
        request.runtime.require(32.0 * n * (f + 1), f"Keeping {f + 1:,} folds", "use fewer folds")
        train, test = _checked(request, f, train, test)
        if (ids[-1][test] != ALWAYS_TRAINS).any():
            ids.append(np.full(n, ALWAYS_TRAINS))
        ids[-1][test] = ids[-1].max() + 1
        is_named |= train > 0
        is_named[test] = True
        trains.append(train)
        tests.append(test)
        rounds.append(len(ids) - 1)
    if not tests:
        raise ValueError("folds gave no split")
    return Folds(np.array(trains), tests, np.array(rounds), np.array(ids), groups, is_named, groups)


def make_folds(request: Request, folds: Any, fold_groups: Any, repeats: int, seed: Any) -> Folds:
    n, groups = request.weights.size, read_fold_groups(request, fold_groups)
    splits = _splits(request, folds, groups, integer(repeats, "repeats", 1), seed)
    made = _gather(request, splits, groups)
    if not _are_pairs(folds):
        made = made._replace(in_final_fit=np.ones(n, bool))
    ids = made.ids[0]
    if groups is None and not np.isscalar(folds) and ids.max() > 0:
        alone = ids.max() + 1 + np.arange(n)
        clusters = np.unique(np.where(ids == ALWAYS_TRAINS, alone, ids), return_inverse=True)[1]
        made = made._replace(clusters=clusters)
    return made


def inner_folds(request: Request, most: int, clusters: Array | None, seed: Any) -> Folds:
    """Random folds among the rows of positive weight, for a search within a fold.

    They are fewer than `most` if the clusters are. A lone cluster has to be split.
    """
    has_weight = request.weights > 0
    count = 0 if clusters is None else np.unique(clusters[has_weight]).size
    if count < 2:
        count, clusters = int(has_weight.sum()), None
    ids = deal(request, min(most, count), generator(seed), clusters)
    ids[~has_weight] = ALWAYS_TRAINS
    try:
        return _gather(request, _pairs([ids]), clusters)
    except ValueError as error:
        raise TooFewRowsError(f"Too little data for an inner cross-validation: {error}") from None

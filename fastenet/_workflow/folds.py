"""Which rows each fold trains on and is scored on."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .._inputs.options import integer
from .._inputs.request import Request
from .._typing import Array


class Folds(NamedTuple):
    """A round is a run of folds whose test rows do not overlap; repeats make several."""

    train: Array  # (F, n): how often each row is used
    tests: list[Array]
    rounds: Array  # (F,)
    ids: Array  # (rounds, n)


def generator(seed: Any) -> np.random.Generator:
    is_ready = seed is None or isinstance(seed, np.random.Generator)
    return np.random.default_rng(seed if is_ready else integer(seed, "seed", 0))


def deal(
    request: Request, count: int, rng: np.random.Generator, groups: Array | None = None
) -> Array:
    """A random fold for each row. Strata, and rows without weight, are spread evenly."""
    n = request.weights.size
    if groups is not None:
        sizes, load = np.bincount(groups, request.weights > 0), np.zeros(count)
        fold_of, order = np.empty(sizes.size, int), rng.permutation(sizes.size)
        for group in order[np.argsort(-sizes[order], kind="stable")]:
            fold_of[group] = load.argmin()
            load[fold_of[group]] += sizes[group]
        return fold_of[groups]
    strata = request.spec.family.strata(request.spec.y)
    keys = rng.permutation(n), np.zeros(n) if strata is None else strata, request.weights == 0
    ids = np.empty(n, int)
    ids[np.lexsort(keys)] = np.arange(n) % count
    return ids


def _random_rounds(
    request: Request, folds: Any, groups: Array | None, repeats: int, seed: Any
) -> list[Array]:
    count, has_weight, rng = integer(folds, "folds", 2), request.weights > 0, generator(seed)
    units = has_weight.sum() if groups is None else np.unique(groups[has_weight]).size
    if count > units:
        what = "rows of positive weight" if groups is None else "fold_groups"
        raise ValueError(f"folds={count} is more than the {units} {what}, so a fold would be empty")
    return [deal(request, count, rng, groups) for _ in range(repeats)]


def _is_pair(item: Any) -> bool:
    return isinstance(item, list | tuple) and len(item) == 2 and np.ndim(item[0]) == 1


def _splits(request: Request, folds: Any, groups: Array | None, repeats: int, seed: Any) -> Any:
    """(train, test) pairs, from any form of `folds`."""
    n, spec = request.weights.size, request.spec
    if folds is None or np.isscalar(folds):
        rounds = _random_rounds(request, folds, groups, repeats, seed)
    elif repeats != 1:
        raise ValueError("repeats needs folds to be a count")
    elif hasattr(folds, "split"):
        strata = spec.family.strata(spec.y)
        target = spec.y[0] if strata is None else strata
        return folds.split(np.empty((n, 1)), target, *([] if groups is None else [groups]))
    elif groups is not None:
        raise ValueError("fold_groups needs folds to be a count or a splitter")
    elif isinstance(folds, Iterator) or (
        isinstance(folds, list | tuple) and all(map(_is_pair, folds))
    ):
        return folds
    else:
        rows = folds if np.ndim(folds) == 2 and np.shape(folds)[1] == n else [folds]
        rounds = [request.X.labels_per_row(each, "folds")[1] for each in rows]
    return ((ids != f, ids == f) for ids in rounds for f in range(ids.max() + 1))


def _checked(request: Request, fold: int, train: Any, test: Any) -> tuple[Array, Array]:
    """How often each row is trained on, and the test rows."""
    rows, spec = np.arange(request.weights.size), request.spec
    try:
        counts, test = np.bincount(rows[train], minlength=rows.size), rows[test]
    except IndexError as error:
        raise ValueError(f"Fold {fold} must list rows of X: {error}") from None
    weights = request.weights * counts
    if not (weights.any() and request.weights[test].any()):
        part = "test" if weights.any() else "training"
        raise ValueError(f"Fold {fold} has no {part} rows of positive weight; check folds")
    try:
        if spec.family.is_classifier and spec.family.is_multiple:
            assert request.classes is not None
            for label in request.classes[spec.y @ weights == 0].tolist():
                raise ValueError(f"y has no row of the class {label!r}")
        spec.family.check(spec.y, weights)
    except ValueError as error:
        raise ValueError(f"In the training rows of fold {fold}, {error}") from None
    return counts, test


def make_folds(request: Request, folds: Any, fold_groups: Any, repeats: int, seed: Any) -> Folds:
    n = request.weights.size
    groups = (
        None if fold_groups is None else request.X.labels_per_row(fold_groups, "fold_groups")[1]
    )
    trains, tests, rounds, ids = [], [], [], [np.full(n, -1)]
    for f, (train, test) in enumerate(
        _splits(request, folds, groups, integer(repeats, "repeats", 1), seed)
    ):
        request.runtime.require(32.0 * n * (f + 1), f"Keeping {f + 1:,} folds", "use fewer folds")
        train, test = _checked(request, f, train, test)
        if (ids[-1][test] >= 0).any():
            ids.append(np.full(n, -1))
        ids[-1][test] = ids[-1].max() + 1
        trains.append(train)
        tests.append(test)
        rounds.append(len(ids) - 1)
    if not tests:
        raise ValueError("folds gave no split")
    return Folds(np.array(trains), tests, np.array(rounds), np.array(ids))

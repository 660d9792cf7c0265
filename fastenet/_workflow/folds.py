"""Which rows each fold trains on and is scored on."""

from typing import Any, NamedTuple

import numpy as np

from .._inputs.options import integer
from .._inputs.request import Request
from .._kernels.compiler import Array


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


def _splits(request: Request, folds: Any, groups: Array | None, repeats: int, seed: Any) -> Any:
    n = request.weights.size
    is_count = (
        np.ndim(folds) == 0 and not hasattr(folds, "split") and not hasattr(folds, "__next__")
        if not isinstance(folds, list | tuple)
        else False
    )
    if repeats != 1 and not is_count:
        raise ValueError("repeats needs folds to be a count")
    if hasattr(folds, "split") and not isinstance(folds, str):
        strata = request.spec.family.strata(request.spec.y)
        target = request.spec.y[0] if strata is None else strata
        return folds.split(np.empty((n, 1)), target, *([] if groups is None else [groups]))
    if is_count:
        count, has_weight = integer(folds, "folds", 2), request.weights > 0
        units = has_weight.sum() if groups is None else np.unique(groups[has_weight]).size
        if count > units:
            what = "rows of positive weight" if groups is None else "fold_groups"
            raise ValueError(
                f"folds={count} is more than the {units} {what}, so a fold would be empty"
            )
        rng = generator(seed)
        rounds = [deal(request, count, rng, groups) for _ in range(repeats)]
    else:
        if groups is not None:
            raise ValueError("fold_groups needs folds to be a count or a splitter")
        folds = list(folds) if hasattr(folds, "__next__") else folds
        if isinstance(folds, list | tuple) and all(
            isinstance(each, tuple) and len(each) == 2 for each in folds
        ):
            return folds
        is_repeated = np.ndim(folds) == 2 and np.shape(folds)[1] == n
        rounds = [
            request.X.labels_per_row(each, "folds")[1]
            for each in (folds if is_repeated else [folds])
        ]
    return ((ids != f, ids == f) for ids in rounds for f in range(ids.max() + 1))


def make_folds(request: Request, folds: Any, fold_groups: Any, repeats: int, seed: Any) -> Folds:
    n, rows = request.weights.size, np.arange(request.weights.size)
    groups = (
        None if fold_groups is None else request.X.labels_per_row(fold_groups, "fold_groups")[1]
    )
    trains, tests, rounds, ids = [], [], [], [np.full(n, -1)]
    for f, (train, test) in enumerate(
        _splits(request, folds, groups, integer(repeats, "repeats", 1), seed)
    ):
        request.runtime.require(32.0 * n * (f + 1), f"Keeping {f + 1:,} folds", "use fewer folds")
        train, test = np.bincount(rows[train], minlength=n), rows[test]
        weights = request.weights * train
        if not (weights.any() and request.weights[test].any()):
            part = "test" if weights.any() else "training"
            raise ValueError(f"Fold {f} has no {part} rows of positive weight; check folds")
        try:
            request.spec.family.check(request.spec.y, weights)
        except ValueError as error:
            raise ValueError(f"In the training rows of fold {f}, {error}") from None
        if (ids[-1][test] >= 0).any():
            ids.append(np.full(n, -1))
        ids[-1][test] = ids[-1].max() + 1
        trains.append(train)
        tests.append(test)
        rounds.append(len(ids) - 1)
    if not tests:
        raise ValueError("folds gave no split")
    return Folds(np.array(trains), tests, np.array(rounds), np.array(ids))

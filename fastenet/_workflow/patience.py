"""Ending a cross-validation once its score is past the best."""

from collections.abc import Callable

import numpy as np

from .._inputs.options import integer
from .._solver.path import Trace
from .._typing import Array


def read_patience(patience: int | None, lambdas: object) -> int | None:
    if patience is not None and isinstance(lambdas, str):
        raise ValueError("patience cannot be used with lambdas='knots'; set max_active")
    return None if patience is None else integer(patience, "patience", 1)


class Patience:
    """A `Monitor` that ends the paths `patience` lambdas after the best score so far.

    `losses(fold, trace)` gives (metrics, gammas, lambdas), where lower is better, and NaN if the
    fold has no score. A second metric breaks the ties of the first.
    """

    def __init__(
        self, patience: int, losses: Callable[[int, Trace], Array], weights: Array
    ) -> None:
        self.patience, self.losses, self.weights = patience, losses, weights
        self.length, self.seen = patience + 1, 0
        self.best: tuple[float, ...] = (np.inf,)
        self.first: tuple[float, ...] = ()
        self.is_at_start = True
        self.latest: dict[int, Array] = {}

    def observe(self, job: int, trace: Trace) -> None:
        if job:  # the first is the path on all rows
            self.latest[job - 1] = self.losses(job - 1, trace)

    def decide(self) -> None:
        losses = np.array([self.latest[fold] for fold in range(self.weights.size)])
        is_scored = ~np.isnan(losses[:, 0]).any(axis=(1, 2))
        shares = self.weights[is_scored] / max(self.weights[is_scored].sum(), 1e-300)
        with np.errstate(invalid="ignore"):
            means = np.moveaxis(losses[is_scored], 0, -1) @ shares
        for at_lambda in means.T:
            if self.seen >= self.length:
                return
            # Twelve digits, so that the rounding of a mean over folds breaks no tie.
            loss = min((float(f"{first:.12g}"), *rest) for first, *rest in at_lambda.tolist())
            self.seen += 1
            self.first = self.first or loss
            self.is_at_start &= np.allclose(loss, self.first, rtol=1e-7, atol=0.0)
            # A given grid may begin above the lambda at which the first column enters.
            if loss < self.best or self.is_at_start:
                self.best, self.length = loss, self.seen + self.patience

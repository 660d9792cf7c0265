"""A penalty and a storage type that are added as docs/architecture.md says."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracle import dense, problem

import fastenet as fe
from fastenet._design.columns import Columns
from fastenet._design.protocol import Design, Moments
from fastenet._inputs import request
from fastenet._jit.objects import Floats2D, inlined_method
from fastenet._penalties.elastic_net import ElasticNet
from fastenet._solver import engine


class Lopsided(ElasticNet):
    """The lasso, with twice the threshold for a negative coefficient."""

    def __init__(self, settings):
        super().__init__(settings)
        self.down = self.up / 2

    @inlined_method
    def threshold(self, group, lam, sign):
        return lam * self.terms[group].l1 * (2.0 if sign < 0 else 1.0)

    @inlined_method
    def value(self, group, lam, coef, first, size):
        return self.threshold(group, lam, coef[first]) * abs(coef[first])

    @inlined_method
    def distance(self, group, lam, b, gradient):
        threshold = self.threshold(group, lam, b if b else gradient)
        gap = abs(gradient - np.copysign(threshold, b)) if b else max(abs(gradient) - threshold, 0)
        return gap / threshold

    @inlined_method
    def update(self, model, group, lam, coef, first, size, floor):
        old, gradient, curvature = coef[first], model.gradient_of(first), model.curvature_of(first)
        violation, target = self.distance(group, lam, old, gradient), gradient + curvature * old
        if violation > floor:
            shrunk = max(abs(target) - self.threshold(group, lam, target), 0.0)
            coef[first] = np.copysign(shrunk, target) / curvature
            model.move(first, coef[first] - old)
        return violation

    @inlined_method
    def describe(self, group, lam, coef, first, size, face):
        b = coef[first]
        face.lower[first], face.upper[first] = -np.inf if b < 0 else 0.0, np.inf if b > 0 else 0.0
        face.is_free[first], face.slope[first] = (
            b != 0,
            np.copysign(self.threshold(group, lam, b), b),
        )
        face.curvature[first] = face.coupling[first] = 0.0


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.parametrize("solver", ["auto", "cd"])
def test_a_new_penalty(family, solver, monkeypatch):
    X, y = problem(50, 300, family)
    options = {"family": family, "n_lambdas": 12, "tol": 1e-9}
    split = fe.fit_path(
        np.c_[X, -X], y, lower_bounds=0, penalty_factor=[1] * 300 + [2] * 300, **options
    )
    monkeypatch.setattr(request, "find_penalty", lambda *_: Lopsided)
    assert_allclose(
        fe.fit_path(X, y, solver=solver, **options).predict(X),
        split.predict(np.c_[X, -X]),
        atol=1e-6,
    )


class RowMajorColumns(Columns):
    values: Floats2D

    @inlined_method
    def entry(self, i, j):
        return (self.values[i, j] - self.center[j]) * self.inverse_scale[j]

    @inlined_method
    def dot(self, j, vector, total):
        product = 0.0
        for i in range(self.values.shape[0]):
            product += self.entry(i, j) * vector[i]
        return product

    @inlined_method
    def add(self, j, factor, weights, vector):
        for i in range(self.values.shape[0]):
            vector[i] += self.entry(i, j) * (factor if weights is None else factor * weights[i])
        return 0.0

    @inlined_method
    def square(self, j, weights, total):
        result = 0.0
        for i in range(self.values.shape[0]):
            result += weights[i] * self.entry(i, j) ** 2
        return result

    @inlined_method
    def entries(self):
        return float(self.values.shape[0])


class RowMajor(Design):
    def __init__(self, X, centred, runtime):
        self.X, self.shape, self.runtime, self.entries_per_column = X, X.shape, runtime, len(X)

    def moments(self, weights, will_scan):
        mean = weights @ self.X
        return Moments(mean, np.sqrt(weights @ self.X**2 - mean**2))

    def columns(self, scaling, n_responses):
        columns = RowMajorColumns(scaling, n_responses, self.runtime.team)
        columns.values = np.ascontiguousarray(self.X)
        return columns


@pytest.mark.parametrize(
    ("p", "options"),
    [(8, {}), (300, {"family": "binomial"}), (400, {"l1_ratio": 0.01, "memory_budget": 2**20})],
)
def test_a_new_storage_type(p, options, monkeypatch):
    X, y = problem(50, p, options.get("family", "gaussian"))
    expected = fe.fit_path(X, y, n_lambdas=8, tol=1e-9, **options)
    monkeypatch.setattr(engine, "open_design", RowMajor)
    assert_allclose(
        dense(fe.fit_path(X, y, n_lambdas=8, tol=1e-9, **options)), dense(expected), atol=1e-6
    )

"""The compiled losses, against SciPy's functions and finite differences."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracle import FAMILIES, problem
from scipy.special import expit, log_expit, log_softmax

import fastenet as fe
from fastenet._inputs.request import read_request

ETA = np.r_[np.linspace(-700, 700, 2001), np.linspace(-3, 3, 2001), 1e-300]


def test_exp_and_log_keep_their_precision_in_both_tails():
    poisson, binomial = fe.families.Poisson(), fe.families.Binomial()
    assert_allclose(poisson.loss(0, ETA) / np.exp(ETA), 1, rtol=1e-13)
    assert_allclose(binomial.loss(1, ETA), -log_expit(ETA), rtol=1e-13)
    assert_allclose(binomial.gradient(0, ETA), expit(ETA), rtol=1e-13)
    assert_allclose(binomial.loss(1, ETA[2001:]), -log_expit(ETA[2001:]), rtol=2e-15)
    eta = np.array([ETA / 20, 0 * ETA, np.abs(ETA) / 20])
    assert_allclose(fe.families.Multinomial().loss(1, eta), -log_softmax(eta, 0), 1e-13, 1e-15)


@pytest.mark.parametrize("family", [*FAMILIES, fe.families.Tweedie(1.3)], ids=str)
def test_the_residual_and_the_hessian_are_the_derivatives(family):
    X, y = problem(30, 4, family if family in FAMILIES else "poisson")
    spec, rng = read_request(X, y, {"family": family}).spec, np.random.default_rng(0)
    loss = spec.family.bind(spec.y, rng.random(30) * (np.arange(30) != 7))
    eta, step = rng.standard_normal((spec.n_responses, 30)), np.zeros((spec.n_responses, 30))
    step[0] = rng.standard_normal(30)
    below, above, at = (loss.at(eta + size * step) for size in (-1e-6, 1e-6, 0))
    assert (below.value - above.value) / 2e-6 == pytest.approx(np.vdot(at.residual, step), 1e-6)
    loss.hold_hessian()
    for k, expected in enumerate((below.residual - above.residual) / 2e-6):
        curved = np.empty((1, 30))
        loss.curve(step[:1], np.zeros(1, int), k, curved)
        assert_allclose(curved[0], expected, atol=1e-7)


def test_a_python_family_runs_through_the_same_solver():
    class Doubled(fe.families.Poisson):
        def loss(self, y, eta):
            return 2 * super().loss(y, eta)

        def gradient(self, y, eta):
            return 2 * super().gradient(y, eta)

        def curvature(self, y, eta):
            return 2 * super().curvature(y, eta)

    X, y = problem(60, 200, "poisson")
    own, ours = (
        fe.fit_path(X, y, family=each, n_lambdas=20, tol=1e-9) for each in (Doubled(), "poisson")
    )
    assert_allclose(own.lambdas, 2 * ours.lambdas)
    assert_allclose(own.coef.toarray(), ours.coef.toarray(), atol=1e-7)
    assert own.diagnostics.route == ours.diagnostics.route

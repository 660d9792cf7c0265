"""Test problems, and the KKT conditions in plain NumPy."""

import numpy as np
from scipy.special import expit, softmax

FAMILIES = "gaussian", "binomial", "poisson", "gamma", "cox", "multinomial", "multigaussian"


def problem(n=60, p=25, family="gaussian", seed=0, rho=0.3):
    rng = np.random.default_rng(seed)
    X = np.sqrt(1 - rho) * rng.standard_normal((n, p)) + np.sqrt(rho) * rng.standard_normal((n, 1))
    y = outcome(X, family, rng)
    return X * rng.uniform(0.5, 3, p) + rng.normal(size=p), y


def outcome(X, family, rng):
    """The first four columns matter."""
    effects = rng.choice([-1, 1], (3, 4)) * rng.uniform(0.5, 1, (3, 4))
    etas, n = np.clip(X[:, :4] @ effects[:, : X.shape[1]].T, -6, 6), len(X)
    eta = etas[:, 0]
    if family == "multigaussian":
        return etas + rng.standard_normal(etas.shape)
    if family == "multinomial":
        return np.where(
            np.arange(n) < 6, np.arange(n) % 3, (etas + rng.gumbel(size=etas.shape)).argmax(1)
        )
    if family == "binomial":
        return np.where(np.arange(n) < 4, np.arange(n) % 2, rng.random(n) < expit(eta))
    if family == "cox":  # with tied times
        return np.column_stack(
            (
                np.ceil(8 * rng.exponential(np.exp(-eta / 2))),
                (rng.random(n) < 0.7) | (np.arange(n) < 2),
            )
        )
    if family == "poisson":
        return rng.poisson(np.exp(eta / 2)) + (np.arange(n) == 0)
    if family == "gamma":
        return rng.gamma(2, np.exp(eta / 2))
    return 3 + eta + rng.standard_normal(n)


def _cox_residual(y, eta, u, ties, strata):
    time, event, out = y[:, -2], (y[:, -1] > 0) & (u > 0), np.zeros(len(y))
    start = y[:, 0] if y.shape[1] == 3 else -np.inf
    for t, stratum in set(zip(time[event], strata[event])):
        at_risk = (start < t) & (time >= t) & (strata == stratum) & (u > 0)
        fails = event & at_risk & (time == t)
        risk = u * np.exp(np.where(at_risk, eta - eta[at_risk].max(), -np.inf))
        for k in range(fails.sum()):
            share = risk * (1 - fails * k / fails.sum() * (ties != "breslow"))
            out -= u[fails].mean() * share / share.sum()
    return out + u * event


def residual(y, eta, u, family="gaussian", ties=None, strata=None, **_):
    """Minus the loss's gradient in eta, of shape (K, n)."""
    if family == "cox":
        return _cox_residual(y, eta[0], u, ties, np.zeros(len(y)) if strata is None else strata)[
            None
        ]
    name, eta = getattr(family, "name", family), eta * (u > 0)
    if name == "multinomial":
        return u * (np.eye(len(eta))[y].T - softmax(eta, axis=0))
    if name == "huber":
        return u * np.clip(y - eta, -family.delta, family.delta)
    if name == "negativebinomial":
        return u * (y - (y + family.theta) * expit(eta - np.log(family.theta)))
    if name in ("gamma", "poisson", "tweedie"):
        power = {"poisson": 1, "gamma": 2}.get(name) or family.power
        return u * (y * np.exp((1 - power) * eta) - np.exp((2 - power) * eta))
    return u * (y.T - (expit(eta) if name == "binomial" else eta))


def _slope(threshold, size, penalty="l1", concavity=None, **_):
    if penalty == "mcp":
        return max(threshold - size / (concavity or 3), 0)
    if penalty == "scad":
        gamma = concavity or 3.7
        return min(threshold, max(gamma * threshold - size, 0) / (gamma - 1))
    return threshold


def violation(model, X, y, **options):
    """The worst violation over all columns. A threshold of 0 has a loose stand-in."""
    X, coef = np.asarray(X, float), np.atleast_2d(model.coef)
    (n, p), get, a = X.shape, options.get, options.get("l1_ratio", 1.0)
    u = np.asarray(get("sample_weight", np.ones(n)), float)
    u = u / u.sum()
    eta = coef @ X.T + np.reshape(model.intercept, (-1, 1)) + np.transpose(get("offset", 0.0))
    is_estimated = getattr(get("family"), "needs_estimate", False)
    r = residual(y, eta, u, **options | ({"family": model.family} if is_estimated else {}))
    centred = get("fit_intercept", True) or get("family") == "cox"
    varies = np.ptp(X[u > 0], axis=0) > 0
    deviation = np.sqrt(u @ (X - u @ X) ** 2) * varies
    s = deviation if get("standardize", True) else np.ones(p)
    groups = np.unique(get("groups", np.arange(p)), return_inverse=True)[1]
    v = np.asarray(get("penalty_factor", np.sqrt(np.bincount(groups))), float)
    lower, upper = (
        np.broadcast_to(get(f"{k}_bounds", x), p)
        for k, x in (("lower", -np.inf), ("upper", np.inf))
    )
    assert ((lower <= coef) & (coef <= upper)).all()
    assert not coef[:, np.isinf(v[groups])].any()
    is_joint = get("family") == "multigaussian" or getattr(get("family"), "joins_responses", False)
    gradient, worst = r @ (X - centred * (u @ X)) * (varies | (not centred)), 0.0
    loose = max(model.lam * a, np.sqrt(np.sum(r[:, u > 0] ** 2 / u[u > 0])), 1e-3)
    if get("family", "gaussian") == "gaussian":  # no less than the documented stand-in
        loose = max(loose, 0.01 * np.sqrt(np.cov(y - get("offset", 0.0), aweights=u, ddof=0)))
    for g in np.flatnonzero(np.isfinite(v)):
        columns = groups == g
        scale = np.where(s[columns] > 0, s[columns], 1.0)
        for rows in [slice(None)] if is_joint else range(len(coef)):
            b, lam = coef[rows][..., columns], model.lam * v[g] * s[columns].any()
            pull, threshold = (
                gradient[rows][..., columns] / scale - lam * (1 - a) * b * scale,
                lam * a,
            )
            within = model.lam * a * get("within_groups", 0) * (threshold > 0)
            whole = threshold * (1 - get("within_groups", 0))
            threshold = whole + within
            if b.size == 1:
                b, pull = b.item(), pull.item()
                slope = _slope(threshold, abs(b) * scale.item(), **options)
                rise = pull - (-slope if b < 0 else slope) if b < upper[columns] else 0
                fall = (slope if b > 0 else -slope) - pull if b > lower[columns] else 0
                distance = max(rise, fall)
            else:
                pull = pull - np.where(b != 0, within * np.sign(b), np.clip(pull, -within, within))
                direction = b * scale / (np.linalg.norm(b * scale) or 1)
                distance = np.linalg.norm(pull - whole * direction) - whole * (not b.any())
            size = np.sqrt(u @ X[:, columns] ** 2 / scale**2).max()
            worst = max(worst, distance / (threshold or loose * max(size, 1)))
    return max(worst, np.abs(r.sum(axis=1)).max() / loose * centred)


def rounding_floor(model, X, **options):
    """The violation that float64 cannot resolve, as where years cancel without an intercept.

    Each term of the predictor is rounded, and a column multiplies that error by its norm.
    """
    X, get = np.asarray(X, float), options.get
    u = np.asarray(get("sample_weight", np.ones(len(X))), float)
    u = u / u.sum()
    deviation = np.sqrt(u @ (X - u @ X) ** 2)
    norm = deviation if get("fit_intercept", True) else np.sqrt(u @ X**2)
    varies, level = np.ptp(X[u > 0], axis=0) > 0, model.lam * get("l1_ratio", 1.0)
    reach = norm[varies] / (deviation[varies] if get("standardize", True) else 1.0)
    terms = 1 + (np.abs(np.atleast_2d(model.coef)) @ norm).max()
    return 4 * np.finfo(float).eps * terms * reach.max(initial=0.0) / level if level else 0.0


def worst_violation(path, X, y, **options):
    return max(violation(model, X, y, **options) for model in path)


def dense(path):
    """Intercepts and coefficients, one row a lambda."""
    return np.column_stack((path.intercept, path.coef.toarray().reshape(len(path), -1)))

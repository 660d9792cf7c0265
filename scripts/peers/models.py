"""Usage: models.py FOLDER MODEL. Time skglm or adelie at its defaults, and solve again tightly."""

import os
import sys
import time
import warnings

import numpy as np


def skglm_path(model, X, y, lambdas, settings, is_tight):
    from skglm import datafits, penalties, solvers

    (_, p), (_, delta, within, size) = X.shape, settings
    tight = {"tol": 1e-10, "max_iter": 500} if is_tight else {}
    solver, datafit = solvers.AndersonCD(**tight), datafits.Quadratic()
    if model == "sparse groups":
        groups = np.arange(0, p + 1, size, np.int32), np.arange(p, dtype=np.int32)
        weights = np.full(p // int(size), (1 - within) * np.sqrt(size)), np.full(p, within)
        penalty = penalties.WeightedL1GroupL2(1.0, *weights, *groups)
        datafit = datafits.QuadraticGroup(*groups)
        solver = solvers.GroupBCD(fit_intercept=False, ws_strategy="fixpoint", **tight)
        y = y - y.mean()  # this penalty takes no intercept, and X is centred
    elif model == "Huber":
        datafit, penalty = datafits.Huber(delta), penalties.L1(1.0)
    else:
        penalty = penalties.MCPenalty(1.0, 3.0) if model == "MCP" else penalties.SCAD(1.0, 3.7)
    coef = np.zeros(p + solver.fit_intercept)
    for lam in lambdas:
        penalty.alpha = lam
        coef = solver.solve(X, y, datafit, penalty, coef, X @ coef[:p] + coef[p:].sum())[0]
    return coef[:p]


def adelie_path(model, X, y, lambdas, settings, is_tight):
    import adelie as ad

    blocks = [
        ad.matrix.dense(block, method="cov") for block in np.split(X, X.shape[1] // len(X), 1)
    ]
    C = ad.matrix.block_diag(blocks, method="cov")
    tight = {"tol": 1e-16} if is_tight else {}
    state = ad.gaussian_cov(C, y, lmda_path=lambdas, early_exit=False, progress_bar=False, **tight)
    return state.betas[-1].toarray().ravel()


def main(folder, model):
    os.chdir(folder)
    warnings.simplefilter("ignore")
    (n, _, *settings), lambdas = np.fromfile("shape"), np.fromfile("lambdas")
    data = model, np.fromfile("X").reshape(-1, int(n)).T, np.fromfile("y")
    solve, times = adelie_path if model == "covariance" else skglm_path, []
    coef = solve(*data, lambdas[:30], settings, True)  # which also compiles
    while len(times) < 30 and sum(times) < 1:
        start = time.perf_counter()
        solve(*data, lambdas, settings, False)
        times.append(time.perf_counter() - start)
    np.append(min(times), coef).tofile("answer")


if __name__ == "__main__":
    main(*sys.argv[1:])

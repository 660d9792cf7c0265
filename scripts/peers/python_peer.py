"""Time one Python peer on the problem in a folder that compare_peers.py wrote.

Usage: python_peer.py FOLDER PEER LIMIT. A run past LIMIT seconds ends the process. This file
imports nothing from fastenet, as adelie needs an environment of its own.
"""

import os
import signal
import sys
import time
import warnings
from pathlib import Path

import numpy as np
from scipy import sparse


def adelie(X, y, lambdas, task, threads):
    import adelie as ad

    family = task["family"]
    X = ad.matrix.sparse(X, n_threads=threads) if sparse.issparse(X) else X
    if family == "cox":
        glm = ad.glm.cox(np.zeros(len(y)), y[:, 0].copy(), y[:, 1].copy())
    elif family == "multinomial":
        glm = ad.glm.multinomial(np.eye(int(y.max()) + 1)[y.astype(int)])
    else:
        glm = getattr(ad.glm, family)(np.ascontiguousarray(y))
    settings = dict(
        groups=np.arange(0, X.shape[1], int(task["group_size"])),
        alpha=float(task["l1_ratio"]),
        # adelie averages over the responses, and weights each group by the root of its size.
        lmda_path=lambdas / (glm.y.shape[1] ** 1.5 if family.startswith("multi") else 1),
        intercept=family != "cox",
        early_exit=False,
        progress_bar=False,
        n_threads=threads,
        **({"tol": 1e-14} if float(task["thresh"]) < 1e-7 else {}),
    )
    state = ad.grpnet(X, glm, **settings)
    for fold in range(10 if task["call"] == "cv" else 0):  # as its own cv_grpnet does, on our grid
        weights = 1.0 * (np.arange(len(y)) % 10 != fold)
        ad.grpnet(X, glm.reweight(weights / weights.sum()), **settings)
    count = state.betas.shape[0]
    return lambda: (
        state.betas.toarray().reshape(count, X.shape[1], -1).transpose(0, 2, 1),
        state.intercepts,
    )


def scikit_learn(X, y, lambdas, task, threads):
    from sklearn.linear_model import enet_path

    coef = enet_path(X, y - y.mean(), l1_ratio=float(task["l1_ratio"]), alphas=lambdas)[1]
    return lambda: (coef.T, np.full(len(lambdas), y.mean()))


def celer(X, y, lambdas, task, threads):
    from celer import celer_path

    coef = celer_path(X, y - y.mean(), "lasso", alphas=lambdas, l1_ratio=float(task["l1_ratio"]))[1]
    return lambda: (coef.T, np.full(len(lambdas), y.mean()))


def skglm(X, y, lambdas, task, threads):
    from skglm import ElasticNet

    model = ElasticNet(l1_ratio=float(task["l1_ratio"]), fit_intercept=False)
    coef = model.path(X, y - y.mean(), alphas=lambdas)[1]
    return lambda: (coef.T, np.full(len(lambdas), y.mean()))


def main(folder, peer, limit):
    from threadpoolctl import threadpool_limits

    os.chdir(folder)
    warnings.simplefilter("ignore")
    task = dict(line.split(": ") for line in Path("task.dcf").read_text().splitlines())
    n, p, solve = int(task["n"]), int(task["p"]), globals()[peer.replace("-", "_")]
    X = np.fromfile("X")
    y = np.fromfile("y").reshape(-1, n).T.squeeze()
    lambdas = np.fromfile("lambdas")
    if Path("indptr").exists():
        X = sparse.csc_matrix(
            (X, *(np.fromfile(f, np.int32) for f in ("indices", "indptr"))), (n, p)
        )
    else:
        X = X.reshape(p, n).T
    solve(X, y, lambdas[:2], task, 1)  # imports and compiles
    best = np.inf
    for threads in (2, 1):
        times = []
        while len(times) < 30 and sum(times) < 1:
            with threadpool_limits(threads, "blas"):
                signal.alarm(int(limit))
                start = time.perf_counter()
                answer = solve(X, y, lambdas, task, threads)
                times.append(time.perf_counter() - start)
                signal.alarm(0)
        best = min(best, *times)
        coef, intercept = answer()
        np.concatenate(([best, np.size(intercept)], np.ravel(intercept), coef.ravel())).tofile(
            "answer"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])

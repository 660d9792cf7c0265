"""The asv suite. FASTENET_QUICK=1 shrinks it to a check that every benchmark still runs."""

import functools
import os
import tempfile

import numpy as np
from scipy import sparse

import fastenet as fe

from .cases import BREADTH, SUITES
from .models import MODELS
from .problems import standardized, synthetic, violation, write_plink

QUICK = bool(os.environ.get("FASTENET_QUICK"))


def some(values):
    return values[:1] if QUICK else values


def problem(n=500, p=20_000, correlation="AR 0.5", family="gaussian"):
    return (
        synthetic(n // 5, p // 10, correlation, family)
        if QUICK
        else synthetic(n, p, correlation, family)
    )


class _Path:
    timeout = 300

    def prepare(self, X, y, **options):
        self.X, self.y, self.options = X, y, options
        self.path = fe.fit_path(X, y, **options)  # also compiles

    def time_path(self, *_):
        fe.fit_path(self.X, self.y, **self.options)

    def peakmem_path(self, *_):
        fe.fit_path(self.X, self.y, **self.options)

    def track_violation(self, *_):
        (Z, scale), path, X = standardized(self.X), self.path, self.X
        coef = path.coef.toarray().reshape(len(path), -1, X.shape[1])
        shift = 0 if sparse.issparse(X) else coef @ X.mean(axis=0, dtype=float)
        intercept = path.intercept.reshape(len(path), -1) + shift
        size = np.count_nonzero(self.options.get("groups", np.zeros(1)) == 0)
        settings = self.options.get("l1_ratio", 1), self.options.get("family", "gaussian"), size
        return violation(Z, self.y, path.lambdas, coef * scale, intercept, *settings)

    track_violation.unit = "of the threshold"


class Shape(_Path):
    params = [
        some(
            [
                (500, 20_000),
                (100, 2000),
                (100, 20_000),
                (1000, 100_000),
                (2000, 2000),
                (50_000, 500),
            ]
        )
    ]
    param_names = ["shape"]

    def setup(self, shape):
        self.prepare(*problem(*shape))


class Conditioning(_Path):
    params = [some(["AR 0.9", "equi 0.5", "equi 0.9"]), some([0.5, 1, 0.1, 0.01])]
    param_names = ["correlation", "l1_ratio"]

    def setup(self, correlation, l1_ratio):
        self.prepare(*problem(correlation=correlation), l1_ratio=l1_ratio)


class Storage(_Path):
    FORMS = {
        "sparse": lambda X: sparse.csc_array(X * (X > 2)),
        "row-major": np.asarray,
        "column-major": np.asfortranarray,
        "float32": np.float32,
        "int8": lambda X: np.int8(X.round()),
    }
    params = [some(list(FORMS))]
    param_names = ["storage"]

    def setup(self, storage):
        X, y = problem()
        self.prepare(self.FORMS[storage](X), y)


class Family(_Path):
    params = [some(["binomial", "poisson", "gamma", "cox", "multinomial", "multigaussian"])]
    param_names = ["family"]

    def setup(self, family):
        self.prepare(*problem(family=family), family=family)


class Groups(_Path):
    params = [some([5, 50])]
    param_names = ["size"]

    def setup(self, size):
        X, y = problem()
        self.prepare(X, y, groups=np.arange(X.shape[1]) // size)


class Solver(_Path):
    params = [some(["cd", "auto"])]
    param_names = ["solver"]

    def setup(self, solver):
        self.prepare(*problem(), solver=solver)


class Breadth:
    """Problems on real data are skipped unless FASTENET_DATA names its folder."""

    CASES = {f"{part} {i}": case for part in BREADTH for i, case in enumerate(SUITES[part])}
    params = [some(list(CASES))]
    param_names = ["problem"]
    timeout = 600

    def setup(self, name):
        case, folder = self.CASES[name], os.environ.get("FASTENET_DATA")
        if case.needs_real_data and not folder:
            raise NotImplementedError  # which asv takes as a skip
        X, y = case.data(folder)
        call = fe.cross_validate if case.call == "cv" else fe.fit_path
        self.fit = functools.partial(call, X, y, **case.fit_options(X.shape[1]))
        self.fit()

    def time_fit(self, name):
        self.fit()

    def peakmem_fit(self, name):
        self.fit()


class Models:
    params = [some(list(MODELS))]
    param_names = ["model"]
    timeout = 300

    def setup(self, model):
        self.fit = MODELS[model](*((100, 2000) if QUICK else (500, 10_000))).fit
        self.fit()

    def time_fit(self, model):
        self.fit()


class Genotypes:
    params = [some([False, True])]
    param_names = ["covariates"]
    timeout = 300

    def setup(self, covariates):
        (n, p), self.folder = (
            (400, 2000) if QUICK else (8000, 90_000),
            tempfile.TemporaryDirectory(),
        )
        y = write_plink(f"{self.folder.name}/study", n, p)
        X, table = (
            fe.read_plink(f"{self.folder.name}/study"),
            np.random.default_rng(0).normal(size=(n, 10)),
        )
        self.fit = functools.partial(
            fe.fit_path, X, y, covariates=table if covariates else None, max_active=n // 4
        )
        self.fit()

    def teardown(self, covariates):
        self.folder.cleanup()

    def time_fit(self, covariates):
        self.fit()


def lasso_cv(X, y):
    from fastenet.sklearn import LassoCV

    return LassoCV().fit(X, y)


def logistic_regression(X, y):
    from fastenet.sklearn import LogisticRegression

    return LogisticRegression().fit(X, y > 0)


class Workflow:
    CALLS = {
        "cross_validate": fe.cross_validate,
        "refit": lambda X, y: fe.fit_path(X, y, refit=True),
        "one lambda": lambda X, y: fe.fit(X, y, 0.01),
        "ridge": lambda X, y: fe.fit_path(X, y, l1_ratio=0),
        "knots": lambda X, y: fe.fit_path(X, y, lambdas="knots"),
        "leave_one_out": fe.leave_one_out,
        "stability_selection": fe.stability_selection,
        "nested_cross_validate": lambda X, y: fe.nested_cross_validate(X, y, 5),
        "debias": lambda X, y: fe.debias(X, y, range(20)),
        "assess": lambda X, y: fe.assess(fe.fit(X, y, 0.1), X, y),
        "LassoCV": lasso_cv,
        "LogisticRegression": logistic_regression,
    }
    params = [list(CALLS)]
    param_names = ["call"]
    timeout = 300

    def setup(self, call):
        self.data = problem()
        self.CALLS[call](*self.data)

    def time_call(self, call):
        self.CALLS[call](*self.data)

    def peakmem_call(self, call):
        self.CALLS[call](*self.data)


class FirstCall:
    """Import and one wide fit, in a new process."""

    params = [some(["warm", "empty"])]
    param_names = ["cache"]
    timeout, repeat, number, warmup_time = 300, 2, 1, 0
    FIT = """
import numpy, fastenet
X = numpy.random.default_rng(0).standard_normal((200, 5000))
fastenet.fit_path(X, X[:, :50].sum(axis=1))
"""

    def setup(self, cache):
        exec(self.FIT)
        self.folder = tempfile.TemporaryDirectory()

    def teardown(self, cache):
        self.folder.cleanup()

    def timeraw_first_fit(self, cache):
        fresh = f"tempfile.mkdtemp(dir={self.folder.name!r})"
        empty = f"import os, tempfile; os.environ['NUMBA_CACHE_DIR'] = {fresh}"
        return self.FIT, empty if cache == "empty" else ""

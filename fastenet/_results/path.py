"""A path of fits, and the model at one lambda."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import IO, TYPE_CHECKING, Any, Literal, SupportsIndex, overload

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from .._design.registry import predictor
from .._docstrings import documented
from .._families.protocol import Family
from .._inputs.glossary import NEW_ROWS, RESULTS
from .._inputs.labels import UNKNOWN
from .._inputs.matrix import Matrix
from .._inputs.options import DEFAULTS, choice, flag, integer, number
from .._inputs.response import read_offset
from .._runtime.runtime import Runtime
from .._typing import Array
from . import plots
from .diagnostics import Diagnostics
from .hazard import Hazard
from .scores import write_scores
from .setup import Setup
from .table import Table
from .terms import side_by_side, term_table
from .value import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Kind = Literal["response", "link", "class", "survival"]
Unseen = Literal["warn", "ignore", "error"]
Unmatched = Literal["error", "mean"]


@dataclass(frozen=True, eq=False, repr=False)
class Path(Result, saved_as="Path"):
    """The fits at decreasing lambdas, from `fit_path`.

    `path[i]` is the `Model` at one lambda, and `path[i:j]` is a shorter path. Below, L is the
    number of lambdas, p that of the columns, and K that of the classes or responses.

    Attributes
    ----------
    lambdas : ndarray
        The strengths of the penalty.
    deviance_ratio : ndarray
        The share of the deviance that each fit explains in its own rows.
    kkt_violation : ndarray
        Each fit's certificate: its worst violation of the optimality conditions.
    unique : ndarray
        False where a fit without penalty has many solutions, or no finite one.
    refitted : Path or None
        With `refit=True`, the fits of the same active columns without a penalty.
    diagnostics : Diagnostics
        What the solver did at each lambda.

    Examples
    --------
    >>> import fastenet as fe
    >>> X, y = fe.datasets.simulate()
    >>> path = fe.fit_path(X, y)
    >>> len(path), bool(path.kkt_violation.max() < 1e-4)
    (100, True)
    """

    setup: Setup
    lambdas: Array
    flat_coef: sparse.csr_array  # (L, K * p)
    flat_intercept: Array  # (L, K)
    link_center: Array  # (L,): what Cox's relative risk is taken against; 0 for other families
    unseen_effect: Array  # (L, K, categorical columns): what a level new to the fit adds
    deviance_ratio: Array
    kkt_violation: Array
    unique: Array
    hazard: Hazard | None
    diagnostics: Diagnostics | None  # None in a file of format 1
    refitted: "Path | None"
    latent_coef: sparse.csr_array | None = None  # with overlapping groups; see `on_copies`

    @property
    def coef(self) -> Any:
        """A SciPy sparse array of shape (L, p) or (L, K, p), in the units of X."""
        if not self.setup.family.is_multiple:
            return self.flat_coef.copy()  # SciPy lets any holder change a sparse array's structure
        return self.flat_coef.tocoo(copy=True).reshape(
            (*self.flat_intercept.shape, self.setup.scale.size)
        )

    @property
    def intercept(self) -> Array:
        """The intercepts, of shape (L,) or (L, K)."""
        return self.flat_intercept if self.setup.family.is_multiple else self.flat_intercept[:, 0]

    @property
    def feature_names(self) -> tuple[str, ...] | None:
        """A frame's column names, with one for each indicator. None for an array."""
        return self.setup.feature_names

    @property
    def family(self) -> Family:
        """The family, with any `theta` or `delta` that the fit estimated."""
        return self.setup.family

    def on_copies(self) -> "Path":
        """With overlapping groups, give each group's own coefficients, before they are added up.

        Returns
        -------
        Path
            On the columns of X, followed by one copy of a column for each further group it is in.

        Examples
        --------
        >>> import fastenet as fe
        >>> X, y = fe.datasets.simulate()
        >>> groups = fe.Overlapping({"a": [0, 1], "b": [1, 2]})
        >>> fe.fit_path(X, y, groups=groups).on_copies().coef.shape
        (100, 301)
        """
        if self.latent_coef is None:
            return self
        return replace(
            self,
            setup=self.setup.on_copies(),
            flat_coef=self.latent_coef,
            latent_coef=None,
            refitted=None,
        )

    def _group_sizes(self) -> sparse.csr_array:
        """(L, groups): the norm of each group's standardized coefficients."""
        path = self.on_copies()
        groups, sizes = path.setup.groups, path._sizes
        assert groups is not None
        values = np.hypot(sizes.data * path.setup.scale[sizes.indices], 1e-150) ** 2
        squares = sparse.csr_array(
            (values, groups[sizes.indices], sizes.indptr.copy()), (len(self), groups.max() + 1)
        )
        squares.sum_duplicates()
        return squares.sqrt()

    @cached_property
    def _sizes(self) -> sparse.csr_array:
        """(L, p): each column's coefficient, or their norm over several responses."""
        coef, p = self.flat_coef, self.setup.scale.size
        if coef.shape[1] == p:
            return coef
        squares = sparse.csr_array(
            (coef.data**2, coef.indices % p, coef.indptr.copy()), (len(self), p)
        )
        squares.sum_duplicates()
        return squares.sqrt()

    @property
    def n_active(self) -> Array:
        """The number of columns with a nonzero coefficient."""
        return np.diff(self._sizes.indptr)

    def __len__(self) -> int:
        return self.lambdas.size

    def __iter__(self) -> Iterator["Model"]:
        return (self[i] for i in range(len(self)))

    @overload
    def __getitem__(self, index: SupportsIndex) -> "Model": ...
    @overload
    def __getitem__(self, index: slice) -> "Path": ...
    def __getitem__(self, index: SupportsIndex | slice) -> "Model | Path":
        rows = range(len(self))[index]
        if isinstance(rows, int):
            return Model(self._take([rows]))
        if not rows or rows.step < 0:
            raise ValueError("A slice of a path must keep a lambda, and keep their order")
        return self._take(list(rows))

    def _take(self, rows: list[int]) -> "Path":
        hazard, refitted = self.hazard, self.refitted
        names = (
            "lambdas",
            "flat_coef",
            "flat_intercept",
            "link_center",
            "unseen_effect",
            "deviance_ratio",
            "kkt_violation",
            "unique",
        )
        return replace(
            self,
            latent_coef=None if self.latent_coef is None else self.latent_coef[rows],
            hazard=hazard and hazard.at(rows),
            diagnostics=self.diagnostics and self.diagnostics._take(rows),
            refitted=None if refitted is None else refitted._take(rows),
            **{name: getattr(self, name)[rows] for name in names},
        )

    @documented(NEW_ROWS)
    def predict(
        self,
        X: Any,
        offset: ArrayLike | None = None,
        kind: Kind = "response",
        *,
        covariates: Any = None,
        times: ArrayLike | None = None,
        strata: ArrayLike | None = None,
        unseen: Unseen = "warn",
        unmatched: Unmatched = "error",
    ) -> Array:
        """Predict new rows at every lambda.

        Returns
        -------
        ndarray
            Of shape (n, L). Several responses or classes, or survival times, add a last axis.

        Examples
        --------
        >>> import fastenet as fe
        >>> X, y = fe.datasets.simulate()
        >>> fe.fit_path(X, y).predict(X[:5]).shape
        (5, 100)
        """
        setup = self.setup
        choice(kind, "kind", ("response", "link", "class", "survival"))
        if kind == "class" and not setup.family.is_classifier:
            raise ValueError(f"kind='class' needs a family with classes, not {setup.family.name!r}")
        if kind != "survival" and (times is not None or strata is not None):
            raise ValueError("times and strata apply only to kind='survival'")
        if kind == "survival" and self.hazard is None:
            raise ValueError(
                "kind='survival' needs a Cox fit or its refit, and no blend of the two"
            )
        matrix, eta = self._read_and_link(X, offset, covariates, unseen, unmatched)
        if self.hazard is not None and kind == "survival":
            return self.hazard.survival(eta[0].T, times, setup.read_strata(matrix, strata))
        if kind == "response":
            eta -= self.link_center[:, None]
        return setup.from_link(eta, kind)

    def _read_and_link(
        self, X: Any, offset: Any, covariates: Any, unseen: str, unmatched: str
    ) -> tuple[Matrix, Array]:
        """New rows, and their linear predictor, (K, L, n)."""
        if self.setup.has_offset and offset is None:
            raise ValueError("This model was fitted with an offset, so predict needs offset too")
        with Runtime(None, DEFAULTS["memory_budget"], False).running(serial_blas=False) as runtime:
            needed = np.unique(self._sizes.indices)
            matrix = self.setup.read(X, covariates, needed, runtime, unseen, unmatched)
            matrix = matrix.indexed_by(offset=offset)
            return matrix, self._link(matrix, offset)

    def _link(self, matrix: Matrix, offset: Any) -> Array:
        (count, responses), coef = self.flat_intercept.shape, self.flat_coef
        if responses > 1:
            coef = coef.reshape((count * responses, -1)).tocsr()
        if matrix.features is not None:
            coef = coef[:, matrix.features]
        eta = predictor(matrix.data, coef).reshape(-1, count, responses)
        eta += self.flat_intercept
        for c, name in enumerate(self.setup.encoding.levels if self.setup.encoding else ()):
            if name in matrix.codes:
                eta[matrix.codes[name] == UNKNOWN] += self.unseen_effect[..., c]
        offsets = read_offset(matrix, offset, responses, self.setup.classes)
        return eta.T if offsets is None else eta.T + offsets[:, None]

    @documented(RESULTS)
    def relaxed(self, gamma: float) -> "Path":
        """Blend the path with its refit. The fit must have had `refit=True`.

        Returns
        -------
        Path
            gamma times this path, plus (1 - gamma) times its refit.

        Examples
        --------
        >>> import fastenet as fe
        >>> X, y = fe.datasets.simulate()
        >>> path = fe.fit_path(X, y, refit=True)
        >>> path.relaxed(0) == path.refitted
        True
        """
        gamma, refit = number(gamma, "gamma", 0, 1, "[]"), self.refitted
        if refit is None:
            raise ValueError("relaxed needs a fit with refit=True")
        if gamma in (0, 1):
            return self if gamma else refit
        ratio = refit.deviance_ratio + gamma**2 * (self.deviance_ratio - refit.deviance_ratio)
        bounds = self.setup.lower_bounds, self.setup.upper_bounds
        is_known = self.setup.family.is_quadratic and not np.isfinite(bounds).any()
        linear = "flat_coef", "flat_intercept", "link_center", "unseen_effect", "latent_coef"
        return replace(
            self,
            setup=replace(self.setup, gamma=gamma),
            deviance_ratio=ratio if is_known else np.full(len(self), np.nan),  # else it takes X
            kkt_violation=np.maximum(self.kkt_violation, refit.kkt_violation),
            unique=self.unique & refit.unique,
            hazard=None,
            **{
                name: gamma * getattr(self, name) + (1 - gamma) * getattr(refit, name)
                for name in linear
                if getattr(self, name) is not None
            },
        )

    def table(self) -> Table:
        columns = {
            "index": np.arange(len(self)),
            "lambda": self.lambdas,
            "n_active": self.n_active,
            "deviance_ratio": self.deviance_ratio,
            "kkt_violation": self.kkt_violation,
        }
        if self.setup.groups is not None:
            columns["n_groups"] = np.diff(self._group_sizes().indptr)
        if not self.unique.all():
            columns["unique"] = self.unique
        title = f"Path: {self.setup.describe()}, {self.setup.scale.size:,} columns"
        return Table(title, columns, shown=12, spread=True)

    def events(self) -> Table:
        """List the order in which columns enter and leave the path.

        Returns
        -------
        Table
            Each event, with a lambda at which the column is zero. With `lambdas="knots"`, that is
            the very lambda of the event.

        Examples
        --------
        >>> import fastenet as fe
        >>> X, y = fe.datasets.simulate()
        >>> sorted(fe.fit_path(X, y).events()["term"][:3].tolist())
        ['x0', 'x1', 'x2']
        """
        change = (self._sizes[1:] != 0).astype(int) - (self._sizes[:-1] != 0).astype(int)
        step, column, sign = sparse.find(change)
        order = np.lexsort((column, step + (sign < 0) / 2))
        step, column, leaves = step[order], column[order], sign[order] < 0
        columns = {
            "lambda": self.lambdas[step + leaves],
            "event": np.where(leaves, "leaves", "enters"),
            "term": np.array(self.setup.names(column), str),
            "column": column,
        }
        return Table(f"Events on the {self.setup.describe()} path", columns)

    @documented(RESULTS)
    def plot(
        self,
        ax: "Axes | None" = None,
        x: Literal["lambda", "norm", "fraction", "deviance"] = "lambda",
        *,
        labels: int | Iterable[str | int] = 10,
        least_squares: "Model | None" = None,
    ) -> "Axes":
        """Draw the standardized coefficients along the path.

        A grouped fit has one trace a group, which is the norm of its coefficients.

        Parameters
        ----------
        x : str
            The horizontal axis: "lambda", the L1 "norm", that norm as a "fraction" of the norm of
            `least_squares`, or the share of the "deviance" explained.
        labels : int or list
            How many of the largest traces to name. Or which, by name or position.
        least_squares : Model
            For x="fraction". None is the path's last model.

        Returns
        -------
        matplotlib Axes
            The axes that were drawn on.

        Examples
        --------
        >>> import fastenet as fe
        >>> X, y = fe.datasets.simulate()
        >>> ax = fe.fit_path(X, y).plot(labels=["x0", "x7"])
        """
        choice(x, "x", ("lambda", "norm", "fraction", "deviance"))
        if least_squares is not None and x != "fraction":
            raise ValueError("least_squares applies only to x='fraction'")
        traces = self._sizes @ sparse.diags_array(self.setup.scale)
        norm = abs(traces).sum(axis=1)
        end = (least_squares or self[-1]).path
        whole = "least squares" if end.lambdas[0] == 0 else "the smallest lambda's"
        position, title = {
            "lambda": (self.lambdas, "lambda"),
            "norm": (norm, "L1 norm"),
            "fraction": (
                norm / ((abs(end._sizes) @ end.setup.scale)[0] or 1),
                f"L1 norm as a share of {whole}",
            ),
            "deviance": (self.deviance_ratio, "share of deviance explained"),
        }[x]
        name = "standardized coefficient" if self.setup.standardize else "coefficient"
        names, is_grouped = self.setup.names, self.setup.groups is not None
        if is_grouped:
            traces, names = self._group_sizes(), self.setup.names_of_groups
        name = f"norm of {name}s" if is_grouped or self.flat_intercept.shape[1] > 1 else name
        named = (
            self.setup.find_traces(labels) if np.iterable(labels) else integer(labels, "labels", 0)
        )
        return plots.traces(ax, position, traces, self.n_active, names, named, title, name)


@dataclass(frozen=True, eq=False, repr=False)
class Model(Result, saved_as="Model"):
    """The fit at one lambda, from `fit`, `path[i]` or `cv.model()`.

    It prints as a table of its terms. Below, p is the number of columns, and K that of the classes
    or responses.

    Attributes
    ----------
    path : Path
        The same fit, as a path of length 1.

    Examples
    --------
    >>> import fastenet as fe
    >>> X, y = fe.datasets.simulate()
    >>> model = fe.fit(X, y, lam=0.3)
    >>> model.lam, model.active
    (0.3, array([0, 1, 2]))
    """

    path: Path

    @property
    def setup(self) -> Setup:
        return self.path.setup

    @property
    def family(self) -> Family:
        """The family, with any `theta` or `delta` that the fit estimated."""
        return self.setup.family

    @property
    def lam(self) -> float:
        """The strength of the penalty."""
        return float(self.path.lambdas[0])

    @cached_property
    def coef(self) -> Array:
        """The coefficients in the units of X, of shape (p,) or (K, p)."""
        coef = self.path.flat_coef.toarray().reshape(-1, self.setup.scale.size)
        coef.flags.writeable = False
        return coef if self.setup.family.is_multiple else coef[0]

    @property
    def intercept(self) -> Any:
        """The intercept: a float, or an array with one for each class or response."""
        return (
            self.path.intercept[0]
            if self.setup.family.is_multiple
            else float(self.path.intercept[0])
        )

    @property
    def active(self) -> Array:
        """The positions of the columns with a nonzero coefficient."""
        return np.sort(self.path._sizes.indices).astype(np.intp)

    @property
    def kkt_violation(self) -> float:
        """The certificate: the worst violation of the optimality conditions, over all columns."""
        return float(self.path.kkt_violation[0])

    @property
    def deviance_ratio(self) -> float:
        """The share of the deviance that the model explains in the rows of the fit."""
        return float(self.path.deviance_ratio[0])

    @property
    def unique(self) -> bool:
        """False if a fit without penalty has many solutions, or no finite one."""
        return bool(self.path.unique[0])

    @property
    def feature_names(self) -> tuple[str, ...] | None:
        """The name of each coefficient, or None if X had no names."""
        return self.setup.feature_names

    @property
    def classes(self) -> Array | None:
        """The labels behind the probabilities. The binomial predicts that of the second."""
        return self.setup.classes if self.setup.family.is_classifier else None

    @property
    def refitted(self) -> "Model | None":
        """With `refit=True`, the fit of the active columns without a penalty. Otherwise None."""
        return None if self.path.refitted is None else Model(self.path.refitted)

    @documented(RESULTS)
    def relaxed(self, gamma: float) -> "Model":
        """Blend the model with its refit. The fit must have had `refit=True`.

        Returns
        -------
        Model
            gamma times this model, plus (1 - gamma) times its refit.

        Examples
        --------
        >>> import fastenet as fe
        >>> X, y = fe.datasets.simulate()
        >>> fe.fit(X, y, lam=0.3, refit=True).relaxed(0.5).coef[:3].round(1)
        array([0.8, 0.8, 0.8])
        """
        return Model(self.path.relaxed(gamma))

    @documented(NEW_ROWS)
    def predict(
        self,
        X: Any,
        offset: ArrayLike | None = None,
        kind: Kind = "response",
        *,
        covariates: Any = None,
        times: ArrayLike | None = None,
        strata: ArrayLike | None = None,
        unseen: Unseen = "warn",
        unmatched: Unmatched = "error",
    ) -> Array:
        """Predict new rows.

        Returns
        -------
        ndarray
            One value a row. Several responses or classes, or survival times, add a second axis.

        Examples
        --------
        >>> import fastenet as fe
        >>> X, y = fe.datasets.simulate(family="binomial")
        >>> model = fe.fit(X, y, lam=0.1, family="binomial")
        >>> model.predict(X[:3]).round(1), model.predict(X[:3], kind="class")
        (array([0.5, 0.7, 0.3]), array([1, 1, 0]))
        """
        return self.path.predict(
            X,
            offset,
            kind,
            covariates=covariates,
            times=times,
            strata=strata,
            unseen=unseen,
            unmatched=unmatched,
        )[:, 0]

    def write_scores(self, file: str | os.PathLike[str] | IO[str], alleles: Any = None) -> None:
        """Write each active variant's id, counted allele and weight, for PLINK's ``--score``.

        The file is tab-separated, with a header. It lacks the intercept and the covariates.

        Parameters
        ----------
        file : path or text file
            Where to write.
        alleles : dict or list, optional
            The counted alleles, by id or in order. Needed unless the fit was on `Genotypes`.

        Examples
        --------
        >>> import fastenet as fe
        >>> path = fe.fit_covariance([[1.0]], [0.75], lambdas=[0.25], feature_names=["rs1"])
        >>> path[0].write_scores("scores.txt", alleles={"rs1": "A"})
        """
        write_scores(self.setup, np.atleast_2d(self.coef), file, alleles)

    @documented(RESULTS)
    def table(self, zeros: bool = False) -> Table:
        """List the intercept and the active terms, the most important first.

        Returns
        -------
        Table
            Its columns are `term`, `coef`, any `refit`, the family's odds, rate or hazard ratio,
            `importance`, `unpenalized`, any `group`, and the term's `variable` and `level`.
            Importance is the size of the effect of one standard deviation of the column.

        Examples
        --------
        >>> import fastenet as fe
        >>> X, y = fe.datasets.simulate(family="cox")
        >>> fe.fit(X, y, lam=0.2, family="cox").table()["hazard_ratio"].round(1)
        array([1.4, 1.3, 1.3])
        """
        return term_table(self, flag(zeros, "zeros"))

    @documented(RESULTS)
    def to_frame(self, backend: str = "pandas", *, zeros: bool = False) -> Any:
        """Convert the whole of `table()` to a data frame.

        Returns
        -------
        data frame
            Of the library that `backend` names.

        Examples
        --------
        >>> import fastenet as fe
        >>> X, y = fe.datasets.simulate()
        >>> len(fe.fit(X, y, lam=0.3).to_frame(zeros=True))
        301
        """
        return self.table(zeros).to_frame(backend)


def compare(models: Mapping[str, Model]) -> Table:
    """Set several models' coefficients side by side.

    Parameters
    ----------
    models : dict
        A name for each `Model`.

    Returns
    -------
    Table
        A row for each term that any model uses, matched by name. A term that a model never saw is
        NaN there.

    Examples
    --------
    >>> import fastenet as fe
    >>> X, y = fe.datasets.simulate()
    >>> table = fe.compare({"weak": fe.fit(X, y, 0.3), "strong": fe.fit(X, y, 0.6)})
    >>> table["term"].tolist()
    ['intercept', 'x0', 'x1', 'x2']
    """
    if not (
        isinstance(models, Mapping)
        and models
        and all(isinstance(m, Model) for m in models.values())
    ):
        raise TypeError("compare takes a dict of names and Models, such as {'lasso': cv.model()}")
    return side_by_side(models)

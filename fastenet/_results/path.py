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
from .._families.protocol import Family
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
    """The fits at decreasing `lambdas`. `path[i]` is the `Model` at one of them.

    `kkt_violation` is the certificate. `unique` is False where an unpenalized fit has many
    solutions or no finite one. `refitted` is None unless the call had `refit=True`.
    `diagnostics` shows what the solver did at each lambda.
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
        """A SciPy sparse array, (L, p) or (L, K, p), in the units of X."""
        if not self.setup.family.is_multiple:
            return self.flat_coef.copy()  # SciPy lets any holder change a sparse array's structure
        return self.flat_coef.tocoo(copy=True).reshape(
            (*self.flat_intercept.shape, self.setup.scale.size)
        )

    @property
    def intercept(self) -> Array:
        return self.flat_intercept if self.setup.family.is_multiple else self.flat_intercept[:, 0]

    @property
    def feature_names(self) -> tuple[str, ...] | None:
        """A frame's column names, with one for each indicator. None for an array."""
        return self.setup.feature_names

    @property
    def family(self) -> Family:
        """With any `theta` or `delta` that the fit estimated."""
        return self.setup.family

    def on_copies(self) -> "Path":
        """With overlapping groups, the fit on X followed by `setup.copies` of its columns."""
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
            diagnostics=self.diagnostics and self.diagnostics.at(rows),
            refitted=None if refitted is None else refitted._take(rows),
            **{name: getattr(self, name)[rows] for name in names},
        )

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
        """Predictions of shape (n, L), or (n, L, K). A frame's columns are found by name.

        `kind` is "response" (the mean, a probability, or Cox's relative risk), "link" or "class".
        For Cox, "survival" gives curves (n, L, T) at `times`, by default the fit's event times.
        A level that the fit never saw is predicted as one with no effect of its own, and `unseen`
        says whether to "warn" of that, to "ignore" it, or to raise an "error" instead.

        Genotypes are found by id and alleles, and a missing call is the variant's mean in the fit.
        A variant that cannot be found is an "error", unless `unmatched` gives it that "mean" too.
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

    def relaxed(self, gamma: float) -> "Path":
        """gamma * this path + (1 - gamma) * its refit."""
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
        """The order in which columns enter and leave, each with a lambda at which it is zero.

        With `lambdas="knots"`, that is the very lambda of the event.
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

    def plot(
        self,
        ax: "Axes | None" = None,
        x: Literal["lambda", "norm", "fraction", "deviance"] = "lambda",
        *,
        labels: int | Iterable[str | int] = 10,
        least_squares: "Model | None" = None,
    ) -> "Axes":
        """Draw the standardized coefficients, and name the `labels` largest or the listed traces.

        A grouped fit has one trace a group: the norm of its coefficients.

        `x` is log lambda, the L1 norm, deviance explained, or the L1 norm as a "fraction" of that
        of `least_squares`, which defaults to the path's last model.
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
    """The fit at one lambda, held as a `path` of length 1."""

    path: Path

    @property
    def setup(self) -> Setup:
        return self.path.setup

    @property
    def family(self) -> Family:
        """With any `theta` or `delta` that the fit estimated."""
        return self.setup.family

    @property
    def lam(self) -> float:
        return float(self.path.lambdas[0])

    @cached_property
    def coef(self) -> Array:
        """Dense, (p,) or (K, p), in the units of X."""
        coef = self.path.flat_coef.toarray().reshape(-1, self.setup.scale.size)
        coef.flags.writeable = False
        return coef if self.setup.family.is_multiple else coef[0]

    @property
    def intercept(self) -> Any:
        """A float, or one a response."""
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
        return float(self.path.kkt_violation[0])

    @property
    def deviance_ratio(self) -> float:
        return float(self.path.deviance_ratio[0])

    @property
    def unique(self) -> bool:
        return bool(self.path.unique[0])

    @property
    def feature_names(self) -> tuple[str, ...] | None:
        return self.setup.feature_names

    @property
    def classes(self) -> Array | None:
        """The labels behind the probabilities. The binomial predicts that of the second."""
        return self.setup.classes if self.setup.family.is_classifier else None

    @property
    def refitted(self) -> "Model | None":
        return None if self.path.refitted is None else Model(self.path.refitted)

    def relaxed(self, gamma: float) -> "Model":
        """gamma * this model + (1 - gamma) * its refit."""
        return Model(self.path.relaxed(gamma))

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
        """As `Path.predict`, without the axis for lambda."""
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
        """Write each active variant's id, counted allele and weight, for PLINK's --score.

        The file is tab-separated, with a header. It has neither the intercept nor the covariates.
        A fit on anything but genotypes needs the counted `alleles`, by id or in order.
        """
        write_scores(self.setup, np.atleast_2d(self.coef), file, alleles)

    def table(self, zeros: bool = False) -> Table:
        """The intercept and the active terms, the most important first."""
        return term_table(self, flag(zeros, "zeros"))

    def to_frame(self, backend: str = "pandas", *, zeros: bool = False) -> Any:
        """The whole of `table(zeros)` as a "pandas", "polars" or "pyarrow" frame."""
        return self.table(zeros).to_frame(backend)


def compare(models: Mapping[str, Model]) -> Table:
    """Set the models' coefficients side by side, for every term that one of them uses.

    Terms are matched by name. One that a model never saw is NaN there.
    """
    if not (
        isinstance(models, Mapping)
        and models
        and all(isinstance(m, Model) for m in models.values())
    ):
        raise TypeError("compare takes a dict of names and Models, such as {'lasso': cv.model()}")
    return side_by_side(models)

"""Fast, certified lasso and elastic-net paths. Start with `cross_validate`, `fit_path` or `fit`."""

from . import conventions, datasets, families
from ._inputs.options import Options
from ._inputs.per_column import Overlapping
from ._inputs.plink import Genotypes, read_plink
from ._results.assessment import Assessment
from ._results.criteria import InformationCriteria
from ._results.debiased import Debiased
from ._results.diagnostics import Diagnostics
from ._results.files.reading import load
from ._results.nested import NestedCrossValidation
from ._results.path import Model, Path, compare
from ._results.selection import (
    CrossValidation,
    Curve,
    LeaveOneOut,
    SummaryValidation,
)
from ._results.stability import StabilitySelection
from ._results.table import Table
from ._runtime.warnings import ConvergenceWarning, DataWarning, GridWarning
from ._validation.validate import Validation, validate
from ._workflow.adaptive import adaptive_lasso
from ._workflow.assess import assess
from ._workflow.covariance import fit_covariance, tune_covariance
from ._workflow.criteria import information_criteria
from ._workflow.cross_validation import cross_validate
from ._workflow.debias import debias
from ._workflow.fitting import fit, fit_path
from ._workflow.leave_one_out import leave_one_out
from ._workflow.nested import nested_cross_validate
from ._workflow.stability import stability_selection

__version__ = "0.1.0"
__all__ = [
    "Assessment",
    "ConvergenceWarning",
    "CrossValidation",
    "Curve",
    "DataWarning",
    "Debiased",
    "Diagnostics",
    "Genotypes",
    "GridWarning",
    "InformationCriteria",
    "LeaveOneOut",
    "Model",
    "NestedCrossValidation",
    "Options",
    "Overlapping",
    "Path",
    "StabilitySelection",
    "SummaryValidation",
    "Table",
    "Validation",
    "adaptive_lasso",
    "assess",
    "compare",
    "conventions",
    "cross_validate",
    "datasets",
    "debias",
    "families",
    "fit",
    "fit_covariance",
    "fit_path",
    "information_criteria",
    "leave_one_out",
    "load",
    "nested_cross_validate",
    "read_plink",
    "stability_selection",
    "tune_covariance",
    "validate",
]

"""The saved format: each type of record, its fields, and what each field holds. See docs/files.md.

The names here are those in the file, and never change. A class or an attribute may be renamed: the
class keeps its `saved_as`, and the field gets an `attribute`.
"""

from typing import Literal, NamedTuple

FORMAT = 2

Kind = Literal[
    "flag", "count", "number", "text", "texts", "array", "labels", "csr", "family", "record"
]


class Field(NamedTuple):
    """An array has these `dtypes` (NumPy's letters) and this `shape`, or any shape for None.

    A name in a shape stands for one size throughout a result: L lambdas, K responses, p columns, C
    categorical columns and E event times. `many` makes the field a list or a dict of such values.
    """

    kind: Kind
    dtypes: str = ""
    shape: tuple[str, ...] | None = None
    record: str = ""
    optional: bool = False
    many: Literal["", "list", "dict"] = ""
    is_compared: bool = True  # whether `==` looks at it
    attribute: str = ""  # in the class, if that differs from the field's name


def _floats(*shape: str, optional: bool = False) -> Field:
    return Field("array", "f", shape or None, optional=optional)


def _record(name: str, optional: bool = False) -> Field:
    return Field("record", record=name, optional=optional)


_FLAG, _NUMBER, _TEXT = Field("flag"), Field("number"), Field("text")
_SELECTION = {
    "path": _record("Path"),
    "curve": _record("Curve"),
    "metric": _TEXT,
    "null_mean": _NUMBER,
    "baseline": _NUMBER,
}

RECORDS: dict[str, dict[str, Field]] = {
    "Encoding": {
        "columns": Field("texts"),
        "levels": Field("labels", many="dict"),
        "categories": _TEXT,
        "weightless": Field("array", "i", many="dict"),
        "n_covariates": Field("count"),
        "unnamed": Field("texts"),
        "counted_alleles": Field("labels", optional=True),
        "other_alleles": Field("labels", optional=True),
        "means": _floats(optional=True),
    },
    "Setup": {
        "family": Field("family"),
        "encoding": _record("Encoding", optional=True),
        "classes": Field("labels", optional=True),
        "has_offset": _FLAG,
        "l1_ratio": _NUMBER,
        "standardize": _FLAG,
        "fit_intercept": _FLAG,
        "penalty_factor": _floats("groups"),
        "groups": Field("array", "i", ("p",), optional=True),
        "lower_bounds": _floats("p"),
        "upper_bounds": _floats("p"),
        "tol": _NUMBER,
        "scale": _floats("p"),
        "gamma": _NUMBER,
        "penalty": _TEXT,
        "concavity": _NUMBER,
        "within_groups": _NUMBER,
        "group_names": Field("texts", is_compared=False),
        "copies": Field("array", "i", ("copies",), optional=True),
        "copy_groups": Field("array", "i", ("copies",), optional=True),
        "shrink": Field("number", optional=True),
        "deviation": Field("array", "f", ("p",), optional=True, is_compared=False),
        "fills": _floats("p", optional=True),
    },
    "Hazard": {
        "strata": Field("array", "i", ("E",)),
        "times": _floats("E"),
        "log_jumps": _floats("L", "E"),
        "in_days": _FLAG,
    },
    "Diagnostics": {
        "lambdas": _floats("L"),
        **dict.fromkeys(
            ("strong_set", "rescued", "working_set", "sweeps", "newton_steps"),
            Field("array", "i", ("L",)),
        ),
        "route": _TEXT,
    },
    "Path": {
        "setup": _record("Setup"),
        "lambdas": _floats("L"),
        "flat_coef": Field("csr", shape=("L", "K * p")),
        "flat_intercept": _floats("L", "K"),
        "link_center": _floats("L"),
        "unseen_effect": _floats("L", "K", "C"),
        "deviance_ratio": _floats("L"),
        "kkt_violation": _floats("L"),
        "unique": Field("array", "b", ("L",)),
        "hazard": _record("Hazard", optional=True),
        "diagnostics": Field("record", record="Diagnostics", optional=True, is_compared=False),
        "refitted": _record("Path", optional=True),
        "latent_coef": Field("csr", shape=("L", "K * (p + copies)"), optional=True),
    },
    "Model": {"path": _record("Path")},
    "Curve": {
        "l1_ratio": _NUMBER,
        "gamma": _NUMBER,
        "lambdas": _floats("L"),
        "mean": _floats("L"),
        "se": _floats("L"),
        "higher_is_better": _FLAG,
        "tie_break": _record("Curve", optional=True),
    },
    "LeaveOneOut": _SELECTION,
    "SummaryValidation": _SELECTION,
    "CrossValidation": {
        **_SELECTION,
        "curves": Field("record", record="Curve", many="list"),  # each has its own L
        "fold_ids": Field("array", "i"),
        "fold_scores": _floats("folds", "L"),
        "predictions": _floats(optional=True),
    },
    "NestedCrossValidation": {
        "setup": _record("Setup"),
        "metric": _TEXT,
        **dict.fromkeys(("score", "se", "baseline", "gain", "gain_se"), _NUMBER),
        "fold_ids": Field("array", "i"),
        **dict.fromkeys(("fold_scores", "fold_baselines"), _floats("folds")),
        **dict.fromkeys(("l1_ratios", "gammas", "lambdas"), _floats("folds")),
        "n_active": Field("array", "i", ("folds",)),
        "predictions": _floats(optional=True),
    },
    "Line": {"label": _TEXT, "x": _floats("points"), "y": _floats("points")},
    "Assessment": {
        "setup": _record("Setup"),
        "n_rows": Field("count"),
        "level": _NUMBER,
        "metrics": Field("texts"),
        "estimates": _floats("metrics", "3"),
        **dict.fromkeys(
            ("roc", "calibration", "observed", "survival"),
            Field("record", record="Line", many="list"),
        ),
        "confusion_counts": _floats("classes", "classes", optional=True),
    },
    "Debiased": {
        "setup": _record("Setup"),
        "columns": Field("array", "i", ("asked",)),
        **dict.fromkeys(("estimate", "se"), _floats("asked")),
        **dict.fromkeys(("df", "level"), _NUMBER),
    },
    "InformationCriteria": {
        "path": _record("Path"),
        **dict.fromkeys(("df", "aic", "bic", "ebic"), _floats("L")),
    },
    "StabilitySelection": {
        "setup": _record("Setup"),
        "frequency": _floats("p"),
        **dict.fromkeys(("threshold", "q", "false_selection_bound", "n_subsamples"), _NUMBER),
    },
    "Validation": {
        "ok": _FLAG,
        "objective": _NUMBER,
        "reference_objective": _NUMBER,
        "max_coef_difference": _NUMBER,
        "kkt_violation": _NUMBER,
        "duality_gap": _NUMBER,
    },
}

#: Each record's class, and the reverse. `Value` enters its subclasses.
CLASSES: dict[str, type] = {}
RECORD_NAMES: dict[type, str] = {}


def register(cls: type, name: str) -> None:
    CLASSES[name], RECORD_NAMES[cls] = cls, name

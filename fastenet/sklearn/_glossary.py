"""The meaning of each parameter that several estimators take."""

from .._inputs.glossary import RESULTS, SEARCH
from .._inputs.options import OPTIONS

_NO_EFFECT = "Only steers scikit-learn's algorithm, and changes nothing here."

PARAMETERS = {
    **OPTIONS,
    "alpha": ("float", "The strength of the penalty."),
    "alphas": ("int or array-like", "The length of the automatic grid of strengths, or your own."),
    "eps": ("float", "The automatic grid's last strength over its first."),
    "cv": ("int, splitter or list of pairs", "The folds. None is five."),
    "rule": RESULTS["rule"],
    "metric": SEARCH["metric"],
    "max_iter": ("int", "The most rounds of solving and screening at one strength."),
    "tol": ("float", "Bounds the duality gap for squared error, and otherwise the KKT violation."),
    "refit": ("bool", "Replace the coefficients by the unpenalized fit on the selected columns."),
    "positive": ("bool", "Allow no negative coefficient."),
    "warm_start": ("bool", "Start from the coefficients of the last fit."),
    "class_weight": ("dict or str", 'A weight for each class, or "balanced".'),
    "verbose": ("bool or int", "Show a progress bar."),
    "n_jobs": ("int", "The number of threads. None uses all cores."),
    "precompute": ("bool, str or array", _NO_EFFECT),
    "random_state": ("int", _NO_EFFECT),
    "selection": ("str", _NO_EFFECT),
    **dict.fromkeys(("copy_X", "check_input", "dual"), ("bool", _NO_EFFECT)),
}

ANY_FAMILY = PARAMETERS | {
    "alpha": ("float", "The strength of the penalty. None takes a weak one that suits the data."),
    "eps": OPTIONS["lambda_min_ratio"],
    "cv": ("int, splitter or list of pairs", "The folds. A number gives random, stratified ones."),
    "random_state": SEARCH["seed"],
    "tol": OPTIONS["tol"],
    "column_groups": OPTIONS["groups"],
    **{
        f"{name}_column": ("str", f"The column of a frame that holds the {name}. It is no feature.")
        for name in ("offset", "exposure", "strata")
    },
}

LOGISTIC = PARAMETERS | {
    "penalty": ("str or None", '"l1", "l2", "elasticnet" or None. If given, it sets the mixing.'),
    "C": ("float", "The inverse of the penalty's strength. It multiplies the summed loss."),
    "Cs": ("int or array-like", "The values of C to try, or how many from 1e-4 to 1e4."),
    "l1_ratios": ("array-like", "The values of `l1_ratio` to try."),
    "solver": ("str", '"liblinear" penalizes the intercept. The others all give the same fit.'),
    "intercept_scaling": ("float", 'With "liblinear", a larger value penalizes it less.'),
    "multi_class": ("str", "Only in scikit-learn 1.7. Several classes are always multinomial."),
    "scoring": ("str or callable", "A scorer, or its name. The default is accuracy."),
    "refit": ("bool", "Fit all rows at the best C. Otherwise average each fold's best fit."),
    "use_legacy_attributes": ("bool", "The layout of the fitted attributes, as in scikit-learn."),
}

METHODS = {
    "X": ("array, sparse matrix or data frame", "One row an observation."),
    "y": ("array-like", "The outcomes."),
    "sample_weight": OPTIONS["sample_weight"],
    "offset": OPTIONS["offset"],
    "exposure": ("array-like", "Each row's time at risk or size. Its log is added to the offset."),
    "strata": OPTIONS["strata"],
    "groups": SEARCH["fold_groups"],
    "times": ("array-like", "Where to evaluate the curves."),
    "params": ("keywords", "With metadata routing on, these go to the splitter or the scorer."),
    "check_input": PARAMETERS["check_input"],
}

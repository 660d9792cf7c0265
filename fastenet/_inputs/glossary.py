"""The meaning of each argument that several calls take. The options are in `options.py`."""

from .._docstrings import Glossary

DATA: Glossary = {
    "X": (
        "array, sparse matrix, data frame or Genotypes",
        "One row an observation. It may also be a memory map, a Dask or Zarr array, an HDF5 "
        "dataset, or a model matrix from formulaic. Do not scale it first.",
    ),
    "y": (
        "array-like",
        "The outcomes: numbers, class labels, or for Cox a table of times and events.",
    ),
}

SEARCH: Glossary = {
    "folds": (
        "int, array-like, splitter or list of pairs",
        "A number of random folds, one fold id a row, a scikit-learn splitter, or (train, test) "
        "pairs. Rows with id -1 always train. Rows that no pair names are not used at all.",
    ),
    "metric": (
        "str or callable",
        '"deviance", "mse", "mae", "error", "auc" or "concordance". Or a scorer, a scorer\'s name '
        "or a metric function from scikit-learn. Or your own function of (y, prediction, weights), "
        "whose lower values are better.",
    ),
    "gamma": (
        "float or list of floats",
        "Score blends of each fit with its refit, from the refit at 0 to the penalized fit at 1.",
    ),
    "fold_groups": (
        "array-like",
        "One label a row, such as the person. Rows with the same label stay together.",
    ),
    "repeats": ("int", "How many random splits to average."),
    "seed": ("int, Generator or None", "Fixes the random splits."),
    "keep_predictions": ("bool", "Keep the out-of-fold predictions, as `predictions`."),
    "patience": ("int", "End the path this many lambdas after the best score so far."),
}

NEW_ROWS: Glossary = {
    **DATA,
    "X": (
        "array, sparse matrix, data frame or Genotypes",
        "The rows. A frame needs only the columns that the model uses, which are found by name. "
        "Genotypes are found by id and alleles.",
    ),
    "covariates": ("array or data frame", "Needed if the fit had covariates."),
    "sample_weight": ("array-like", "One weight a row."),
    "offset": ("float or array-like", "Added to the predictor. Needed if the fit had an offset."),
    "strata": ("array-like", "For a Cox fit with strata: each row's stratum."),
    "kind": (
        "str",
        '"response" is the mean, a probability, or Cox\'s relative risk. "link" is the linear '
        'predictor, and "class" the likeliest label. For Cox, "survival" gives curves.',
    ),
    "times": ("array-like", "Where to evaluate survival curves. None is the fit's event times."),
    "unseen": (
        "str",
        "A level that the fit never saw is predicted as one with no effect of its own. This says "
        'whether to "warn" of that, to "ignore" it, or to raise an "error" instead.',
    ),
    "unmatched": (
        "str",
        'A variant that cannot be found is an "error", or gets its "mean" in the fit.',
    ),
}

RESULTS: Glossary = {
    "ax": ("matplotlib Axes", "Where to draw. None makes a new figure."),
    "backend": ("str", '"pandas", "polars" or "pyarrow".'),
    "gamma": ("float", "The share of the penalized fit, from 0 to 1."),
    "level": ("float", "The confidence level of the intervals."),
    "rule": (
        "str",
        '"min" takes the lambda with the best score. "1se" takes the largest lambda whose score '
        "is within one standard error of that.",
    ),
    "zeros": ("bool", "Also list the terms whose coefficient is zero."),
}

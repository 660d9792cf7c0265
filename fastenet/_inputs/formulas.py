"""formulaic's model matrices, which wrap a frame, an array or a sparse matrix and its names."""

from typing import Any

from scipy import sparse


def is_model_matrix(X: Any) -> bool:
    return type(X).__module__.startswith("formulaic.") and hasattr(X, "__wrapped__")


def column_names(X: Any) -> tuple[str, ...]:
    return tuple(map(str, X.model_spec.column_names))


def as_dense(X: Any) -> Any:
    """For `y`, or for covariates: a pandas frame, which formulaic itself depends on."""
    if not is_model_matrix(X):
        return X
    import pandas as pd

    values = X.__wrapped__
    if hasattr(values, "columns"):
        return values
    return pd.DataFrame(
        values.toarray() if sparse.issparse(values) else values, columns=list(column_names(X))
    )

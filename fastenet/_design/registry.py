"""The design that reads each form of X."""

from typing import Any

from scipy import sparse

from .._runtime.runtime import Runtime
from .blocks import Blocks
from .dense import DenseDesign
from .protocol import Design
from .sparse import SparseDesign


def open_design(X: Any, centred: bool, runtime: Runtime) -> Design | Blocks:
    """`centred` says whether the solver will centre the columns."""
    if isinstance(X, Blocks):
        return X
    return SparseDesign(X, centred, runtime) if sparse.issparse(X) else DenseDesign(X, runtime)

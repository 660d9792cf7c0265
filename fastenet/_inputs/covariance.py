"""Summary statistics: a covariance matrix as its diagonal blocks, and the vector beside it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from .._kernels.symmetric import is_symmetric
from .._typing import Array
from . import arrays
from .identifiers import some
from .options import number

_LEAST_PART = 256  # columns: smaller blocks are joined, as each part has a fixed cost
_ASYMMETRY = 1e-6  # of the largest entry


@dataclass(frozen=True)
class Summary:
    """Part k has the `columns[k]` of C, which meet no others. It is made of `blocks[k]`."""

    blocks: list[list[Any]]
    columns: list[Array]
    c: Array
    shrink: float
    names: list[Any] | None

    def part(self, k: int) -> Any:
        """Checked and shrunk: a row-major float array, or a canonical CSC array."""
        blocks = self.blocks[k]
        C = blocks[0] if len(blocks) == 1 else sparse.block_diag(blocks, "csc")
        if sparse.issparse(C):
            C = sparse.csc_array(C, dtype=float, copy=True)
            C.sum_duplicates()
            C = C.toarray() if C.shape[0] ** 2 < max(4 * C.nnz, 4 * _LEAST_PART**2) else C
        if not sparse.issparse(C):
            C = np.ascontiguousarray(
                C, C.dtype if C.dtype == np.float32 and not self.shrink else float
            )
        if self.shrink and sparse.issparse(C):
            C = ((1 - self.shrink) * C + self.shrink * sparse.eye_array(C.shape[0])).tocsc()
        elif self.shrink:
            C = (1 - self.shrink) * C
            C[np.diag_indices(len(C))] += self.shrink
        return C

    def checked_part(self, k: int) -> Any:
        C, columns = self.part(k), self.columns[k]
        tolerance = float(_ASYMMETRY * abs(C.diagonal()).max())
        if not sparse.issparse(C) and is_symmetric(C, tolerance):
            return C
        with np.errstate(invalid="ignore"):
            gap = abs(C - C.T)
        if not gap.max() <= tolerance:
            i, j = np.unravel_index(gap.argmax(), C.shape)
            fault = (
                "is not symmetric" if np.isfinite(gap.max()) else "has a missing or infinite value"
            )
            raise ValueError(f"C {fault} at column {columns[j]}, row {columns[i]}")
        return C

    def places_of(self, names: Sequence[str] | None, size: int, needed: Array) -> Array:
        """Where the `needed` ones of a fit's `size` columns are: by name, if both have names."""
        if names is None or self.names is None:
            if size != self.c.size:
                raise ValueError(f"C has {self.c.size} columns, but the fit has {size}")
            return needed
        place = dict(zip(map(str, self.names), range(self.c.size)))
        if absent := [names[j] for j in needed if names[j] not in place]:
            raise ValueError(f"C and c lack columns of the fit: {some(absent)}")
        return np.array([place[names[j]] for j in needed], int)

    def in_order_of(self, names: Sequence[str] | None, size: int) -> "Summary":
        """With its columns numbered as those of a fit on the same data."""
        order = self.places_of(names, size, np.arange(size))
        if size != self.c.size:
            raise ValueError(f"C has {self.c.size} columns, but the fit has {size}")
        place = np.argsort(order)
        return replace(self, columns=[place[each] for each in self.columns], c=self.c[order])

    def times(self, coef: sparse.csr_array) -> Array:
        """b'Cb for each row b of `coef`."""
        total, coef = np.zeros(coef.shape[0]), coef.tocsc()
        for k, columns in enumerate(self.columns):
            own = coef[:, columns]
            total += (own * (own @ self.checked_part(k))).sum(axis=1)
        return total


def _square(block: Any, name: str) -> Any:
    block = block if sparse.issparse(block) else arrays.numeric(block, name)
    if block.ndim != 2 or block.shape[0] != block.shape[1] or not block.shape[0]:
        raise ValueError(f"{name} must be square; got shape {block.shape}")
    return block


def _components(C: Any) -> tuple[list[list[Any]], list[Array]]:
    """A sparse matrix falls apart into the sets of columns that meet."""
    from scipy.sparse.csgraph import connected_components

    C = sparse.csr_array(C)
    labels = connected_components(C, directed=False)[1]
    ends = np.cumsum(np.bincount(labels))
    ends = ends[np.diff(ends // _LEAST_PART, prepend=0) > 0]
    parts = np.split(np.argsort(labels, kind="stable"), ends[ends < labels.size])
    place = np.empty(labels.size, np.int64)
    blocks = []
    for columns in parts:
        rows, place[columns] = C[columns], np.arange(columns.size)
        shape = columns.size, columns.size
        blocks.append([sparse.csr_array((rows.data, place[rows.indices], rows.indptr), shape)])
    return blocks, parts


def _names(blocks: Sequence[Any]) -> list[Any] | None:
    are_frames = list(map(arrays.is_frame, blocks))
    if not any(are_frames):
        return None
    if not all(are_frames):
        raise ValueError("Either all blocks of C must be frames, with names, or none")
    names = [name for block in blocks for name in arrays.column_names(block)]
    if names == [j for block in blocks for j in range(block.shape[1])]:  # pandas' default labels
        return None
    arrays.require_unique(list(map(str, names)), "C has duplicate columns named")
    return names


def read_summary(C: Any, c: Any, shrink: Any, is_whole: bool = False) -> Summary:
    """With `is_whole`, a sparse C is not taken apart, and blocks are joined into one."""
    is_list = isinstance(C, list | tuple) and len(C) > 0 and np.ndim(C[0]) == 2
    names = _names(C if is_list else [C])
    given = (
        [_square(each, f"block {k} of C") for k, each in enumerate(C)]
        if is_list
        else [_square(C, "C")]
    )
    p = sum(block.shape[0] for block in given)
    labels = c.index.tolist() if hasattr(getattr(c, "index", None), "equals") else None
    if labels is not None and labels != list(range(len(labels))):
        if names is not None and sorted(map(str, labels)) != sorted(map(str, names)):
            raise ValueError("The index of c must have the names of C's columns")
        c, names = (
            (c, labels)
            if names is None
            else (c.set_axis(map(str, labels))[[*map(str, names)]], names)
        )
    values = arrays.finite(c, "c")
    if values.shape not in ((p,), (p, 1)):
        raise ValueError(
            f"c must have one value for each of C's {p} columns; got shape {values.shape}"
        )
    blocks: list[list[Any]] = [[]]
    sizes = [0]
    for block in given:
        if sizes[-1] and sizes[-1] + block.shape[0] > _LEAST_PART and not is_whole:
            blocks, sizes = [*blocks, []], [*sizes, 0]
        blocks[-1].append(block)
        sizes[-1] += block.shape[0]
    columns = np.split(np.arange(p), np.cumsum(sizes)[:-1])
    if not is_list and sparse.issparse(C) and not is_whole:
        blocks, columns = _components(C)
    return Summary(blocks, columns, values.ravel(), number(shrink, "shrink", 0, 1, "[]"), names)

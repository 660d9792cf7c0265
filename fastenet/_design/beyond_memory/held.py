"""X beyond memory as the solver sees it: all its columns, of which only some can be read."""

import weakref

import numpy as np
from scipy import sparse

from ..._kernels.memory import aligned_empty, whole_lines
from ..._kernels.products import MISSING
from ..._typing import Array
from ..byte_columns import ByteColumns
from ..column_store import read_only
from ..columns import Scaling
from ..dense_columns import ABSENT, DenseColumns
from ..dosage_columns import DosageColumns
from ..product import multiply
from ..protocol import Design, Moments
from .blocks import Blocks

_ENTRIES_AT_ONCE = 2**21


class HeldDesign(Design):
    """Column j is in `values[row_of[j]]`, unless that is ABSENT. All problems share those two."""

    def __init__(self, blocks: Blocks) -> None:
        self.blocks, self.shape, self.runtime = blocks, blocks.shape, blocks.runtime
        self.entries_per_column = blocks.shape[0]
        self.values = np.empty((0, whole_lines(self.shape[0], blocks.dtype.itemsize)), blocks.dtype)
        self.row_of, self.column_bytes = (
            np.full(self.shape[1], ABSENT),
            self.values.shape[1] * blocks.dtype.itemsize,
        )
        self._readers: weakref.WeakSet[DenseColumns] = weakref.WeakSet()

    @property
    def held(self) -> "HeldDesign":
        return self

    def moments(self, weights: Array, will_scan: bool) -> Moments:
        return self.blocks.moments(weights)

    def absent_columns(self) -> Array:
        return np.flatnonzero(self.row_of < 0)

    def hold(self, is_wanted: Array) -> None:
        """Fetch these columns. They may take the places of others, which no solver may be using."""
        count, is_held = int(is_wanted.sum()), self.row_of >= 0
        self.runtime.require(
            2 * count * self.column_bytes,
            f"Holding the {count:,} columns that may be active",
            "set max_active (ridge, lambda 0 and knots hold every column regardless)",
        )
        if count > len(self.values):
            values = aligned_empty(count, self.values.shape[1], self.values.dtype)
            values[: len(self.values)], values[len(self.values) :, self.shape[0] :] = self.values, 0
            self.values = values
            for reader in self._readers:
                reader.values = read_only(values)
        entering, spare = np.flatnonzero(is_wanted & ~is_held), np.flatnonzero(is_held & ~is_wanted)
        empty = np.setdiff1d(np.arange(len(self.values)), self.row_of[is_held], assume_unique=True)
        leaving = spare[: max(entering.size - empty.size, 0)]
        places = np.append(empty, self.row_of[leaving])[: entering.size]
        self.row_of[leaving] = ABSENT
        if entering.size:
            self.blocks.fetch(entering, self.values, places)
        self.row_of[entering] = places

    def _load(self, indices: Array) -> tuple[Array, Array]:
        """For a fit that finds it needs more, as when a budget does not bind."""
        is_wanted = self.row_of >= 0
        is_wanted[indices], self.row_of[indices] = True, ABSENT
        self.hold(is_wanted)
        return read_only(self.values), self.row_of[indices]

    def columns(self, scaling: Scaling, n_responses: int) -> DenseColumns:
        n, team, values = self.shape[0], self.runtime.team, read_only(self.values)
        arguments = values, self.row_of, n, scaling, n_responses, team, self._load
        if self.blocks.means is not None:
            columns: DenseColumns = DosageColumns(self.blocks.means, *arguments)
        else:
            columns = (ByteColumns if values.dtype == np.int8 else DenseColumns)(*arguments)
        self._readers.add(columns)
        return columns

    def multiply(self, coef: sparse.csr_array, rows: Array | None) -> Array:
        used, n, coef = np.unique(coef.indices), self.shape[0], coef.tocsc()
        out = np.zeros((n if rows is None else rows.size, coef.shape[0]))
        for part in np.array_split(used, 1 + used.size * n // _ENTRIES_AT_ONCE):
            block = self.values[self.row_of[part]][:, slice(n) if rows is None else rows]
            if self.blocks.means is not None:
                block = np.where(block == MISSING, self.blocks.means[part, None], block)
            out += multiply(block.T, coef[:, part].tocsr())
        return out

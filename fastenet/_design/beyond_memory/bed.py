"""PLINK's .bed files, read in place in their 2-bit codes."""

import functools
import itertools
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..._kernels import calls
from ..._kernels.integer_products import HEIGHT
from ..._kernels.memory import aligned_zeros, whole_lines
from ..._kernels.products import MISSING
from ..._typing import Array
from ..protocol import Moments
from .block import ArrayBlock, Block, Products

MAGIC = b"\x6c\x1b\x01"
_ENTRIES_AT_ONCE = 2**18
ALL_SAMPLES = np.empty(0, np.int64)


@dataclass(frozen=True)
class BedFile:
    path: Path
    n_samples: int
    n_variants: int

    @property
    def variant_bytes(self) -> int:
        return (self.n_samples + 3) // 4

    def check(self) -> None:
        with self.path.open("rb") as stream:
            magic, size = stream.read(3), stream.seek(0, 2)
        if magic == MAGIC[:2] + b"\0":
            raise ValueError(f"{self.path} is in sample order; rewrite it with plink --make-bed")
        if magic != MAGIC:
            raise ValueError(
                f"{self.path} is not a PLINK .bed file: its magic number is "
                f"{magic.hex(' ') or 'absent'}, and should be {MAGIC.hex(' ')}"
            )
        needed = len(MAGIC) + self.n_variants * self.variant_bytes
        if size != needed:
            raise ValueError(
                f"{self.path} has a size of {size:,} bytes, but the {self.n_variants:,} variants "
                f"of its .bim and the {self.n_samples:,} samples of its .fam need {needed:,}"
            )

    @functools.cached_property
    def codes(self) -> Array:
        self.check()  # reading past the end of a map would kill the process
        shape = self.n_variants, self.variant_bytes
        return np.asarray(np.memmap(self.path, np.uint8, "r", len(MAGIC), shape))

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process maps the file for itself."""
        status = self.path.stat()
        version = status.st_ino, status.st_size, status.st_mtime_ns
        return _known_file, (self.path, self.n_samples, self.n_variants, version)


@functools.lru_cache(32)
def _known_file(path: Path, n_samples: int, n_variants: int, version: Any) -> BedFile:
    """A worker keeps its maps from one pass to the next, as touching new ones is slow."""
    return BedFile(path, n_samples, n_variants)


@dataclass(frozen=True)
class BedBlock(Block):
    """Some variants of one file, at `samples` or at ALL_SAMPLES."""

    file: BedFile
    variants: Array
    samples: Array

    @property
    def n(self) -> int:
        return self.samples.size or self.file.n_samples

    def _in_file_order(self, rows: Array, length: int) -> Array:
        """With an entry for each sample of the file, and zero for those that are not selected."""
        spread = aligned_zeros(len(rows), length, rows.dtype)
        spread[:, self.samples if self.samples.size else slice(self.n)] = rows
        return spread

    def _count(self, is_counted: Array) -> Array:
        """For each row of `is_counted` and each variant: its ones, twos and missing calls."""
        bits = np.zeros((len(is_counted), whole_lines(self.file.n_samples, 2), 2), bool)
        bits[..., 0] = self._in_file_order(is_counted, bits.shape[1])
        masks = np.packbits(bits.reshape(len(bits), -1), axis=1, bitorder="little").view(np.uint64)
        counts = np.empty((3, len(masks), self.variants.size))
        calls.count_calls(self.file.codes, self.variants, masks, np.zeros_like(masks[0]), counts)
        return counts

    def means(self) -> tuple[Array, Array]:
        """Each variant's mean call, which is 0 if it has none, and how many calls it lacks."""
        ones, twos, missing = self._count(np.ones((1, self.n), bool))[:, 0]
        return (ones + 2 * twos) / np.maximum(self.n - missing, 1), missing

    def unpack(self, out: Array, places: Array) -> None:
        """As int8, with MISSING for a missing call."""
        scratch = np.empty(4 * self.file.variant_bytes, np.int8)
        calls.unpack(self.file.codes, self.variants, self.samples, scratch, out, places)

    def dosages(self, means: Array) -> Array:
        """(variants, samples) in float64, with these values for missing calls."""
        codes = np.empty((self.variants.size, self.n), np.int8)
        self.unpack(codes, np.arange(len(codes)))
        return np.where(codes == MISSING, means[:, None], codes)

    def _float_blocks(self) -> Any:
        means, width = self.means()[0], max(_ENTRIES_AT_ONCE // self.n, 1)
        for start in range(0, means.size, width):
            part = slice(start, start + width)
            own = BedBlock(self.file, self.variants[part], self.samples)
            yield part, ArrayBlock(own.dosages(means[part]).T)

    def moments(self, weights: Array) -> Moments:
        """Where the nonzero weights are equal, as in a fold, it is enough to count bits."""
        is_counted = weights > 0
        if not ((weights == weights.max(axis=1, keepdims=True)) == is_counted).all():
            parts = [block.moments(weights) for _, block in self._float_blocks()]
            return Moments(*np.concatenate(parts, axis=2))
        counts = self._count(np.vstack((np.ones(self.n, bool), is_counted)))
        (ones, twos, missing), size = counts[:, 1:], is_counted.sum(axis=1)[:, None]
        fill = (counts[0, 0] + 2 * counts[1, 0]) / np.maximum(self.n - counts[2, 0], 1)
        shares = np.array([size - ones - twos - missing, ones, twos, missing]) / size
        mean = shares[1] + 2 * shares[2] + shares[3] * fill
        variance = sum(share * (x - mean) ** 2 for share, x in zip(shares, (0, 1, 2, fill)))
        return Moments(mean, np.sqrt(variance))

    def products(self, vectors: Array, center: Array) -> Products:
        if vectors.dtype != np.int16:
            parts = [block.products(vectors, center[part]) for part, block in self._float_blocks()]
            return Products(*(np.concatenate(each, axis=-1) for each in zip(*parts)))
        means, missing = self.means()
        fills, values = np.rint(calls.SCALE * means), np.zeros((len(vectors), means.size))
        spread = self._in_file_order(vectors, whole_lines(self.file.n_samples, 2))
        scratch = aligned_zeros(4, HEIGHT, np.int16)
        calls.bed_products(
            self.file.codes, self.variants, fills.astype(int), spread, scratch, values
        )
        values = values / calls.SCALE - np.outer(vectors.sum(axis=1), center)
        return Products(values, np.abs(means - fills / calls.SCALE) * np.sqrt(missing))


@dataclass(frozen=True)
class Calls:
    """Variant j is row `row_of[j]` of `files[file_of[j]]`. All files have the same samples.

    For a fitted model, `means` has the values of missing calls, and `is_flipped` marks the variants
    whose other allele is counted. A file of -1 is a variant that is missing in every sample.
    """

    files: tuple[BedFile, ...]
    file_of: Array
    row_of: Array
    samples: Array
    means: Array | None = None
    is_flipped: Array | None = None

    @property
    def shape(self) -> tuple[int, int]:
        return self.samples.size or self.files[0].n_samples, self.row_of.size

    def blocks(self, indices: Array) -> list[tuple[Array, BedBlock]]:
        """These variants file by file, each with their places in `indices`."""
        places = (np.flatnonzero(self.file_of[indices] == f) for f in itertools.count())
        return [
            (own, BedBlock(file, self.row_of[indices[own]], self.samples))
            for file, own in zip(self.files, places)
            if own.size
        ]

    def __getitem__(self, key: tuple[slice, Any]) -> Array:
        """calls[:, columns], as float64 dosages."""
        indices = np.arange(self.row_of.size)[key[1]]
        out = np.full((indices.size, self.shape[0]), np.nan)
        for places, block in self.blocks(indices):
            is_own = self.means is None
            out[places] = block.dosages(
                block.means()[0] if is_own else np.full(places.size, np.nan)
            )
        if self.is_flipped is not None:
            out[self.is_flipped[indices]] = 2 - out[self.is_flipped[indices]]
        if self.means is not None:
            np.copyto(out, self.means[indices, None], where=np.isnan(out))
        return out.T

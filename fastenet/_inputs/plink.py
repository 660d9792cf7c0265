"""`read_plink`, and the genotypes that it returns."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from .._design.beyond_memory.bed import ALL_SAMPLES, BedFile, Calls
from .._typing import Array
from .identifiers import Samples, find_ids, read_places, some

Prefix = str | os.PathLike[str]
_BIM = np.dtype(
    [("chromosome", "O"), ("id", "O"), ("cm", "O"), ("position", "i8"), ("a1", "O"), ("a2", "O")]
)
_FAM = np.dtype([(name, "O") for name in ("family", "id", "father", "mother", "sex", "trait")])


@dataclass(frozen=True, eq=False, repr=False)
class Genotypes:
    """The dosages of PLINK files, with a row a sample and a column a variant. See `read_plink`.

    A dosage counts the variant's first allele in the .bim. A missing call is the mean of the
    variant's other calls among these samples. The files are mapped, and never copied.

    Attributes
    ----------
    samples, families : ndarray
        The individual and the family id of each row.
    variants, chromosomes, positions : ndarray
        The id and the place of each column.
    counted_alleles, other_alleles : ndarray
        The first and the second allele of each column.

    Examples
    --------
    >>> import bed_reader, fastenet as fe
    >>> bed_reader.to_bed("two.bed", [[0, 1], [2, 1]], {"sid": ["rs1", "rs2"]})
    >>> fe.read_plink("two").variants.tolist()
    ['rs1', 'rs2']
    """

    calls: Calls
    samples: Array  # the individual ids
    families: Array
    variants: Array  # the ids
    chromosomes: Array
    positions: Array
    counted_alleles: Array
    other_alleles: Array

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of samples and of variants."""
        return self.calls.shape

    @property
    def known_samples(self) -> Samples:
        """The ids by which pandas arguments are matched to the rows."""
        return Samples(self.samples, self.families, self.calls.files[0].n_samples)

    def __len__(self) -> int:
        return self.shape[0]

    def __repr__(self) -> str:
        count = np.unique(self.calls.file_of).size
        n, p = self.shape
        return f"Genotypes: {n:,} samples x {p:,} variants, in {count} .bed file{'s' * (count > 1)}"

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        raise TypeError(
            "Genotypes are not converted to an array unasked, as that takes 32 times the size of "
            "the files. Call their dosages(), or pass them to one of fastenet's own calls."
        )

    def dosages(self) -> Array:
        """Read all dosages into memory, which takes 32 times the size of the files.

        Returns
        -------
        ndarray
            Of float64, with a row a sample.

        Examples
        --------
        >>> import bed_reader, fastenet as fe
        >>> bed_reader.to_bed("gap.bed", [[0.0], [float("nan")], [1.0]])
        >>> fe.read_plink("gap").dosages().ravel()
        array([0. , 0.5, 1. ])
        """
        return self.calls[:, :]

    def select(self, samples: Any = None, variants: Any = None) -> "Genotypes":
        """Take some samples or variants, in the order given. No genotypes are copied.

        Parameters
        ----------
        samples, variants : ids, boolean mask, positions or slice, optional
            Integers are positions, unless they come in a pandas Index or Series and the files' ids
            are numbers.

        Returns
        -------
        Genotypes
            A view of the same files.

        Examples
        --------
        >>> import bed_reader, fastenet as fe
        >>> bed_reader.to_bed("some.bed", [[0, 1], [2, 1]], {"sid": ["rs1", "rs2"]})
        >>> fe.read_plink("some").select(variants=["rs2"]).shape
        (2, 1)
        """
        result, calls = self, self.calls
        if samples is not None:
            rows = _distinct(self.known_samples.places(samples, "samples"), self.samples, "samples")
            calls = replace(calls, samples=calls.samples[rows] if calls.samples.size else rows)
            result = replace(result, samples=self.samples[rows], families=self.families[rows])
        if variants is not None:
            ids = self.variants
            columns = read_places(
                variants, lambda own, name: find_ids(own, ids, name), ids, "variants"
            )
            columns = _distinct(columns, ids, "variants")
            calls = replace(calls, file_of=calls.file_of[columns], row_of=calls.row_of[columns])
            names = "variants", "chromosomes", "positions", "counted_alleles", "other_alleles"
            result = replace(result, **{name: getattr(self, name)[columns] for name in names})
        return replace(result, calls=calls)


def _distinct(places: Array, ids: Array, name: str) -> Array:
    if not places.size:
        raise ValueError(f"{name} selects nothing")
    if (counts := np.bincount(places, minlength=ids.size)).max() > 1:
        raise ValueError(f"{name} selects {some(ids[counts > 1])} more than once")
    return places


def _read_table(path: Path, fields: np.dtype[Any]) -> Array:
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*contained no data")
            table = np.loadtxt(path, fields, comments=None, ndmin=1, encoding="utf-8")
    except ValueError as error:
        raise ValueError(f"{path} must have PLINK's six columns on each line: {error}") from None
    if not table.size:
        raise ValueError(f"{path} is empty")
    return table


def read_plink(prefix: Prefix | Sequence[Prefix]) -> Genotypes:
    """Open PLINK's .bed, .bim and .fam files as an X. The genotypes stay on disk.

    Parameters
    ----------
    prefix : path or list of paths
        The files' common name. Several, such as one for each chromosome, give one X. Their .fam
        files must agree.

    Returns
    -------
    Genotypes
        An X for any fitting call.

    Examples
    --------
    >>> import bed_reader, fastenet as fe
    >>> bed_reader.to_bed("study.bed", [[0, 1, 2], [2, 1, 0]])
    >>> fe.read_plink("study")
    Genotypes: 2 samples x 3 variants, in 1 .bed file
    """
    prefixes = [prefix] if isinstance(prefix, str | os.PathLike) else list(prefix)
    stems = [os.path.abspath(each).removesuffix(".bed") for each in prefixes]
    if not stems or len(set(stems)) < len(stems):
        raise ValueError(f"prefix must name one or more different files; got {prefix!r}")
    people = _read_table(Path(f"{stems[0]}.fam"), _FAM)
    files, tables = [], []
    for stem in stems:
        own = people if stem == stems[0] else _read_table(Path(f"{stem}.fam"), _FAM)
        if not all(np.array_equal(own[name], people[name]) for name in ("family", "id")):
            raise ValueError(f"{stem}.fam must list the samples of {stems[0]}.fam, in that order")
        table = _read_table(Path(f"{stem}.bim"), _BIM)
        tables.append([table[name].copy() for name in ("id", "chromosome", "position", "a1", "a2")])
        files.append(BedFile(Path(f"{stem}.bed"), people.size, table.size))
        files[-1].check()
    counts = [file.n_variants for file in files]
    file_of, row_of = (
        np.arange(len(files)).repeat(counts),
        np.concatenate([*map(np.arange, counts)]),
    )
    calls = Calls(tuple(files), file_of, row_of, ALL_SAMPLES)
    return Genotypes(
        calls, people["id"].copy(), people["family"].copy(), *map(np.concatenate, zip(*tables))
    )

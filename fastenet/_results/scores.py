"""A model's weights as a file for PLINK's --score."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np

from .._inputs.identifiers import some
from .._typing import Array
from .setup import Setup
from .table import plain


def _alleles(setup: Setup, names: Sequence[str], active: Array, given: Any) -> list[str]:
    """The counted alleles of the `active` variants."""
    own = setup.encoding and setup.encoding.counted_alleles
    if (own is None) == (given is None):
        raise ValueError(
            "write_scores needs each variant's allele, from a fit on read_plink's genotypes or "
            "else as alleles, but not from both"
        )
    if hasattr(given, "keys"):
        if absent := [names[j] for j in active if names[j] not in given]:
            raise ValueError(f"alleles lacks the variants {some(absent)}")
        return [str(given[names[j]]) for j in active]
    alleles = np.asarray(given if own is None else own)
    if alleles.shape != (len(names),):
        raise ValueError(f"alleles must have one for each of {len(names):,} variants")
    return list(map(str, alleles[active]))


def write_scores(
    setup: Setup, coef: Array, file: str | os.PathLike[str] | IO[str], alleles: Any
) -> None:
    """`coef` has a row a response."""
    encoding = setup.encoding
    if encoding is None or encoding.part("X") is None:
        raise ValueError(
            "write_scores needs each variant's id and allele: fit on read_plink's genotypes, or "
            "on named columns and pass alleles"
        )
    names, coef = encoding.feature_names[setup.n_covariates :], coef[:, setup.n_covariates :]
    active = np.flatnonzero(coef.any(axis=0))
    if unclear := [names[j] for j in active if names[j].split() != [names[j]]]:
        raise ValueError(
            f"PLINK scores by id, and these variants have none of their own: {some(unclear)}. "
            "Give them one, as with plink2 --set-all-var-ids."
        )
    titles = ["weight"]
    if setup.family.is_multiple and setup.classes is not None:
        titles = ["weight_" + "_".join(plain(each).split()) for each in setup.classes]
    rows = [["variant", "allele", *titles]]
    rows += [
        [names[j], plain(allele), *map(repr, coef[:, j].tolist())]
        for j, allele in zip(active, _alleles(setup, names, active, alleles))
    ]
    text = "".join("\t".join(row) + "\n" for row in rows)
    if isinstance(file, str | os.PathLike):
        Path(file).write_text(text, "utf-8", newline="\n")
    else:
        file.write(text)

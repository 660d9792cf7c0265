"""A model's weights as a file for PLINK's --score."""

import os
from pathlib import Path
from typing import IO

import numpy as np

from .._inputs.identifiers import some
from .._inputs.variants import variant_id
from .._typing import Array
from .setup import Setup
from .table import plain


def write_scores(setup: Setup, coef: Array, file: str | os.PathLike[str] | IO[str]) -> None:
    """`coef` has a row a response."""
    encoding = setup.encoding
    if encoding is None or encoding.counted_alleles is None:
        raise ValueError(
            "write_scores needs each variant's allele, so a fit on read_plink's genotypes"
        )
    names, coef = encoding.columns[encoding.n_covariates :], coef[:, setup.n_covariates :]
    active = np.flatnonzero(coef.any(axis=0))
    if unclear := [names[j] for j in active if variant_id(names[j]) != names[j]]:
        raise ValueError(
            f"PLINK scores by id, and these variants have none of their own: {some(unclear)}. "
            "Give them one, as with plink2 --set-all-var-ids."
        )
    titles = ["weight"]
    if setup.family.is_multiple and setup.classes is not None:
        titles = ["weight_" + "_".join(plain(each).split()) for each in setup.classes]
    rows = [["variant", "allele", *titles]]
    rows += [
        [names[j], encoding.counted_alleles[j], *map(repr, coef[:, j].tolist())] for j in active
    ]
    text = "".join("\t".join(row) + "\n" for row in rows)
    if isinstance(file, str | os.PathLike):
        Path(file).write_text(text, "utf-8", newline="\n")
    else:
        file.write(text)

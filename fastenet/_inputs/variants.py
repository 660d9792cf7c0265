"""The variants of a fit on genotypes: their names, and how to find them in other files."""

from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np

from .._design.beyond_memory.bed import Calls
from .._runtime.warnings import DataWarning, warn
from .._typing import Array
from .encoding import Encoding
from .identifiers import some
from .plink import Genotypes

_UNKNOWN_ALLELES = "0", "."  # what PLINK writes for an allele that no sample has


def _long_name(X: Genotypes, j: int) -> str:
    alleles = ":".join(sorted((X.counted_alleles[j], X.other_alleles[j])))
    return f"{X.variants[j]} {X.chromosomes[j]}:{X.positions[j]}:{alleles}"


def variant_names(X: Genotypes) -> tuple[str, ...]:
    """The ids. One that is repeated, or is PLINK's "." for none, gets its locus and alleles too."""
    names, seen = X.variants.tolist(), Counter[str]()
    if len(set(names)) < len(names) or "." in names:
        counts = Counter(names)
        for j in [j for j, name in enumerate(names) if counts[name] > 1 or name == "."]:
            seen[name := _long_name(X, j)] += 1
            names[j] = name if seen[name] == 1 else f"{name} #{seen[name]}"
    return tuple(names)


def variant_id(name: str) -> str:
    return name.partition(" ")[0]


def encoding_of(X: Genotypes) -> Encoding:
    return Encoding(
        variant_names(X),
        {},
        "all",
        counted_alleles=X.counted_alleles,
        other_alleles=X.other_alleles,
    )


def _agrees(own: tuple[str, str], fitted: tuple[str, str]) -> bool:
    """Whether the alleles are the same, in this order, as far as both are known."""
    known = [(a, b) for a, b in zip(own, fitted) if not {a, b} & set(_UNKNOWN_ALLELES)]
    return bool(known) and all(a.upper() == b.upper() for a, b in known)


def match_variants(X: Genotypes, fitted: Encoding, needed: Array, may_lack: bool) -> Calls:
    """The `needed` columns of a fit among these genotypes. All others count as missing."""
    p, names = len(fitted.columns), variant_names(X)
    places, is_flipped, unmatched = np.full(p, -1), np.zeros(p, bool), []
    wanted, found = {variant_id(fitted.columns[j]) for j in needed}, defaultdict(list)
    for place, each in enumerate(X.variants):
        if each in wanted:
            found[each].append(place)
    exact = dict(zip(names, range(len(names))))
    for j in needed.tolist():
        name = fitted.columns[j]
        own = [exact[name]] if name in exact else found[variant_id(name)]
        if name not in exact and name != variant_id(name):
            own = [place for place in own if _long_name(X, place) == name]
        matches = [(place, False) for place in own]
        if fitted.counted_alleles is not None and fitted.other_alleles is not None:
            alleles = fitted.counted_alleles[j], fitted.other_alleles[j]
            matches = [
                (place, flip)
                for place in own
                for flip in (False, True)
                if _agrees(
                    (X.counted_alleles[place], X.other_alleles[place]), alleles[:: 1 - 2 * flip]
                )  # type: ignore[arg-type]
            ]
        if (
            len(own) == 1
            and fitted.counted_alleles is not None
            and alleles == (X.counted_alleles[own[0]], X.other_alleles[own[0]])
        ):
            matches = [(own[0], False)]  # even if neither allele is known
        if len(matches) == 1:
            places[j], is_flipped[j] = matches[0]
        else:
            cause = "several match" if matches else "other alleles" if own else "absent"
            unmatched.append(f"{name} ({cause})")
    if unmatched and not (may_lack and fitted.means is not None):
        raise ValueError(
            f"X has no match, by id and alleles, for {len(unmatched):,} of the model's "
            f"{needed.size:,} variants: {some(unmatched)}."
            + " Pass unmatched='mean' to give them their mean in the fit."
            * (fitted.means is not None)
        )
    if fitted.counted_alleles is None and needed.size:
        warn(
            "The fit knows no alleles, so each variant is taken to count the first of its .bim.",
            DataWarning,
        )
    calls, file_of = X.calls, np.where(places < 0, -1, X.calls.file_of[places])
    return replace(
        calls,
        file_of=file_of,
        row_of=calls.row_of[places],
        means=fitted.means,
        is_flipped=is_flipped,
    )

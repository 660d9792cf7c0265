"""The penalty that a call's options ask for."""

from .concave import FoldedConcave, Mcp, Scad
from .elastic_net import ElasticNet
from .group_lasso import GroupLasso
from .protocol import Penalty
from .sparse_group import SparseGroupLasso

CONCAVE: dict[str, type[FoldedConcave]] = {"mcp": Mcp, "scad": Scad}


def find_penalty(name: str, is_grouped: bool, within_groups: float) -> type[Penalty]:
    """`is_grouped` is so for groups of columns, and for a family that groups its responses."""
    if name in CONCAVE and is_grouped:
        raise ValueError(
            f"penalty={name!r} acts on single coefficients, so it cannot go with groups, or with a "
            "family that groups the responses"
        )
    if within_groups and not is_grouped:
        raise ValueError("within_groups needs groups, or a family that groups the responses")
    if is_grouped:
        return SparseGroupLasso if within_groups else GroupLasso
    return CONCAVE.get(name, ElasticNet)

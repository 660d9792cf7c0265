"""The tables of coefficients: one model's terms, and several models side by side."""

from collections import defaultdict
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from .._inputs.labels import as_names
from .._typing import Array
from .setup import Setup
from .table import Table

if TYPE_CHECKING:
    from .path import Model


def _coefficients(model: "Model", title: str, terms: Array) -> dict[str, Array]:
    """The intercept and these terms, with a column for each response."""
    values = np.column_stack((model.path.flat_intercept[0], np.atleast_2d(model.coef)[:, terms]))
    if not model.family.is_multiple:
        return {title: values[0]}
    assert model.setup.classes is not None
    return {f"{title} {name}": row for name, row in zip(model.setup.classes, values)}


def _importance(model: "Model") -> Array:
    """The size of each column's effect for one standard deviation."""
    setup = model.setup
    deviation = setup.scale if setup.deviation is None else setup.deviation
    return np.hypot.reduce(np.atleast_2d(model.coef) * deviation, axis=0, initial=0.0)


def _group_labels(model: "Model", columns: Array) -> list[str]:
    """For each column, the groups through which it is active, or else its own."""
    setup, latent = model.setup, model.path.on_copies()[0]
    original = np.append(np.arange(setup.scale.size), () if setup.copies is None else setup.copies)
    labels, groups = defaultdict(list), latent.setup.groups
    assert groups is not None
    for j, name in zip(original[latent.active], setup.names_of_groups(groups[latent.active])):
        labels[j].append(name)
    own = setup.names_of_groups(groups[columns])
    return [", ".join(labels.get(j, [name])) for j, name in zip(columns, own)]


def _variables_and_levels(setup: Setup, terms: Array) -> tuple[list[str], list[str]]:
    """The frame's column behind each term, and an indicator's level. A number has the level ""."""
    encoding = setup.encoding
    if encoding is None or not encoding.levels:
        return setup.names(terms), [""] * terms.size
    levels: dict[int, str] = {}
    for name, features in encoding.indicators.items():
        levels.update(zip(features.tolist(), as_names(encoding.levels[name])))
    owners = np.searchsorted(encoding.starts, terms, side="right") - 1
    return [encoding.columns[k] for k in owners], [levels.get(j, "") for j in terms.tolist()]


def term_table(model: "Model", zeros: bool) -> Table:
    """See `Model.table`."""
    setup, groups, importance = model.setup, model.setup.groups, _importance(model)
    terms = np.arange(importance.size) if zeros else model.active
    keys = [-importance[terms]]
    if groups is not None:
        keys += [groups[terms], -np.bincount(groups, importance**2)[groups[terms]]]
    terms = terms[np.lexsort(keys)]
    columns: dict[str, Any] = {"term": ["intercept", *setup.names(terms)]}
    columns |= _coefficients(model, "coef", terms)
    if model.refitted is not None:
        columns |= _coefficients(model.refitted, "refit", terms)
    for source, prefix in ("coef", ""), ("refit", "refit_"):
        if setup.family.ratio_name and source in columns:
            with np.errstate(over="ignore"):  # the intercept is no ratio
                ratios = np.append(np.nan, np.exp(columns[source][1:]))
            columns[prefix + setup.family.ratio_name] = ratios
    columns["importance"] = np.append(np.nan, importance[terms])
    columns["unpenalized"] = np.append(True, setup.is_unpenalized[terms])
    if groups is not None:
        columns["group"] = ["", *_group_labels(model, terms)]
    variables, levels = _variables_and_levels(setup, terms)
    columns |= {"variable": ["intercept", *variables], "level": ["", *levels]}
    title = (
        f"Model: {setup.describe()} at lambda {model.lam:.6g}, {model.active.size:,} of "
        f"{importance.size:,} columns active, kkt_violation {model.kkt_violation:.1e}"
        f"{'' if model.unique else ', not unique'}"
    )
    # Cox fits and those from a covariance matrix have no intercept, so they skip its row.
    first = int(setup.family.ignores_shift or setup.shrink is not None)
    unprinted = ["variable", "level"] + ["unpenalized"] * (not setup.is_unpenalized[terms].any())
    return Table(title, {k: each[first:] for k, each in columns.items()}, unprinted=unprinted)


def side_by_side(models: Mapping[str, "Model"]) -> Table:
    """See `compare`."""
    if "term" in models:
        raise ValueError("A model cannot be named 'term', which heads the first column")
    places = [
        {name: j for j, name in enumerate(each.setup.names(range(each.setup.scale.size)))}
        for each in models.values()
    ]
    used = {name for each in models.values() for name in each.setup.names(each.active)}
    terms = list(dict.fromkeys(name for place in places for name in place if name in used))
    columns: dict[str, Any] = {"term": ["intercept", *terms]}
    for (title, model), place in zip(models.items(), places):
        found = np.array([place.get(term, -1) for term in terms], int)
        for name, values in _coefficients(model, str(title), found).items():
            columns[name] = np.where(np.append(0, found) < 0, np.nan, values)
    return Table("Coefficients", columns, shown=60)

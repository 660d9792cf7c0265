"""What turns a record of an older format into one of the next. Old files predict as they did."""

from collections.abc import Callable
from typing import Any

import numpy as np

Fields = dict[str, Any]


def _encoding_1(fields: Fields) -> Fields:
    return fields | {"categories": "reference", "weightless": {}}


def _curve_1(fields: Fields) -> Fields:
    return fields | {"tie_break": None}


def _path_1(fields: Fields) -> Fields:
    """Cox's risk was not centred. The levels' shares were not kept, so they count alike."""
    (count, responses), encoding = fields["flat_intercept"].shape, fields["setup"].encoding
    coef = fields["flat_coef"].reshape((count * responses, -1)).tocsr()
    categories = [] if encoding is None else list(encoding.indicators.values())
    effects = np.zeros((count * responses, len(categories)))
    for c, indicators in enumerate(categories):
        effects[:, c] = coef[:, indicators[1:]].sum(axis=1) / indicators.size
    unseen_effect = effects.reshape(count, responses, len(categories))
    return fields | {
        "link_center": np.zeros(count),
        "unseen_effect": unseen_effect,
        "diagnostics": None,
    }


def _selection_1(fields: Fields) -> Fields:
    """The score of the unpenalized columns alone was not kept."""
    has_forced = fields["path"].setup.is_forced.any()
    return fields | {"baseline": np.nan if has_forced else fields["null_mean"]}


#: By the format that they start from, and then by record.
MIGRATIONS: dict[int, dict[str, Callable[[Fields], Fields]]] = {
    1: {
        "Encoding": _encoding_1,
        "Curve": _curve_1,
        "Path": _path_1,
        "CrossValidation": _selection_1,
        "LeaveOneOut": _selection_1,
    },
}

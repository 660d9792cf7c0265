"""A classifier's labels, and the weights of its rows."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets

from .._inputs import arrays
from .._typing import Array


class Classes(NamedTuple):
    labels: Array
    codes: Array  # each row's place in `labels`
    weights: Array | None  # with the class weights in them

    @property
    def family(self) -> str:
        return "multinomial" if self.labels.size > 2 else "binomial"


def read_classes(y: Array, weights: Any, class_weight: Any) -> Classes:
    if y.dtype.kind not in "biu":
        check_classification_targets(y)
    if weights is not None:
        weights = np.full(len(y), weights) if np.isscalar(weights) else weights
        weights = arrays.one_a_row(arrays.finite(weights, "sample_weight"), "sample_weight", len(y))
    labels, codes = np.unique(y, return_inverse=True)
    if class_weight is not None:
        by_class = compute_class_weight(class_weight, classes=labels, y=y, sample_weight=weights)
        weights = by_class[codes] * (1.0 if weights is None else weights)
    return Classes(labels, codes, weights)

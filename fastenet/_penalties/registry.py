"""The penalty that a call's options ask for."""

from .elastic_net import ElasticNet
from .group_lasso import GroupLasso
from .protocol import Penalty


def find_penalty(has_groups: bool, joins_responses: bool) -> type[Penalty]:
    return GroupLasso if has_groups or joins_responses else ElasticNet

"""The built-in families by name."""

from typing import NoReturn

from .binomial import Binomial
from .cox import Cox
from .gaussian import Gaussian, MultiGaussian
from .huber import Huber
from .log_link import Gamma, Poisson, Tweedie
from .multinomial import Multinomial
from .negative_binomial import NegativeBinomial
from .protocol import Family

BUILT_IN: dict[str, type[Family]] = {
    kind.__name__.lower(): kind
    for kind in (
        Gaussian,
        Binomial,
        Poisson,
        Gamma,
        Tweedie,
        Cox,
        Multinomial,
        MultiGaussian,
        NegativeBinomial,
        Huber,
    )
}


def find_family(family: str | Family, ties: str | None) -> Family:
    if ties is not None and family != "cox":
        if isinstance(family, Cox) and family.ties == ties:
            return family
        raise ValueError(f"ties applies only to family='cox'; got family={family!r}")
    if isinstance(family, Family):
        return family
    names = [name for name in BUILT_IN if name != "tweedie"]  # which needs its power
    if not isinstance(family, str) or family not in names:
        raise ValueError(
            f"family must be one of {', '.join(map(repr, names))}, or an object such as "
            f"fastenet.families.Tweedie(1.5); got {family!r}"
        )
    return BUILT_IN[family]() if ties is None else Cox(ties)


class Unavailable(Family):
    """Stands in for a user's own family in a loaded result, as files hold no code."""

    def __init__(self, name: str) -> None:
        self._name = name

    @property
    def name(self) -> str:
        return self._name

    def loss(self, *_: object, **__: object) -> NoReturn:
        raise ValueError(f"This needs your family {self.name!r}: pass it to load as family=")

    gradient = curvature = mean = loss

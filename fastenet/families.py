"""The families as objects, and `Family`, the base class for a loss of your own."""

from ._families.binomial import Binomial
from ._families.cox import Cox
from ._families.gaussian import Gaussian, MultiGaussian
from ._families.huber import Huber
from ._families.log_link import Gamma, Poisson, Tweedie
from ._families.multinomial import Multinomial
from ._families.negative_binomial import NegativeBinomial
from ._families.protocol import Family

__all__ = [
    "Binomial",
    "Cox",
    "Family",
    "Gamma",
    "Gaussian",
    "Huber",
    "MultiGaussian",
    "Multinomial",
    "NegativeBinomial",
    "Poisson",
    "Tweedie",
]

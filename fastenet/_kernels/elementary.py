"""exp and log1p without branches or library calls, so that loops over rows vectorize."""

import numpy as np

from .._jit.compiler import helper, inlined

_LN_2 = 0.6931471805599453
_MANTISSA_BITS, _BIAS = 52, 1023
_HALF_ROOT_2_BITS = 0x3FE6A09E667F3BCD
_ROUNDER = 1.5 * 2.0**52  # adding it leaves a number's nearest integer in the lowest bits


@inlined
def to_bits(value: float) -> int:
    """An integer that orders as abs(value) does. Unlike a float's, its maximum vectorizes."""
    return np.float64(value).view(np.int64) & (2**63 - 1)  # type: ignore[return-value]


@inlined
def from_bits(bits: int) -> float:
    return np.int64(bits).view(np.float64)  # type: ignore[return-value]


def _exp(x: float) -> float:
    """2^k e^r with |r| <= ln(2) / 2. Past the range of float64 it stays at the ends of that."""
    x = min(max(x, -708.0), 709.0)
    k = np.rint(x * (1 / _LN_2))
    r = x - k * _LN_2
    series = 1 / 40320 + r * (
        1 / 362880 + r * (1 / 3628800 + r * (1 / 39916800 + r * (1 / 479001600)))
    )
    series = 1 / 24 + r * (1 / 120 + r * (1 / 720 + r * (1 / 5040 + r * series)))
    series = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * series)))
    return series * from_bits((to_bits(k + _ROUNDER) + _BIAS) << _MANTISSA_BITS)


def _log1p(x: float) -> float:
    """For x >= 0. With 1 + x = 2^k m and s = (m - 1) / (m + 1), log m is 2 atanh(s)."""
    bits = to_bits(1.0 + x)
    k = (bits - _HALF_ROOT_2_BITS) >> _MANTISSA_BITS
    excess = from_bits(bits - (k << _MANTISSA_BITS)) - 1.0 if k else x
    s = excess / (2.0 + excess)
    z = s * s
    series = 1 / 11 + z * (1 / 13 + z * (1 / 15 + z * (1 / 17 + z * (1 / 19))))
    series = 1 + z * (1 / 3 + z * (1 / 5 + z * (1 / 7 + z * (1 / 9 + z * series))))
    return np.int32(k) * _LN_2 + 2.0 * s * series  # type: ignore[return-value]


exp, log1p = helper(_exp, forceinline=True), helper(_log1p, forceinline=True)

"""exp and log on vectors, good to the last place or two of a float64."""

import math

from numpy.polynomial import Chebyshev, Polynomial

from minrisk.core.kernels.jit import inlined
from minrisk.core.kernels.simd import Vector, exponent_field, into_exponent, splat, where

ROUNDER = 1.5 * 2.0**52
"""Adding this to a small number rounds it to a whole one, which then stands in the lowest bits."""

# ln 2 in two parts, of which the first has few enough bits to be multiplied by an exponent exactly.
_LN2_HIGH = round(math.log(2) * 2**32) / 2**32
_LN2_LOW = -4.2009150726810846e-11
# The Taylor series of (eʳ − 1 − r)/r², economised to the least degree that holds on ±½ ln 2.
_TAYLOR = Polynomial([1 / math.factorial(n) for n in range(2, 18)])
_ECONOMISED = _TAYLOR.convert(domain=(-0.347, 0.347), kind=Chebyshev).cutdeg(9).convert(kind=Polynomial)
_LOWERED = 2.0**-54
_EXP = tuple(_LOWERED * float(coefficient) for coefficient in _ECONOMISED.coef[::-1])
_EXP_ODD, _EXP_EVEN = _EXP[::2], _EXP[1::2]
_ATANH = tuple(2 / n for n in range(21, 0, -2))


@inlined
def _polynomial(x: Vector, coefficients: tuple[float, ...]) -> Vector:
    total = splat(coefficients[0])
    for coefficient in coefficients[1:]:
        total = total * x + coefficient
    return total


@inlined
def exp_negative(x: Vector) -> Vector:
    """eˣ = 2ᵏ eʳ with |r| ≤ ½ ln 2, for x ≤ 0. It is 0 for NaN."""
    # The exponent is raised by 54 and the series lowered as much, so that the result may be subnormal.
    biased = x * (1 / math.log(2)) + (ROUNDER + 1023 + 54)
    k = biased - (ROUNDER + 1023 + 54)
    r = x - k * _LN2_HIGH - k * _LN2_LOW
    square = r * r
    series = _LOWERED + r * (
        _LOWERED + r * (_polynomial(square, _EXP_EVEN) + r * _polynomial(square, _EXP_ODD))
    )
    return where(x > -746.0, series * into_exponent(biased), 0.0)


@inlined
def log_positive(x: Vector) -> Vector:
    """ln x = k ln 2 + 2 atanh((m − 1)/(m + 1)) with x = 2ᵏ m and m near 1, for x from 1e-300 to 1e300."""
    k = exponent_field(x * math.sqrt(2.0)) - 1023.0
    m = x * into_exponent((ROUNDER + 1023) - k)
    s = (m - 1.0) / (m + 1.0)
    return k * _LN2_HIGH + (s * _polynomial(s * s, _ATANH) + k * _LN2_LOW)

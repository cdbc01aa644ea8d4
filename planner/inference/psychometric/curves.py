"""Psychometric curves (docs/method.md, "One person").

Each family is a function F(u), the probability of detection. It rises from 0 to 1, with F(0) = 1/2 and with 10% and 90%
one unit apart. With x the log10 concentration, m the log10 threshold and w the width, u = (x - m) / w and

    P(correct) = guess_rate + (1 - guess_rate - lapse) F(u)

    logistic         F(u) = expit(2 ln(9) u)
    gaussian         F(u) = Phi(2 Phi^-1(0.9) u)
    gumbel           F(u) = 1 - exp(-ln(2) exp(z u)), with z = ln(-ln 0.1) - ln(-ln 0.9)
    reverse-gumbel   F(u) = exp(-ln(2) exp(-z u))
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np

from planner.inference.arrays import Array

_LN2 = math.log(2)
# The factors on u that put the 10% and 90% points one unit apart.
_LOGISTIC_SCALE = 2 * math.log(9)
_GAUSSIAN_SCALE = 2 * 1.2815515655446004
_GUMBEL_SCALE = math.log(-math.log(0.1)) - math.log(-math.log(0.9))


class Curve(NamedTuple):
    """The functions of one family.

    `detected` is F(u). `missed` is 1 - F(u), without cancellation where F is nearly 1. `slope` is dF/du, given u and
    F(u). `inverse` is u, given F.
    """

    detected: Callable[[Array], Array]
    missed: Callable[[Array], Array]
    slope: Callable[[Array, Array], Array]
    inverse: Callable[[float], float]


def _compute_clipped_exp(power: Array) -> Array:
    limit = 40 if power.dtype == np.float32 else 700
    result: Array = np.exp(np.clip(power, -limit, limit))
    return result


def _evaluate_logistic(u: Array) -> Array:
    return 1 / (1 + _compute_clipped_exp(-_LOGISTIC_SCALE * u))


def _evaluate_gaussian(u: Array) -> Array:
    from scipy.special import ndtr

    result: Array = ndtr(_GAUSSIAN_SCALE * u)
    return result


def _compute_gaussian_slope(u: Array, detected: Array) -> Array:
    return _GAUSSIAN_SCALE / math.sqrt(2 * math.pi) * _compute_clipped_exp(-0.5 * (_GAUSSIAN_SCALE * u) ** 2)


def _invert_gaussian(detected: float) -> float:
    from scipy.special import ndtri

    return float(ndtri(detected)) / _GAUSSIAN_SCALE


def _compute_gumbel_hazard(u: Array) -> Array:
    """Return the cumulative hazard, -ln(1 - F(u))."""
    return _LN2 * _compute_clipped_exp(_GUMBEL_SCALE * u)


def _invert_gumbel(detected: float) -> float:
    return math.log(-math.log1p(-detected) / _LN2) / _GUMBEL_SCALE


_GUMBEL_CURVE = Curve(
    detected=lambda u: -np.expm1(-_compute_gumbel_hazard(u)),
    missed=lambda u: _compute_clipped_exp(-_compute_gumbel_hazard(u)),
    slope=lambda u, detected: _GUMBEL_SCALE * _compute_gumbel_hazard(u) * (1 - detected),
    inverse=_invert_gumbel,
)
_REVERSE_GUMBEL_CURVE = Curve(
    detected=lambda u: _GUMBEL_CURVE.missed(-u),
    missed=lambda u: _GUMBEL_CURVE.detected(-u),
    slope=lambda u, detected: _GUMBEL_CURVE.slope(-u, 1 - detected),
    inverse=lambda detected: -_invert_gumbel(1 - detected),
)

CURVES = {
    "logistic": Curve(
        detected=_evaluate_logistic,
        missed=lambda u: _evaluate_logistic(-u),
        slope=lambda u, detected: _LOGISTIC_SCALE * detected * (1 - detected),
        inverse=lambda detected: math.log(detected / (1 - detected)) / _LOGISTIC_SCALE,
    ),
    "gaussian": Curve(
        detected=_evaluate_gaussian,
        missed=lambda u: _evaluate_gaussian(-u),
        slope=_compute_gaussian_slope,
        inverse=_invert_gaussian,
    ),
    "gumbel": _GUMBEL_CURVE,
    "reverse-gumbel": _REVERSE_GUMBEL_CURVE,
    # A Weibull curve in concentration is a Gumbel curve in log concentration.
    "weibull": _GUMBEL_CURVE,
    "reverse-weibull": _REVERSE_GUMBEL_CURVE,
}


def to_correct_probability[Probability: (float, Array)](
    detected: Probability, guess_rate: float | Array, lapse: float | Array
) -> Probability:
    """Return P(correct) = `guess_rate + (1 - guess_rate - lapse) * detected`."""
    return cast(Probability, guess_rate + compute_response_range(guess_rate, lapse) * detected)


def compute_response_range(guess_rate: float | Array, lapse: float | Array) -> Any:
    """Return `1 - guess_rate - lapse`: the distance between the asymptotes of P(correct), and its derivative by F."""
    return 1 - guess_rate - lapse


def compute_correct_probability(curve: Curve, u: Array, guess_rate: float | Array, lapse: float | Array) -> Array:
    """Return P(correct) on `curve` at `u`, which broadcasts with `guess_rate` and `lapse`."""
    return to_correct_probability(curve.detected(u), guess_rate, lapse)


def compute_incorrect_probability(curve: Curve, u: Array, guess_rate: float | Array, lapse: float | Array) -> Array:
    """Return 1 - P(correct) = `lapse + (1 - guess_rate - lapse) * (1 - F(u))`, without cancellation near 0."""
    return to_correct_probability(curve.missed(u), lapse, guess_rate)

"""Distributions as quantile tables, which per-event rules sample with one look-up."""

import math
from functools import cache, lru_cache
from statistics import NormalDist
from typing import Any

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from neuroev.kernels import kernel, unsigned
from neuroev.sensors.draws import DRAW_BITS, draw_at

QUANTILE_BITS = 12
# The middles of equally likely slices. They stop short of 0 and 1, which bounds every distribution.
LEVELS = (np.arange(1 << QUANTILE_BITS) + 0.5) / (1 << QUANTILE_BITS)


@register_jitable
def level_of(draw: Any) -> Any:
    """The place in a quantile table that a draw picks."""
    return draw >> (DRAW_BITS - QUANTILE_BITS)


@register_jitable
def sample(table: Any, draw: Any) -> Any:
    """A value from a table of a distribution's quantiles at `LEVELS`."""
    return table[level_of(draw)]


@register_jitable
def second_sample(table: Any, draw: Any) -> Any:
    """A value that is independent of `sample`'s, from other bits of the same draw."""
    return table[draw & (2**QUANTILE_BITS - 1)]


@kernel
def samples(table: NDArray[Any], key: int, first: int, count: int) -> NDArray[Any]:
    """`sample` for each of `count` draws under `key`, from the `first` on."""
    # The draws come first, in a loop of their own that runs on vectors.
    levels, values = np.empty(count, np.uint16), np.empty(count, table.dtype)
    for i in range(count):
        levels[i] = level_of(draw_at(key, first + i))
    for i in range(count):
        values[i] = table[unsigned(levels[i])]
    return values


@cache
def standard_normal() -> NDArray[np.float64]:
    return np.array([NormalDist().inv_cdf(level) for level in LEVELS])


def normal_table(std: float) -> NDArray[np.int64]:
    """A zero-mean Gaussian, rounded to the nearest integer. It ends at 3.67 standard deviations."""
    return np.rint(std * standard_normal()).astype(np.int64)


@lru_cache(maxsize=32)
def lognormal_factors(spread: float) -> NDArray[np.float64]:
    """Factors with a median of 1, whose logs have a standard deviation of `spread`. Callers share the table."""
    factors = np.exp(spread * standard_normal())
    factors.flags.writeable = False
    return factors


def lognormal_table(mean: float, std: float) -> NDArray[np.float64]:
    """A positive, skewed distribution with exactly this mean, and this standard deviation but for its cut tail."""
    shape = lognormal_factors(math.sqrt(math.log1p((std / mean) ** 2)) if std else 0.0)
    return mean * shape / shape.mean()

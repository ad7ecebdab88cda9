"""What is fixed in one chip: per-pixel maps that `Sensor` and `Camera` both draw from a `chip_seed`."""

import math

import numpy as np
from numpy.typing import NDArray

from neuroev.sensors.draws import derive_key
from neuroev.sensors.quantiles import lognormal_factors, samples


def chip_key(chip_seed: int, kind: str, occurrence: int = 0) -> int:
    return derive_key("chip", chip_seed, kind, occurrence)


def threshold_factors(key: int, pixels: int, spread: float) -> NDArray[np.float64]:
    """A sample of `lognormal_factors(spread)` of shape (2, pixels): OFF, then ON."""
    return samples(lognormal_factors(spread), key, 0, 2 * pixels).reshape(2, pixels)


def rate_factors(key: int, pixels: int, spread_decades: float) -> NDArray[np.float64]:
    """Log-normal factors whose mean over these pixels is exactly 1, so that a rate means the array's mean."""
    factors = samples(lognormal_factors(spread_decades * math.log(10)), key, 0, pixels)
    factors /= factors.mean()
    return factors


def rate_quantiles(key: int, pixels: int, spread_decades: float) -> NDArray[np.float64]:
    """The table of which `rate_factors` is a sample, with the draw at `pixel`."""
    quantiles = lognormal_factors(spread_decades * math.log(10))
    return quantiles / samples(quantiles, key, 0, pixels).mean()

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from pydantic import PositiveFloat

from neuroev.events import Columns, Events
from neuroev.kernels import kernel, pixel_map, pixel_places, visit
from neuroev.sensors.draws import below, draw_at
from neuroev.sensors.figures import Contrast, Spread
from neuroev.sensors.quantiles import level_of, lognormal_factors, samples
from neuroev.sensors.stage import Context, Stage
from neuroev.sensors.thin import thin

# Levels are integers, so that a pixel at the source's own threshold passes every event for ever.
UNITS_PER_LOG = 2**16
MOST_UNITS = 2**29


class Threshold(Stage):
    """Each pixel fires at its own, coarser thresholds, so counts on a steady ramp scale by source / new.

    An event moves the pixel's level by the source's threshold, and is kept when the level reaches the new one.
    Contrast below the source's threshold was never recorded, so a finer pixel just passes every event.
    """

    on: PositiveFloat
    off: PositiveFloat
    # The standard deviation of ln(threshold) across pixels: the mismatch.
    spread: Spread = 0
    source_on: Contrast = 0.2
    source_off: Contrast = 0.2

    def stream(self, chunks: Iterator[Events], context: Context) -> Iterator[Events]:
        steps, quantiles = _in_units((self.source_off, self.source_on), (self.off, self.on), self.spread)
        reaches = context.once("reaches", lambda: _reaches(context.pixels, quantiles, context.chip_key, steps))
        levels = pixel_map(context.pixels, np.int32)
        _scatter_levels(levels, reaches, context.key)
        for chunk in chunks:
            keep = _crosses(chunk.columns, context.width, levels, quantiles, context.chip_key, steps)
            yield thin(chunk, keep, context)


@lru_cache(maxsize=32)
def _in_units(
    sources: tuple[float, float], thresholds: tuple[float, float], spread: float
) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """For OFF and ON: the source's step, and the quantiles of the threshold across pixels. All chips share them."""
    steps = np.rint(np.array(sources) * UNITS_PER_LOG).astype(np.int32)
    units = np.outer(thresholds, lognormal_factors(spread)) * UNITS_PER_LOG
    return steps, np.rint(units.clip(steps[:, None], MOST_UNITS)).astype(np.int32)


def _reaches(pixels: int, quantiles: NDArray[np.int32], chip_key: int, steps: NDArray[np.int32]) -> NDArray[np.int32]:
    """How far from zero each pixel's level can rest."""
    off, on = quantiles - steps[:, None] // 2 - 1
    return np.minimum(samples(off, chip_key, 0, pixels), samples(on, chip_key, pixels, pixels))


@kernel
def _scatter_levels(levels: NDArray[np.int32], reaches: NDArray[np.int32], key: int) -> None:
    for pixel in range(len(levels)):
        levels[pixel] = below(draw_at(key, pixel), 2 * reaches[pixel] + 1) - reaches[pixel]


@kernel
def _crosses(
    events: Columns,
    width: int,
    levels: NDArray[np.int32],
    quantiles: NDArray[np.int32],
    chip_key: int,
    steps: NDArray[np.int32],
) -> NDArray[np.bool_]:
    keep = np.empty(len(events.t), np.bool_)
    places = pixel_places(events, width)
    # Drawing each pixel's threshold anew, on vectors, is faster than fetching it from a map.
    picks = np.empty(len(keep), np.uint16)
    for i in range(len(keep)):
        picks[i] = level_of(draw_at(chip_key, events.p[i] * len(levels) + np.int64(places[i])))
    for i in range(len(keep)):
        pixel, p = visit(levels, places, i), events.p[i]
        threshold, step, sign = quantiles[p, picks[i]], steps[p], 2 * np.int64(p) - 1
        reached = sign * levels[pixel] + step
        # On average the light runs on for half a step past an event. Without that, each turn would lose one.
        keep[i] = fires = reached + (step >> 1) >= threshold
        levels[pixel] = sign * (reached - fires * threshold)
    return keep

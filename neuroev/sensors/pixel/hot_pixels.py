import math
from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import PositiveFloat, model_validator

from neuroev.events import Cause, Columns, Events
from neuroev.kernels import kernel, sort_by_time
from neuroev.sensors.draws import derive_key, draw_at, threshold, uniform
from neuroev.sensors.figures import HotPixel
from neuroev.sensors.inject import SLOT_US, inject, noise_columns
from neuroev.sensors.stage import Context, Stage
from neuroev.settings import Probability


class _Hot(NamedTuple):
    pixel: NDArray[np.int64]
    per_us: NDArray[np.float64]
    on_share: NDArray[np.float64]


class HotPixels(Stage):
    """A few pixels fire all the time, each at its own rate and with its own polarity bias.

    A random `share` of the chip is hot, at rates log-uniform from `least_hz` to `most_hz`. `known` adds measured ones.
    """

    share: Probability = 0
    least_hz: PositiveFloat = 10
    most_hz: PositiveFloat = 1000
    # Each event falls anywhere in this share of its period: 0 is a metronome.
    irregularity: Probability = 0.5
    known: tuple[HotPixel, ...] = ()

    @model_validator(mode="after")
    def _rates_are_in_order(self) -> Self:
        if self.least_hz > self.most_hz:
            raise ValueError("least_hz must not be above most_hz")
        return self

    def added_rate_hz(self, pixels: int) -> float:
        log_range = math.log(self.most_hz / self.least_hz)
        mean_hz = (self.most_hz - self.least_hz) / log_range if log_range else self.least_hz
        return self.share * pixels * mean_hz + sum(pixel.rate_hz for pixel in self.known)

    def stream(self, chunks: Iterator[Events], context: Context) -> Iterator[Events]:
        hot = context.once("hot", lambda: self._choose(context))

        def make_noise(slots: range) -> Columns:
            t, pixels, p = _beats(hot, self.irregularity, context.key, slots.start * SLOT_US, slots.stop * SLOT_US)
            return sort_by_time(noise_columns(context.start_us + t, pixels, p, Cause.HOT, context.width))

        return inject(chunks, context, make_noise, hot.per_us.sum() * 1e6) if len(hot.pixel) else chunks

    def _choose(self, context: Context) -> _Hot:
        keys = context.chip_key, derive_key(context.chip_key, "heat"), derive_key(context.chip_key, "bias")
        chosen, heat, bias = _draw_hot(context.pixels, threshold(self.share), *keys)
        rates_hz = self.least_hz * (self.most_hz / self.least_hz) ** heat
        known = [hot for hot in self.known if hot.rate_hz and hot.x < context.width and hot.y < context.height]
        return _Hot(
            np.append(chosen, [hot.y * context.width + hot.x for hot in known]).astype(np.int64),
            np.append(rates_hz, [hot.rate_hz for hot in known]) * 1e-6,
            np.append(bias, [hot.on_share for hot in known]),
        )


@kernel
def _draw_hot(
    pixels: int, hot_below: int, key: int, heat_key: int, bias_key: int
) -> tuple[NDArray[np.int64], NDArray[np.float64], NDArray[np.float64]]:
    """The hot pixels, and two uniform values for each."""
    is_hot = np.empty(pixels, np.bool_)
    for pixel in range(pixels):
        is_hot[pixel] = draw_at(key, pixel) < hot_below
    chosen = np.flatnonzero(is_hot)
    heat, bias = np.empty(len(chosen)), np.empty(len(chosen))
    for i, hot in enumerate(chosen):
        heat[i], bias[i] = uniform(draw_at(heat_key, hot)), uniform(draw_at(bias_key, hot))
    return chosen, heat, bias


@kernel
def _beats(
    hot: _Hot, irregularity: float, key: int, start_us: int, end_us: int
) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.uint8]]:
    room = int(hot.per_us.sum() * (end_us - start_us)) + 5 * len(hot.pixel)
    t, pixels, p = np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room, np.uint8)
    made = 0
    for i in range(len(hot.pixel)):
        pixel_key, per_us = draw_at(key, hot.pixel[i]), hot.per_us[i]
        phase = uniform(pixel_key)
        for beat in range(int(start_us * per_us) - 2, int(end_us * per_us) + 1):
            draw = draw_at(pixel_key, beat)
            time_us = (beat + phase + irregularity * uniform(draw)) / per_us
            if start_us <= time_us < end_us:
                t[made], pixels[made], p[made] = time_us, hot.pixel[i], uniform(draw_at(draw, 1)) < hot.on_share[i]
                made += 1
    return t[:made], pixels[:made], p[:made]

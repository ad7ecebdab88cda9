import math
from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import model_validator

from neuroev.events import Cause, Columns, Events
from neuroev.kernels import kernel
from neuroev.sensors.draws import below, draws, uniform
from neuroev.sensors.figures import BelowOne, Contrast, Duration, FlickerRate
from neuroev.sensors.inject import SLOT_US, inject, noise_columns
from neuroev.sensors.stage import Context, Stage
from neuroev.settings import Probability

# Pixels differ in where their levels lie within the swing. Those of one group share that, and fire together.
GROUPS = 256


class _Cycle(NamedTuple):
    """The firings of one cycle in order, and the lit pixels sorted by group."""

    phase: NDArray[np.float64]
    group: NDArray[np.int64]
    is_on: NDArray[np.bool_]
    pixels: NDArray[np.int32]
    group_starts: NDArray[np.int64]


class Flicker(Stage):
    """The light swings as 1 + depth sin(2 pi f t), so lit pixels fire ON and OFF bursts locked to its phase.

    A log swing S, less what the low-pass takes, gives S / threshold - 1 events of each polarity per cycle.
    """

    depth: BelowOne
    # Twice the mains frequency, or an LED's switching rate.
    frequency_hz: FlickerRate = 100
    threshold: Contrast = 0.2
    time_constant_us: Duration = 0
    # The lit part as shares of the sensor: left, top, right, bottom.
    region: tuple[Probability, Probability, Probability, Probability] = (0, 0, 1, 1)

    @model_validator(mode="after")
    def _region_has_an_area(self) -> Self:
        left, top, right, bottom = self.region
        if left >= right or top >= bottom:
            raise ValueError("region must be left, top, right, bottom, with left < right and top < bottom")
        return self

    def added_rate_hz(self, pixels: int) -> float:
        left, top, right, bottom = self.region
        per_cycle = 2 * max(self._swing() / self.threshold - 1, 0)
        return per_cycle * self.frequency_hz * pixels * (right - left) * (bottom - top)

    def stream(self, chunks: Iterator[Events], context: Context) -> Iterator[Events]:
        array_rate_hz = self.added_rate_hz(context.pixels)
        if not array_rate_hz:
            return chunks
        cycle = context.once("cycle", lambda: self._cycle(context))
        clock = 1e6 / self.frequency_hz, uniform(context.key)

        def make_noise(slots: range) -> Columns:
            t, pixels, p = _bursts(cycle, *clock, slots.start * SLOT_US, slots.stop * SLOT_US)
            return noise_columns(context.start_us + t, pixels, p, Cause.FLICKER, context.width)

        return inject(chunks, context, make_noise, array_rate_hz)

    def _gain(self) -> float:
        return 1 / math.hypot(1, 2 * math.pi * self.frequency_hz * self.time_constant_us * 1e-6)

    def _swing(self) -> float:
        return self._gain() * math.log((1 + self.depth) / (1 - self.depth))

    def _cycle(self, context: Context) -> _Cycle:
        # Levels count from the trough. Turning round costs a pixel one level, so it fires between each two.
        levels = np.arange(0.5, GROUPS * self._swing() / self.threshold) * self.threshold / GROUPS
        light = (1 - self.depth) * np.exp(levels / self._gain())
        rising = np.arccos(((1 - light) / self.depth).clip(-1, 1)) / (2 * math.pi)
        group = np.arange(len(levels)) % GROUPS
        firings = max(len(levels) - GROUPS, 0)

        left, top, right, bottom = np.rint(np.array(self.region) * ((context.width, context.height) * 2)).astype(int)
        lit = np.arange(context.pixels, dtype=np.int32).reshape(context.height, -1)[top:bottom, left:right].ravel()
        group_of_lit = below(draws(context.chip_key, context.pixels)[lit], GROUPS).astype(np.uint8)
        return _Cycle(
            np.concatenate([rising[GROUPS:], 1 - rising[:firings][::-1]]),
            np.concatenate([group[GROUPS:], group[:firings][::-1]]),
            np.arange(2 * firings) < firings,
            lit[np.argsort(group_of_lit, kind="stable")],
            np.append(0, np.bincount(group_of_lit, minlength=GROUPS).cumsum()),
        )


@kernel
def _bursts(
    cycle: _Cycle, period_us: float, start_phase: float, start_us: int, end_us: int
) -> tuple[NDArray[np.int64], NDArray[np.int32], NDArray[np.uint8]]:
    first, last = start_us / period_us + start_phase, end_us / period_us + start_phase
    firings = len(cycle.phase)
    # Firings are numbered on from the first cycle. Each end is found alike, so that no firing is missed or repeated.
    begin = int(first) * firings + np.searchsorted(cycle.phase, first % 1)
    end = int(last) * firings + np.searchsorted(cycle.phase, last % 1)
    sizes = np.diff(cycle.group_starts)
    count = 0
    for firing in range(begin, end):
        count += sizes[cycle.group[firing % firings]]
    t, pixels, p = np.empty(count, np.int64), np.empty(count, np.int32), np.empty(count, np.uint8)
    made = 0
    for firing in range(begin, end):
        turn, i = divmod(firing, firings)
        time_us = min(max(int((turn + cycle.phase[i] - start_phase) * period_us), start_us), end_us - 1)
        for member in range(cycle.group_starts[cycle.group[i]], cycle.group_starts[cycle.group[i] + 1]):
            t[made], pixels[made], p[made] = time_us, cycle.pixels[member], cycle.is_on[i]
            made += 1
    return t, pixels, p

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from pydantic import NonNegativeFloat

from neuroev.events import Cause, Columns, Events
from neuroev.kernels import kernel, sort_by_time, unsigned
from neuroev.sensors.chip import rate_factors
from neuroev.sensors.draws import below, draw_at, threshold, uniform
from neuroev.sensors.figures import Duration, Spread, WholeDuration
from neuroev.sensors.inject import inject, noise_columns, poisson_arrivals
from neuroev.sensors.stage import Context, Stage
from neuroev.settings import Probability

SHARE_RANGE = 2**24


class ShotNoise(Stage):
    """Photon noise trips pixels at random, and is often undone by an opposite event as the voltage returns.

    Clusters start as a Poisson process whose rate is log-normal across pixels. With `pair_probability` the
    opposite event follows, after `refractory_us` and an exponential wait of mean `pair_delay_us`.
    """

    # The mean over pixels, counting both events of a pair.
    rate_hz: NonNegativeFloat
    spread_decades: Spread = 0.5
    pair_probability: Probability = 0.7
    pair_delay_us: Duration = 1000
    refractory_us: WholeDuration = 0
    # Of the events that start a cluster.
    on_share: Probability = 0.5

    def added_rate_hz(self, pixels: int) -> float:
        return self.rate_hz * pixels

    def stream(self, chunks: Iterator[Events], context: Context) -> Iterator[Events]:
        array_rate_hz = self.added_rate_hz(context.pixels)
        if not array_rate_hz:
            return chunks
        aliases = context.once(
            "aliases", lambda: _alias_table(rate_factors(context.chip_key, context.pixels, self.spread_decades))
        )
        odds = threshold(self.on_share), threshold(self.pair_probability)

        def make_noise(slots: range) -> Columns:
            starts_us, draws = poisson_arrivals(context, slots, array_rate_hz / (1 + self.pair_probability))
            if not len(draws):
                return Columns.empty(0)
            t, pixels, p = _clusters(starts_us, draws, aliases, *odds, max(self.refractory_us, 1), self.pair_delay_us)
            return sort_by_time(noise_columns(t, pixels, p, Cause.SHOT, context.width))

        return inject(chunks, context, make_noise, array_rate_hz)


@kernel
def _alias_table(factors: NDArray[np.float64]) -> NDArray[np.int32]:
    """Walker's table, which picks a pixel in constant time: each keeps a share of its draws and passes on the rest."""
    table = np.empty((len(factors), 2), np.int32)
    small, large = np.empty(len(factors), np.uint32), np.empty(len(factors), np.uint32)
    smalls = larges = 0
    for pixel in range(len(factors)):
        table[pixel, 0], table[pixel, 1] = SHARE_RANGE, pixel
        small[unsigned(smalls)] = large[unsigned(larges)] = pixel
        smalls, larges = smalls + (factors[pixel] < 1), larges + (factors[pixel] >= 1)
    if not smalls:
        return table
    poor = small[smalls - 1]
    poor_left = factors[poor]
    # A rich pixel tops up poor ones until it is poor itself, and the next then tops it up first.
    for rich in large[:larges][::-1]:
        rich_left = factors[rich]
        while rich_left >= 1:
            table[poor, 0], table[poor, 1] = np.rint(poor_left * SHARE_RANGE), rich
            rich_left -= 1 - poor_left
            if rich_left >= 1:
                smalls -= 1
                if not smalls:
                    return table
                poor = small[unsigned(smalls - 1)]
                poor_left = factors[poor]
        poor, poor_left = rich, rich_left
    return table


@kernel
def _clusters(
    starts_us: NDArray[np.int64],
    draws: NDArray[np.int64],
    aliases: NDArray[np.int32],
    on_below: int,
    paired_below: int,
    least_gap_us: int,
    mean_wait_us: float,
) -> tuple[NDArray[np.int64], NDArray[np.int32], NDArray[np.uint8]]:
    # Each step is a loop of its own: the draws run on vectors, and no fetch waits behind a logarithm.
    waits, is_on, sizes = np.empty(len(draws)), np.empty(len(draws), np.uint8), np.empty(len(draws), np.uint8)
    for i, draw in enumerate(draws):
        is_on[i], waits[i] = draw_at(draw, 1) < on_below, uniform(draw_at(draw, 2))
        sizes[i] = 1 + (draw_at(draw, 3) < paired_below)
    for i in range(len(draws)):
        waits[i] = math.log(waits[i])
    room = 2 * len(draws)
    t, pixels, p = np.empty(room, np.int64), np.empty(room, np.int32), np.empty(room, np.uint8)
    made = 0
    for i, draw in enumerate(draws):
        picked, first, second = below(draw, len(aliases)), unsigned(made), unsigned(made + 1)
        share, alias = aliases[unsigned(picked), 0], aliases[unsigned(picked), 1]
        pixels[first] = pixels[second] = alias + (picked - alias) * (draw & (SHARE_RANGE - 1) < share)
        t[first], t[second] = starts_us[i], starts_us[i] + least_gap_us + int(0.5 - mean_wait_us * waits[i])
        p[first], p[second] = is_on[i], not is_on[i]
        made += sizes[i]
    return t[:made], pixels[:made], p[:made]

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from pydantic import NonNegativeFloat

from neuroev.events import CHUNK_EVENTS, Cause, Columns, Events
from neuroev.kernels import kernel, merge_by_time, pixel_map, pixel_places, unsigned, visit
from neuroev.sensors.chip import rate_quantiles
from neuroev.sensors.draws import draw_at, uniform
from neuroev.sensors.figures import Spread
from neuroev.sensors.inject import noise_columns
from neuroev.sensors.quantiles import QUANTILE_BITS, level_of, lognormal_table, sample
from neuroev.sensors.stage import Context, Stage
from neuroev.settings import Probability

# Pixels are looked at in blocks, and a block is skipped until its earliest leak may be due.
BLOCK = 32
# A leak event is sorted as one integer: its time within a piece of the stream, then its pixel.
PIXEL_BITS = 31
LONGEST_PIECE_US = 2**31
# Four months, so that even a stretched period leaves room for the low bits of the schedule.
LONGEST_PERIOD_US = 1e13


class Leak(Stage):
    """The reset switch leaks, so a still pixel fires ON almost periodically, from a random phase.

    Any event in the input restarts its pixel's drift, so busy pixels make no leak events.
    """

    # The mean over pixels.
    rate_hz: NonNegativeFloat
    spread_decades: Spread = 0.5
    # The standard deviation of one pixel's intervals, over their mean.
    irregularity: Probability = 0.15

    def added_rate_hz(self, pixels: int) -> float:
        return self.rate_hz * pixels

    def stream(self, chunks: Iterator[Events], context: Context) -> Iterator[Events]:
        return self._with_leaks(chunks, context) if self.rate_hz else chunks

    def _with_leaks(self, chunks: Iterator[Events], context: Context) -> Iterator[Events]:
        law = context.once("law", lambda: self._law(context))
        # Each pixel's next leak, with its place in the table of periods in the low bits: one fetch gets both.
        schedule, block_due_us = pixel_map(context.pixels, np.int64), np.zeros(-(-context.pixels // BLOCK), np.int64)
        # The interval under way at the start is more likely a long one. Ignoring that would ripple the rate.
        _schedule_first(schedule, *law, 1 + self.irregularity**2, context.chip_key, context.key)
        per_us = self.added_rate_hz(context.pixels) * 1e-6
        piece_us = max(1, int(min(CHUNK_EVENTS / per_us, LONGEST_PIECE_US)))
        # Room for the worst case, of which only the part in use is ever touched.
        found = np.empty(context.pixels + int(2 * per_us * piece_us / law[1][0]) + 1, np.int64)
        for chunk in chunks:
            for piece in _pieces(chunk, piece_us):
                start_us, end_us = piece.start_us - context.start_us, piece.end_us - context.start_us
                frame = context.width, context.start_us, start_us, end_us
                count = _leaks(piece.columns, *frame, schedule, block_due_us, *law, context.key, found)
                if not count:
                    yield piece
                    continue
                leaks = np.sort(found[:count])
                t, pixel = piece.start_us + (leaks >> PIXEL_BITS), leaks & (2**PIXEL_BITS - 1)
                context.tally.added += count
                noise = noise_columns(t, pixel, np.ones(count, np.uint8), Cause.LEAK, context.width)
                yield piece.with_columns(merge_by_time(piece.columns, noise))

    def _law(self, context: Context) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The quantiles of the period across pixels, and of the factor that stretches each interval."""
        rates_hz = self.rate_hz * rate_quantiles(context.chip_key, context.pixels, self.spread_decades)
        return 1e6 / rates_hz.clip(1e6 / LONGEST_PERIOD_US, 1e6), lognormal_table(1, self.irregularity)


def _pieces(chunk: Events, piece_us: int) -> Iterator[Events]:
    if chunk.duration_us <= piece_us:
        return iter([chunk])
    starts = range(chunk.start_us, chunk.end_us, piece_us)
    return (chunk.window(start_us, min(start_us + piece_us, chunk.end_us)) for start_us in starts)


@kernel
def _schedule_first(
    schedule: NDArray[np.int64],
    periods_us: NDArray[np.float64],
    stretches: NDArray[np.float64],
    longer: float,
    chip_key: int,
    key: int,
) -> None:
    # The draws come first, in a loop of their own that runs on vectors.
    picks, shares = np.empty(len(schedule), np.uint16), np.empty(len(schedule))
    for pixel in range(len(schedule)):
        draw = draw_at(key, pixel)
        schedule[pixel] = level_of(draw_at(chip_key, pixel))
        picks[pixel], shares[pixel] = level_of(draw), uniform(draw_at(draw, -1))
    for pixel in range(len(schedule)):
        level = schedule[pixel]
        due_us = periods_us[unsigned(level)] * longer * stretches[picks[pixel]] * shares[pixel]
        schedule[pixel] = np.int64(due_us) << QUANTILE_BITS | level


@kernel
def _leaks(
    events: Columns,
    width: int,
    origin_us: int,
    start_us: int,
    end_us: int,
    schedule: NDArray[np.int64],
    block_due_us: NDArray[np.int64],
    periods_us: NDArray[np.float64],
    stretches: NDArray[np.float64],
    key: int,
    found: NDArray[np.int64],
) -> int:
    """Put the leak events before `end_us` in `found`, in no order. Times count from `origin_us`."""

    def leak_until(pixel: int, until_us: int, count: int) -> tuple[int, int, int]:
        due_us, level = schedule[unsigned(pixel)] >> QUANTILE_BITS, schedule[unsigned(pixel)] & (2**QUANTILE_BITS - 1)
        while due_us < until_us:
            found[count] = (due_us - start_us) << PIXEL_BITS | pixel
            stretch = sample(stretches, draw_at(draw_at(key, pixel), due_us))
            due_us, count = due_us + max(1, int(periods_us[level] * stretch + 0.5)), count + 1
        return due_us, level, count

    count = 0
    places = pixel_places(events, width)
    for i in range(len(events.t)):
        t, pixel = events.t[i] - origin_us, int(visit(schedule, places, i))
        due_us, level, count = leak_until(pixel, t, count)
        schedule[unsigned(pixel)] = max(due_us, t + np.int64(periods_us[unsigned(level)])) << QUANTILE_BITS | level
    for block in range(len(block_due_us)):
        if block_due_us[block] >= end_us:
            continue
        earliest_us = np.iinfo(np.int64).max
        for pixel in range(block * BLOCK, min((block + 1) * BLOCK, len(schedule))):
            due_us, level, count = leak_until(pixel, end_us, count)
            schedule[unsigned(pixel)], earliest_us = due_us << QUANTILE_BITS | level, min(earliest_us, due_us)
        block_due_us[block] = earliest_us
    return count

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuroev.events import CHUNK_EVENTS, Columns, Events
from neuroev.kernels import kernel, pixel_places, unsigned, visit
from neuroev.sensors.figures import ArrayRate, Duration
from neuroev.sensors.readout.bus import Arbiter
from neuroev.sensors.stage import Context

# A burst is copied in whole groups, and the excess is written over. Most take one, which the CPU can predict.
_GROUP = 4
_LAST_TURN = 255


class _Rows(NamedTuple):
    # A pixel is waiting while its turn is its row's, so a burst frees all its pixels by starting the next turn.
    pixel_turns: NDArray[np.uint8]
    turns: NDArray[np.uint8]
    # Each row's waiting events, each packed into one integer.
    events: NDArray[np.int64]
    counts: NDArray[np.int64]
    # A ring of the rows that have asked for the bus, and when each did.
    queue: NDArray[np.int64]
    asked_us: NDArray[np.float64]


class _Bus(NamedTuple):
    head: int
    tail: int
    free_us: float
    bursts: int
    # Stamps less arrival times, in which waiting events have only their arrival so far.
    waited_us: float


class RowBurstArbiter(Arbiter):
    """Rows take turns on the bus. All waiting pixels of a row leave in one burst and share its timestamp.

    A burst of k events takes `row_us` + k / `peak_rate_hz`. A waiting pixel cannot fire, so overload gives
    delay, stripes and loss, with at most one event stored per pixel.
    """

    peak_rate_hz: ArrayRate
    row_us: Duration = 0.2

    def stream(self, chunks: Iterator[Events], context: Context) -> Iterator[Events]:
        row_us = self.stretched_us(self.row_us, self.row_share(context))
        event_us = self.stretched_us(1e6 / self.peak_rate_hz, self.pixel_share(context))
        ring = 1 << context.height.bit_length()
        rows = _Rows(
            np.zeros(context.pixels, np.uint8),
            np.ones(context.height, np.uint8),
            np.empty((context.height, context.width + _GROUP), np.int64),
            np.zeros(context.height, np.int64),
            np.empty(ring, np.int64),
            np.empty(ring),
        )
        bus, waiting, served = _Bus(0, 0, 0.0, 0, 0.0), 0, 0
        for chunk in chunks:
            out = Columns.empty(len(chunk) + waiting + _GROUP)
            frame = context.width, context.start_us, chunk.end_us, row_us, event_us
            count, lost, state = _serve(chunk.columns, out, *frame, rows, bus)
            bus = _Bus(*state)
            waiting, served = waiting + len(chunk) - lost - count, served + count
            context.tally.dropped += lost
            waited_us = bus.waited_us + waiting * (chunk.end_us - context.start_us)
            self.report(context, chunk.end_us, bus.bursts * row_us + served * event_us, waited_us, served + waiting)
            yield from chunk.with_columns(out.head(count)).chunks(2 * CHUNK_EVENTS)
        context.tally.dropped += waiting


@kernel
def _serve(
    events: Columns,
    out: Columns,
    width: int,
    origin_us: int,
    end_us: int,
    row_us: float,
    event_us: float,
    rows: _Rows,
    bus: _Bus,
) -> tuple[int, int, tuple[int, int, float, int, float]]:
    head, tail, free_us, bursts, waited_us = bus
    pixel_turns, turns, waiting, counts, queue, asked_us = rows
    wrap = len(queue) - 1
    places = pixel_places(events, width)
    packed = np.empty(len(events.t), np.int64)
    for i in range(len(packed)):
        packed[i] = events.x[i] | events.y[i] << 16 | np.int64(events.p[i]) << 32 | np.int64(events.cause[i]) << 40
    sent = np.empty(len(out.t), np.int64)
    count = lost = i = 0
    while True:
        now_us = float((events.t[unsigned(i)] if i < len(packed) else end_us) - origin_us)
        next_grant_us = math.inf
        while head < tail:
            granted_us = max(free_us, asked_us[unsigned(head & wrap)])
            if granted_us >= now_us:
                next_grant_us = granted_us
                break
            y, stamp_us = unsigned(queue[unsigned(head & wrap)]), np.int64(granted_us)
            size = counts[y]
            first = 0
            while first < size:
                for rank in range(_GROUP):
                    slot = unsigned(count + first + rank)
                    out.t[slot], sent[slot] = origin_us + stamp_us, waiting[y, unsigned(first + rank)]
                first += _GROUP
            if turns[y] == _LAST_TURN:
                for x in range(width):
                    pixel_turns[y * unsigned(width) + unsigned(x)] = 0
                turns[y] = 0
            count, counts[y], turns[y] = count + size, 0, turns[y] + 1
            head, bursts, waited_us = head + 1, bursts + 1, waited_us + size * stamp_us
            free_us = granted_us + (row_us + size * event_us)
        if i == len(packed):
            break
        while i < len(packed):
            now_us, event = float(events.t[unsigned(i)] - origin_us), packed[unsigned(i)]
            y = unsigned(event >> 16 & 0xFFFF)
            size = counts[y]
            # The bus is brought up to date only when an event finds its row waiting, so both loops run long.
            # The product makes one branch of two that cannot be predicted.
            if size * (now_us - next_grant_us) > 0:
                break
            pixel = visit(pixel_turns, places, i)
            i += 1
            if pixel_turns[pixel] == turns[y]:
                lost += 1
                continue
            pixel_turns[pixel], waiting[y, unsigned(size)], counts[y] = turns[y], event, size + 1
            # The place after the tail is always free, so writing it needs no branch.
            queue[unsigned(tail & wrap)], asked_us[unsigned(tail & wrap)] = y, now_us
            tail, waited_us = tail + (size == 0), waited_us - now_us
            next_grant_us = min(next_grant_us, max(free_us, now_us))
    for i in range(count):
        out.x[i], out.y[i], out.p[i], out.cause[i] = sent[i], sent[i] >> 16, sent[i] >> 32, sent[i] >> 40
    return count, lost, (head, tail, free_us, bursts, waited_us)

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from neuroev.events import Columns, Events
from neuroev.kernels import copy_event, kernel, pixel_map, pixel_places, unsigned, visit
from neuroev.sensors.figures import ArrayRate, QueueLength
from neuroev.sensors.readout.bus import Arbiter
from neuroev.sensors.reorder import Moved, hold
from neuroev.sensors.stage import Context

# Keeps a departure that is a whole microsecond from rounding down to the one before.
ROUNDING_US = 1e-6


class QueueArbiter(Arbiter):
    """Events leave one at a time, 1 / `peak_rate_hz` apart, and are stamped as they leave.

    An event is lost if its pixel is still waiting, or if it finds `capacity` events in the queue.
    """

    peak_rate_hz: ArrayRate
    # Counts the event being sent. Left out, there is room for one per pixel.
    capacity: QueueLength | None = None

    def stream(self, chunks: Iterator[Events], context: Context) -> Iterator[Events]:
        return hold(self._served(chunks, context), context)

    def _served(self, chunks: Iterator[Events], context: Context) -> Moved:
        service_us = self.stretched_us(1e6 / self.peak_rate_hz, self.pixel_share(context))
        longest_wait_us = ((self.capacity or context.pixels) - 1) * service_us + ROUNDING_US
        read_us = pixel_map(context.pixels, np.float64)
        bus = 0.0, 0.0
        served = 0
        for chunk in chunks:
            out = Columns.empty(len(chunk))
            frame = context.width, context.start_us, service_us, longest_wait_us
            count, bus = _serve(chunk.columns, out, *frame, read_us, bus)
            served += count
            context.tally.dropped += len(chunk) - count
            self.report(context, chunk.end_us, served * service_us, bus[1], served)
            yield chunk, out.head(count)


@kernel
def _serve(
    events: Columns,
    out: Columns,
    width: int,
    origin_us: int,
    service_us: float,
    longest_wait_us: float,
    read_us: NDArray[np.float64],
    bus: tuple[float, float],
) -> tuple[int, tuple[float, float]]:
    free_us, waited_us = bus
    count = 0
    places = pixel_places(events, width)
    for i in range(len(events.t)):
        t, pixel = float(events.t[i] - origin_us), visit(read_us, places, i)
        if free_us - t <= longest_wait_us and read_us[pixel] <= t + ROUNDING_US:
            waited_us += max(free_us - t, 0.0)
            read_us[pixel] = free_us = max(free_us, t) + service_us
            copy_event(events, i, out, count)
            out.t[unsigned(count)] = origin_us + np.int64(min(free_us + ROUNDING_US, 2.0**61))
            count += 1
    return count, (free_us, waited_us)

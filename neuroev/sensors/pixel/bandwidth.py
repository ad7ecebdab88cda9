import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from neuroev.events import CHUNK_EVENTS, Columns, Events
from neuroev.kernels import (
    array_helper,
    copy_event,
    kernel,
    pixel_map,
    pixel_places,
    time_order,
    unsigned,
    visit,
)
from neuroev.sensors.figures import Duration
from neuroev.sensors.stage import Context, Stage

# The most thresholds by which the filter can trail the light, which bounds the delay and the work per event.
MOST_LAG = 64
# After this many time constants, even the largest lag has decayed to 0.003 of a threshold.
MEMORY = 10
CANCELLED = np.iinfo(np.int64).min
# The oldest event still remembered is known only to within this many, so that it seldom has to be moved on.
_STRIDE_EVENTS = 64
_LOG_HALF_STEPS = np.log(np.arange(MOST_LAG + 2) + 0.5)
# For each recent event: when it comes out, the pixel's lag just after it, and how far back the one before it is.
_TRACE = np.dtype([("due_us", np.int64), ("lag", np.float32), ("before", np.int32)])


class Bandwidth(Stage):
    """The pixel follows the light through a low-pass, tau dv/dt = u - v, so fast changes come late or not at all.

    Events are steps of u, and each comes out when v is half-way through its step. A lone event is late by
    tau ln 2 and a steady ramp by tau. An event that is undone before it is out vanishes with its opposite.
    """

    time_constant_us: Duration

    def stream(self, chunks: Iterator[Events], context: Context) -> Iterator[Events]:
        return self._filtered(chunks, context) if self.time_constant_us else chunks

    def _filtered(self, chunks: Iterator[Events], context: Context) -> Iterator[Events]:
        memory_us = math.ceil(MEMORY * self.time_constant_us)
        # Each pixel's last event, by the low 32 bits of its running number.
        newest, first_number = pixel_map(context.pixels, np.uint32), 0
        recent, trace = Columns.empty(0), np.empty(0, _TRACE)
        fresh: list[Columns] = []
        fresh_count, released_us, end_us = 0, context.start_us, context.start_us

        def release() -> Iterator[Events]:
            nonlocal recent, trace, first_number
            known = len(trace)
            recent = Columns.concatenate([recent, *fresh])
            trace, known_trace = np.empty(len(recent.t), _TRACE), trace
            trace[:known].view(np.int64)[:] = known_trace.view(np.int64)
            frame = context.width, self.time_constant_us, memory_us
            context.tally.dropped += _follow(recent, trace, known, newest, first_number, *frame)
            indices, due_us = _due_between(trace, released_us, end_us)
            due = Columns.empty(len(indices))
            _collect(recent, indices, due_us, time_order(due_us), due)
            forgotten = int(recent.t.searchsorted(end_us - memory_us))
            recent, trace = recent.select(slice(forgotten, None)), trace[forgotten:]
            first_number += forgotten
            return context.chunk(due, released_us, end_us).chunks(2 * CHUNK_EVENTS)

        for chunk in chunks:
            fresh.append(chunk.columns)
            fresh_count, end_us = fresh_count + len(chunk), chunk.end_us
            # Going through a long memory again for each small chunk would take quadratic time.
            if len(trace) <= max(fresh_count, CHUNK_EVENTS // 4):
                yield from release()
                fresh, fresh_count, released_us = [], 0, end_us
        if fresh:
            yield from release()
        context.tally.dropped += int(np.count_nonzero(trace["due_us"] >= end_us))


@kernel
def _follow(
    events: Columns,
    trace: NDArray[np.void],
    known: int,
    newest: NDArray[np.uint32],
    first_number: int,
    width: int,
    tau_us: float,
    memory_us: int,
) -> int:
    """Fill `trace` from index `known` on, retiming or cancelling events that are not out yet. Counts the cancelled."""
    lone_delay_us = int(tau_us * math.log(2) + 0.5)
    cancelled = oldest = 0
    places = pixel_places(events, width)
    for i in range(known, len(trace)):
        t, pixel, step = events.t[i], visit(newest, places, i), 2.0 * events.p[i] - 1
        last = (newest[pixel] - first_number) & (2**32 - 1)
        newest[pixel] = first_number + i
        this = trace[unsigned(i)]
        while oldest + _STRIDE_EVENTS < i and t - events.t[unsigned(oldest + _STRIDE_EVENTS)] > memory_us:
            oldest += _STRIDE_EVENTS
        # Most events are found to be alone by this one test, which fetches nothing.
        may_be_recent = unsigned(last - oldest) < unsigned(i - oldest)
        # A stale number can point at another pixel's event.
        if not may_be_recent or places[unsigned(last)] != pixel or t - events.t[unsigned(last)] > memory_us:
            this["due_us"], this["lag"], this["before"] = t + lone_delay_us, step, 0
            continue
        lag = trace[last]["lag"] * math.exp((events.t[last] - t) / tau_us) + step
        this["lag"] = lag = min(max(lag, -MOST_LAG), MOST_LAG)
        waiting = _before(trace, last) if trace[last]["due_us"] == CANCELLED else last
        this["due_us"] = t + 1
        if waiting >= 0 and trace[waiting]["due_us"] > t and events.p[waiting] != events.p[i]:
            this["due_us"] = trace[waiting]["due_us"] = CANCELLED
            waiting = _before(trace, waiting)
            cancelled += 2
        this["before"] = i - waiting if waiting >= 0 else 0
        waiting = waiting if this["due_us"] == CANCELLED else i
        log_lag, behind = math.log(max(abs(lag), 0.5)), 0
        while waiting >= 0 and trace[waiting]["due_us"] > t:
            delay_us = int(tau_us * max(log_lag - _LOG_HALF_STEPS[min(behind, MOST_LAG)], 0.0) + 0.5)
            trace[waiting]["due_us"] = min(t + delay_us, events.t[waiting] + memory_us)
            waiting, behind = _before(trace, waiting), behind + 1
    return cancelled


@array_helper
def _before(trace: NDArray[np.void], index: int) -> int:
    """Links count backwards, so they survive the forgetting of old events. A negative result means none."""
    return index - trace[index]["before"] if trace[index]["before"] else -1


@kernel
def _due_between(trace: NDArray[np.void], start_us: int, end_us: int) -> tuple[NDArray[np.uint32], NDArray[np.int64]]:
    indices, due_us = np.empty(len(trace), np.uint32), np.empty(len(trace), np.int64)
    count = 0
    for i in range(len(trace)):
        due = trace[i]["due_us"]
        indices[unsigned(count)], due_us[unsigned(count)] = i, due
        count += (due >= start_us) & (due < end_us)
    return indices[:count], due_us[:count]


@kernel
def _collect(
    events: Columns, indices: NDArray[np.uint32], due_us: NDArray[np.int64], order: NDArray[np.uint32], out: Columns
) -> None:
    for i in range(len(order)):
        copy_event(events, indices[order[i]], out, i)
        out.t[i] = due_us[order[i]]

"""Count frames."""

import numpy as np
from numpy.typing import NDArray

from neuroev.errors import InputError
from neuroev.events import Events
from neuroev.kernels import kernel, unsigned
from neuroev.representations.grid import check_positive, zero_grid

_BLOCK_EVENTS = 1024


def frames(events: Events, bins: int | None = None, *, window_us: int | None = None) -> NDArray[np.int32]:
    """Event counts of shape (frames, 2, height, width), OFF before ON. Every event is counted once.

    Give `bins` equal parts of the span, or `window_us` per frame from the span's start (the last may be partial).
    """
    if (bins is None) == (window_us is None):
        raise InputError("Give frames either bins or window_us.")
    if window_us is None:
        count = check_positive("bins", bins)
        length_us, parts = events.duration_us, count
    else:
        length_us, parts = check_positive("window_us", window_us), 1
        count = max(1, -(-events.duration_us // length_us))
    grid = zero_grid((count, 2, events.height, events.width), np.int32)
    # Python's integers keep the edges exact however long the span is.
    ends_us = [events.start_us - (-frame * length_us // parts) for frame in range(1, count)]
    _count(events.x, events.y, events.p, events.t.searchsorted([*ends_us, events.end_us]), grid)
    return grid


def equal_count_frames(events: Events, bins: int) -> NDArray[np.int32]:
    """Like `frames`, but every frame holds the same number of events, to within one, however long that takes."""
    grid = zero_grid((check_positive("bins", bins), 2, events.height, events.width), np.int32)
    _count(events.x, events.y, events.p, np.arange(1, bins + 1) * len(events) // bins, grid)
    return grid


@kernel
def _count(
    x: NDArray[np.int16],
    y: NDArray[np.int16],
    p: NDArray[np.uint8],
    frame_ends: NDArray[np.int64],
    grid: NDArray[np.int32],
) -> None:
    height, width = np.uint32(grid.shape[2]), np.uint32(grid.shape[3])
    cells, start = np.empty(_BLOCK_EVENTS, np.uint32), 0
    for frame, end in enumerate(frame_ends):
        counts = grid[frame].ravel()
        for first in range(start, end, _BLOCK_EVENTS):
            count = min(_BLOCK_EVENTS, end - first)
            # Apart from the counting, this loop runs on vectors.
            for i in range(count):
                at = unsigned(first + i)
                cells[i] = (np.uint32(p[at]) * height + np.uint32(y[at])) * width + np.uint32(x[at])
            for i in range(count):
                counts[cells[i]] += 1
        start = end

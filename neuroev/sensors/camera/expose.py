"""Running the pixel kernels over a batch of frames."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuroev.events import Columns
from neuroev.intrinsics import VECTOR_BYTES, can_compress, compress, prefetch
from neuroev.kernels import copy_event, kernel, unsigned
from neuroev.sensors.camera.comparator import coast, fire
from neuroev.sensors.camera.light import Floats
from neuroev.sensors.camera.shot_noise import fire_shot_noise, spend_credit
from neuroev.sensors.camera.state import BLOCK, BLOCK_PIXELS, Block, Lanes, Laws, Work, light_level

_BYTES_PER_PIXEL = BLOCK.itemsize // BLOCK_PIXELS
_PLACES = np.arange(BLOCK_PIXELS, dtype=np.uint16)
_PLACES_PER_VECTOR = VECTOR_BYTES // _PLACES.itemsize


@kernel
def expose(
    blocks: NDArray[np.void],
    laws: Laws,
    work: Work,
    lanes: Lanes,
    previous: Floats,
    log_light: Floats,
    t_us: Floats,
    out: Columns,
    count: int,
) -> tuple[tuple[NDArray[Any], ...], int]:
    """Append the events from the `previous` frame to the last, unsorted. `out` is replaced when it grows too small.

    `work` comes with the interval before these frames, and leaves with their last.
    """
    block_bytes = blocks.view(np.uint8).reshape(len(blocks), -1)
    for frame in range(len(t_us)):
        work.start_us, work.length_us = work.end_us, t_us[frame] - work.end_us
        work.end_us = t_us[frame]
        before, after = log_light[frame - 1] if frame else previous, log_light[frame]
        for index, block in enumerate(blocks):
            _see(block, work, laws, before, after, block_bytes[(index + 1) % len(blocks)])
            coast(block, work, laws)
            todo = _list_busy(work, block.pixels)
            while todo:
                if count + todo > len(out.t):
                    out = _doubled(out, count)
                todo, count = fire(block, work, laws, lanes, todo, out, count)
            if laws.has_shot_noise:
                spend_credit(block, work)
                todo = _list_busy(work, block.pixels)
            while todo:
                if count + 2 * todo > len(out.t):
                    out = _doubled(out, count)
                todo, count = fire_shot_noise(block, work, laws, todo, out, count)
    return (out.t, out.x, out.y, out.p, out.cause), count


@kernel
def _see(block: Block, work: Work, laws: Laws, before: Floats, after: Floats, next_block: NDArray[np.uint8]) -> None:
    """Take the block's part of two frames, and look up what the light midway between them makes of each pixel."""
    first = block.first_pixel
    for i in range(block.pixels):
        work.change[i] = after[unsigned(first + i)] - before[unsigned(first + i)]
    if not (laws.is_filtered or laws.leaks or laws.has_shot_noise):
        return
    for i in range(block.pixels):
        work.level[i] = light_level(after[unsigned(first + i)] - 0.5 * work.change[i], laws)
    for i in range(block.pixels):
        # These look-ups leave the memory bus idle, and the next block would otherwise wait for it.
        prefetch(next_block, unsigned(i * _BYTES_PER_PIXEL))
        level = work.level[i]
        work.tau_us[i], work.drift[i] = laws.tau_us[level], laws.drift_per_us[level] * block.leak_gain[i]
        work.clusters_per_us[i] = laws.clusters_per_us[level] * block.shot_gain[i]


@kernel
def _list_busy(work: Work, pixels: int) -> int:
    """Put the marked pixels on the list to do."""
    count = done = 0
    while can_compress() and done + _PLACES_PER_VECTOR <= pixels:
        count += compress(_PLACES, work.busy, done, work.todo, count)
        done += _PLACES_PER_VECTOR
    # Quiet stretches of the rest are passed over eight at a time.
    work.busy[pixels:] = 0
    words = work.busy.view(np.uint64)
    for word in range(done // 8, -(-pixels // 8)):
        if words[word]:
            for i in range(8 * word, 8 * word + 8):
                work.todo[unsigned(count)] = i
                count += work.busy[unsigned(i)]
    return count


@kernel
def _doubled(events: Columns, count: int) -> Columns:
    size = 2 * len(events.t)
    x, y = np.empty(size, np.int16), np.empty(size, np.int16)
    larger = Columns(np.empty(size, np.int64), x, y, np.empty(size, np.uint8), np.empty(size, np.uint8))
    for i in range(count):
        copy_event(events, i, larger, i)
    return larger

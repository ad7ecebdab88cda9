"""Prophesee EVT2: 32-bit words, with the type in the top four bits.

An event (type 0 for OFF, 1 for ON) has the low 6 bits of its time in bits 22-27, x in bits 11-21 and y in bits 0-10.
A time word (type 8) gives the upper 28 bits for the events that follow.
"""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from neuroev.events import Columns, Events
from neuroev.io.clock import unwrap
from neuroev.io.file import File
from neuroev.io.formats import prophesee
from neuroev.io.formats.bits import signed
from neuroev.io.limits import check_fits
from neuroev.io.options import Options, Size
from neuroev.io.source import Room
from neuroev.kernels import kernel, unsigned

TIME_HIGH = 8
LOW_BITS = 6
PERIOD_US = 2**34
SIDE_PX = 2**11
# One bit a type. Besides events and time there are triggers (10), and a vendor's own words (14 and 15).
UNKNOWN_TYPES = 0xFFFF - sum(1 << kind for kind in (0, 1, TIME_HIGH, 10, 14, 15))
NO_TIME_YET = -1


class Decoder(prophesee.Decoder):
    word = np.uint32
    high_us, clock_us = NO_TIME_YET, 0

    def decode(self, words: NDArray[np.uint32], room: Room) -> Columns:
        if self.high_us == NO_TIME_YET and words[0] >> 28 != TIME_HIGH:
            first = first_time_word(words)
            self.skipped += int(np.count_nonzero(words[:first] >> 28 <= 1))
            words = words[first:]
        block = room(len(words))
        count, self.high_us, unknown = _decode(words, block.t, block.x, block.y, block.p, self.high_us)
        self.unknown_words += unknown
        block = block.head(count)
        self.clock_us = unwrap(block.t, self.clock_us, PERIOD_US)
        return block


class Reader(prophesee.RawReader):
    def __init__(self, file: File, options: Options, header: prophesee.Header) -> None:
        super().__init__(file, "EVT2", options, header, Decoder(), zero_is_event=True)


def first_time_word(words: NDArray[np.uint32]) -> int:
    """Its index, or the number of words if there is none."""
    is_time = words >> 28 == TIME_HIGH
    return int(is_time.argmax()) if is_time.any() else len(words)


@kernel
def _decode(
    words: NDArray[np.uint32],
    t: NDArray[np.int64],
    x: NDArray[np.int16],
    y: NDArray[np.int16],
    p: NDArray[np.uint8],
    high_us: int,
) -> tuple[int, int, int]:
    unknown = 0
    for i in range(len(words)):
        unknown += UNKNOWN_TYPES >> signed(words[i] >> 28) & 1
    # Types follow no pattern, so every word is stored as if it were an event, and only events advance the count.
    events = np.empty(len(words), np.uint32)
    count = 0
    for i in range(len(words)):
        word = signed(words[i])
        is_time = -signed(word >> 28 == TIME_HIGH)
        high_us ^= (high_us ^ (word & 0xFFFFFFF) << LOW_BITS) & is_time
        t[unsigned(count)], events[unsigned(count)] = high_us, word
        count += word >> 28 <= 1
    for i in range(count):
        t[i] |= events[i] >> 22 & 63
        x[i], y[i], p[i] = events[i] >> 11 & (SIDE_PX - 1), events[i] & (SIDE_PX - 1), events[i] >> 28
    return count, high_us, unknown


def write(path: Path, size: Size, chunks: Iterable[Events]) -> None:
    high = NO_TIME_YET
    with path.open("wb") as file:
        file.write(prophesee.raw_header("2.0", "EVT2", size))
        for chunk in chunks:
            check_fits(chunk, "EVT2", (SIDE_PX, SIDE_PX), PERIOD_US)
            words = np.empty(2 * len(chunk), "<u4")
            count, high = _encode(chunk.columns, words, high)
            file.write(words[:count].data)
        # An OFF event at pixel (0, 0) can be all zeros, which at the very end would pass for padding.
        if high != NO_TIME_YET:
            file.write((TIME_HIGH << 28 | high).to_bytes(4, "little"))


@kernel
def _encode(events: Columns, words: NDArray[np.uint32], high: int) -> tuple[int, int]:
    count = 0
    for i in range(len(events.t)):
        if events.t[i] >> LOW_BITS != high:
            high = events.t[i] >> LOW_BITS
            words[count] = TIME_HIGH << 28 | high
            count += 1
        words[count] = signed(events.p[i]) << 28 | (events.t[i] & 63) << 22 | events.x[i] << 11 | events.y[i]
        count += 1
    return count, high

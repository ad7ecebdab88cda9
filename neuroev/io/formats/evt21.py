"""Prophesee EVT2.1: 64-bit words. The upper half is an EVT2 word, and the lower marks which of 32 pixels fired.

The IMX636 sends the upper half first (the "legacy" order), and the GenX320 the lower.
"""

import numpy as np
from numpy.typing import NDArray

from neuroev.events import Columns
from neuroev.io.clock import unwrap
from neuroev.io.file import File
from neuroev.io.formats import prophesee
from neuroev.io.formats.bits import count_bits, lowest_bit, signed
from neuroev.io.formats.evt2 import LOW_BITS, NO_TIME_YET, PERIOD_US, SIDE_PX, TIME_HIGH, UNKNOWN_TYPES, first_time_word
from neuroev.io.options import Options
from neuroev.io.source import Room
from neuroev.kernels import kernel, unsigned


class Decoder(prophesee.Decoder):
    word = np.uint64
    high_us, clock_us = NO_TIME_YET, 0
    is_legacy: bool | None = None

    def decode(self, words: NDArray[np.uint64], room: Room) -> Columns:
        halves = words.view(np.uint32).reshape(-1, 2)
        if self.is_legacy is None:
            self.is_legacy = _misfits(halves[:, 0], halves[:, 1]) < _misfits(halves[:, 1], halves[:, 0])
        upper = 0 if self.is_legacy else 1
        if self.high_us == NO_TIME_YET:
            first = first_time_word(halves[:, upper])
            self.skipped += _count(halves[:first], upper)
            halves = halves[first:]
        block = room(_count(halves, upper))
        self.high_us, unknown = _decode(halves, upper, block.t, block.x, block.y, block.p, self.high_us)
        self.unknown_words += unknown
        self.clock_us = unwrap(block.t, self.clock_us, PERIOD_US)
        return block


class Reader(prophesee.RawReader):
    def __init__(self, file: File, options: Options, header: prophesee.Header) -> None:
        decoder = Decoder()
        super().__init__(file, "EVT2.1", options, header, decoder)
        decoder.is_legacy = {"legacy": True, "little": False}.get(header.fields.get("endianness", ""))


def _misfits(upper: NDArray[np.uint32], lower: NDArray[np.uint32]) -> int:
    """How many words break the format if their halves are taken this way round."""
    kind = upper >> 28
    bad_event = (kind <= 1) & ((lower == 0) | (upper >> 11 & 31 != 0))
    bad_time = (kind == TIME_HIGH) & (lower != 0)
    return int(np.count_nonzero(bad_event | bad_time | (UNKNOWN_TYPES >> kind & 1 == 1)))


@kernel
def _count(halves: NDArray[np.uint32], upper: int) -> int:
    count = 0
    for i in range(len(halves)):
        count += count_bits(signed(halves[i, 1 - upper])) * (halves[i, upper] >> 28 <= 1)
    return count


@kernel
def _decode(
    halves: NDArray[np.uint32],
    upper: int,
    t: NDArray[np.int64],
    x: NDArray[np.int16],
    y: NDArray[np.int16],
    p: NDArray[np.uint8],
    high_us: int,
) -> tuple[int, int]:
    count = unknown = 0
    for i in range(len(halves)):
        word, fired = signed(halves[i, upper]), signed(halves[i, 1 - upper])
        kind = word >> 28
        if kind <= 1:
            while fired:
                j = unsigned(count)
                t[j], p[j] = high_us | word >> 22 & 63, kind
                x[j], y[j] = (word >> 11 & (SIDE_PX - 1)) + lowest_bit(fired), word & (SIDE_PX - 1)
                fired &= fired - 1
                count += 1
        elif kind == TIME_HIGH:
            high_us = (word & 0xFFFFFFF) << LOW_BITS
        else:
            unknown += UNKNOWN_TYPES >> kind & 1
    return high_us, unknown

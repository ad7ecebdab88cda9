"""AEDAT 2, from jAER: lines that start with `#`, then a big-endian 32-bit address and time for each record.

The address depends on the chip, and its origin is at the bottom.

    DVS128   y in bits 8-14, x mirrored in bits 1-7, bit 0 clear for ON; bit 15 marks a sync pulse
    DAVIS    y in bits 22-30, x in bits 12-21, bit 11 set for ON; bits 31 and 10 mark frame, IMU and trigger records
"""

import re
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from neuroev.errors import InputError, suggest
from neuroev.events import Columns
from neuroev.io.clock import unwrap
from neuroev.io.file import File
from neuroev.io.formats.bits import signed
from neuroev.io.formats.jaer import CHIP_SIZES, DVS128, chip_in
from neuroev.io.options import Options, how_to_set
from neuroev.io.source import RecordSource, Room
from neuroev.kernels import inline, kernel, unsigned

RECORD_BYTES = 8
PERIOD_US = 2**32
_LINES = re.compile(rb"(?:#[^\n]*+\n)*+")
_BINARY = re.compile(rb"[\0-\x08\x0b\x0c\x0e-\x1f]")
_CUT_LINE = re.compile(rb"#[\t -~]*\r?")
_CHIP_LINE = re.compile(rb"\n# ?AEChip: *(\S+)")


class Reader(RecordSource):
    def __init__(self, file: File, options: Options) -> None:
        super().__init__(file.name, "AEDAT 2", options)
        header = _read_header(file)
        line = _CHIP_LINE.search(header)
        named = options.chip or (line and line[1].decode(errors="replace"))
        chip = chip_in(named) if named else DVS128
        if chip is None:
            raise InputError(
                f"{file.name}: neuroev does not know the addresses of the chip '{named}'. If they are those of "
                f"another, name it as in {how_to_set('chip', 'davis346')}. {suggest(str(named), CHIP_SIZES)}"
            )
        self.chip, self.chip_is_assumed = chip, not named
        self.state_size(*CHIP_SIZES[chip])
        self.find_records(file, len(header), RECORD_BYTES, time_mask=bytes(4) + b"\xff" * 4)

    def blocks(self, room: Room) -> Iterator[Columns]:
        clock_us, top_row = 0, CHIP_SIZES[self.chip][1] - 1
        for words in self.records(np.uint32):
            if self.chip_is_assumed and (words[::2] & 0xFFFF).any():
                raise InputError(
                    f"{self.findings.name} names no chip, and its addresses are too wide for a DVS128. "
                    f"Name the camera with {how_to_set('chip', 'davis346')}: one of {', '.join(CHIP_SIZES)}."
                )
            block = room(len(words) // 2)
            block = block.head(_decode(words, block.t, block.x, block.y, block.p, self.chip == DVS128, top_row))
            clock_us = unwrap(block.t, clock_us, PERIOD_US)
            yield block


def _read_header(file: File) -> bytes:
    header = file.header(_LINES)
    # Records that start with "#" can look like lines. Their bytes give them away, or else the length of what follows.
    while start := header.rfind(b"\n", 0, -1) + 1:
        is_misaligned = len(header) - start <= RECORD_BYTES and (file.length - len(header)) % RECORD_BYTES
        if not (is_misaligned or _BINARY.search(header, start)):
            break
        header = header[:start]
    rest = file.read(len(header), 1000)
    if not header or (len(rest) != RECORD_BYTES and _CUT_LINE.fullmatch(rest)):
        raise file.cut_in_header()
    return header


@inline
def _big_endian(word: int) -> int:
    return (word & 0xFF) << 24 | (word & 0xFF00) << 8 | word >> 8 & 0xFF00 | word >> 24


@kernel
def _decode(
    words: NDArray[np.uint32],
    t: NDArray[np.int64],
    x: NDArray[np.int16],
    y: NDArray[np.int16],
    p: NDArray[np.uint8],
    is_dvs128: bool,
    top_row: int,
) -> int:
    count = 0
    for record in range(len(t)):
        address, i = _big_endian(signed(words[unsigned(2 * record)])), unsigned(count)
        t[i] = _big_endian(signed(words[unsigned(2 * record + 1)]))
        if is_dvs128:
            # An address of over 16 bits is not a DVS128's, and is counted as off the sensor.
            x[i] = 127 - (address >> 1 & 127) if address >> 16 == 0 else -1
            y[i], p[i] = top_row - (address >> 8 & 127), ~address & 1
            count += address >> 15 != 1
        else:
            x[i], y[i], p[i] = address >> 12 & 1023, top_row - (address >> 22 & 511), address >> 11 & 1
            count += address & (1 << 31 | 1 << 10) == 0
    return count

"""ATIS `.bin`, as in N-MNIST and N-Caltech101: no header, and five bytes an event.

The bytes are x, y, and 24 big-endian bits that hold the polarity (the top one) and the time.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from neuroev.events import Columns, Events
from neuroev.io.clock import unwrapped
from neuroev.io.file import File
from neuroev.io.formats.bits import signed
from neuroev.io.limits import CannotHold, check_fits
from neuroev.io.options import Options, Size
from neuroev.io.source import RecordSource, Room
from neuroev.kernels import kernel, unsigned

RECORD_BYTES = 5
PERIOD_US = 2**23
# The row below the sensor marks an overflow of the camera's 13-bit counter.
MARKER_ROW = 240
MARKER_US = 2**13
# With no header to go by, other data gives itself away by its times: half of all steps are leaps backwards.
LEAP_US = 2**17
MAX_LEAP_SHARE = 0.25
LEAST_TELLING_LEAPS = 4


class Reader(RecordSource):
    def __init__(self, file: File, options: Options) -> None:
        super().__init__(file.name, "ATIS bin", options)
        self.find_records(file, 0, RECORD_BYTES, time_mask=b"\0\0\x7f\xff\xff")

    def blocks(self, room: Room) -> Iterator[Columns]:
        clock_us = markers = 0
        for data in self.records(np.uint8):
            records = len(data) // RECORD_BYTES
            block = room(records)
            count, clock_us, leaps = _decode(data, block.t, block.x, block.y, block.p, clock_us, markers * MARKER_US)
            if leaps > max(LEAST_TELLING_LEAPS, MAX_LEAP_SHARE * records):
                raise self._file.damaged("read as ATIS events, its times jump about at random")
            markers += records - count
            yield block if count == records else block.head(count)
        if markers:
            self.findings.remarks.append(f"took {markers:,} records in row {MARKER_ROW} as marks of clock overflow")


@kernel
def _decode(
    data: NDArray[np.uint8],
    t: NDArray[np.int64],
    x: NDArray[np.int16],
    y: NDArray[np.int16],
    p: NDArray[np.uint8],
    clock_us: int,
    overflow_us: int,
) -> tuple[int, int, int]:
    count = leaps = 0
    for record in range(len(t)):
        at = RECORD_BYTES * record
        row, high = data[unsigned(at + 1)], signed(data[unsigned(at + 2)])
        if row == MARKER_ROW:
            overflow_us += MARKER_US
            continue
        reading = (high & 0x7F) << 16 | signed(data[unsigned(at + 3)]) << 8 | signed(data[unsigned(at + 4)])
        if abs(reading - clock_us) > LEAP_US:
            leaps += reading < (clock_us & (PERIOD_US - 1)) - LEAP_US
            reading = unwrapped(reading, clock_us, PERIOD_US)
        clock_us = reading
        i = unsigned(count)
        t[i], x[i], y[i], p[i] = clock_us + overflow_us, data[unsigned(at)], row, high >> 7
        count += 1
    return count, clock_us, leaps


def write(path: Path, size: Size, chunks: Iterable[Events]) -> None:
    with path.open("wb") as file:
        for chunk in chunks:
            check_fits(chunk, "ATIS .bin", (256, MARKER_ROW), PERIOD_US)
            fields = chunk.x, chunk.y, chunk.p << 7 | chunk.t >> 16, chunk.t >> 8, chunk.t
            file.write(np.stack([field.astype(np.uint8) for field in fields], axis=1).data)
        if not file.tell():
            raise CannotHold("ATIS .bin has no header, so a file with no events would pass for a failed download.")

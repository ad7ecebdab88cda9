"""Prophesee DAT: a text header, a type byte, a width byte, and two little-endian 32-bit words an event.

The first word is the time. The second has x in bits 0-13, y in bits 14-27 and the polarity in bit 28.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from neuroev.errors import InputError
from neuroev.events import Columns, Events
from neuroev.io.clock import unwrap
from neuroev.io.file import File
from neuroev.io.formats.bits import signed
from neuroev.io.formats.prophesee import Header
from neuroev.io.limits import check_fits
from neuroev.io.options import Options, Size
from neuroev.io.source import RecordSource, Room
from neuroev.kernels import kernel

RECORD_BYTES = 8
PERIOD_US = 2**32
SIDE_PX = 2**14
EVENT_2D, EVENT_CD, EVENT_TRIGGER = 0, 12, 14


class Reader(RecordSource):
    def __init__(self, file: File, options: Options, header: Header) -> None:
        super().__init__(file.name, "DAT", options)
        if file.length < header.length + 2:
            raise file.cut_in_header()
        kind, width = file.read(header.length, 2)
        if kind == EVENT_TRIGGER:
            raise InputError(f"{file.name} holds trigger records, not pixel events. Read the _cd or _td file instead.")
        if kind not in (EVENT_2D, EVENT_CD) or width != RECORD_BYTES:
            raise file.damaged(f"its records have type {kind} and {width} bytes, which pixel events do not")
        # Earlier versions pack the address differently.
        if header.fields.get("version") in ("0", "1"):
            raise InputError(f"{file.name} is DAT version {header.fields['version']}, but neuroev reads version 2.")
        self.state_size(*header.size)
        self.find_records(file, header.length + 2, RECORD_BYTES, time_mask=b"\xff" * 4)

    def blocks(self, room: Room) -> Iterator[Columns]:
        clock_us = 0
        for records in self.records(np.uint64):
            block = room(len(records))
            _decode(records, block.t, block.x, block.y, block.p)
            clock_us = unwrap(block.t, clock_us, PERIOD_US)
            yield block


@kernel
def _decode(
    records: NDArray[np.uint64], t: NDArray[np.int64], x: NDArray[np.int16], y: NDArray[np.int16], p: NDArray[np.uint8]
) -> None:
    for i in range(len(records)):
        record = signed(records[i])
        t[i] = record & (PERIOD_US - 1)
        x[i] = record >> 32 & (SIDE_PX - 1)
        y[i] = record >> 46 & (SIDE_PX - 1)
        p[i] = record >> 60 & 1


def write(path: Path, size: Size, chunks: Iterable[Events]) -> None:
    header = f"% Data file containing CD events\n% Version 2\n% Width {size[0]}\n% Height {size[1]}\n"
    with path.open("wb") as file:
        file.write(header.encode() + bytes([EVENT_CD, RECORD_BYTES]))
        for chunk in chunks:
            check_fits(chunk, "DAT", (SIDE_PX, SIDE_PX), PERIOD_US)
            records = np.empty((len(chunk), 2), "<u4")
            records[:, 0] = chunk.t
            records[:, 1] = chunk.x | chunk.y.astype(np.int32) << 14 | chunk.p.astype(np.int32) << 28
            file.write(records.data)

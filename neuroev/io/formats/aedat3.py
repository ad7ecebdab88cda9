"""AEDAT 3.1, from cAER, as in DVS128 Gesture: a text header, then packets that each hold one type of record.

A polarity record is a 32-bit address (x in bits 17-31, y in bits 2-16, ON in bit 1, valid in bit 0) and a 31-bit
time. The packet's header counts the overflows of that time.
"""

import re
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from neuroev.errors import InputError
from neuroev.events import CHUNK_EVENTS, Columns
from neuroev.io.file import File
from neuroev.io.formats.bits import signed
from neuroev.io.formats.jaer import CHIP_SIZES, chip_in
from neuroev.io.options import Options
from neuroev.io.source import Room, Source
from neuroev.kernels import kernel, unsigned

PACKET_HEADER_BYTES = 28
RECORD_BYTES = 8
POLARITY = 1
ANY_CAMERA = -1
_LINES = re.compile(rb"(?:(?!#!END-HEADER)#[^\n]*+\n)*+(?:#!END-HEADER\r?\n)?")
# The size of a packet whose header makes no sense.
_NONSENSE = -1


class Reader(Source):
    def __init__(self, file: File, options: Options) -> None:
        super().__init__(file.name, "AEDAT 3.1", options)
        header = file.header(_LINES)
        self._file, self._start = file, len(header)
        text = header.decode(errors="replace")
        if file.head.startswith(b"#!AER-DAT3.0") or re.search(r"\n#Format: (?!RAW)", text):
            raise InputError(f"{file.name} is AEDAT 3.0 or compressed. neuroev reads AEDAT 3.1 in the RAW format.")
        if not text.rstrip().endswith("#!END-HEADER"):
            raise file.cut_in_header()
        cameras = {number: (int(number), name) for number, name in re.findall(r"\n#Source (\d{1,5}): (.*)", text)}
        self._camera, name = self.choose_part(cameras) if cameras else (ANY_CAMERA, "")
        if len(cameras) == 1:
            self._camera = ANY_CAMERA
        if chip := chip_in(name):
            self.state_size(*CHIP_SIZES[chip])

    def blocks(self, room: Room) -> Iterator[Columns]:
        file, offset = self._file, self._start
        buffer = np.empty(RECORD_BYTES * CHUNK_EVENTS, np.uint8)
        while offset < file.length:
            data = buffer[: file.length - offset]
            file.read_into(offset, data)
            is_last = offset + len(data) == file.length
            self.progress = (offset + len(data)) / file.length
            block = room(len(data) // RECORD_BYTES)
            count, used, next_bytes = _decode(data, block.t, block.x, block.y, block.p, self._camera, is_last)
            offset += used
            if next_bytes == _NONSENSE:
                raise file.damaged(f"the packet at byte {offset:,} has an impossible header")
            if offset + next_bytes > file.length:
                self.cut_short(f"the packet at byte {offset:,} needs {next_bytes:,} bytes")
            yield block.head(count)
            if is_last:
                return
            if next_bytes > len(buffer):
                buffer = np.empty(min(next_bytes, file.length - offset), np.uint8)


@kernel
def _decode(
    data: NDArray[np.uint8],
    t: NDArray[np.int64],
    x: NDArray[np.int16],
    y: NDArray[np.int16],
    p: NDArray[np.uint8],
    camera: int,
    is_last: bool,
) -> tuple[int, int, int]:
    """Decode whole packets, and at the end of the file the whole records of a cut one.

    Returns the events found, the bytes of the whole packets, and the bytes that the next packet needs.
    """
    count = used = 0
    while used < len(data):
        start = used + PACKET_HEADER_BYTES
        if start > len(data):
            return count, used, PACKET_HEADER_BYTES
        header = data[used:start].view(np.int32)
        kind, source, width, overflows = header[0] & 0xFFFF, header[0] >> 16, signed(header[1]), signed(header[3])
        capacity, filled = signed(header[4]), signed(header[5])
        if width <= 0 or overflows < 0 or not 0 <= filled <= capacity or (kind == POLARITY and width != RECORD_BYTES):
            return count, used, _NONSENSE
        end = start + capacity * width
        if kind == POLARITY and camera in (ANY_CAMERA, source) and (end <= len(data) or is_last):
            present = min(filled, (len(data) - start) // RECORD_BYTES)
            words = data[start : start + present * RECORD_BYTES].view(np.uint32)
            for record in range(present):
                address, i = signed(words[unsigned(2 * record)]), unsigned(count)
                t[i] = overflows << 31 | signed(words[unsigned(2 * record + 1)])
                x[i], y[i], p[i] = address >> 17, address >> 2 & 0x7FFF, address >> 1 & 1
                count += address & 1
        if end > len(data):
            return count, used, end - used
        used = end
    return count, used, 0

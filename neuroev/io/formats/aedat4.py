"""AEDAT 4, from iniVation's DV: a header that lists streams in XML, then packets of events, frames and other data.

The header and each packet are FlatBuffers. Only the packets of the stream that is read are decompressed.
"""

import struct
import sys
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray

from neuroev.errors import InputError
from neuroev.events import CHUNK_EVENTS, Columns
from neuroev.io.file import File
from neuroev.io.formats.flatbuffer import Table
from neuroev.io.options import Options
from neuroev.io.source import Room, Source
from neuroev.kernels import kernel

SIGNATURE = b"#!AER-DAT4.0\r\n"
# A stream's number and the length of the data that follows.
PACKET_HEADER = struct.Struct("<iI")
# A 64-bit time, 16 bits each of x and y, a byte of polarity, and padding.
EVENT_BYTES = 16
IDENTIFIERS = {"events": b"EVTS", "frames": b"FRME"}
# The fields of the header.
COMPRESSION, END_OF_PACKETS, DESCRIPTION = range(3)
UNCOMPRESSED, LZ4, ZSTANDARD = 0, (1, 2), (3, 4)
NEVER_CLOSED = -1


class Described(NamedTuple):
    """What the header says of one stream."""

    identifier: bytes
    width: str | None
    height: str | None


class Reader(Source):
    def __init__(self, file: File, options: Options, content: str = "events") -> None:
        super().__init__(file.name, "AEDAT 4", options)
        self._file, self._identifier = file, IDENTIFIERS[content]
        if not file.head.startswith(SIGNATURE[: file.length]):
            raise InputError(f"{file.name} is not an AEDAT 4.0 file.")
        header_bytes = 4 + int.from_bytes(file.read(len(SIGNATURE), 4), "little")
        self._start = len(SIGNATURE) + header_bytes
        if file.length < self._start:
            raise file.cut_in_header()
        with file.through_library("AEDAT 4"):
            header = Table(file.read(len(SIGNATURE), header_bytes))
            self._decompress = _decompressor(header.number(COMPRESSION, "i"))
            self._streams = _streams(bytes(header.vector(DESCRIPTION)))
            self._end = self._checked_end(header.number(END_OF_PACKETS, "q", NEVER_CLOSED))
        numbers = {str(number): number for number, it in self._streams.items() if it.identifier == self._identifier}
        if not numbers:
            raise InputError(f"{file.name} holds no {content}.")
        self._stream = self.choose_part(numbers)
        self.state_size(self._streams[self._stream].width, self._streams[self._stream].height)

    def _checked_end(self, end: int) -> int:
        length = self._file.length
        if end > length:
            self.cut_short(f"its header promises {end:,} bytes, but it has {length:,}")
        elif end != NEVER_CLOSED and end < self._start:
            raise self._file.damaged("its header says that it ends before it starts")
        return length if end == NEVER_CLOSED else min(end, length)

    def packets(self) -> Iterator[Table]:
        """The packets of the chosen stream. Take them `through_library`."""
        # Buffered, since a camera writes hundreds of small packets a second.
        data, offset = self._file.buffered(), self._start
        while offset < self._end:
            data.seek(offset)
            stream, length = PACKET_HEADER.unpack(data.read(PACKET_HEADER.size).ljust(PACKET_HEADER.size, b"\0"))
            following = offset + PACKET_HEADER.size + length
            if following > self._end:
                self.cut_short(f"the packet at byte {offset:,} runs past its end")
                return
            self.progress = following / self._end
            if stream == self._stream:
                packet = Table(self._decompress(data.read(length)))
                if packet.identifier != self._identifier:
                    raise self._file.damaged(f"the packet at byte {offset:,} does not hold what its stream does")
                yield packet
            elif stream not in self._streams or not length:
                raise self._file.damaged(f"the packet at byte {offset:,} is empty, or belongs to no stream")
            offset = following

    def blocks(self, room: Room) -> Iterator[Columns]:
        for batch in self._file.each_through_library("AEDAT 4", self._batches()):
            block = room(len(batch) // EVENT_BYTES)
            _decode(np.frombuffer(batch, np.int64), block.t, block.x, block.y, block.p)
            yield block

    def _batches(self) -> Iterator[bytearray]:
        batch = bytearray()
        for packet in self.packets():
            batch += packet.vector(0, EVENT_BYTES)
            if len(batch) >= EVENT_BYTES * CHUNK_EVENTS:
                yield batch
                batch = bytearray()
        yield batch


def _decompressor(compression: int) -> Callable[[bytes], bytes]:
    if compression == UNCOMPRESSED:
        return bytes
    if compression in LZ4:
        import lz4.frame

        return lz4.frame.decompress
    if compression not in ZSTANDARD:
        raise ValueError(f"{compression} is not a kind of compression")
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    return zstd.decompress


@lru_cache(maxsize=4)
def _streams(description: bytes) -> dict[int, Described]:
    """By number. Cached, because the files of a data set share their description."""
    nodes = ElementTree.fromstring(description).findall("node[@name='outInfo']/node")
    return {
        int(node.attrib["name"]): Described(
            node.findtext("attr[@key='typeIdentifier']", "").encode(),
            *(node.findtext(f"node[@name='info']/attr[@key='size{axis}']") for axis in "XY"),
        )
        for node in sorted(nodes, key=lambda node: int(node.attrib["name"]))
    }


@kernel
def _decode(
    words: NDArray[np.int64], t: NDArray[np.int64], x: NDArray[np.int16], y: NDArray[np.int16], p: NDArray[np.uint8]
) -> None:
    for i in range(len(t)):
        rest = words[2 * i + 1]
        t[i], x[i], y[i], p[i] = words[2 * i], rest, rest >> 16, rest >> 32 & 0xFF != 0

"""ROS 1 bags, and ROS 2 bags as folders, `.db3` or `.mcap` files, opened with `rosbags`.

The messages are unpacked here, because a general deserialiser makes a Python object of every event.
"""

import itertools
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuroev.errors import InputError
from neuroev.events import CHUNK_EVENTS, Columns
from neuroev.io.file import File
from neuroev.io.formats import evt3
from neuroev.io.options import Options
from neuroev.io.source import Room, Source, fresh_room

# Each event is `uint16 x, uint16 y, time ts, bool polarity`.
ARRAY_TYPES = {f"{name}_msgs/msg/EventArray" for name in ("dvs", "prophesee_event", "dv_ros", "dv_ros2")}
# The events are bytes, in an encoding that the message names.
PACKET_TYPES = {"event_camera_msgs/msg/EventPacket", "event_array_msgs/msg/EventArray"}


class Message:
    """Reads a serialised message's fields in turn, starting after its standard header."""

    def __init__(self, data: bytes, is_ros2: bool) -> None:
        if is_ros2 and data[:2] != b"\0\1":
            raise ValueError("a message is not little-endian CDR")
        # ROS 2 starts with the kind of encoding, where ROS 1 has a sequence number.
        self.data, self.offset, self.is_ros2 = memoryview(data)[4:], 8, is_ros2
        self.bytes()
        self.height, self.width = self.number("I"), self.number("I")

    def number(self, code: str) -> int:
        size = struct.calcsize(code)
        # ROS 2 aligns each number to its own size.
        start = self.offset + (-self.offset % size if self.is_ros2 else 0)
        self.offset = start + size
        return struct.unpack_from(f"<{code}", self.data, start)[0]

    def bytes(self) -> memoryview:
        length = self.number("I")
        self.offset += length
        if self.offset > len(self.data):
            raise ValueError("a message is shorter than it says")
        return self.data[self.offset - length : self.offset]


class Fields(NamedTuple):
    """A message's events, with time as whole microseconds and further nanoseconds."""

    t_us: Any
    t_ns: Any
    x: NDArray[Any]
    y: NDArray[Any]
    p: NDArray[Any]


class Reader(Source):
    def __init__(self, file: File, options: Options) -> None:
        self._file, self._is_ros2 = file, not file.head.startswith(b"#ROSBAG")
        super().__init__(file.name, "ROS 2 bag" if self._is_ros2 else "ROS 1 bag", options)
        if file.is_folder and not Path(file.name, "metadata.yaml").is_file():
            raise InputError(f"{file.name} is a folder, and not a ROS 2 bag. Name a recording inside it.")
        try:
            from rosbags import rosbag1, rosbag2
        except ImportError:
            raise InputError(f"{file.name} is a ROS bag. To read those, run: pip install 'neuroev[ros]'") from None
        self._evt3 = evt3.Decoder()
        with file.through_library("a ROS bag"):
            for database in Path(file.name).glob("*.db3") if file.is_folder else [Path(file.name)]:
                _check_pages(database)
            bag = (rosbag2 if self._is_ros2 else rosbag1).Reader(Path(file.name))
            bag.open()
            file.keep(bag)
            topics: dict[str, list[Any]] = {}
            for connection in bag.connections:
                if connection.msgtype in ARRAY_TYPES | PACKET_TYPES:
                    topics.setdefault(connection.topic, []).append(connection)
            if not topics:
                raise InputError(
                    f"{file.name} has no topic of events: {', '.join(sorted(ARRAY_TYPES | PACKET_TYPES))}."
                )
            connections = self.choose_part(topics)
            self._total = sum(connection.msgcount for connection in connections)
            messages = file.keep(bag.messages(connections))
            first = list(itertools.islice(messages, 1))
            self._messages = itertools.chain(first, messages)
            if first:
                message = Message(first[0][2], self._is_ros2)
                self.state_size(message.width, message.height)

    def blocks(self, room: Room) -> Iterator[Columns]:
        numbered = enumerate(self._messages, 1)
        while True:
            batch: list[Fields] = []
            count = 0
            with self._file.through_library("a ROS bag"):
                for number, (connection, _, data) in numbered:
                    self.progress = number / max(number, self._total)
                    message = Message(data, self._is_ros2)
                    batch.append(_array(message) if connection.msgtype in ARRAY_TYPES else self._packet(message))
                    count += len(batch[-1].x) + 1
                    if count >= CHUNK_EVENTS:
                        break
            if not batch:
                return
            yield _joined(batch, room(count - len(batch)))

    def _packet(self, message: Message) -> Fields:
        _sequence, base_ns = message.number("Q"), message.number("Q")
        encoding = bytes(message.bytes()).rstrip(b"\0").decode()
        is_big_endian, data = message.number("B"), message.bytes()
        if is_big_endian or encoding not in ("evt3", "mono", "libcaer"):
            raise InputError(
                f"{self.findings.name} has events encoded as '{encoding}', but neuroev reads little-endian evt3, mono "
                "and libcaer. Convert the bag with event_camera_tools."
            )
        if encoding == "evt3":
            t, x, y, p, _ = self._evt3.decode(np.frombuffer(data, "<u2").copy(), fresh_room)
            self.findings.skipped = self._evt3.skipped
            return Fields(t, 0, x, y, p)
        low, high = np.frombuffer(data, "<u4").reshape(-1, 2).T.astype(np.int64)
        base_us, rest_ns = divmod(base_ns, 1000)
        if encoding == "mono":
            return Fields(base_us, rest_ns + low, high & 0xFFFF, high >> 16 & 0x7FFF, high >> 31)
        # libcaer's 31-bit clock may wrap inside a message.
        t_us = base_us + np.where(high < high[:1] - 2**30, high + 2**31, high)
        return Fields(t_us, rest_ns, low >> 17, low >> 2 & 0x7FFF, low >> 1 & 1)


def _check_pages(path: Path) -> None:
    """SQLite reads the missing end of a cut page as zeros, which would pass for events."""
    with path.open("rb") as database:
        header = database.read(18)
    if header.startswith(b"SQLite"):
        page_bytes = int.from_bytes(header[16:])
        if path.stat().st_size % (page_bytes if page_bytes > 1 else 2**16):
            raise ValueError(f"{path.name} ends in the middle of a page")


def _array(message: Message) -> Fields:
    count = message.number("I")
    stride = 16 if message.is_ros2 else 13
    if not 0 <= len(message.data) - message.offset - (count and stride * (count - 1) + 13) < 8:
        raise ValueError("a message's length does not match its events")

    def field(dtype: str, offset: int) -> NDArray[Any]:
        return np.ndarray(count, dtype, message.data, message.offset + offset if count else 0, (stride,))

    x, y = field("<u2", 0), field("<u2", 2)
    if message.is_ros2 and count:
        # Each later event starts two bytes after the last one's polarity, and is padded after y instead.
        x, y = np.concatenate([x[:1], field("<u2", -2)[1:]]), np.concatenate([y[:1], x[1:]])
    seconds = field("<i4" if message.is_ros2 else "<u4", 4)
    return Fields(seconds * np.int64(10**6), field("<u4", 8), x, y, field("u1", 12))


def _joined(batch: list[Fields], block: Columns) -> Columns:
    start = 0
    for t_us, t_ns, x, y, p in batch:
        rows = slice(start, start + len(x))
        # To the nearest microsecond: drivers make these times from microseconds, through floats.
        block.t[rows] = t_us + (t_ns + 500) // 1000
        block.x[rows], block.y[rows], block.p[rows] = x, y, p != 0
        start = rows.stop
    return block

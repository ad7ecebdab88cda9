"""What every format provides, and the open file that it reads from."""

import os
import re
import stat
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Protocol, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from neuroev.errors import InputError, suggest
from neuroev.events import CHUNK_EVENTS, MAX_SIDE_PX, Columns
from neuroev.files import PathLike
from neuroev.io.findings import Findings
from neuroev.io.options import Options, Size, how_to_set

HEAD_BYTES = 4096
MAX_HEADER_BYTES = 2**24

# Gives writable columns for at least so many events, with `cause` zeroed. A whole-file read hands out the next
# stretch of its result, so that events are written once.
Room = Callable[[int], Columns]


class Closable(Protocol):
    def close(self) -> None: ...


Resource = TypeVar("Resource", bound=Closable)
Part = TypeVar("Part")


def fresh_room(count: int) -> Columns:
    x, y = np.empty(count, np.int16), np.empty(count, np.int16)
    return Columns(np.empty(count, np.int64), x, y, np.empty(count, np.uint8), np.zeros(count, np.uint8))


class File:
    """An open file with its first bytes, and whatever a format opens on top of it."""

    def __init__(self, path: PathLike) -> None:
        try:
            self.name = os.path.expanduser(path)  # noqa: PTH111 - a Path costs a tenth of a small read
            status = os.stat(self.name)  # noqa: PTH116
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from error
        except (TypeError, ValueError):
            raise InputError(f"{path!r:.80} is not the path of a file.") from None
        self.length, self.is_folder = status.st_size, stat.S_ISDIR(status.st_mode)
        self.head = b""
        self._resources: list[Closable] = []
        if self.is_folder:
            return
        if not stat.S_ISREG(status.st_mode):
            raise InputError(f"{self.name} is a pipe or a device. Save the recording as a file first.")
        if not self.length:
            raise InputError(f"{self.name} is empty. Copy or download it again.")
        try:
            self._handle = self.keep(open(self.name, "rb", buffering=0))  # noqa: PTH123, SIM115
            self.head = self._handle.read(HEAD_BYTES)
        except OSError as error:
            self.close()
            raise InputError(f"Cannot read {path}: {error.strerror}.") from error

    def keep(self, resource: Resource) -> Resource:
        """Close `resource` along with the file."""
        self._resources.append(resource)
        return resource

    def close(self) -> None:
        while self._resources:
            self._resources.pop().close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def read_into(self, offset: int, buffer: Any) -> None:
        """Fill a one-dimensional buffer of bytes."""
        try:
            self._handle.seek(offset)
            filled = self._handle.readinto(buffer)
            while filled < len(buffer) and (more := self._handle.readinto(memoryview(buffer)[filled:])):
                filled += more
        except OSError as error:
            raise InputError(f"Cannot read {self.name}: {error.strerror}.") from error
        if filled < len(buffer):
            raise InputError(f"{self.name} became shorter while it was being read.")

    def read(self, offset: int, count: int) -> bytes:
        """Up to `count` bytes."""
        if offset + count <= len(self.head):
            return self.head[offset : offset + count]
        buffer = bytearray(max(0, min(count, self.length - offset)))
        self.read_into(offset, buffer)
        return bytes(buffer)

    def header(self, lines: re.Pattern[bytes]) -> bytes:
        """The start of the file, as far as `lines` matches it."""
        start = self.head
        while True:
            match = lines.match(start)
            end = match.end() if match else 0
            if end < len(start) // 2 or len(start) >= self.length:
                return start[:end]
            if len(start) >= MAX_HEADER_BYTES:
                raise self.damaged("its header has no end")
            start = self.read(0, 8 * len(start))

    def damaged(self, reason: str) -> InputError:
        return InputError(f"{self.name} is damaged or mislabelled: {reason}. Copy or download it again.")

    def cut_in_header(self) -> InputError:
        return InputError(f"{self.name} is cut short inside its header. Copy or download it again.")

    @contextmanager
    def through_library(self, format: str) -> Iterator[None]:
        """Blame the file for whatever a library raises on it."""
        try:
            yield
        except (InputError, Warning, KeyboardInterrupt, SystemExit, GeneratorExit):
            raise
        # A panic in a Rust library is not an `Exception`.
        except BaseException as error:
            reason = " ".join(str(error).split())[:200] or type(error).__name__
            raise InputError(
                f"{self.name} cannot be read as {format}: it is cut short, damaged or mislabelled ({reason}). "
                "Copy or download it again."
            ) from error

    def each_through_library(self, format: str, items: Iterator[Part]) -> Iterator[Part]:
        """`through_library` around the making of each item, but not around its use."""
        while True:
            with self.through_library(format):
                item = next(items, None)
            if item is None:
                return
            yield item


class Source:
    """One pass over one recording. A format reads its header on construction, and decodes in `blocks`."""

    # The span, where the file stores one.
    span: tuple[int, int] | None = None
    # A camera writes in time order, give or take a packet, so a window need not read to the end. A table may be in
    # any order.
    is_chronological = True
    # The share of the file that has been fetched, up to and including the block being decoded.
    progress = 0.0
    # Set ahead of `blocks` when every event will be kept, so that nothing is gained by reading in pieces.
    is_read_whole = False

    def __init__(self, name: str, format: str, options: Options) -> None:
        self.options = options
        self.findings = Findings(name, format)

    def blocks(self, room: Room) -> Iterator[Columns]:
        """Events in file order, each block being the head of the latest `room(...)`.

        Times are unwrapped microseconds and `p` is 0 or 1. A coordinate too large for its column is made negative.
        """
        raise NotImplementedError

    def skip_to(self, start_us: int) -> None:
        """A hint, ahead of `blocks`, that earlier events are not wanted."""

    def state_size(self, width: Any, height: Any) -> None:
        """Take the size that a header gives. Writers that do not know it leave zeros."""
        try:
            size: Size = int(width), int(height)
        except (TypeError, ValueError, OverflowError):
            size = -1, -1
        if 1 <= min(size) <= max(size) <= MAX_SIDE_PX:
            self.findings.stated_size = size
        elif size != (0, 0):
            raise InputError(
                f"{self.findings.name} is damaged: it claims a sensor of {width!s:.30} x {height!s:.30}, "
                f"but sides run from 1 to {MAX_SIDE_PX} pixels."
            )

    def cut_short(self, evidence: str) -> None:
        """Refuse a file that ends early, unless the caller allows it."""
        if not self.options.allow_cut:
            raise InputError(
                f"{self.findings.name} is cut short: {evidence}. Copy or download it again, "
                f"or read the events before the cut with {how_to_set('allow_cut', True)}."
            )
        self.findings.is_cut = True

    def choose_part(self, parts: Mapping[str, Part], usual: tuple[str, ...] = ()) -> Part:
        """The one set of events that the file holds, or that the caller names."""
        name, wanted = self.findings.name, self.options.part
        if wanted is not None:
            for spelling in (str(wanted), str(wanted).strip("/"), f"/{wanted}"):
                if spelling in parts:
                    return parts[spelling]
            raise InputError(f"{name} has no events under '{wanted}'. {suggest(str(wanted), parts)}")
        choices = [part for part in usual if part in parts][:1] or list(parts)
        if not choices:
            raise InputError(f"{name} holds no events that neuroev knows: it looks for columns t, x, y and p.")
        if len(choices) > 1:
            raise InputError(
                f"{name} holds several sets of events: {', '.join(choices)}. "
                f"Choose one with {how_to_set('part', choices[0])}."
            )
        return parts[choices[0]]


class RecordSource(Source):
    """A format whose header is followed by records of one width."""

    least_padding_bytes = 1

    def find_records(self, file: File, start: int, width: int, time_mask: bytes | None = None) -> None:
        """`time_mask` marks the bits of a record that hold its time, in formats where zeros would pass for events."""
        self._file, self._start, self._width = file, start, width
        left_over = (file.length - start) % width
        if left_over:
            amount = "one byte" if left_over == 1 else f"{left_over} bytes"
            self.cut_short(f"it has {amount} left over after its last {width}-byte record")
        self._end = file.length - left_over
        if time_mask is not None and self._end > start and not any(file.read(self._end - width, width)):
            self._leave_out_padding(time_mask)

    def _leave_out_padding(self, time_mask: bytes) -> None:
        """Zeros at the end, which a crashed recorder or download leaves, would be events at pixel (0, 0)."""
        end, width = self._end, self._width
        while end > self._start:
            start = max(self._start, end - width * CHUNK_EVENTS)
            end = start + -(-len(self._file.read(start, end - start).rstrip(b"\0")) // width) * width
            if end > start:
                break
        if end == self._start and self._end - end >= HEAD_BYTES:
            raise self._file.damaged("it holds nothing but zeros")
        clock_has_moved = end > self._start and any(map(int.__and__, self._file.read(end - width, width), time_mask))
        if clock_has_moved and self._end - end >= self.least_padding_bytes:
            self.findings.remarks.append(f"ignored {self._end - end:,} zero bytes at its end")
            self._end = end

    def records(self, dtype: type[np.generic]) -> Iterator[NDArray[Any]]:
        """The records in batches. They share one buffer, which stays in the CPU cache."""
        total = self._end - self._start
        buffer = np.empty(min(total, self._width * CHUNK_EVENTS), np.uint8)
        for done in range(0, total, self._width * CHUNK_EVENTS):
            batch = buffer[: total - done]
            self._file.read_into(self._start + done, batch)
            self.progress = (done + len(batch)) / total
            yield batch.view(dtype)

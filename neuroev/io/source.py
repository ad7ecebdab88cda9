"""What every format provides."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from neuroev.errors import InputError, suggest
from neuroev.events import CHUNK_EVENTS, MAX_SIDE_PX, Columns
from neuroev.io.file import HEAD_BYTES, File
from neuroev.io.findings import Findings
from neuroev.io.options import Options, Size, how_to_set

# Gives writable columns for at least so many events, with `cause` zeroed. A whole-file read hands out the next
# stretch of its result, so that events are written once.
Room = Callable[[int], Columns]
Part = TypeVar("Part")


def fresh_room(count: int) -> Columns:
    x, y = np.empty(count, np.int16), np.empty(count, np.int16)
    return Columns(np.empty(count, np.int64), x, y, np.empty(count, np.uint8), np.zeros(count, np.uint8))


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

"""Reading a recording chunk by chunk."""

import math
import weakref
from collections import deque
from collections.abc import Generator, Iterator
from typing import Self, Unpack

from neuroev.errors import InputError
from neuroev.events import MAX_TIME_US, Columns, Events
from neuroev.files import PathLike
from neuroev.io.file import File
from neuroev.io.options import Options, ReadOptions, Size
from neuroev.io.reading import start_scan
from neuroev.io.scan import Scan
from neuroev.io.source import fresh_room
from neuroev.kernels import sort_by_time

# `write` looks here, because a stream that has passed through a sensor no longer says which file it comes from.
streamed_files: set[File] = set()


class Stream(Iterator[Events]):
    """The chunks of a recording, with spans that abut. `findings` is complete once they have all been taken."""

    def __init__(self, path: PathLike, options: Options) -> None:
        file = File(path)
        self._close_file = weakref.finalize(self, _close, file)
        try:
            self._scan = start_scan(file, options, size_first=True)
        except BaseException:
            self._close_file()
            raise
        self.findings = self._scan.findings
        self.width, self.height = self.size = self.findings.size
        self._chunks = _chunks(self._scan)
        streamed_files.add(file)

    @property
    def progress(self) -> float:
        """The share of the file that has been read, from 0 to 1."""
        return self._scan.source.progress

    def __next__(self) -> Events:
        try:
            return next(self._chunks)
        except StopIteration:
            if self._release():
                self.findings.warn()
            raise
        except BaseException:
            self._release()
            raise

    def close(self) -> None:
        """Stop early, and warn of what was found so far."""
        if self._release():
            self.findings.warn()

    def _release(self) -> bool:
        """Whether the file was still open."""
        was_open = self._close_file.alive
        self._chunks.close()
        self._close_file()
        return was_open

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if self._release() and error_type is None:
            self.findings.warn()


def stream(path: PathLike, size: Size | None = None, **options: Unpack[ReadOptions]) -> Stream:
    """The events that `read` gives, in chunks and in bounded memory. It takes the same options.

    Events that step back by up to `reorder_us` (100 ms) are put in order; a larger step is an error. A file that
    gives no size is read once ahead, unless `size` is given. Warnings come when the stream ends or is closed.
    """
    return Stream(path, Options(size, **options))


def _close(file: File) -> None:
    streamed_files.discard(file)
    file.close()


def _chunks(scan: Scan) -> Generator[Events, None, None]:
    """Cut ordered blocks between timestamps. Each block waits for the next, whose first time ends its span."""
    held: list[Columns] = []
    start_us = 0
    for block in _in_order(scan):
        end_us = int(block.t[0])
        if not held:
            start_us = scan.span()[0]
        elif held[0].t[0] < end_us:
            columns = _joined(held)
            count = int(columns.t.searchsorted(end_us))
            yield Events.trusted(columns.head(count), *scan.findings.size, start_us, end_us)
            start_us, held = end_us, [columns.select(slice(count, None))] if count < len(columns.t) else []
        held.append(block)
    yield Events.trusted(_joined(held), *scan.findings.size, start_us if held else scan.span()[0], scan.span()[1])


def _joined(blocks: list[Columns]) -> Columns:
    return blocks[0] if len(blocks) == 1 else Columns.concatenate([fresh_room(0), *blocks])


def _in_order(scan: Scan) -> Iterator[Columns]:
    """Sorted blocks, each released once no event can step back into it."""
    reorder_us, findings = scan.source.options.reorder_us, scan.findings
    waiting: deque[Columns] = deque()
    unsorted: list[Columns] = []
    known_out_of_order, earliest_unsorted_us = 0, MAX_TIME_US
    for block in scan.blocks(fresh_room):
        _check_step(scan)
        if unsorted or findings.out_of_order > known_out_of_order:
            known_out_of_order = findings.out_of_order
            unsorted.append(block)
            earliest_unsorted_us = min(earliest_unsorted_us, int(block.t.min()))
            # Sorting waits until there are as many new blocks as old ones to redo, which keeps the time linear.
            if len(waiting) <= len(unsorted) or waiting[-len(unsorted) - 1].t[-1] <= earliest_unsorted_us:
                _sort_into(waiting, unsorted, earliest_unsorted_us)
                unsorted, earliest_unsorted_us = [], MAX_TIME_US
        else:
            waiting.append(block)
        while waiting and waiting[0].t[-1] <= min(scan.latest_us - reorder_us, earliest_unsorted_us):
            yield waiting.popleft()
    _check_step(scan)
    if unsorted:
        _sort_into(waiting, unsorted, earliest_unsorted_us)
    while waiting:
        yield waiting.popleft()


def _sort_into(waiting: deque[Columns], unsorted: list[Columns], earliest_us: int) -> None:
    """Sort the new blocks together with those at the end of `waiting` that they step back over."""
    parts = deque(unsorted)
    while waiting and waiting[-1].t[-1] > earliest_us:
        parts.appendleft(waiting.pop())
    merged = sort_by_time(Columns.concatenate(parts))
    step = math.ceil(len(merged.t) / len(parts))
    # Copies, so that a released block does not keep its neighbours in memory.
    waiting.extend(Columns.concatenate([merged.select(slice(i, i + step))]) for i in range(0, len(merged.t), step))


def _check_step(scan: Scan) -> None:
    step_us, reorder_us = scan.findings.largest_step_back_us, scan.source.options.reorder_us
    if step_us > reorder_us:
        number, t_us = scan.worst_step
        raise InputError(
            f"{scan.findings.name}: event {number:,} steps back from {t_us + step_us} us to {t_us} us, but a stream "
            f"puts events in order only within {reorder_us:,} us. Read the file whole with neuroev.read, "
            f"or set reorder_us={step_us} (--reorder-us {step_us}) or more."
        )

"""Writing events, streamed and atomically."""

import itertools
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from neuroev.errors import InputError, suggest
from neuroev.events import CHUNK_EVENTS, Events, abutting
from neuroev.files import PathLike, atomic, expanded, is_folder, refuse_same_file
from neuroev.io.formats import format_module
from neuroev.io.limits import CannotHold
from neuroev.io.streaming import streamed_files


class Writer(NamedTuple):
    # A module of `formats` whose `write(path, size, chunks)` takes at least one chunk.
    module: str
    suffixes: tuple[str, ...]


WRITE_FORMATS = {
    "hdf5": Writer("hdf5", (".h5", ".hdf5")),
    "npz": Writer("numpy_files", (".npz",)),
    "csv": Writer("text", (".csv",)),
    "dat": Writer("dat", (".dat",)),
    "evt2": Writer("evt2", (".evt2",)),
    "evt3": Writer("evt3", (".raw", ".evt3")),
    "bin": Writer("atis", (".bin",)),
}


def write(
    events: Events | Iterable[Events], path: PathLike, format: str | None = None, *, from_zero: bool = False
) -> int:
    """Write a recording or a stream, whole or not at all, and return the number of events.

    Args:
        format: One of `WRITE_FORMATS`. By default the suffix decides, and `.raw` is EVT3.
        from_zero: Shift time so that the span starts at 0, for formats whose clock is too short for a date.
    """
    if not isinstance(events, Events | Iterable) or not isinstance(path, str | os.PathLike):
        given = f"{type(events).__name__} and {type(path).__name__}"
        raise InputError(f"write takes Events or a stream of them, and then a path, not {given}.")
    path = expanded(path)
    format = _choose_format(path, format)
    if is_folder(path):
        raise InputError(f"Cannot write {path}: it is a folder.")
    count = 0

    def checked(chunks: Iterable[Events]) -> Iterator[Events]:
        nonlocal count
        for chunk in chunks:
            if not count:
                _refuse_streamed_file(path)
            count += len(chunk)
            yield chunk

    _refuse_streamed_file(path)
    chunks = _evenly_sized(checked(abutting([events] if isinstance(events, Events) else events)))
    first = next(chunks, None)
    if first is None:
        raise InputError(f"There are no chunks to write to {path}. A stream with no events still has one empty chunk.")
    chunks = itertools.chain([first], chunks)
    if from_zero:
        chunks = (_shifted(chunk, -first.start_us) for chunk in chunks)
    module = format_module(WRITE_FORMATS[format].module)
    try:
        with atomic(path) as partial:
            module.write(partial, first.size, chunks)
    except CannotHold as reason:
        raise InputError(f"Cannot write {path}: {reason} HDF5 (.h5) and .npz hold any recording.") from None
    return count


def _refuse_streamed_file(path: Path) -> None:
    # A copy, because other threads may open and close streams meanwhile.
    for file in streamed_files.copy():
        refuse_same_file(file.name, path)


def _choose_format(path: Path, format: str | None) -> str:
    if format is not None:
        if format.lower() not in WRITE_FORMATS:
            raise InputError(f"neuroev cannot write the format '{format}'. {suggest(format, WRITE_FORMATS)}")
        return format.lower()
    by_suffix = {suffix: name for name, writer in WRITE_FORMATS.items() for suffix in writer.suffixes}
    if path.suffix.lower() not in by_suffix:
        raise InputError(f"Cannot tell what to write from the name {path}. End it in {', '.join(by_suffix)}.")
    return by_suffix[path.suffix.lower()]


def _evenly_sized(chunks: Iterable[Events]) -> Iterator[Events]:
    """Join small chunks and cut large ones, so that neither time nor memory depends on the caller's choice."""
    waiting: list[Events] = []
    count = 0
    for chunk in chunks:
        for piece in chunk.chunks():
            waiting.append(piece)
            count += max(len(piece), 64)
            if count >= CHUNK_EVENTS // 2:
                yield Events.join(waiting)
                waiting, count = [], 0
    if waiting:
        yield Events.join(waiting)


def _shifted(chunk: Events, by_us: int) -> Events:
    columns = chunk.columns._replace(t=chunk.t + by_us)
    return Events.trusted(columns, *chunk.size, chunk.start_us + by_us, chunk.end_us + by_us)

"""A cache of clean events on disk, for data that is slow to cut, decode or simulate.

An entry is one file that holds the clips made from one source file. Its name is a hash of that file's identity and
of the settings, so a changed file or setting is a miss, and a build that was stopped carries on with the next source.

    clip, clip, ...   the columns t, x, y, p and cause, each clip padded to a multiple of 8 bytes
    index             JSON: the format version, where each clip lies, and what the builder wants to remember
    8 bytes           the length of the index
"""

import hashlib
import json
import mmap
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import platformdirs
from filelock import FileLock

import neuroev
from neuroev.errors import InputError
from neuroev.events import Columns, Events
from neuroev.files import atomic, check_format_version, expanded

FORMAT_VERSION = 1
FOLDER_VARIABLE = "NEUROEV_CACHE"
# Below this a read is as fast as a map, and it holds no file descriptor.
LEAST_MAPPED_BYTES = 2**20
_TYPES = [column.dtype for column in Columns.empty(0)]
_EVENT_BYTES = sum(dtype.itemsize for dtype in _TYPES)
_LENGTH_BYTES = 8

# Stores a clip, and returns its position among the entry's clips.
Add = Callable[[Events], int]


@dataclass(frozen=True, slots=True)
class CachedClip:
    """Loads one clip of an entry."""

    path: str
    offset: int
    count: int
    size: tuple[int, int]
    start_us: int
    end_us: int

    def __call__(self) -> Events:
        length = self.count * _EVENT_BYTES
        start = self.offset % mmap.ALLOCATIONGRANULARITY if length >= LEAST_MAPPED_BYTES else 0
        try:
            with open(self.path, "rb") as file:  # noqa: PTH123 - a Path costs a fifth of a small load
                file.seek(self.offset)
                data = (
                    mmap.mmap(file.fileno(), start + length, access=mmap.ACCESS_READ, offset=self.offset - start)
                    if length >= LEAST_MAPPED_BYTES
                    else file.read(length)
                )
            columns = []
            for dtype in _TYPES:
                columns.append(np.frombuffer(data, dtype, self.count, start))
                start += self.count * dtype.itemsize
        except (OSError, ValueError) as error:
            raise InputError(f"The cache file {self.path} cannot be read any more ({error}). Run again.") from error
        return Events.trusted(Columns._make(columns), *self.size, self.start_us, self.end_us)


class Entry(NamedTuple):
    clips: list[CachedClip]
    # What the builder returned, as JSON gives it back.
    remembered: Any


def cache_folder() -> Path:
    chosen = os.environ.get(FOLDER_VARIABLE)
    return (expanded(chosen).resolve() if chosen else platformdirs.user_cache_path("neuroev")) / "events"


def cached(source: Path, settings: Mapping[str, Any], build: Callable[[Add], Any]) -> Entry:
    """The clips that `build` makes of `source`. It runs only on a miss, and in one process at a time."""
    recipe = json.dumps([neuroev.__version__, _identity(source), settings], sort_keys=True)
    key = hashlib.sha256(recipe.encode()).hexdigest()[:32]
    path = cache_folder() / key[:2] / f"{key}.events"
    if entry := _open(path):
        return entry
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            return _open(path) or _build(path, build)
    except OSError as error:
        raise _unwritable(path, error) from error


def _identity(source: Path) -> list[Any]:
    """The change time catches a file that was replaced by one of the same length and date."""
    try:
        members = sorted(source.iterdir()) if source.is_dir() else [source]
        states = [member.stat() for member in members]
    except OSError as error:
        raise InputError(f"Cannot read {source}: {error.strerror}.") from error
    return [str(source.resolve()), *((state.st_size, state.st_mtime_ns, state.st_ctime_ns) for state in states)]


def _open(path: Path) -> Entry | None:
    """None where the entry is missing or damaged."""
    try:
        with path.open("rb") as file:
            end = file.seek(-_LENGTH_BYTES, os.SEEK_END)
            length = int.from_bytes(file.read(), "little")
            file.seek(end - length)
            index = json.loads(file.read(length))
        check_format_version(index, FORMAT_VERSION, path)
        name = str(path)
        clips = [CachedClip(name, offset, count, (w, h), *span) for offset, count, w, h, *span in index["clips"]]
        return Entry(clips, index["remembered"]) if index["clip_bytes"] == end - length else None
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return None


def _build(path: Path, build: Callable[[Add], Any]) -> Entry:
    # With the lock held, these can only be left from a process that was killed.
    for abandoned in path.parent.glob(f".{path.stem}.*"):
        abandoned.unlink()
    clips: list[tuple[int, ...]] = []
    with atomic(path) as partial:
        try:
            with partial.open("wb") as file:

                def add(events: Events) -> int:
                    clips.append((file.tell(), len(events), *events.size, events.start_us, events.end_us))
                    file.writelines(np.ascontiguousarray(column).data for column in events.columns)
                    file.write(bytes(-file.tell() % _TYPES[0].itemsize))
                    return len(clips) - 1

                index = {"format_version": FORMAT_VERSION, "remembered": build(add), "clips": clips}
                text = json.dumps(index | {"clip_bytes": file.tell()}).encode()
                file.write(text + len(text).to_bytes(_LENGTH_BYTES, "little"))
        except OSError as error:
            raise _unwritable(path, error) from error
    entry = _open(path)
    if entry is None:
        raise InputError(f"The cache file {path} was removed or damaged just after it was written. Run again.")
    return entry


def _unwritable(path: Path, error: OSError) -> InputError:
    return InputError(
        f"Cannot write the cache in {path.parents[1]}: {error.strerror or error}. "
        f"Make room there, or set {FOLDER_VARIABLE} to another folder."
    )

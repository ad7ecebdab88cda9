"""How neuroev compiles its loops, and the loops over event columns that several layers share."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import DTypeLike, NDArray

from neuroev.events import Columns
from neuroev.intrinsics import BLOCK_ITEMS, VECTOR_BYTES, can_compress, compress, copy_block, prefetch

Function = TypeVar("Function", bound=Callable[..., Any])
_HUGE_PAGE_BYTES = 2**21
# Enough events to hide a fetch from main memory.
_LOOK_AHEAD = 192


def kernel(function: Function, **options: Any) -> Function:
    """Compile with numba on first use, cached on disk, and free to run beside other threads.

    A kernel must not return a named tuple to Python: numba crashes if Ctrl-C comes while it makes one.
    """
    compiled = numba.njit(nogil=True, error_model="numpy", **options)(function)
    # Where neither the install nor the home folder can be written, each process compiles for itself.
    with suppress(RuntimeError):
        compiled.enable_caching()
    return cast(Function, compiled)


def inline(function: Function) -> Function:
    """A helper that is compiled into the kernels that call it."""
    return cast(Function, numba.njit(inline="always", error_model="numpy")(function))


def array_helper(function: Function) -> Function:
    """`inline` for a helper that takes arrays. LLVM does the inlining here, because numba's own can leave the
    counting of references to those arrays in the caller's loop, which makes it ten times slower."""
    return cast(Function, numba.njit(forceinline=True, error_model="numpy")(function))


@inline
def unsigned(index: Any) -> Any:
    """An index known not to be negative. It spares numba's wrap-around test on every array access."""
    return np.uint64(index)


@array_helper
def copy_event(source: Columns, source_index: Any, target: Columns, target_index: Any) -> None:
    i, j = np.uint64(source_index), np.uint64(target_index)
    target.t[j] = source.t[i]
    target.x[j] = source.x[i]
    target.y[j] = source.y[i]
    target.p[j] = source.p[i]
    target.cause[j] = source.cause[i]


def sort_by_time(columns: Columns) -> Columns:
    """A stable sort in linear time."""
    ordered = Columns.empty(len(columns.t))
    _gather(columns, time_order(columns.t), ordered)
    return ordered


@kernel
def time_order(t: NDArray[np.int64]) -> NDArray[np.uint32]:
    """The indices that sort `t` stably: a radix sort over only the bits in which the times differ."""
    count = len(t)
    order = np.zeros(count, np.uint32)
    if count < 2:
        return order
    earliest = latest = t[0]
    for i in range(count):
        earliest, latest = min(earliest, t[i]), max(latest, t[i])
    range_bits = int(np.log2(latest - earliest + 1.0)) + 1
    # More buckets than events would cost more to clear than they save.
    most_digit_bits = min(16, max(6, int(np.log2(count)) + 1))
    passes = -(-range_bits // most_digit_bits)
    digit_bits = -(-range_bits // passes)
    mask = (1 << digit_bits) - 1
    spare = np.empty_like(order)
    for shift in range(0, range_bits, digit_bits):
        next_free = np.zeros(mask + 2, np.uint32)
        for i in range(count):
            next_free[unsigned((((t[i] - earliest) >> shift) & mask) + 1)] += 1
        total = 0
        for digit in range(mask + 1):
            total += next_free[digit]
            next_free[digit] = total
        for i in range(count):
            index = order[i] if shift else np.uint32(i)
            bucket = unsigned(((t[index] - earliest) >> shift) & mask)
            place = next_free[bucket]
            spare[place], next_free[bucket] = index, place + 1
        order, spare = spare, order
    return order


@kernel
def _gather(source: Columns, order: NDArray[np.uint32], target: Columns) -> None:
    for i in range(len(order)):
        copy_event(source, order[i], target, i)


def merge_by_time(first: Columns, second: Columns) -> Columns:
    """Interleave two time-ordered sets. At equal times, events of `first` come first."""
    merged = Columns.empty(len(first.t) + len(second.t))
    _merge(first, second, merged)
    return merged


@kernel
def _merge(first: Columns, second: Columns, merged: Columns) -> None:
    i = 0
    for j in range(len(second.t)):
        while i + BLOCK_ITEMS <= len(first.t) and first.t[unsigned(i + BLOCK_ITEMS - 1)] <= second.t[j]:
            _copy_events(first, i, merged, i + j)
            i += BLOCK_ITEMS
        while i < len(first.t) and first.t[unsigned(i)] <= second.t[j]:
            copy_event(first, i, merged, i + j)
            i += 1
        copy_event(second, j, merged, i + j)
    while i + BLOCK_ITEMS <= len(first.t):
        _copy_events(first, i, merged, i + len(second.t))
        i += BLOCK_ITEMS
    for rest in range(i, len(first.t)):
        copy_event(first, rest, merged, rest + len(second.t))


@array_helper
def _copy_events(source: Columns, first: int, target: Columns, place: int) -> None:
    copy_block(source.t, first, target.t, place)
    copy_block(source.x, first, target.x, place)
    copy_block(source.y, first, target.y, place)
    copy_block(source.p, first, target.p, place)
    copy_block(source.cause, first, target.cause, place)


def compact(columns: Columns, keep: NDArray[np.bool_], lend: Callable[[int], Columns | None] | None = None) -> Columns:
    """The events where `keep` is set, in the room that `lend(count)` may offer. Without one, keeping all is free."""
    if keep.dtype != np.bool_ or keep.shape != columns.t.shape:
        raise ValueError(f"keep must hold one boolean for each of the {len(columns.t)} events.")
    count = int(np.count_nonzero(keep))
    kept = lend(count) if lend else None
    if kept is None and count == len(keep):
        return columns
    kept = kept or Columns.empty(count)
    _compact(columns, keep, kept)
    return kept


@kernel
def _compact(source: Columns, keep: NDArray[np.bool_], target: Columns) -> None:
    done = kept = 0
    # A block has enough events to fill a vector in every column.
    while can_compress() and done + VECTOR_BYTES <= len(keep) and kept + VECTOR_BYTES <= len(target.t):
        _compress_block(source.t, keep, done, target.t, kept, 8)
        _compress_block(source.x, keep, done, target.x, kept, 2)
        _compress_block(source.y, keep, done, target.y, kept, 2)
        compress(source.p, keep, done, target.p, kept)
        kept += compress(source.cause, keep, done, target.cause, kept)
        done += VECTOR_BYTES
    while kept < len(target.t):
        # Always writing, and advancing only on a keep, avoids a branch that noise makes unpredictable.
        copy_event(source, done, target, kept)
        kept += keep[unsigned(done)]
        done += 1


@array_helper
def _compress_block(source: Any, keep: Any, first: int, target: Any, place: int, item_bytes: int) -> None:
    for vector in range(item_bytes):
        place += compress(source, keep, first + vector * (VECTOR_BYTES // item_bytes), target, place)


def pixel_map(size: int, dtype: DTypeLike) -> NDArray[Any]:
    """Zeros for state that is read in no order. A large map is laid on huge pages, which spares address look-ups."""
    size_bytes = size * np.dtype(dtype).itemsize
    if size_bytes < _HUGE_PAGE_BYTES:
        return np.zeros(size, dtype)
    # NumPy asks for huge pages from twice their size on, and gets only those that lie wholly inside the array.
    room = np.zeros(size_bytes + 2 * _HUGE_PAGE_BYTES, np.uint8)
    first = -room.ctypes.data % _HUGE_PAGE_BYTES
    return room[first : first + size_bytes].view(dtype)


@array_helper
def pixel_of(events: Columns, index: Any, width: int) -> Any:
    """An event's place in a flat per-pixel map."""
    return unsigned(events.y[unsigned(index)] * width + events.x[unsigned(index)])


@kernel
def pixel_places(events: Columns, width: int) -> NDArray[np.uint32]:
    """`pixel_of` for every event, padded for `visit`. Worked out apart, this runs on vectors."""
    places = np.empty(len(events.t) + _LOOK_AHEAD, np.uint32)
    for i in range(len(events.t)):
        places[i] = np.uint32(events.y[i]) * np.uint32(width) + np.uint32(events.x[i])
    places[len(events.t) :] = 0
    return places


@array_helper
def visit(per_pixel: Any, places: NDArray[np.uint32], index: Any) -> Any:
    """The place of event `index`. It also starts fetching the entry that a later event will need."""
    prefetch(per_pixel, places[unsigned(index + _LOOK_AHEAD)])
    return places[unsigned(index)]


@cache
def keep_freed_memory() -> None:
    """Stop glibc from handing each chunk's arrays back to the system, only to fault them in again for the next.

    It keeps freed blocks up to the size of the largest it has seen freed, so it is shown one. No page is touched.
    """
    np.empty(2**25 - 2**16, np.uint8)

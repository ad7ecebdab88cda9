"""Prophesee EVT3: 16-bit words, with the type in the top four bits, each of which updates a decoder's state.

The row and the two 12-bit halves of the time are sent only when they change. An event is an x word, or a bit in a
vector word that counts on from a base x.
"""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from neuroev.events import MAX_TIME_US, Columns, Events
from neuroev.io.clock import unwrapped
from neuroev.io.file import File
from neuroev.io.formats import prophesee
from neuroev.io.formats.bits import count_bits, lowest_bit, signed
from neuroev.io.limits import START_FROM_ZERO, CannotHold, check_fits
from neuroev.io.options import Options, Size
from neuroev.io.source import Room
from neuroev.kernels import inline, kernel, unsigned

ROW, X, BASE_X, VECTOR_12, VECTOR_8, TIME_LOW, TIME_HIGH = 0, 2, 3, 4, 5, 6, 8
# One bit a type. 7, 10, 14 and 15 are triggers and a vendor's own words.
UNKNOWN_TYPES = sum(1 << kind for kind in (1, 9, 11, 12, 13))
SELDOM_TYPES = UNKNOWN_TYPES | sum(1 << kind for kind in (BASE_X, VECTOR_12, VECTOR_8, TIME_HIGH))
LOW_BITS = 12
HALF_PERIOD = 2**LOW_BITS
SIDE_PX = 2**11
NOT_YET = -1
# A decoder counts wraps only if it sees the clock pass, so a silence costs a word for every 4 ms: 8 MB at most.
MAX_SILENCE_US = 2**34

# The decoder keeps what the next event would be in one integer, with 12 bits each for polarity and x, the row and the
# low half of the time, and above them the high half. A word is copied to every place, and its type's mask picks one.
_EVERY_PLACE = 1 | 1 << 12 | 1 << 24
_PLACES = np.zeros(16, np.int64)
_PLACES[[X, ROW, TIME_LOW]] = 0xFFF, (SIDE_PX - 1) << 12, 0xFFF << 24
# No row has this bit, so it marks a vector that has run past the last x.
_OFF_SENSOR = SIDE_PX << 12


class Decoder(prophesee.Decoder):
    word = np.uint16

    def __init__(self) -> None:
        # The packed event, the unwrapped high half of the time, the x and polarity of the next vector, and a bit for
        # each type of word that must still come before an event can be placed.
        self.state = np.array([0, NOT_YET, NOT_YET, 0, 1 << ROW | 1 << TIME_HIGH], np.int64)

    def decode(self, words: NDArray[np.uint16], room: Room) -> Columns:
        most = _count(words)
        # One spare, because the kernel stores ahead.
        block = room(most + 1)
        count, unknown = _decode(words, block.t, block.x, block.y, block.p, self.state)
        self.skipped += most - count
        self.unknown_words += unknown
        return block.head(count)


class Reader(prophesee.RawReader):
    def __init__(self, file: File, options: Options, header: prophesee.Header) -> None:
        super().__init__(file, "EVT3", options, header, Decoder())


@inline
def _fired(word: int) -> int:
    """A bit for each event in a word."""
    kind = word >> 12
    return (kind == X) | word & (0xFFF * (kind == VECTOR_12) | 0xFF * (kind == VECTOR_8))


@kernel
def _count(words: NDArray[np.uint16]) -> int:
    count = 0
    for i in range(len(words)):
        count += count_bits(_fired(signed(words[i])))
    return count


@inline
def _lead_in(words: NDArray[np.uint16], state: NDArray[np.int64]) -> int:
    """How many words must pass before the time and the row are both known."""
    count = 0
    while state[4] and count < len(words):
        state[4] &= ~(1 << (words[count] >> 12))
        count += 1
    return count


@kernel
def _decode(
    words: NDArray[np.uint16],
    t: NDArray[np.int64],
    x: NDArray[np.int16],
    y: NDArray[np.int16],
    p: NDArray[np.uint8],
    state: NDArray[np.int64],
) -> tuple[int, int]:
    origin = max(state[1], 0)
    lead_in = _lead_in(words, state)
    _, unknown_ahead = _pack(words[:lead_in], t, state, origin)
    count, unknown = _pack(words[lead_in:], t, state, origin)
    for i in range(count):
        event = t[i]
        t[i] = (origin << LOW_BITS) + (event >> 24)
        x[i], p[i] = event & (SIDE_PX - 1), event >> 11 & 1
        y[i] = -1 if event & _OFF_SENSOR else event >> 12 & (SIDE_PX - 1)
    return count, unknown_ahead + unknown


@kernel
def _pack(
    words: NDArray[np.uint16], events: NDArray[np.int64], state: NDArray[np.int64], origin: int
) -> tuple[int, int]:
    """Decode into packed events, whose high half of the time counts from `origin`."""
    high, base_x, base_p = state[1], state[2], state[3]
    event = state[0] | (high - origin) << 36
    count = unknown = i = 0
    while i < len(words):
        word = signed(words[unsigned(i)])
        kind, value, i = word >> 12, word & 0xFFF, i + 1
        if not SELDOM_TYPES >> kind & 1:
            # Rows, times and single events follow no pattern, so branches would be mispredicted. Every such word
            # is stored as if it were an event, and only events advance the count.
            place = _PLACES[unsigned(kind)]
            events[unsigned(count)] = event = event & ~place | value * _EVERY_PLACE & place
            count += kind == X
        elif kind == BASE_X:
            base_x, base_p = value & (SIDE_PX - 1), value & SIDE_PX
        elif kind == TIME_HIGH:
            # The camera repeats this word, and a repeat leaves the low half as it is.
            new_high = value if high == NOT_YET else unwrapped(value, high, HALF_PERIOD)
            if new_high != high:
                high, event = new_high, event & 0xFFFFFF | (new_high - origin) << 36
        elif UNKNOWN_TYPES >> kind & 1:
            unknown += 1
        elif base_x != NOT_YET:
            fired, width = _fired(word), 12 if kind == VECTOR_12 else 8
            # Cameras send 32 pixels as 12 + 12 + 8. One loop over all of them is mispredicted less than three.
            if (
                i + 1 < len(words)
                and words[unsigned(i)] >> 12 == VECTOR_12
                and words[unsigned(i + 1)] >> 12 == VECTOR_8
            ):
                fired |= (signed(words[unsigned(i)]) & 0xFFF | (signed(words[unsigned(i + 1)]) & 0xFF) << 12) << width
                width, i = width + 20, i + 2
            while fired:
                column = base_x + lowest_bit(fired)
                events[unsigned(count)] = event & ~0xFFF | base_p | (column if column < SIDE_PX else _OFF_SENSOR)
                fired &= fired - 1
                count += 1
            base_x += width
    state[0], state[1], state[2], state[3] = event & (2**36 - 1), high, base_x, base_p
    return count, unknown


def write(path: Path, size: Size, chunks: Iterable[Events]) -> None:
    previous_us = row = NOT_YET
    # Room for the longest silence and the event after it.
    words = np.empty((MAX_SILENCE_US >> LOW_BITS) + 8, "<u2")
    with path.open("wb") as file:
        file.write(prophesee.raw_header("3.0", "EVT3", size))
        for chunk in filter(len, chunks):
            _check_times(chunk.t, previous_us)
            check_fits(chunk, "EVT3", (SIDE_PX, SIDE_PX), MAX_TIME_US + 1)
            done = 0
            while done < len(chunk):
                done, count, previous_us, row = _encode(chunk.columns, done, words, previous_us, row)
                file.write(words[:count].data)


def _check_times(t: NDArray[np.int64], previous_us: int) -> None:
    if t[0] < 0:
        raise CannotHold(f"EVT3 holds no time before 0, but there is one at {t[0]} us. {START_FROM_ZERO}")
    may_hold_silence = t[-1] - previous_us > MAX_SILENCE_US
    if may_hold_silence and (silence_us := int(np.diff(t, prepend=previous_us).max())) > MAX_SILENCE_US:
        raise CannotHold(
            f"EVT3 spells out every 4 ms from time 0, which is too much for {silence_us / 3.6e9:,.1f} hours "
            f"without events. {START_FROM_ZERO}"
        )


@kernel
def _encode(
    events: Columns, first: int, words: NDArray[np.uint16], previous_us: int, row: int
) -> tuple[int, int, int, int]:
    """Encode from event `first` for as long as `words` has room. Returns the next event and the words used."""
    count = 0
    for i in range(first, len(events.t)):
        t_us, y = events.t[unsigned(i)], signed(events.y[unsigned(i)])
        high = t_us >> LOW_BITS
        # A start within the clock's first period needs no run-up.
        next_high = high if previous_us == NOT_YET and high < HALF_PERIOD else (previous_us >> LOW_BITS) + 1
        if count + high - next_high + 4 > len(words):
            return i, count, previous_us, row
        while next_high <= high:
            words[count] = TIME_HIGH << 12 | next_high & 0xFFF
            count, next_high = count + 1, next_high + 1
        # Changes of time and row follow no pattern, so each word is stored, and only a change advances the count.
        words[unsigned(count)] = TIME_LOW << 12 | t_us & 0xFFF
        count += t_us != previous_us
        words[unsigned(count)] = y
        count += y != row
        words[unsigned(count)] = X << 12 | signed(events.p[unsigned(i)]) << 11 | events.x[unsigned(i)]
        count, previous_us, row = count + 1, t_us, y
    return len(events.t), count, previous_us, row

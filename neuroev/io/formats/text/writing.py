"""Events as CSV."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from neuroev.events import Columns, Events
from neuroev.io.formats.bits import signed
from neuroev.io.options import Size
from neuroev.kernels import inline, kernel, unsigned

# A sign and 19 digits of time, five digits each of x and y, the polarity, three commas and the line end.
_MAX_ROW_BYTES = 35
_ZERO, _MINUS, _COMMA, _LINE_END = b"0-,\n"


def write(path: Path, size: Size, chunks: Iterable[Events]) -> None:
    with path.open("wb") as file:
        file.write(b"t,x,y,p\n")
        for chunk in chunks:
            text = np.empty(_MAX_ROW_BYTES * len(chunk), np.uint8)
            file.write(text[_format_rows(chunk.columns, text) :].data)


@inline
def _put_before(text: NDArray[np.uint8], end: int, number: int, ending: int, least_stored: int) -> int:
    """Lengths follow no pattern, so `least_stored` digits are stored. The next number overwrites leading zeros."""
    rest, ten, digits, place = unsigned(abs(number)), unsigned(10), 1, 0
    text[unsigned(end - 1)] = ending
    while place < least_stored or rest:
        text[unsigned(end - 2 - place)] = _ZERO + signed(rest % ten)
        rest //= ten
        digits, place = digits + (rest != 0), place + 1
    return end - 1 - digits


@kernel
def _format_rows(events: Columns, text: NDArray[np.uint8]) -> int:
    """Fill `text` from its end, since digits come out last first, and return where the rows start.

    `np.savetxt` formats each row in Python, which would make this the slowest step of any conversion by far.
    """
    start = len(text)
    for i in range(len(events.t) - 1, -1, -1):
        start = _put_before(text, start, signed(events.p[i]), _LINE_END, 1)
        start = _put_before(text, start, signed(events.y[i]), _COMMA, 3)
        start = _put_before(text, start, signed(events.x[i]), _COMMA, 3)
        start = _put_before(text, start, events.t[i], _COMMA, 1)
        if events.t[i] < 0:
            start -= 1
            text[start] = _MINUS
    return start

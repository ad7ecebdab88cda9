"""Rows of plain decimals, as programs write them, parsed several times faster than `np.loadtxt` does.

Nothing is judged here: text with anything else in it is left to NumPy whole.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuroev.io.formats.bits import signed
from neuroev.io.formats.text.rows import RowFormat
from neuroev.kernels import kernel, unsigned

_LINE_END, _SPACE, _QUOTE, _COMMA, _MINUS, _POINT, _ZERO, _TILDE = b'\n ",-.0~'
_LEAST_ROW_BYTES = len("0,0,0,0\n")
_TIME, _UNUSED = 0, -1
_MOST_DIGITS = 18
# Up to here a float holds the digits exactly, as it does each power, so their quotient is the nearest float.
_MOST_EXACT = 2**53
_POWERS_OF_TEN = np.array([10**digits for digits in range(_MOST_DIGITS + 1)], np.float64)
_NOT_PLAIN = -1, False


def parse_plain(text: str, rows: RowFormat) -> list[NDArray[Any]] | None:
    """t, x, y and p, or None unless every line is a plain row with a line end."""
    if not text.endswith("\n"):
        return None
    data = np.frombuffer(text.encode(), np.uint8)
    roles = np.full(max(rows.positions) + 1, _UNUSED)
    roles[list(rows.positions)] = range(len(rows.positions))
    most = len(data) // _LEAST_ROW_BYTES + 1
    whole_times, times, others = np.empty(most, np.int64), np.empty(most), np.empty((3, most), np.int16)
    count, has_fractions = _parse(data, ord(rows.separator or " "), roles, whole_times, times, others)
    return None if count < 0 else [(times if has_fractions else whole_times)[:count], *others[:, :count]]


@kernel
def _parse(
    data: NDArray[np.uint8],
    separator: int,
    roles: NDArray[np.int64],
    whole_times: NDArray[np.int64],
    times: NDArray[np.float64],
    others: NDArray[np.int16],
) -> tuple[int, bool]:
    """The number of rows, and whether a time has a fraction. The last byte is a line end, which stops every loop."""
    other_point = _POINT if separator == _COMMA else _COMMA
    i = count = cell = 0
    has_fractions = False
    while i < len(data):
        while data[unsigned(i)] == _SPACE:
            i += 1
        role = roles[unsigned(cell)] if cell < len(roles) else _UNUSED
        if role == _UNUSED:
            while _SPACE <= data[unsigned(i)] <= _TILDE and data[unsigned(i)] not in (separator, _QUOTE):
                i += 1
        else:
            is_negative = data[unsigned(i)] == _MINUS
            first = i = i + is_negative
            value = point = 0
            while True:
                byte = signed(data[unsigned(i)])
                if _ZERO <= byte <= _ZERO + 9:
                    value = 10 * value + byte - _ZERO
                elif byte in (_POINT, other_point) and role == _TIME and i > first and not point:
                    point = i
                else:
                    break
                i += 1
            if not 0 < i - first <= _MOST_DIGITS or (point and value > _MOST_EXACT) or (role and value >= 2**15):
                return _NOT_PLAIN
            value = -value if is_negative else value
            if role == _TIME:
                whole_times[count], times[count] = value, value / _POWERS_OF_TEN[i - point - 1] if point else value
                has_fractions |= point > 0
            else:
                others[unsigned(role - 1), unsigned(count)] = value
        if data[unsigned(i)] == separator:
            cell += 1
        elif data[unsigned(i)] == _LINE_END and cell + 1 >= len(roles):
            count, cell = count + 1, 0
        else:
            return _NOT_PLAIN
        i += 1
    return count, has_fractions

"""Allocating grids."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from neuroev.errors import InputError

# 8 GB of 32-bit cells.
MAX_CELLS = 2**31


def check_positive(name: str, value: Any) -> int:
    if not isinstance(value, (int, np.integer)) or int(value) < 1:
        raise InputError(f"{name} must be a whole number of at least 1, not {value!r}.")
    return int(value)


def check_cells(shape: tuple[int, ...]) -> None:
    if math.prod(shape) > MAX_CELLS:
        raise InputError(
            f"A grid of shape {shape} has more than {MAX_CELLS:,} cells. Use fewer bins, or cut the events in windows."
        )


def zero_grid(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    check_cells(shape)
    return np.zeros(shape, dtype)

"""Which column of a table is t, x, y or p: by its name, by the caller's word, or by its values."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuroev.errors import InputError
from neuroev.events import MAX_SIDE_PX

ROLES = "txyp"
# Enough events to judge their order or their rate by.
TELLING_COUNT = 20

_UNITS = {
    "s": "s|secs?|seconds?",
    "ms": "ms|msecs?|millis(?:econds?)?",
    "us": "[uµμ]s|[uµμ]secs?|micros(?:econds?)?",
    "ns": "ns|nsecs?|nanos(?:econds?)?",
}
_UNIT = "|".join(f"(?P<{unit}>{spellings})" for unit, spellings in _UNITS.items())
# Matched against a name's words, joined by single spaces. "ts" and "times" are plurals, not seconds.
_NAMES = {
    "t": re.compile(rf"(?:ts|times|time ?stamps)|(?:t|ts|time|time ?stamps?)(?: in)?(?: ?(?:{_UNIT}))?"),
    "x": re.compile(r"xs?(?: ?(?:px|pixels?|addr|pos|coord))?"),
    "y": re.compile(r"ys?(?: ?(?:px|pixels?|addr|pos|coord))?"),
    "p": re.compile(r"(?:ps?|pol|polarity|polarities|on)(?: [01])*"),
}


class Layout(NamedTuple):
    """The positions of t, x, y and p among some columns, and the unit that the time's name gives."""

    positions: tuple[int, ...]
    time_unit: str | None = None


@lru_cache(maxsize=256)
def role_of(name: str) -> tuple[str, str | None] | None:
    """Which of t, x, y and p a column's name stands for, and the time unit in it."""
    # The micro sign of a file that is not UTF-8 arrives as a stand-in, and without it microseconds would be seconds.
    name = re.sub(r"[?\ufffd]+(?=s)", "u", name.lower())
    words = " ".join(re.findall(r"[^\W_]+", name))
    for role, pattern in _NAMES.items():
        if match := pattern.fullmatch(words):
            return role, match.lastgroup
    return None


def time_unit_in(name: str) -> str | None:
    _, unit = role_of(name) or ("", None)
    return unit


def layout_by_name(names: Sequence[str], owner: str) -> Layout | None:
    """None unless all four columns are there."""
    roles = [role_of(name) or ("", None) for name in names]
    found = [[i for i, (role, _) in enumerate(roles) if role == wanted] for wanted in ROLES]
    if not all(found):
        return None
    for role, positions in zip(ROLES, found, strict=True):
        if len(positions) > 1:
            rivals = " and ".join(f"'{names[i].strip()}'" for i in positions)
            raise InputError(f"{owner} has more than one column for {role}: {rivals}. Rename or remove all but one.")
    return Layout(tuple(positions[0] for positions in found), roles[found[0][0]][1])


def layout_as_given(columns: str | Sequence[str], owner: str) -> Layout:
    """From the `columns` option: "x,y,t,p", "xytp" or a list. Any other name skips a column."""
    if isinstance(columns, str):
        columns = list(columns) if sorted(columns) == sorted(ROLES) else re.split(r"\s*,\s*|\s+", columns.strip())
    layout = layout_by_name(columns, owner)
    if layout is None:
        raise InputError(f"columns must name t, x, y and p in the order that {owner} has them, not {columns}.")
    return layout


def order_by_values(rows: NDArray[Any]) -> str:
    """Which usual order unnamed columns have. It is t, x, y, p unless the values speak against that."""

    def fits(order: str) -> bool:
        t, x, y, p = (rows[:, order.index(role)].astype(np.float64) for role in ROLES)
        runs_forward = len(t) < TELLING_COUNT or (np.mean(t[1:] < t[:-1]) < 0.2 and t[0] != t[-1])
        on_grid = all(np.mean((c >= 0) & (c <= MAX_SIDE_PX) & (c == np.rint(c))) > 0.9 for c in (x, y))
        return bool(runs_forward and on_grid and np.isin(p, (-1, 0, 1)).all())

    return next((order for order in ("txyp", "xytp", "xypt") if len(rows) and fits(order)), ROLES)


def is_table(array: Any) -> bool:
    """Whether one array holds whole events: as records with the usual names, or as four unnamed columns."""
    if array.dtype.names:
        return len(array.shape) == 1 and layout_by_name(array.dtype.names, "A table") is not None
    return len(array.shape) == 2 and 4 in array.shape and array.dtype.kind in "iuf"

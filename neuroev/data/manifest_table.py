"""Reading a manifest's CSV file: which column is which, and what its cells say."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

from neuroev.data.files import read_text
from neuroev.errors import InputError

NEEDED = ("file", "start", "end", "label")
BOX = ("x", "y", "width", "height")
SEPARATORS = ",;\t|"
MAX_LINES_ABOVE_HEADER = 100

_UNIT = (
    r"(?: in)?(?: ?(?:(?P<s>s|secs?|seconds?)|(?P<ms>ms|msecs?|milliseconds?)"
    r"|(?P<us>[uµμ]s|[uµμ]secs?|microseconds?)|(?P<ns>ns|nsecs?|nanoseconds?)))?"
)
# Matched against a name's words, joined by single spaces.
_NAMES = {
    "file": re.compile(r"file(?: ?(?:name|path))?|path|recording"),
    "start": re.compile(rf"(?:t ?)?(?:start|begin)(?: ?time)?{_UNIT}"),
    "end": re.compile(rf"(?:t ?)?(?:end|stop)(?: ?time)?{_UNIT}"),
    "label": re.compile(r"label|class"),
    "session": re.compile(r"session(?: ?id)?"),
    "subject": re.compile(r"subject(?: ?id)?"),
    "split": re.compile(r"split"),
    "x": re.compile(r"(?:b?box )?(?:x|left)(?: px)?"),
    "y": re.compile(r"(?:b?box )?(?:y|top)(?: px)?"),
    "width": re.compile(r"(?:b?box )?(?:w|width)(?: px)?"),
    "height": re.compile(r"(?:b?box )?(?:h|height)(?: px)?"),
}
# Left unread, these would quietly leave a box or a session out.
_UNREAD_NAMES = re.compile(r"b?box|[xy] ?(?:min|max|[012])|sessions|subjects")
_NUMBER = re.compile(r"[-+]?(?:\d{1,30}(?:[.,]\d{0,30})?|[.,]\d{1,30})(?:[eE][-+]?\d{1,2})?", re.ASCII)
_MAYBE_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


class Row(NamedTuple):
    line: int
    cells: dict[str, str]


@dataclass(frozen=True)
class Table:
    path: Path
    # The roles that have a column, each with the time unit that its name gives.
    units: dict[str, str | None]
    rows: list[Row]

    def error(self, row: Row, message: str) -> InputError:
        return InputError(f"{self.path}, line {row.line}: {message}.")

    def text(self, row: Row, role: str) -> str:
        if not row.cells[role]:
            raise self.error(row, f"its {role} is missing. Fill it in, or remove the row")
        return row.cells[role]

    def number(self, row: Row, role: str) -> Decimal:
        cell = self.text(row, role)
        if not _NUMBER.fullmatch(cell):
            raise self.error(
                row, f"its {role} must be a plain number, with no unit or digit grouping, not {cell[:40]!r}"
            )
        return Decimal(cell.replace(",", "."))

    def refuse_digit_groups(self, roles: tuple[str, ...]) -> None:
        """1,500 may be fifteen hundred or one and a half. Any cell such as 0,5 or 1,25 settles it."""
        marked = [(row, row.cells[role]) for row in self.rows for role in roles if re.search("[.,]", row.cells[role])]
        if marked and all(_MAYBE_GROUPED.fullmatch(cell) for _, cell in marked):
            row, cell = marked[0]
            raise self.error(
                row,
                f"'{cell}' may have a thousands separator or a decimal mark. Save the numbers without digit grouping "
                "or, if they are seconds, name the columns start_s and end_s",
            )


def read_table(path: Path) -> Table:
    text = read_text(path)
    nearest: dict[str, tuple[int, str | None]] = {}
    for separator in SEPARATORS:
        rows = _rows(text, separator, path)
        for line, header in rows:
            columns = _columns(header, path)
            if all(role in columns for role in NEEDED):
                return _table(path, header, columns, rows)
            nearest = max(nearest, columns, key=len)
            if line > MAX_LINES_ABOVE_HEADER:
                break
    missing = " or ".join(role for role in NEEDED if role not in nearest)
    raise InputError(
        f"{path} has no header with a column for {missing}. A manifest is a CSV file that starts like this: "
        "file,start_us,end_us,label,session (and x,y,width,height for boxes)."
    )


def _rows(text: str, separator: str, path: Path) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            if any(cells := [cell.strip() for cell in cells]):
                yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: it is not valid CSV ({error}).") from error


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", name.lower()))


def _columns(header: list[str], path: Path) -> dict[str, tuple[int, str | None]]:
    """Each role's position, and the unit in its name."""
    found = [
        (role, position, match.lastgroup)
        for position, name in enumerate(header)
        for role, pattern in _NAMES.items()
        if (match := pattern.fullmatch(_words(name)))
    ]
    columns = {role: (position, unit) for role, position, unit in found}
    if all(role in columns for role in NEEDED):
        for role, position, _ in found:
            if position != columns[role][0]:
                rivals = f"'{header[position]}' and '{header[columns[role][0]]}'"
                raise InputError(f"{path} has more than one column for {role}: {rivals}. Rename or remove one.")
    return columns


def _table(
    path: Path, header: list[str], columns: dict[str, tuple[int, str | None]], rest: Iterator[tuple[int, list[str]]]
) -> Table:
    unread = [name for name in header if _UNREAD_NAMES.fullmatch(_words(name))]
    if unread or 0 < sum(role in columns for role in BOX) < len(BOX):
        cause = f"its column '{unread[0]}' is not one that neuroev reads" if unread else "it has only part of a box"
        raise InputError(
            f"{path}: {cause}. A session is one column, session. A box is four, in pixels: x and y of its top left "
            "corner, width and height. Rename or remove the columns."
        )
    table = Table(path, {role: unit for role, (_, unit) in columns.items()}, [])
    for line, cells in rest:
        # A file's name may start with a hash too, but then the rest of its row is filled in.
        is_comment = cells[0].startswith("#") and sum(map(bool, cells)) < len(NEEDED)
        if cells == header or is_comment:
            continue
        row = Row(line, {role: cells[i] if i < len(cells) else "" for role, (i, _) in columns.items()})
        if any(cells[len(header) :]):
            raise table.error(row, "it has more cells than the header. Put quotes around a cell with a separator in it")
        table.rows.append(row)
    if not table.rows:
        raise InputError(f"{path} has a header but no rows. Add one for each window.")
    return table

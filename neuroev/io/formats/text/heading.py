"""The lines above a table's data: titles, comments, the sensor's size and the header."""

import re
from typing import NamedTuple, TextIO

from neuroev.io.conversion import ColumnSource
from neuroev.io.formats.text.rows import (
    BLANK_ROW,
    COMMENT_MARKS,
    MAX_LINE_CHARACTERS,
    NUMBER,
    RowFormat,
    cells_of,
    separator_of,
)
from neuroev.io.layout import ROLES, Layout, layout_as_given, layout_by_name, role_of, time_unit_in
from neuroev.io.options import how_to_set

MAX_LINES_ABOVE_DATA = 1000
# Metavision's line above its rows, and the two numbers above the rows of E2VID's files.
_SIZE_LINE = re.compile(r"\s*(?:%\s*geometry:\s*(\d+),(\d+)|(\d+) (\d+))\s*")


class Heading(NamedTuple):
    line_count: int
    rows: RowFormat
    time_unit: str | None
    # The line that ended the heading, or "" if the file did.
    first_row: str


def read_heading(source: ColumnSource, text: TextIO, head: bytes) -> Heading:
    """Read `text` down to its first row of data, and tell `source` any size. `head` is for looking further ahead."""
    name, given = source.findings.name, source.options.columns
    header: Layout | None = None
    above: list[str] = []
    line_count = 0
    while line := text.readline(MAX_LINE_CHARACTERS):
        if "\0" in line or len(line) == MAX_LINE_CHARACTERS or line_count > MAX_LINES_ABOVE_DATA:
            raise source.error("it is not a table of events: no header or row of numbers starts it")
        if header and not BLANK_ROW.fullmatch(line):
            break
        if not header:
            bare = line.strip(f"{COMMENT_MARKS} \n")
            separator = separator_of(bare)
            cells = cells_of(bare, separator)
            header = layout_by_name(cells, name)
            if not header and _is_data(line, cells):
                # Below a title, a row too short for an event may have a header still to come: `346,260`, say.
                may_be_settings = above and sum(map(bool, cells)) < len(ROLES)
                below = head.decode(text.encoding, "replace").splitlines()[line_count:] if may_be_settings else []
                if not any(layout_by_name(cells_of(later, separator), name) for later in below):
                    break
        line_count += 1
        above += [line] if line.strip() else []
    if above and (size := _SIZE_LINE.fullmatch(above[0])):
        source.state_size(*filter(None, size.groups()))
    if not (header or line):
        raise source.error("it is not a table of events: it has no columns t, x, y and p, and no rows of numbers")
    # `np.savetxt` writes a header as it is given, whatever separates the numbers.
    if header and line and above[-1][0] in COMMENT_MARKS and len(cells_of(line, separator)) == 1:
        separator = separator_of(line)
    names = cells if header else _last_cells(above, separator)
    if given:
        positions, time_unit = layout_as_given(given, name)
        if not time_unit and positions[0] < len(names):
            time_unit = time_unit_in(names[positions[0]])
    else:
        positions, time_unit = header or _usual_layout(source, names, len(cells) if separator else None)
    return Heading(line_count, RowFormat(separator, positions, cells if header else None), time_unit, line)


def _is_data(line: str, cells: list[str]) -> bool:
    """A damaged first row counts too, so that it is refused and not taken for a title."""
    if BLANK_ROW.fullmatch(line) or _SIZE_LINE.fullmatch(line):
        return False
    is_number = [bool(NUMBER.fullmatch(cell)) for cell in cells if cell]
    return sum(is_number) >= (2 if any(is_number[:1]) else 3) and 2 * sum(is_number) >= len(is_number)


def _last_cells(lines: list[str], separator: str | None) -> list[str]:
    rows = [line for line in lines if not BLANK_ROW.fullmatch(line)]
    return cells_of(rows[-1], separator) if rows else []


def _usual_layout(source: ColumnSource, names: list[str], row_width: int | None) -> Layout:
    """t, x, y, p, unless `names` look like a header. Where spaces separate, a title may match any `row_width`."""
    found = {role[0] for name in names if (role := role_of(name))}
    if len(found) >= 2 or row_width == sum(map(bool, names)):
        missing = " or ".join(role for role in ROLES if role not in found)
        raise source.error(
            f"its header ({', '.join(names)}) has no column for {missing}. Rename the columns, "
            f"or give their order as in {how_to_set('columns', 't,x,y,p')}"
        )
    return Layout((0, 1, 2, 3))

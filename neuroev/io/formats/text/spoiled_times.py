"""Times that parse as numbers, but that a spreadsheet or a locale has changed. Each check gives its reason or None."""

import re

from neuroev.io.formats.text.rows import NUMBER, RowFormat
from neuroev.io.options import how_to_set

_EXPONENT_FORM = re.compile(r"\d(?:[.,](\d+))?[eE]\+(\d{1,3})")
_SAMPLED_ROWS = 100


def why_spoiled(text: str, rows: RowFormat, is_in_seconds: bool) -> str | None:
    """Judged by the first and the last rows of `text`."""
    return (None if is_in_seconds else _grouped(text, rows)) or _split(text, rows) or _rounded(text, rows)


def _sample(text: str, rows: RowFormat) -> list[list[str]]:
    """Those of the first and the last rows that reach the time's column."""
    lines = text.split("\n", _SAMPLED_ROWS)
    lines[-1:] = lines[-1].rsplit("\n", _SAMPLED_ROWS)[-_SAMPLED_ROWS:]
    return [row for row in map(rows.cells, filter(rows.is_row, lines)) if len(row) > rows.positions[0]]


def _grouped(text: str, rows: RowFormat) -> str | None:
    """Where semicolons or tabs separate, 1,060 may be a thousand microseconds or one second."""
    marks = {";": ".,", ",": ""}.get(rows.separator or " ", ",")
    if not any(mark in text for mark in marks):
        return None
    times = [row[rows.positions[0]] for row in _sample(text, rows)]
    marked = [time for time in times if NUMBER.fullmatch(time) and any(mark in time for mark in marks)]
    grouped = re.compile(rf"-?[1-9]\d{{0,2}}(?:[{marks}]\d{{3}})+")
    if marked and all(map(grouped.fullmatch, marked)):
        return (
            f"the time '{marked[0]}' may have a thousands separator or a decimal mark. Save the numbers without "
            f"digit grouping or, if they are seconds, say so with {how_to_set('time_unit', 's')}"
        )
    return None


def _split(text: str, rows: RowFormat) -> str | None:
    """A time such as 0,25 or 1 060 falls into two cells. In the last column, no other would show it."""
    width = rows.positions[0] + 1
    if width != len(rows.header_cells or ()) or rows.separator not in (",", None):
        return None
    for row in _sample(text, rows):
        if len(row) > width and row[width][:1].isdigit():
            return (
                f"the row '{(rows.separator or ' ').join(row)[:80]}' has more cells than the header, so its time "
                "may hold a decimal comma or digit grouping. Save plain numbers, or name the extra column"
            )
    return None


def _rounded(text: str, rows: RowFormat) -> str | None:
    """A spreadsheet saves long numbers as it shows them: 1.70124E+15 for every event of a day."""
    if "+" not in text:
        return None
    forms = [_EXPONENT_FORM.fullmatch(row[rows.positions[0]]) for row in _sample(text, rows)]
    rounded = [form[0] for form in forms if form and int(form[2]) >= max(9, len(form[1] or "") + 3)]
    if rounded and len(rounded) == len(forms):
        return (
            f"times such as {rounded[0]} have lost their last digits, as when a spreadsheet saves long numbers. "
            "Export the original again, with the column formatted as whole numbers or as text"
        )
    return None

"""Lines of text as rows of cells."""

import csv
import re
from functools import lru_cache
from typing import NamedTuple

# Where a row has several, the first is the separator: "0,5;3" has a decimal comma, and "t (s),x" a name with a space.
SEPARATORS = "\t;|, "
COMMENT_MARKS = "#%"
MAX_LINE_CHARACTERS = 2**16
NUMBER = re.compile(r"[-+]?(?:\d[\d.,]*|\.\d+)(?:[eE][-+]?\d+)?")
# A row that starts with a spreadsheet's #N/A, #DIV/0! or ##### is a broken event, not a comment.
_CELL_ERROR = rf"""(?:#N/A|#[A-Z/0]+[!?]|###+(?! ))"?[{SEPARATORS}]+"?-?\d"""
BLANK_ROW = re.compile(rf"""[\s"'|;,]*(?:(?!{_CELL_ERROR})[{COMMENT_MARKS}].*)?""", re.DOTALL)


class RowFormat(NamedTuple):
    """What all the rows of one table share."""

    separator: str | None
    # Of t, x, y and p.
    positions: tuple[int, ...]
    header_cells: list[str] | None

    def cells(self, line: str) -> list[str]:
        return cells_of(line, self.separator)

    def is_row(self, line: str) -> bool:
        """False for blank rows, comments and repeats of the header."""
        return line[:1].isdigit() or (not BLANK_ROW.fullmatch(line) and self.cells(line) != self.header_cells)


@lru_cache(maxsize=16)
def separator_of(line: str) -> str | None:
    """None stands for runs of spaces. Cached, because the files of a folder share their header."""
    sniffer = csv.Sniffer()
    sniffer.preferred = list(SEPARATORS)
    try:
        # Quoted text is masked, or the separators inside it would compete.
        found = sniffer.sniff(re.sub(r""""[^"]*"|['"]""", "_", line.strip()), SEPARATORS).delimiter
    except csv.Error:
        return None
    return None if found == " " else found


def cells_of(line: str, separator: str | None) -> list[str]:
    line = line[:MAX_LINE_CHARACTERS]
    row = next(csv.reader([line if separator else " ".join(line.split())], delimiter=separator or " "), [])
    return [cell.strip() for cell in row]

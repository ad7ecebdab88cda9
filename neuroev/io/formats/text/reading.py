"""The rows below a table's heading, as columns of numbers."""

import io
import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuroev.errors import InputError
from neuroev.events import Columns
from neuroev.io.conversion import ColumnSource
from neuroev.io.file import File
from neuroev.io.formats.text.heading import read_heading
from neuroev.io.formats.text.rows import BLANK_ROW, MAX_LINE_CHARACTERS, NUMBER
from neuroev.io.formats.text.spoiled_times import why_spoiled
from neuroev.io.layout import ROLES, order_by_values
from neuroev.io.options import Options, how_to_set
from neuroev.io.source import Room

BLOCK_CHARACTERS = 2**19
POLARITY_WORDS = {"true": 1, "false": 0, "on": 1, "off": 0, "+": 1, "-": -1}


class Reader(ColumnSource):
    def __init__(self, file: File, options: Options) -> None:
        super().__init__(file.name, "text", options)
        self._file = file
        # Bytes that are not of the encoding can only be in titles and other columns: in a number they are an error.
        self._bytes = file.keep(Path(file.name).open("rb"))  # noqa: SIM115
        self._text = file.keep(io.TextIOWrapper(self._bytes, json.detect_encoding(file.head), "replace"))
        self._line_number, self._rows, self.time_unit, self._first_row = read_heading(self, self._text, file.head)

    def blocks(self, room: Room) -> Iterator[Columns]:
        text = self._first_row + self._read_lines()
        if reason := why_spoiled(text, self._rows, is_in_seconds="s" in (self.options.time_unit, self.time_unit)):
            raise self.error(reason)
        order_is_assumed = not (self._rows.header_cells or self.options.columns)
        for columns in self._parse_at_once(text) or self._parse_in_pieces(text):
            if not len(columns[0]):
                continue
            if order_is_assumed:
                self._check_order(columns)
                order_is_assumed = False
            yield self.convert(columns, room(len(columns[0])))

    def _read_lines(self) -> str:
        text, rest = self._text.read(BLOCK_CHARACTERS), self._text.readline(MAX_LINE_CHARACTERS)
        if len(rest) == MAX_LINE_CHARACTERS:
            raise self._file.damaged(f"a line after line {self._line_number:,} has no end")
        self.progress = self._bytes.tell() / self._file.length
        return text + rest

    def _parse_at_once(self, start: str) -> list[list[NDArray[Any]]] | None:
        """NumPy parses a tidy file nearly twice as fast from its path as from lines."""
        file = self._file
        if not (self.is_read_whole and self._first_row) or file.read(file.length - 1, 1) != b"\n":
            return None
        rest = range(BLOCK_CHARACTERS, file.length, BLOCK_CHARACTERS)
        # Only the lines show whether a quote has swallowed rows.
        if '"' in start or any(b'"' in file.read(offset, BLOCK_CHARACTERS) for offset in rest):
            return None
        columns = self._parse_tidy(Path(file.name).absolute(), skiprows=self._line_number, encoding=self._text.encoding)
        if columns is None:
            return None
        self.progress, first = 1.0, start.count("\n")
        # The unit and the order are judged by the same rows as in a stream.
        return [[column[:first] for column in columns], [column[first:] for column in columns]]

    def _parse_in_pieces(self, text: str) -> Iterator[list[NDArray[Any]]]:
        while text:
            yield self._parse(text)
            text = self._read_lines()

    def _parse(self, text: str) -> list[NDArray[Any]]:
        # Where the comma does not separate, it is a decimal mark.
        lines = (text if self._rows.separator == "," else text.replace(",", ".")).split("\n")
        first_number, self._line_number = self._line_number + 1, self._line_number + len(lines) - 1
        if not BLANK_ROW.fullmatch(lines[-1]) and self._is_cut(lines):
            self.cut_short(f"line {self._line_number + 1:,} stops in the middle of a row")
            lines.pop()
        has_rows = not all(map(BLANK_ROW.fullmatch, lines))
        columns = (has_rows and self._parse_tidy(lines)) or self._parse_untidy(lines, first_number)
        if '"' in text and len(columns[0]) < sum(map(bool, lines)):
            self._check_quotes(lines, first_number, len(columns[0]))
        return columns

    def _check_quotes(self, lines: list[str], first_number: int, events: int) -> None:
        """A cell may span lines, but one that opens with a stray quote takes in the rows below it."""
        unclosed = next((number for number, line in enumerate(lines, first_number) if line.count('"') % 2), None)
        if unclosed is None:
            return
        rows = (self._rows.cells(line) for line in lines if self._rows.is_row(line))
        whole_rows = (row for row in rows if len(row) > max(self._rows.positions))
        if sum(all(NUMBER.fullmatch(row[i]) for i in self._rows.positions[:3]) for row in whole_rows) > events:
            raise self.error(f"line {unclosed:,} opens a quote that takes in the events below it. Close or remove it")

    def _parse_tidy(self, lines: list[str] | Path, **settings: Any) -> list[NDArray[Any]] | None:
        """The plainer the types, the faster the parser."""
        for time_type in ("i8", "f8"):
            with suppress(ValueError):
                return self._load(lines, f"{time_type},i2,i2,i1", **settings)
        return None

    def _load(self, lines: list[str] | Path, types: str, **settings: Any) -> list[NDArray[Any]]:
        rows = np.loadtxt(
            lines,
            np.dtype(types),
            comments=None,
            delimiter=self._rows.separator,
            usecols=self._rows.positions,
            quotechar='"',
            ndmin=1,
            **settings,
        )
        return [rows[name] for name in rows.dtype.names or ()]

    def _parse_untidy(self, lines: list[str], first_number: int) -> list[NDArray[Any]]:
        """Leave out blank rows, comments and repeats of the header, and let any number or polarity word through."""

        def polarity(cell: str) -> float:
            word = cell.strip().lower()
            return POLARITY_WORDS[word] if word in POLARITY_WORDS else float(word)

        def load(rows: list[str]) -> list[NDArray[Any]]:
            # Times are integers if they can be: a float does not hold a date in nanoseconds.
            try:
                return self._load(rows, "i8,f8,f8,f8", converters={self._rows.positions[3]: polarity})
            except ValueError:
                return self._load(rows, "f8,f8,f8,f8", converters={self._rows.positions[3]: polarity})

        numbered = [(number, line) for number, line in enumerate(lines, first_number) if self._rows.is_row(line)]
        if not numbered:
            return [np.empty(0)] * len(ROLES)
        try:
            return load([line for _, line in numbered])
        except ValueError:
            pass
        while len(numbered) > 1:
            half = len(numbered) // 2
            try:
                load([line for _, line in numbered[:half]])
                numbered = numbered[half:]
            except ValueError:
                numbered = numbered[:half]
        number, line = numbered[0]
        raise self.error(
            f"line {number:,} ({line.strip()[:80]!r}) does not have a plain number for each of t, x, y and p, "
            f"in columns {', '.join(str(position + 1) for position in self._rows.positions)}. Correct or remove it"
        )

    def _is_cut(self, lines: list[str]) -> bool:
        """Whether the last line, which has no line end, is less than a row. Many editors leave that end out."""
        cells = self._rows.cells(lines[-1])
        last = max(self._rows.positions)
        if len(cells) <= last or cells[last] in ("", "-", "+"):
            return self._rows.is_row(lines[-1])
        # A time in the last column that has lost digits is still a number, but an earlier one.
        previous = self._rows.cells(lines[-2]) if len(lines) > 1 else []
        if not (last == self._rows.positions[0] == len(cells) - 1 == len(previous) - 1):
            return False
        try:
            return len(cells[last]) < len(previous[last]) and float(cells[last]) < float(previous[last])
        except ValueError:
            return False

    def _check_order(self, columns: list[NDArray[Any]]) -> None:
        order = order_by_values(np.column_stack(columns))
        if order != ROLES:
            raise InputError(
                f"{self.findings.name} has no header, so its columns would be t, x, y, p, but its values fit "
                f"{', '.join(order)}. Give the order with {how_to_set('columns', ','.join(order))}."
            )

"""Hours of uncut recordings, with a CSV file that labels windows of them."""

import statistics
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path
from typing import Literal, cast

from neuroev.data.boxes import covering
from neuroev.data.dataset import Listing, Sample, SplitName
from neuroev.data.files import SPLIT_OF_NAME
from neuroev.data.manifest_table import BOX, Row, Table, read_table
from neuroev.data.recordings import EventFile, ReaderFields
from neuroev.data.windows import Boxed, Cutting, Window
from neuroev.errors import InputError
from neuroev.events import MAX_SIDE_PX, MAX_TIME_US
from neuroev.files import expanded
from neuroev.geometry import Box
from neuroev.io.options import NANOSECONDS_IN

FILE_NAME = "manifest.csv"
LAYOUT = (
    f"It should be a CSV file with the columns file, start, end, label and session, or a folder with a {FILE_NAME}."
)
UNIT_NAMES = {"s": "seconds", "ms": "milliseconds", "us": "microseconds", "ns": "nanoseconds"}
# Whole numbers that give shorter windows than this are more likely seconds or milliseconds than microseconds.
LEAST_LIKELY_WINDOW_US = 10_000


class Manifest(Boxed, ReaderFields):
    """`root` is the CSV file, or a folder with a `manifest.csv`. Paths in it are relative to it."""

    # What start and end count from. Unset, it is as in `neuroev.read`: the file's `clock` for microseconds and
    # nanoseconds, and the start of the `recording` for seconds and milliseconds.
    time_origin: Literal["clock", "recording"] | None = None

    def listing(self) -> Listing:
        is_file = self.root is not None and self.root.is_file()
        path = cast(Path, self.root) if is_file else self.existing_root(LAYOUT) / FILE_NAME
        if not path.exists():
            raise InputError(f"data.root: there is no {path}. {LAYOUT}")
        table = read_table(path)
        unit = _time_unit(table)
        from_start = self.time_origin == "recording" if self.time_origin else unit in ("s", "ms")
        classes = _classes(table)
        labels = {name: label for label, name in enumerate(classes)}
        files = self._files(table)
        group_role = next((role for role in ("subject", "session") if role in table.units), None)

        samples = []
        for row in table.rows:
            name, file = files[row.cells["file"]]
            window = Window(file, *_span_us(table, row, unit), _box(table, row), from_start)
            sample_id = f"{name}@{window.start_us}-{window.end_us}" + (
                ":{},{},{},{}".format(*window.box) if window.box else ""
            )
            group = _plain(table.text(row, group_role)) if group_role else name
            samples.append(Sample(sample_id, labels[row.cells["label"]], window, _split(table, row), group))
        _refuse_overlaps(table, samples)
        origin = "from the start of each recording" if from_start else "on each file's own clock"
        notes = [f"The manifest's times were read as {UNIT_NAMES[unit]} {origin}."]
        if not group_role:
            notes.append("The manifest has no session column, so each file was taken as a session of its own.")
        return Listing(classes, samples, tuple(notes))

    def _files(self, table: Table) -> dict[str, tuple[str, EventFile]]:
        """For each spelling of a path, one name and one loader, so that no file is read or counted twice."""
        by_target: dict[Path, tuple[str, EventFile]] = {}
        files, options = {}, self.read_options()
        for row in table.rows:
            written = table.text(row, "file")
            if written in files:
                continue
            name = Path(written.replace("\\", "/"))
            try:
                path = table.path.parent / expanded(name)
                target = path.resolve(strict=True)
            except (OSError, ValueError, RuntimeError):
                problem = f"there is no file {written[:300]!r}. Paths are relative to the manifest's folder"
                raise table.error(row, problem) from None
            files[written] = by_target.setdefault(target, (name.as_posix(), EventFile(path, options, size=self.size)))
        return files

    def check_windows(self, windows: dict[str, Window], cuttings: dict[EventFile, Cutting]) -> list[str]:
        for name, window in windows.items():
            cutting = cuttings[window.file]
            if cutting.start_us == cutting.end_us:
                raise InputError(
                    f"{window.file.path} holds no events. Restore it, or remove its rows from the manifest."
                )
            if not cutting.covered_share(window):
                other = "clock" if window.from_start else "recording"
                raise InputError(
                    f"The manifest's window '{name}' (in microseconds) lies outside its recording, which runs from "
                    f"{cutting.start_us} to {cutting.end_us} us on its own clock. Correct the row, name the unit in "
                    f"the header (start_s, start_ms, start_us), or set data.time_origin={other}."
                )
        return super().check_windows(windows, cuttings)


def _time_unit(table: Table) -> str:
    """The unit in the header. Without one, whole numbers are microseconds and fractions are seconds."""
    named = {unit for role in ("start", "end") if (unit := table.units[role])}
    if len(named) > 1:
        raise InputError(f"{table.path} gives start and end in different units. Use one for both.")
    if named != {"s"}:
        table.refuse_digit_groups(("start", "end"))
    if named:
        return named.pop()
    spans = [(table.number(row, "start"), table.number(row, "end")) for row in table.rows]
    if any(time != time.to_integral_value() for span in spans for time in span):
        return "s"
    usual = statistics.median_low(end - start for start, end in spans)
    if 0 < usual < LEAST_LIKELY_WINDOW_US:
        raise InputError(
            f"{table.path}: whole-number times are microseconds, but then a window would last only {usual} us. "
            "Name the unit in the header: start_s and end_s, start_ms and end_ms, or start_us and end_us."
        )
    return "us"


def _span_us(table: Table, row: Row, unit: str) -> tuple[int, int]:
    start_us, end_us = (
        round(table.number(row, role) * NANOSECONDS_IN[unit] / Decimal(1000)) for role in ("start", "end")
    )
    if end_us <= start_us:
        raise table.error(
            row, f"the window must end after it starts, but it is {row.cells['start']} to {row.cells['end']}"
        )
    if max(-start_us, end_us) > MAX_TIME_US // 4:
        raise table.error(row, "its times are beyond any clock. Name their unit in the header, as in start_ns")
    return start_us, end_us


def _box(table: Table, row: Row) -> Box | None:
    """None where the row leaves all of it blank, which stands for the whole sensor."""
    if not any(row.cells.get(role) for role in BOX):
        return None
    x, y, width, height = (float(table.number(row, role)) for role in BOX)
    if min(width, height) < 1 or max(abs(x), abs(y), width, height) > MAX_SIDE_PX:
        raise table.error(
            row,
            f"a box is in pixels, from 1 to {MAX_SIDE_PX} a side, but this is {width:g} x {height:g} at ({x:g}, {y:g})",
        )
    return covering(x, y, width, height)


def _split(table: Table, row: Row) -> SplitName | None:
    name = row.cells.get("split", "").lower()
    if name and name not in SPLIT_OF_NAME:
        raise table.error(row, f"its split must be train, val, test or blank, not {name[:40]!r}")
    return SPLIT_OF_NAME.get(name)


def _plain(name: str) -> str:
    """What is left of a name without the slips of typing it: case, spacing, character forms and a final stop."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split()).removesuffix(".")


def _classes(table: Table) -> tuple[str, ...]:
    spellings: dict[str, str] = {}
    for row in table.rows:
        label = table.text(row, "label")
        first = spellings.setdefault(_plain(label), label)
        if first != label:
            raise table.error(row, f"the label '{label}' is spelt '{first}' above. Use one spelling")
    return tuple(sorted(spellings.values()))


def _refuse_overlaps(table: Table, samples: Sequence[Sample]) -> None:
    """Two sessions must not share events, or a split by session would still leak."""
    lines: dict[str, int] = {}
    by_file = defaultdict(list)
    for row, sample in zip(table.rows, samples, strict=True):
        if lines.setdefault(sample.id, row.line) != row.line:
            raise table.error(row, f"it repeats the window of line {lines[sample.id]}. Remove one of them")
        window = cast(Window, sample.load)
        by_file[window.file].append((window.start_us, window.end_us, sample.group, row))
    for windows in by_file.values():
        windows.sort(key=lambda window: window[:2])
        _, reached_us, reached_group, earlier = windows[0]
        for start_us, end_us, group, row in windows:
            if start_us < reached_us and group != reached_group:
                raise table.error(
                    row,
                    f"its window overlaps that of line {earlier.line}, which is in another session, so the same events "
                    "could be trained and tested on. Give both one session",
                )
            if end_us > reached_us:
                reached_us, reached_group, earlier = end_us, group, row

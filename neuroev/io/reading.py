"""Reading a recording whole, or summarising it."""

from dataclasses import dataclass, replace
from typing import Unpack

import numpy as np

from neuroev.events import Cause, Columns, Events
from neuroev.files import PathLike
from neuroev.io.file import File
from neuroev.io.findings import Findings
from neuroev.io.formats import open_source
from neuroev.io.options import Options, ReadOptions, Size
from neuroev.io.scan import Scan
from neuroev.io.source import fresh_room
from neuroev.kernels import sort_by_time

# A dense start must not make a read ask for more memory than the machine would promise.
MAX_GUESSED_EVENTS = 2**28


def read(path: PathLike, size: Size | None = None, **options: Unpack[ReadOptions]) -> Events:
    """The events of a recording: origin top left, ON as 1, in microseconds on the file's own clock.

    Whatever is repaired or inferred is told in an `InputWarning`.

    Args:
        size: The sensor's (width, height), where the file does not say. It overrides the file.
        start_us, end_us: A window on the file's clock, which becomes the span.
        start_s, end_s: A window counted from the start of the recording. It ends with the recording at the latest.
        time_unit: "s", "ms", "us" or "ns", for tables and arrays.
        columns: The order of the columns, such as "x,y,p,t", for tables and arrays that do not name them.
        part: Which events to read where a file holds several sets: a variable, group, topic or stream.
        chip: The camera of an AEDAT 2 file that does not name it, such as "davis346".
        allow_cut: Read the whole events of a recording that is cut short.
        reorder_us: How far back in time an event may step in a stream, and how far a read looks past its window.
    """
    events, findings = load(path, size, **options)
    findings.warn()
    return events


def load(path: PathLike, size: Size | None = None, **options: Unpack[ReadOptions]) -> tuple[Events, Findings]:
    """`read`, with the findings returned instead of warned about."""
    with File(path) as file:
        scan = start_scan(file, Options(size, **options))
        return collect(scan), scan.findings


def start_scan(file: File, options: Options, size_first: bool = False) -> Scan:
    """A scan of the file, after a first pass if the start of the recording, or its size, must be known ahead."""
    source = open_source(file, options)
    lacks_size = size_first and not (options.size or source.findings.stated_size)
    if not (lacks_size or options.counts_from_start):
        return Scan(source)
    with File(file.name) as again:
        first = Scan(open_source(again, replace(options, start_us=None, end_us=None, start_s=None, end_s=None)))
        for _ in first.blocks(fresh_room):
            start_is_known = source.is_chronological and first.latest_us - first.earliest_us > options.reorder_us
            if start_is_known and not lacks_size:
                break
    return Scan(source, first.recorded_span()[0], first.findings.size if lacks_size else None)


def collect(scan: Scan) -> Events:
    """Decode straight into the result, which is sized from the share of the file that the events so far took."""
    result: Columns | None = None

    def room(count: int) -> Columns:
        nonlocal result
        needed, progress = scan.kept + count, scan.source.progress
        if result is None or needed > len(result.t):
            expected = 2 * needed if scan.has_window or not progress else int(1.2 * needed / progress)
            # Pages that are never written cost nothing, so generous room is cheap.
            larger = fresh_room(needed if progress == 1 else min(expected, max(2 * needed, MAX_GUESSED_EVENTS)))
            if result is not None:
                for i in range(len(result)):
                    larger[i][: scan.kept] = result[i][: scan.kept]
            result = larger
        return result if count == len(result.t) else result.select(slice(scan.kept, needed))

    scan.source.is_read_whole = not scan.has_window
    for _ in scan.blocks(room):
        pass
    if result is None:
        columns = fresh_room(0)
    else:
        columns = result if scan.kept == len(result.t) else result.head(scan.kept)
        if scan.findings.out_of_order:
            columns = sort_by_time(columns)
        elif 2 * scan.kept < len(result.t):
            columns = Columns.concatenate([columns])
    return Events.trusted(columns, *scan.findings.size, *scan.span())


@dataclass(frozen=True)
class Summary:
    """A recording in figures."""

    findings: Findings
    events: int
    on_events: int
    start_us: int
    end_us: int
    causes: dict[Cause, int]


def summarise(path: PathLike, size: Size | None = None, **options: Unpack[ReadOptions]) -> Summary:
    """Count a recording's events and find its size and span, in one pass and bounded memory, with no warnings."""
    on_events, causes = 0, np.zeros(len(Cause), np.int64)
    with File(path) as file:
        scan = start_scan(file, Options(size, **options))
        for block in scan.blocks(fresh_room):
            on_events += int(np.count_nonzero(block.p))
            if block.cause.any():
                causes += np.bincount(block.cause, minlength=len(Cause))
            else:
                causes[Cause.RECORDED] += len(block.t)
    by_cause = {cause: int(causes[cause]) for cause in Cause if causes[cause]}
    return Summary(scan.findings, scan.kept, on_events, *scan.span(), by_cause)

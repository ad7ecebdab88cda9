"""Samples that are windows of long recordings. Each file is read once for all its windows, into the cache."""

import itertools
import os
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, cast

from pydantic import NonNegativeInt

from neuroev import io
from neuroev.data.boxes import Placement, box_baseline, cut_out, on_sensor
from neuroev.data.cache import Add, CachedClip, cached
from neuroev.data.dataset import Dataset, Listing, Sample, Side, Splits
from neuroev.data.messages import name_some, with_progress
from neuroev.data.recordings import EventFile, Facts, options_as_fields, with_common_size
from neuroev.errors import InputError, InputWarning
from neuroev.events import Columns, Events
from neuroev.geometry import Box
from neuroev.io.findings import shown
from neuroev.sensors.draws import derive_key


@dataclass(frozen=True, slots=True)
class Window:
    """Loads `[start_us, end_us)` of a file, or what is inside `box` then, with time counted from `start_us`."""

    file: EventFile
    start_us: int
    end_us: int
    box: Box | None = None
    # The times count from the start of the recording, and not on the file's clock.
    from_start: bool = False

    def __call__(self) -> Events:
        clips: list[Events] = []
        _cut_all(self.file, [self], lambda _, events: clips.append(events))
        return clips[0]

    def key(self) -> tuple[Any, ...]:
        return self.start_us, self.end_us, self.box or (), self.from_start


class Cutting(NamedTuple):
    """What one pass over a file gave."""

    clips: dict[Window, CachedClip]
    facts: Facts
    # The span of the recording.
    start_us: int
    end_us: int

    def covered_share(self, window: Window) -> float:
        """How much of the window lies within the recording."""
        origin_us = self.start_us if window.from_start else 0
        covered_us = min(window.end_us + origin_us, self.end_us) - max(window.start_us + origin_us, self.start_us)
        return max(covered_us, 0) / (window.end_us - window.start_us)


@dataclass(frozen=True, slots=True)
class BoxCut:
    """A sample's `cut`, with the window and box that it comes from."""

    window: Window
    box: Box
    placement: Placement
    scale_px: int

    def __call__(self, events: Events) -> Events:
        return cut_out(events, self.box, self.placement, self.scale_px)


class Windowed(Dataset):
    """A data set whose samples load through a `Window` each."""

    # Windows with fewer events, inside their box if they have one, are left out.
    min_events: NonNegativeInt = 0

    def prepare(self, listing: Listing) -> Listing:
        windows = {sample.id: cast(Window, sample.load) for sample in listing.samples}
        cuttings = cut_windows(list(windows.values()))
        facts = {_short_name(file, self.root): cutting.facts for file, cutting in cuttings.items()}
        size, listing = with_common_size(listing, facts)
        notes = self.check_windows(windows, cuttings)
        has_boxes = any(window.box for window in windows.values())
        samples, dropped = [], Counter[str]()
        for sample in listing.samples:
            window = windows[sample.id]
            clip = replace(cuttings[window.file].clips[window], size=size)
            if clip.count < self.min_events:
                dropped[listing.classes[sample.label]] += 1
            else:
                samples.append(replace(sample, load=clip, cut=self.cut_of(sample, size) if has_boxes else None))
        if dropped:
            notes.append(f"Left out windows with fewer than {self.min_events} events: {per_class(dropped)}.")
        return listing._replace(samples=samples).with_notes(*notes)

    def check_windows(self, windows: dict[str, Window], cuttings: dict[EventFile, Cutting]) -> list[str]:
        """Raise, or return notes, where windows do not fit their recordings."""
        outside = [name for name, window in windows.items() if cuttings[window.file].covered_share(window) < 0.5]
        return [f"Some windows lie mostly outside their recording: {name_some(outside)}."] if outside else []

    def cut_of(self, sample: Sample, size: tuple[int, int]) -> BoxCut | None:
        return None


class Boxed(Windowed):
    """Windows that may have boxes. Physical effects act on the whole array, and the box is cut out after them."""

    # `centre` puts the box in the middle of the sensor, `in_place` leaves it, and `scale` stretches it to a square.
    placement: Placement = "centre"
    scale_px: Side = 64
    # Within each split, keep only as many samples of each class as its rarest class has.
    undersample: bool = False

    def cut_of(self, sample: Sample, size: tuple[int, int]) -> BoxCut:
        window = cast(Window, sample.load)
        box = on_sensor(window.box or Box(0, 0, *size), size)
        if box is None:
            raise InputError(f"The box of '{sample.id}' lies off the {shown(size)} sensor. Correct it, or data.size.")
        return BoxCut(window, box, self.placement, self.scale_px)

    def refine(self, splits: Splits, whole_arrays: bool) -> tuple[Splits, list[str]]:
        notes = []
        if self.undersample:
            before, splits = len(splits.samples()), splits.mapped(self._undersampled)
            notes.append(
                f"Balancing the classes within each split kept {len(splits.samples()):,} of {before:,} samples."
            )
        samples = splits.samples()
        if samples[0].cut is None:
            return splits, notes
        if all(fold.train for fold in splits.folds):
            notes.append(box_baseline(splits, _box_features))
        return splits.replaced(_with_whole_arrays(samples)) if whole_arrays else splits, notes

    def _undersampled(self, samples: list[Sample]) -> list[Sample]:
        by_class = defaultdict(list)
        for sample in sorted(samples, key=lambda sample: derive_key("undersample", self.split_seed, sample.id)):
            by_class[sample.label].append(sample.id)
        rarest = min(map(len, by_class.values()), default=0)
        kept = {name for names in by_class.values() for name in names[:rarest]}
        return [sample for sample in samples if sample.id in kept]


def _short_name(file: EventFile, root: Path | None) -> str:
    return os.path.relpath(file.path, root if root is None or root.is_dir() else root.parent)


def per_class(counts: Counter[str]) -> str:
    return ", ".join(f"{count:,} of class '{name}'" for name, count in sorted(counts.items()))


def _box_features(sample: Sample) -> tuple[int, int, int]:
    box = cast(BoxCut, sample.cut).box
    return box.width, box.height, cast(CachedClip, sample.load).count


def _with_whole_arrays(samples: Sequence[Sample]) -> list[Sample]:
    """A second pass, for the chosen samples only: a whole array holds far more than its boxes do."""
    windows = [replace(cast(BoxCut, sample.cut).window, box=None) for sample in samples]
    cuttings, size = cut_windows(windows), cast(CachedClip, samples[0].load).size
    return [
        replace(sample, load=replace(cuttings[window.file].clips[window], size=size))
        for sample, window in zip(samples, windows, strict=True)
    ]


def cut_windows(windows: Sequence[Window]) -> dict[EventFile, Cutting]:
    by_file = defaultdict(set)
    for window in windows:
        by_file[window.file].add(window)
    files = with_progress(sorted(by_file, key=lambda file: file.path), "cutting", "file")
    return {file: _through_cache(file, sorted(by_file[file], key=Window.key)) for file in files}


def _through_cache(file: EventFile, windows: list[Window]) -> Cutting:
    def build(add: Add) -> Any:
        positions: dict[Window, int] = {}
        findings, span = _cut_all(file, windows, lambda window, events: positions.update({window: add(events)}))
        return [positions[window] for window in windows], Facts.of(findings), span

    entry = cached(file.path, {**file.settings(), "windows": [window.key() for window in windows]}, build)
    positions, facts, span = entry.remembered
    clips = {window: entry.clips[position] for window, position in zip(windows, positions, strict=True)}
    return Cutting(clips, Facts(*facts), *span)


def _cut_all(
    file: EventFile, windows: Sequence[Window], take: Callable[[Window, Events], None]
) -> tuple[io.Findings, tuple[int, int]]:
    """Stream the file past its windows, holding only the open ones. Returns its findings and span."""
    with options_as_fields(), warnings.catch_warnings(), io.stream(file.path, file.size, **file.options) as stream:
        # The findings become one note for the whole set.
        warnings.simplefilter("ignore", InputWarning)
        first = next(stream)
        first_us = first.start_us
        waiting = sorted((_OpenWindow(window, first_us) for window in windows), key=lambda it: -it.start_us)
        active: list[_OpenWindow] = []
        for chunk in itertools.chain([first], stream):
            reached_us = chunk.end_us
            while waiting and waiting[-1].start_us < reached_us:
                active.append(waiting.pop())
            for it in active:
                it.add(chunk)
                if it.end_us <= reached_us:
                    take(it.window, it.events(stream.size))
            active = [it for it in active if it.end_us > reached_us]
        for it in (*active, *waiting):
            take(it.window, it.events(stream.size))
    return stream.findings, (first_us, reached_us)


class _OpenWindow:
    def __init__(self, window: Window, recording_start_us: int) -> None:
        origin_us = recording_start_us if window.from_start else 0
        self.window, self.start_us, self.end_us = window, origin_us + window.start_us, origin_us + window.end_us
        self._parts: list[Columns] = []

    def add(self, chunk: Events) -> None:
        part, box = chunk.window(self.start_us, self.end_us), self.window.box
        self._parts.append((cut_out(part, box, "in_place", 0) if box else part).columns)

    def events(self, size: tuple[int, int]) -> Events:
        columns = Columns.concatenate(self._parts) if self._parts else Columns.empty(0)
        columns.t[:] -= self.start_us
        self._parts = []
        return Events.trusted(columns, *size, 0, self.end_us - self.start_us)

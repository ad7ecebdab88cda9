"""Loading samples that are one recording each, and giving them one sensor size."""

import re
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self, cast

from pydantic import NonNegativeInt

from neuroev import io
from neuroev.data.cache import CachedClip, cached
from neuroev.data.dataset import Dataset, Listing
from neuroev.data.messages import name_some, with_progress
from neuroev.errors import InputError
from neuroev.events import Events
from neuroev.io.findings import shown
from neuroev.io.options import Size

# Clean events are kept in memory up to this many (about 2 GB). The rest are read again each time.
MAX_KEPT_EVENTS = 150_000_000


class ReaderFields(Dataset):
    """The options of `neuroev.read`, for all of a data set's files."""

    time_unit: Literal["s", "ms", "us", "ns"] | None = None
    columns: str | tuple[str, ...] | None = None
    part: str | None = None
    chip: str | None = None
    allow_cut: bool | None = None
    reorder_us: NonNegativeInt | None = None

    def read_options(self) -> io.ReadOptions:
        return cast(io.ReadOptions, self.model_dump(include=READING_KEYS, exclude_none=True))


# The keys of a `data` table that say how to read a file.
READING_KEYS = ReaderFields.model_fields.keys() - Dataset.model_fields.keys()


class Facts(NamedTuple):
    """What the whole set needs to know of one recording's `Findings`. JSON can hold it."""

    width: int
    height: int
    is_inferred: bool
    is_repaired: bool
    remarks: Sequence[str]

    @classmethod
    def of(cls, found: io.Findings) -> Self:
        is_repaired = bool(found.out_of_order or found.off_sensor or found.skipped or found.is_cut)
        return cls(*found.size, found.size_is_inferred, is_repaired, found.remarks)


@dataclass(frozen=True)
class Recording(ABC):
    """Loads a sample. Its repairs are summed up once for the whole set, not warned about at every epoch."""

    size: Size | None = field(default=None, kw_only=True)

    @abstractmethod
    def read(self) -> tuple[Events, io.Findings]: ...

    def __call__(self) -> Events:
        return self.read()[0]


@dataclass(frozen=True)
class EventFile(Recording):
    path: Path
    options: io.ReadOptions = field(default_factory=io.ReadOptions, hash=False)

    def read(self) -> tuple[Events, io.Findings]:
        with options_as_fields():
            return io.load(self.path, self.size, **self.options)

    def settings(self) -> dict[str, Any]:
        """All that decides the events, beside the file."""
        return {"reader": type(self).__qualname__, "size": self.size, **self.options}


@contextmanager
def options_as_fields() -> Iterator[None]:
    """A reader's advice names keywords and flags, but in an experiment they are fields."""
    try:
        yield
    except InputError as error:
        flags = {"size": "data.size=[W,H]"} | {name: f"data.{name}" for name in io.ReadOptions.__annotations__}
        named = [field for name, field in flags.items() if f"(--{name.replace('_', '-')}" in str(error)]
        if not named:
            raise
        raise InputError(f"{error} In an experiment, that is {' or '.join(named)}.") from error


@dataclass(frozen=True, slots=True)
class Kept:
    events: Events
    size: Size

    def __call__(self) -> Events:
        events = self.events
        if events.size == self.size:
            return events
        return Events.trusted(events.columns, *self.size, events.start_us, events.end_us)


class Memory:
    def __init__(self) -> None:
        self._room = MAX_KEPT_EVENTS

    def keep(self, events: Events) -> Kept | None:
        """A loader that holds the events, until the room is used up."""
        self._room -= len(events)
        return Kept(events, events.size) if self._room >= 0 else None


class OneFileEach(Dataset):
    """A data set whose samples load through an `EventFile` each."""

    # Keep the decoded events on disk, at 14 bytes each. It pays for slow formats that do not fit in memory.
    cache: bool = False

    def prepare(self, listing: Listing) -> Listing:
        return at_one_size(listing, self.cache)


def at_one_size(listing: Listing, cache: bool = False) -> Listing:
    """Read each sample's `Recording` once, and return the samples ready to load at one size."""
    loaders: list[Recording | Kept | CachedClip] = []
    facts, memory = {}, Memory()
    for sample in with_progress(listing.samples, "reading", "file"):
        recording = cast(Recording, sample.load)
        if cache and isinstance(recording, EventFile):
            clip, facts[sample.id] = _through_cache(recording)
            loaders.append(clip)
        else:
            events, findings = recording.read()
            facts[sample.id] = Facts.of(findings)
            loaders.append(memory.keep(events) or recording)
    size, listing = with_common_size(listing, facts)
    samples = [
        replace(sample, load=loader if loader.size == size else replace(loader, size=size))
        for sample, loader in zip(listing.samples, loaders, strict=True)
    ]
    return listing._replace(samples=samples)


def _through_cache(file: EventFile) -> tuple[CachedClip, Facts]:
    def build(add: Any) -> Facts:
        events, findings = file.read()
        add(events)
        return Facts.of(findings)

    entry = cached(file.path, file.settings(), build)
    return entry.clips[0], Facts(*entry.remembered)


def with_common_size(listing: Listing, facts: dict[str, Facts]) -> tuple[Size, Listing]:
    """The size that the files state or were read at, or else the smallest that holds them, with notes on them all."""
    notes = []
    known = {(found.width, found.height): name for name, found in facts.items() if not found.is_inferred}
    size = next(iter(known), None)
    if size is None:
        size = max(found.width for found in facts.values()), max(found.height for found in facts.values())
        listing = listing._replace(inferred_size=size)
        notes.append(f"The files give no sensor size, so {shown(size)} was inferred. Set it with data.size.")
    for name, found in facts.items():
        own = found.width, found.height
        if (own[0] > size[0] or own[1] > size[1]) if found.is_inferred else own != size:
            raise InputError(
                f"A data set has one sensor size, but '{known[size]}' is {shown(size)} and '{name}' is {shown(own)}. "
                "Remove the odd files, or set data.size=[W,H] to a size that holds them all."
            )
    if repaired := [name for name, found in facts.items() if found.is_repaired]:
        notes.append(f"Events were put in order or dropped in {name_some(repaired)}. `neuroev info FILE` says which.")
    return size, listing.with_notes(*notes, *_notes_on_remarks(facts))


def _notes_on_remarks(facts: dict[str, Facts]) -> Iterator[str]:
    """One for each kind of remark. Most hold a count, which would otherwise give every file a note of its own."""
    by_kind: dict[str, dict[str, str]] = defaultdict(dict)
    for name, found in facts.items():
        for remark in found.remarks:
            by_kind[re.sub(r"\d[\d,]*", "", remark)][name] = remark
    for _, remarks in sorted(by_kind.items()):
        first, *others = dict.fromkeys(remarks.values())
        caveat = " (the count is the first file's)" if others else ""
        yield f"{name_some(list(remarks))}: {first}{caveat}."

"""Opening a data set for a run: split it, and read every sample once, so that faults surface before training."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import xxhash

from neuroev.data.cache import CachedClip
from neuroev.data.dataset import Dataset, Sample, Splits
from neuroev.data.fitting import Fit
from neuroev.data.messages import name_some, with_progress
from neuroev.data.recordings import Memory
from neuroev.data.splits import split
from neuroev.errors import InputError
from neuroev.events import Events

# Clips with fewer events than this can be equal by chance.
LEAST_EVENTS_OF_A_COPY = 10


@dataclass(frozen=True)
class Corpus:
    classes: tuple[str, ...]
    splits: Splits
    fit: Fit
    notes: tuple[str, ...]
    # Changes whenever any sample in use does.
    fingerprint: str
    # By sample id, a hash of its events that a change of name or time origin leaves alone.
    digests: Mapping[str, int]
    inferred_size: tuple[int, int] | None = None

    def fingerprint_of(self, samples: Sequence[Sample]) -> str:
        """Equal for the same samples and labels, however they are split, folded or fitted."""
        facts = {(sample.id, self.classes[sample.label], self.digests.get(sample.id, 0)) for sample in samples}
        return hashlib.sha256(ascii(sorted(facts)).encode()).hexdigest()

    def digests_of(self, samples: Sequence[Sample]) -> frozenset[int]:
        return frozenset(self.digests[sample.id] for sample in samples if sample.id in self.digests)


class _Content(NamedTuple):
    events: int
    duration_us: int
    digest: int


def open_corpus(data: Dataset, with_test: bool, whole_arrays: bool = True) -> Corpus:
    """Without `with_test`, the test split is left empty and none of it is loaded.

    Where no physical effect will run, `whole_arrays=False` lets a data set with boxes load only what is inside them.
    """
    listing = data.listing()
    splits = split(listing, data)
    splits = splits if with_test else splits._replace(test=[])
    _check_filled(splits, with_test)
    listing = data.prepare(listing._replace(samples=splits.samples()))
    splits = splits.replaced(listing.samples)
    _check_filled(splits, with_test)
    splits, split_notes = data.refine(splits, whole_arrays)

    samples, contents, fit, fit_notes = _read(splits.samples(), data)
    splits = splits.replaced(samples)
    notes = [*listing.notes, *split_notes, *fit_notes, *_missing_classes(splits, listing.classes)]
    if empty := [name for name, content in contents.items() if not content.events]:
        notes.append(f"Some samples hold no events: {name_some(empty)}.")
    if copies := _copies(splits, contents):
        if not listing.may_leak:
            raise InputError(f"{copies[0]}, which would inflate the scores. Remove one of them.")
        notes.append(f"This split leaks through {len(copies)} exact copies. For one, {copies[0]}.")
    facts = [(sample.id, sample.label, sample.split, sample.group, contents[sample.id]) for sample in samples]
    fingerprint = hashlib.sha256(repr((listing.classes, fit, facts)).encode()).hexdigest()
    digests = {name: content.digest for name, content in contents.items() if content.events >= LEAST_EVENTS_OF_A_COPY}
    return Corpus(listing.classes, splits, fit, tuple(notes), fingerprint, digests, listing.inferred_size)


def _check_filled(splits: Splits, with_test: bool) -> None:
    if not all(fold.validation for fold in splits.folds) or (with_test and not splits.test):
        raise InputError(
            "The data leaves the validation or test split empty. Each class needs at least three usable samples, "
            "sessions or subjects, and more with data.folds."
        )


def _read(samples: Sequence[Sample], data: Dataset) -> tuple[list[Sample], dict[str, _Content], Fit, list[str]]:
    """The samples, kept in memory as far as they fit, with what each holds and how they are fitted to a model."""
    ready, contents, memory = [], {}, Memory()
    fit: Fit | None = None
    fitted_events = 0
    for sample in with_progress(samples, "checking", "sample"):
        whole = sample.load()
        if not isinstance(whole, Events):
            raise InputError(f"The sample '{sample.id}' must load as neuroev.Events, not as {type(whole).__name__}.")
        events = sample.cut(whole) if sample.cut else whole
        fit = fit or Fit.choose(events.size, data.roi, data.binning)
        if events.size != fit.sensor_size:
            raise InputError(
                f"A data set has one sensor size, but '{sample.id}' is {events.size} "
                f"and '{samples[0].id}' is {fit.sensor_size}. Set data.size."
            )
        fitted_events += len(fit(events) if fit.roi else events)
        contents[sample.id] = _Content(len(events), events.duration_us, _digest(events))
        # The system keeps cached clips in memory by itself, and shares them between trials.
        is_cached = isinstance(sample.load, CachedClip)
        ready.append(sample if is_cached else replace(sample, load=memory.keep(whole) or sample.load))
    assert fit is not None
    return ready, contents, fit, fit.notes(sum(content.events for content in contents.values()), fitted_events)


def _digest(events: Events) -> int:
    digest = xxhash.xxh3_64()
    for column in (events.t - events.t[:1], events.x, events.y, events.p):
        digest.update(column.data)
    return digest.intdigest()


def _missing_classes(splits: Splits, classes: Sequence[str]) -> list[str]:
    notes = []
    for name, samples in (("validation", [s for f in splits.folds for s in f.validation]), ("test", splits.test)):
        missing = sorted(set(range(len(classes))) - {sample.label for sample in samples})
        if samples and missing:
            notes.append(f"The {name} split has no samples of {name_some([repr(classes[i]) for i in missing])}.")
    return notes


def _copies(splits: Splits, contents: dict[str, _Content]) -> list[str]:
    """A sentence for each sample whose events another split holds too."""
    copies = {}
    for fold in splits.folds:
        first_seen: dict[int, tuple[str, str]] = {}
        for name, samples in (("training", fold.train), ("validation", fold.validation), ("test", splits.test)):
            for sample in samples:
                content = contents[sample.id]
                other_split, other_id = first_seen.setdefault(content.digest, (name, sample.id))
                if other_split != name and content.events >= LEAST_EVENTS_OF_A_COPY:
                    copies[sample.id] = (
                        f"'{sample.id}' in the {name} split holds the same events as '{other_id}' "
                        f"in the {other_split} split"
                    )
    return list(copies.values())

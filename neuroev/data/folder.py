"""A user's own files, in a folder per class."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path

from neuroev.data.dataset import Dataset, Listing, Sample, SplitName
from neuroev.data.files import list_by_class, split_folders
from neuroev.data.recordings import EventFile, OneFileEach, ReaderFields
from neuroev.errors import InputError
from neuroev.events import Events
from neuroev.io import READABLE_SUFFIXES

# One each for training, validation and test.
LEAST_SESSIONS = 3


class ClassFolders(Dataset):
    """`<root>/<class>/<files>`, or the same inside `train`, `val` and `test` folders."""

    # A regular expression that finds the session or subject in a file's path, as its first group or whole match.
    session_pattern: re.Pattern[str] | None = None

    def list_files(
        self, what: str, suffixes: Collection[str], loader: Callable[[Path], Callable[[], Events]]
    ) -> Listing:
        layout = f"It should hold <class>/<{what}>, optionally inside folders named train, val and test."
        root = self.existing_root(layout)
        listing = list_by_class(root, split_folders(root), suffixes, loader)
        if not listing.samples:
            raise InputError(f"data.root: found no {what} in {root}. {layout}")
        if self.session_pattern:
            return _by_pattern(listing, self.session_pattern)
        return _by_subfolder(listing, _splits_drawn_from(listing, self.folds))


class Folder(ClassFolders, ReaderFields, OneFileEach):
    """Recordings in any format that `neuroev.read` takes."""

    def listing(self) -> Listing:
        options = self.read_options()
        return self.list_files("recordings", READABLE_SUFFIXES, lambda path: EventFile(path, options, size=self.size))


def _by_pattern(listing: Listing, pattern: re.Pattern[str]) -> Listing:
    samples = []
    for sample in listing.samples:
        match = pattern.search(sample.id)
        session = match and match[1 if pattern.groups else 0]
        if not session:
            raise InputError(f"data.session_pattern finds no session in '{sample.id}'. It must match every path.")
        samples.append(replace(sample, group=session))
    return listing._replace(samples=samples)


def _splits_drawn_from(listing: Listing, folds: int) -> set[SplitName | None]:
    if folds > 1:
        return {None, "train", "validation"}
    return set() if {"validation", "test"} <= {sample.split for sample in listing.samples} else {None, "train"}


def _by_subfolder(listing: Listing, drawn_from: set[SplitName | None]) -> Listing:
    """`<class>/<session>/<file>` is split by session, wherever the splits are ours to draw."""
    samples = [_in_its_subfolder(sample) if sample.split in drawn_from else sample for sample in listing.samples]
    if not any(sample.group for sample in samples):
        return listing
    sessions = defaultdict(set)
    for sample in samples:
        if sample.split in drawn_from:
            sessions[sample.label].add(sample.group or sample.id)
    if min(map(len, sessions.values())) < LEAST_SESSIONS:
        return listing.with_notes(
            f"Some class has fewer than {LEAST_SESSIONS} subfolders, so they were not taken as sessions and the split "
            "is by file. If files share a session or subject, that inflates the scores: set data.session_pattern."
        )
    note = "The subfolders of each class were taken as sessions, and none is divided between splits."
    return listing._replace(samples=samples).with_notes(note)


def _in_its_subfolder(sample: Sample) -> Sample:
    *folders, _ = sample.id.split("/")
    # Two split folders may each number their sessions from one.
    split_folder = [folders.pop(0)] if sample.split else []
    return replace(sample, group="/".join([*split_folder, folders[1]])) if len(folders) > 1 else sample

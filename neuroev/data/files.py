"""Finding samples that are one file each, in a folder per class."""

import json
import os
import re
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from neuroev.data.dataset import Listing, Sample, SplitName
from neuroev.data.messages import name_some
from neuroev.errors import InputError
from neuroev.events import Events

SplitFolders = dict[Path, SplitName | None]

SPLIT_OF_NAME: dict[str, SplitName] = {
    "train": "train",
    "training": "train",
    "val": "validation",
    "valid": "validation",
    "validation": "validation",
    "test": "test",
    "testing": "test",
}
# These end in .txt, as a table of events may.
_DOCUMENTS = re.compile(r"(?:read_?me|licen[sc]e|notes?)\.txt", re.IGNORECASE)
_ROS2_BAG_INDEX = "metadata.yaml"


def subfolders(folder: Path) -> list[Path]:
    return [folder / entry.name for entry in _visible(folder) if _is_folder(entry)]


def split_folders(root: Path) -> SplitFolders:
    """The folders that hold the class folders, each with its split."""
    splits: SplitFolders = {folder: SPLIT_OF_NAME.get(folder.name.lower()) for folder in subfolders(root)}
    # `train` may also be a class, beside `car` and `bus`. A split's folder holds folders; a class's holds files.
    if not any(split and subfolders(folder) for folder, split in splits.items()):
        return {root: None}
    if others := [folder.name for folder, split in splits.items() if split is None]:
        raise InputError(
            f"data.root: {root} holds train, val or test folders and also '{others[0]}'. "
            "Move that out or, if they are all classes, rename the one that looks like a split."
        )
    return splits


def list_by_class(
    root: Path,
    splits: SplitFolders,
    suffixes: Collection[str],
    loader: Callable[[Path], Callable[[], Events]],
    expected: Collection[str] = (),
) -> Listing:
    """The files under `<split folder>/<class>/`, at any depth. Classes are numbered in sorted order.

    A note names the files that were skipped, other than the `expected` ones.
    """
    classes = sorted({folder.name for split_folder in splits for folder in subfolders(split_folder)})
    samples, skipped = [], []
    for split_folder, split in splits.items():
        place = "" if split_folder == root else f"{split_folder.relative_to(root).as_posix()}/"
        skipped += [place + entry.name for entry in _visible(split_folder) if not _is_folder(entry)]
        for folder in subfolders(split_folder):
            label = classes.index(folder.name)
            for name, suffix in walk(folder):
                sample_id = f"{place}{folder.name}/{name}"
                if suffix in suffixes:
                    samples.append(Sample(sample_id, label, loader(folder / name), split))
                else:
                    skipped.append(sample_id)
    skipped = sorted(name for name in skipped if name not in expected)
    notes = [f"Skipped what is not a recording in a class's folder: {name_some(skipped)}."] if skipped else []
    return Listing(tuple(classes), samples, tuple(notes))


def walk(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[tuple[str, str]]:
    """The relative path of each visible file, in order, with its suffix in lower case. Links are followed.

    A document, and a link that leads back up, have no suffix. A ROS 2 bag is a folder, and counts as one file.
    """
    above = (*above, folder.resolve())
    for entry in _visible(folder):
        if not _is_folder(entry):
            yield entry.name, "" if _DOCUMENTS.fullmatch(entry.name) else os.path.splitext(entry.name)[1].lower()  # noqa: PTH122
            continue
        inner = Path(entry.path)
        target = inner.resolve()
        if any(visited.is_relative_to(target) for visited in above):
            yield entry.name, ""
        elif (inner / _ROS2_BAG_INDEX).is_file() and any(f.suffix in (".db3", ".mcap") for f in inner.iterdir()):
            yield entry.name, ".db3"
        else:
            yield from ((f"{entry.name}/{name}", suffix) for name, suffix in walk(inner, above))


def read_lines(path: Path) -> list[str]:
    """The lines of a data set's list file that are not blank."""
    return [line.strip() for line in read_text(path).splitlines() if line.strip()]


def read_text(path: Path) -> str:
    """UTF-8, or the UTF-16 that spreadsheets also save."""
    try:
        data = path.read_bytes()
        return data.decode(json.detect_encoding(data))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error


def _visible(folder: Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return sorted((entry for entry in entries if not _is_hidden(entry.name)), key=lambda entry: entry.name)
    except OSError as error:
        raise InputError(f"Cannot list {folder}: {error.strerror}.") from error


def _is_folder(entry: os.DirEntry[str]) -> bool:
    # A link to itself raises. It passes as a file, and is then skipped or named by the reader.
    return Path(entry.path).is_dir() if entry.is_symlink() else entry.is_dir()


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "~$")) or name in ("__MACOSX", "@eaDir", "Thumbs.db", "desktop.ini")

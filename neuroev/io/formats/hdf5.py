"""HDF5: ours, DSEC's and Prophesee's, and any other that holds columns or records with the usual names.

ours        /events/{t, x, y, p, cause}, with the size, the span and a format version as attributes of the root
DSEC        /events/{t, x, y, p} and /t_offset, compressed with Blosc
Prophesee   /CD/events as records, with the size in the attribute `geometry`
"""

import bisect
import math
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from neuroev.errors import InputError
from neuroev.events import CHUNK_EVENTS, MAX_TIME_US, Columns, Events
from neuroev.io.arrays import DESCRIPTION_KEYS, ArraySource, extend_description
from neuroev.io.file import File
from neuroev.io.layout import is_table, layout_by_name, time_unit_in
from neuroev.io.options import Options, Size
from neuroev.io.source import Room

PROPHESEE_CODEC = 36559
USUAL_PLACES = ("events", "CD/events")
MAX_DEPTH = 3


class Reader(ArraySource):
    def __init__(self, file: File, options: Options) -> None:
        super().__init__(file.name, "HDF5", options)
        self._file = file
        with file.through_library("HDF5"):
            # Without a chunk cache, uncompressed data goes straight into the result.
            root = file.keep(h5py.File(file.name, "r", locking=False, rdcc_nbytes=0))["/"]
            self._describe(root)
            if self.span:
                self._use_ours(root["events"])
                return
            chosen = self.choose_part(dict(self._parts(root, MAX_DEPTH)), USUAL_PLACES)
            if isinstance(chosen, h5py.Group):
                self._describe(chosen)
                self.use(_datasets(chosen))
            else:
                self._check(chosen)
                self.use(chosen)
            for column in self.columns:
                self._check(column)
            self._use_offset(root)
            self._use_unit(chosen[self.keys[0]] if isinstance(chosen, h5py.Group) else chosen)
            # Both vendors index their events by time, and count it in microseconds.
            if "ms_to_idx" in root or "CD/indexes" in root:
                self.time_unit, self.is_chronological = self.time_unit or "us", True

    def _use_ours(self, group: h5py.Group) -> None:
        datasets = _datasets(self.choose_part({"events": group}))
        self.use(datasets)
        self.use_causes(datasets.get("cause"))
        for column in self.columns:
            self._check(column)

    def _parts(self, group: h5py.Group, depth: int) -> Iterator[tuple[str, Any]]:
        """The groups of columns and the tables, by path."""
        datasets = _datasets(group)
        if layout_by_name(list(datasets), self.findings.name):
            yield group.name[1:] or "/", group
        for name, dataset in datasets.items():
            # Four unnamed columns could as well be boxes or quaternions.
            is_meant = dataset.dtype.names or "event" in name.lower() or self.options.part
            if is_meant and dataset.shape and is_table(dataset):
                yield dataset.name[1:], dataset
        for member in _members(group).values() if depth else ():
            if isinstance(member, h5py.Group):
                yield from self._parts(member, depth - 1)

    def _describe(self, node: h5py.Group) -> None:
        attributes = node.attrs
        present = [key for key in (*DESCRIPTION_KEYS, "geometry") if h5py.h5a.exists(node.id, key.encode())]
        values = {key: np.asarray(attributes[key]).item() for key in present}
        if "geometry" in values:
            geometry = values["geometry"]
            values["width"], _, values["height"] = (
                geometry.decode() if isinstance(geometry, bytes) else str(geometry)
            ).partition("x")
        self.use_description(values)

    def _use_unit(self, times: h5py.Dataset) -> None:
        """By convention, an attribute gives a dataset's unit."""
        for key in ("unit", "units", "time_unit"):
            unit = times.attrs.get(key)
            if isinstance(unit, str | bytes) and not self.time_unit:
                self.time_unit = time_unit_in(f"t {os.fsdecode(unit)}")

    def _use_offset(self, root: h5py.Group) -> None:
        if "t_offset" in root:
            self.time_offset_us = int(np.asarray(root["t_offset"]).item())
            if abs(self.time_offset_us) >= MAX_TIME_US:
                raise self._file.damaged(f"its t_offset is {self.time_offset_us}")

    def _check(self, dataset: Any) -> None:
        """Refuse data that is not in the file, or that no installed codec can unpack."""
        if not isinstance(dataset, h5py.Dataset):
            return
        layout = dataset.id.get_create_plist()
        if layout.get_external_count() or layout.get_layout() == h5py.h5d.VIRTUAL:
            raise self.error(f"{dataset.name} refers to other files. Copy the events into this one with h5repack")
        codecs = [layout.get_filter(i)[0] for i in range(layout.get_nfilters())]
        for codec in codecs:
            self._check_codec(codec)
        if codecs and dataset.chunks:
            needed = math.prod(-(-length // chunk) for length, chunk in zip(dataset.shape, dataset.chunks, strict=True))
            is_stored = dataset.id.get_num_chunks() >= needed
            # A compressed chunk is unpacked whole, so a block must not end inside one.
            self.block_events = -(-self.block_events // dataset.chunks[0]) * dataset.chunks[0]
        else:
            is_stored = dataset.nbytes <= min(dataset.id.get_storage_size(), self._file.length)
        if not is_stored:
            raise self._file.damaged(f"{dataset.name} claims {len(dataset):,} events, but does not hold them")

    def _check_codec(self, codec: int) -> None:
        if not h5py.h5z.filter_avail(codec):
            import hdf5plugin  # noqa: F401 - importing it registers Blosc, Zstandard and others
        if h5py.h5z.filter_avail(codec):
            return
        if codec == PROPHESEE_CODEC:
            raise InputError(
                f"{self.findings.name} is compressed with Prophesee's ECF codec, which is not installed. Convert it "
                "with `metavision_file_to_dat -i FILE` from OpenEB, or point HDF5_PLUGIN_PATH at the hdf5_ecf plugin."
            )
        raise self.error(
            f"it is compressed with HDF5 filter {codec}, which is not installed. Where it is, "
            "run `h5repack -f NONE IN OUT`, or point HDF5_PLUGIN_PATH at the plugin"
        )

    def skip_to(self, start_us: int) -> None:
        if self.is_chronological and self.columns and (self.options.time_unit or self.time_unit) == "us":
            # From early enough to meet any event that steps back, and to see where the recording ends.
            wanted = start_us - self.time_offset_us - self.options.reorder_us
            with self._file.through_library("HDF5"):
                index = bisect.bisect_left(self.columns[0], wanted, hi=self.count, key=int)
            self.first_event = max(0, index - 1) // self.block_events * self.block_events

    def blocks(self, room: Room) -> Iterator[Columns]:
        if self.is_read_whole:
            # Each call into h5py costs as much as reading 10,000 events.
            self.block_events *= 4
        return self._file.each_through_library("HDF5", super().blocks(room))

    def fetch(self, column: Any, rows: slice, target: NDArray[Any]) -> NDArray[Any]:
        dtype = column.dtype
        is_coordinate = target.dtype == np.int16 and dtype == np.uint16
        if not (isinstance(column, h5py.Dataset) and (dtype == target.dtype or is_coordinate)):
            return column[rows]
        column.id.read(*_spaces(column, rows.start, len(target)), target.view(dtype))
        return target


def _spaces(dataset: h5py.Dataset, start: int, count: int) -> tuple[Any, Any]:
    """Some rows, in memory and in the file, for h5py's low-level calls. Slicing takes several times as long."""
    if (count,) == dataset.shape:
        return h5py.h5s.ALL, h5py.h5s.ALL
    in_file = dataset.id.get_space()
    in_file.select_hyperslab((start,), (count,))
    return h5py.h5s.create_simple((count,)), in_file


def _members(group: h5py.Group) -> dict[str, Any]:
    """Links to other files are not followed."""
    members = {}
    for name in group.id:
        # A soft link may lead nowhere.
        with suppress(KeyError):
            if group.id.links.get_info(name).type != h5py.h5l.TYPE_EXTERNAL:
                found = h5py.h5o.open(group.id, name)
                # Indexing the group would ask the file for its mode each time, which doubles the cost.
                is_dataset = isinstance(found, h5py.h5d.DatasetID)
                members[name.decode()] = h5py.Dataset(found, readonly=True) if is_dataset else group[name]
    return members


def _datasets(group: h5py.Group) -> dict[str, h5py.Dataset]:
    return {name: member for name, member in _members(group).items() if isinstance(member, h5py.Dataset)}


def write(path: Path, size: Size, chunks: Iterable[Events]) -> None:
    description: dict[str, int] = {}
    # The 1.10 format has checksums on its metadata, so damage there is noticed.
    with h5py.File(path, "w", libver=("v110", "v110"), locking=False, rdcc_nbytes=0) as root:
        group, count = root.create_group("events"), 0
        datasets: dict[str, h5py.Dataset] = {}
        for chunk in chunks:
            description = extend_description(description, chunk)
            for name, column in chunk.columns._asdict().items():
                if name not in datasets:
                    # Rows that were never written read as 0, so `cause` costs nothing until an event has one.
                    if name == "cause" and not column.any():
                        continue
                    fill_time = "alloc" if name == "cause" else "never"
                    rows = min(max(len(column), 1024), CHUNK_EVENTS)
                    datasets[name] = group.create_dataset(
                        name, (0,), column.dtype, maxshape=(None,), chunks=(rows,), fill_time=fill_time
                    )
                datasets[name].id.set_extent((count + len(column),))
                datasets[name].id.write(*_spaces(datasets[name], count, len(column)), np.ascontiguousarray(column))
            count += len(chunk)
        root.attrs.update(description)

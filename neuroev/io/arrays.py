"""Events that come as plain arrays, and the description that our own HDF5 and npz files keep beside them."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuroev.events import CHUNK_EVENTS, MAX_TIME_US, Cause, Columns, Events
from neuroev.files import check_format_version
from neuroev.io.conversion import ColumnSource
from neuroev.io.layout import ROLES, layout_as_given, layout_by_name, order_by_values
from neuroev.io.source import Room

FORMAT_VERSION = 1
VERSION_KEY = "neuroev_format_version"
DESCRIPTION_KEYS = (VERSION_KEY, "width", "height", "start_us", "end_us")


def extend_description(earlier: Mapping[str, int], chunk: Events) -> dict[str, int]:
    """The description of a file in which `chunk` follows what `earlier` describes."""
    values = FORMAT_VERSION, *chunk.size, earlier.get("start_us", chunk.start_us), chunk.end_us
    return dict(zip(DESCRIPTION_KEYS, values, strict=True))


class ArraySource(ColumnSource):
    """Arrays in memory or on disk: anything with `shape`, `dtype` and slicing. `use` says which."""

    block_events = CHUNK_EVENTS
    first_event = 0
    causes: Any = None

    def use(self, arrays: Any) -> None:
        """Take a mapping of named columns, or one array that `is_table`."""
        name = self.findings.name
        self.table, self.columns = None, []
        if isinstance(arrays, Mapping):
            names = list(arrays)
        elif arrays.dtype.names:
            names = list(arrays.dtype.names)
        else:
            self._use_unnamed(arrays)
            return
        layout = layout_by_name(names, name)
        if layout is None:
            raise self.error(f"it needs columns t, x, y and p, but has {', '.join(names) or 'none'}")
        self.time_unit = self.time_unit or layout.time_unit
        self.keys: list[Any] = [names[position] for position in layout.positions]
        if isinstance(arrays, Mapping):
            self.columns = [_as_vector(arrays[key]) for key in self.keys]
            shapes = [column.shape for column in self.columns]
        else:
            self.table = _as_vector(arrays)
            shapes = [self.table.shape + self.table.dtype[key].shape for key in self.keys]
        if len(set(shapes)) > 1 or len(shapes[0]) != 1:
            raise self.error(f"t, x, y and p must be equally long vectors, but their shapes are {shapes}")
        self.count = shapes[0][0]

    def _use_unnamed(self, array: Any) -> None:
        given = self.options.columns
        if len(array.shape) != 2 or array.dtype.kind not in "iuf" or not (given or 4 in array.shape):
            raise self.error(
                f"it holds {array.dtype} of shape {array.shape}, but events are N x 4 or have named fields"
            )
        self.table = array[:].T if array.shape[0] == 4 and array.shape[1] != 4 and not given else array
        self.count = self.table.shape[0]
        order = given or order_by_values(self.table[:CHUNK_EVENTS])
        if not given and order != ROLES:
            self.findings.remarks.append(f"its columns have no names, and their values fit {', '.join(order)}")
        positions = layout_as_given(order, self.findings.name).positions
        if max(positions) >= self.table.shape[1]:
            raise self.error(f"it has {self.table.shape[1]} columns, fewer than columns={given!r} names")
        self.keys = [(slice(None), position) for position in positions]

    def use_description(self, values: Mapping[str, Any]) -> None:
        """Take the size from single values stored beside the events, and the span too if the file is ours."""
        if "width" in values and "height" in values:
            self.state_size(values["width"], values["height"])
        if VERSION_KEY not in values:
            return
        check_format_version({"format_version": values[VERSION_KEY]}, FORMAT_VERSION, self.findings.name)
        self.span = int(values["start_us"]), int(values["end_us"])
        if not -MAX_TIME_US <= self.span[0] <= self.span[1] <= MAX_TIME_US + 1:
            raise self.error(f"it is damaged: its span is {self.span}")
        self.time_unit, self.is_chronological = "us", True

    def use_causes(self, causes: Any) -> None:
        if causes is not None and (causes.shape != (self.count,) or causes.dtype != np.uint8):
            raise self.error("it is damaged: 'cause' does not match the events")
        self.causes = causes

    def blocks(self, room: Room) -> Iterator[Columns]:
        for start in range(self.first_event, self.count, self.block_events):
            rows = slice(start, min(start + self.block_events, self.count))
            self.progress = rows.stop / self.count
            block = room(rows.stop - start)
            if self.table is None:
                columns = [self.fetch(column, rows, block[i]) for i, column in enumerate(self.columns)]
            else:
                records = self.table[rows]
                columns = [records[key] for key in self.keys]
            if self.causes is not None:
                block.cause[:] = self.fetch(self.causes, rows, block.cause)
                if block.cause.max() > max(Cause):
                    raise self.error(f"it is damaged: {block.cause.max()} is not a cause")
            yield self.convert(columns, block)

    def fetch(self, column: Any, rows: slice, target: NDArray[Any]) -> NDArray[Any]:
        """Some rows of a column. A format may read them straight into `target`, and return that."""
        return column[rows]


def _as_vector(array: Any) -> Any:
    """MATLAB has no vectors, only matrices of one row or one column."""
    return array[:].reshape(-1) if len(array.shape) == 2 and min(array.shape) <= 1 else array

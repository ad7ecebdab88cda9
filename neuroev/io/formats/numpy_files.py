"""NumPy's `.npy` (records, or N x 4) and `.npz` (one of those, or named columns). Nothing is ever unpickled."""

import io
import math
import shutil
import tempfile
import zipfile
from collections.abc import Iterable
from contextlib import ExitStack
from functools import lru_cache
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from neuroev.errors import InputError
from neuroev.events import Columns, Events
from neuroev.io.arrays import DESCRIPTION_KEYS, ArraySource, extend_description
from neuroev.io.file import MAX_HEADER_BYTES, File
from neuroev.io.layout import is_table, layout_by_name
from neuroev.io.options import Options, Size


class StoredArray:
    """An array in the npy format, read a slice of rows at a time. `np.load` would take all of an npz member."""

    def __init__(self, file: File, stream: IO[bytes], length: int) -> None:
        self._file, self._stream = file, stream
        length_field = stream.read(2 if npy.read_magic(stream) == (1, 0) else 4)
        header = stream.read(min(int.from_bytes(length_field, "little"), MAX_HEADER_BYTES))
        self.shape, self._by_column, self.dtype = _parse_header(length_field, header)
        self._start = stream.tell()
        self._row_bytes = self.dtype.itemsize * math.prod(self.shape[1:])
        self._by_column &= len(self.shape) > 1
        self._whole: NDArray[Any] | None = None
        if min(self.shape, default=0) < 0:
            raise file.damaged(f"it claims the shape {self.shape}")
        self.missing_bytes = 0 if self.dtype.hasobject else self._start + self.nbytes - length

    @property
    def nbytes(self) -> int:
        return self.dtype.itemsize * math.prod(self.shape)

    def drop_missing_rows(self) -> None:
        if self._by_column or not self.shape or (self.shape[0] == 4 and len(self.shape) == 2):
            raise self._file.damaged("it is cut short and stored by column, so none of its events is whole")
        self.shape = ((self.nbytes - self.missing_bytes) // self._row_bytes, *self.shape[1:])

    def __getitem__(self, rows: slice) -> NDArray[Any]:
        if self._by_column:
            if self._whole is None:
                self._whole = self._read(0, self.nbytes).reshape(self.shape, order="F")
            return self._whole[rows]
        start, stop, _ = rows.indices(self.shape[0])
        return self._read(start * self._row_bytes, (stop - start) * self._row_bytes).reshape(
            stop - start, *self.shape[1:]
        )

    def item(self) -> Any:
        return self._read(0, self.nbytes).item()

    def _read(self, offset: int, count: int) -> NDArray[Any]:
        if self.dtype.hasobject:
            raise _pickled(self._file)
        with self._file.through_library("a NumPy file"):
            if self._stream.tell() != self._start + offset:
                self._stream.seek(self._start + offset)
            return np.frombuffer(self._stream.read(count), self.dtype, count // self.dtype.itemsize)


@lru_cache(maxsize=16)
def _parse_header(length_field: bytes, header: bytes) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """Cached, because NumPy compiles a header as Python, and an archive repeats the same few."""
    parse = npy.read_array_header_1_0 if len(length_field) == 2 else npy.read_array_header_2_0
    return parse(io.BytesIO(length_field + header))


def _pickled(file: File) -> InputError:
    return InputError(
        f"{file.name} holds pickled objects, and loading those could run code. "
        "Save the events as plain arrays. Bullying10k has a loader of its own among the data sets."
    )


class Reader(ArraySource):
    def __init__(self, file: File, options: Options) -> None:
        is_archive = file.head.startswith(b"PK")
        super().__init__(file.name, "npz" if is_archive else "npy", options)
        with file.through_library("a NumPy file"):
            stream = file.buffered()
            if is_archive:
                self._use_archive(file, file.keep(zipfile.ZipFile(stream)))
            else:
                self._use_array(file, StoredArray(file, stream, file.length))

    def _use_array(self, file: File, array: StoredArray) -> None:
        if array.dtype.hasobject:
            raise _pickled(file)
        if array.missing_bytes > 0:
            self.cut_short(f"its header promises {array.missing_bytes:,} more bytes than it has")
            array.drop_missing_rows()
        self.use(array)

    def _use_archive(self, file: File, archive: zipfile.ZipFile) -> None:
        arrays = {
            member.filename.removesuffix(".npy"): StoredArray(file, file.keep(archive.open(member)), member.file_size)
            for member in archive.infolist()
            if member.filename.endswith(".npy")
        }
        for name, array in arrays.items():
            if array.missing_bytes:
                raise file.damaged(f"'{name}' does not hold the {array.shape} values that it claims")
        self.use_description({key: arrays[key].item() for key in DESCRIPTION_KEYS if key in arrays})
        parts: dict[str, Any] = {name: array for name, array in arrays.items() if is_table(array)}
        if layout_by_name(list(arrays), file.name):
            parts["/"] = arrays
        if not parts and any(array.dtype.hasobject for array in arrays.values()):
            raise _pickled(file)
        self.use(self.choose_part(parts, ("/", "events")))
        self.use_causes(arrays.get("cause") if self.span else None)


def write(path: Path, size: Size, chunks: Iterable[Events]) -> None:
    with ExitStack() as stack:
        # An archive takes one member at a time, so the columns wait beside it. The temporary folder may be in RAM.
        spools = [
            stack.enter_context(tempfile.SpooledTemporaryFile(2**20, dir=str(path.parent))) for _ in Columns._fields
        ]
        description: dict[str, int] = {}
        count = 0
        for chunk in chunks:
            description = extend_description(description, chunk)
            count += len(chunk)
            for spool, column in zip(spools, chunk.columns, strict=True):
                spool.write(np.ascontiguousarray(column).data)
        archive = stack.enter_context(zipfile.ZipFile(path, "w"))
        for (name, column), spool in zip(Columns.empty(0)._asdict().items(), spools, strict=True):
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                npy.write_array_header_1_0(member, npy.header_data_from_array_1_0(column) | {"shape": (count,)})
                spool.seek(0)
                shutil.copyfileobj(spool, member)
        for name, value in description.items():
            with archive.open(f"{name}.npy", "w") as member:
                npy.write_array(member, np.asarray(value, np.int64))

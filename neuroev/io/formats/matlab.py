"""MATLAB files: vectors with the usual names (ASL-DVS), a struct of them, or an N x 4 matrix.

The structs `TD` (changes) and `EM` (exposure measurements) come from Garrick Orchard's ATIS tools. They count pixels
from 1, and sometimes polarity too.

Matrices and structs are unpacked here, because one wrong type code makes `scipy.io.loadmat` crash the interpreter.
"""

import struct
import zlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuroev.io.arrays import ArraySource
from neuroev.io.file import File
from neuroev.io.layout import is_table, layout_by_name
from neuroev.io.options import Options

ONE_BASED_STRUCTS = ("TD", "EM")
HEADER_BYTES = 128
MATRIX, COMPRESSED = 14, 15
NUMBER_TYPES = {1: "i1", 2: "u1", 3: "<i2", 4: "<u2", 5: "<i4", 6: "<u4", 7: "<f4", 9: "<f8", 12: "<i8", 13: "<u8"}
STRUCT_CLASS, NUMBER_CLASSES = 2, range(6, 16)


class Reader(ArraySource):
    def __init__(self, file: File, options: Options) -> None:
        super().__init__(file.name, "MATLAB", options)
        with file.through_library("a MATLAB file"):
            variables = _load_version_7_3(file) if file.head.startswith(b"MATLAB 7.3") else _load_version_5(file)
        parts = {
            name: (name, value) for name, value in {"/": variables, **variables}.items() if self._has_events(value)
        }
        name, arrays = self.choose_part(parts, ("TD", "/"))
        self.use(_arrays_in(arrays) if isinstance(arrays, Mapping) else arrays)
        if name in ONE_BASED_STRUCTS and self.columns and self.count:
            self._count_from_zero()

    def _has_events(self, value: Any) -> bool:
        if isinstance(value, Mapping):
            return layout_by_name(list(_arrays_in(value)), self.findings.name) is not None
        return isinstance(value, np.ndarray) and is_table(value)

    def _count_from_zero(self) -> None:
        t, x, y, p = self.columns
        # A 0 shows that the struct was not made by those tools.
        if x.all() and y.all():
            x, y = x - 1, y - 1
        self.columns = [t, x, y, p - 1 if p.max() == 2 and p.min() >= 1 else p]


def _arrays_in(variables: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in variables.items() if isinstance(value, np.ndarray)}


def _load_version_5(file: File) -> dict[str, Any]:
    """The format of `save -v6` and `save -v7`."""
    if file.head[HEADER_BYTES - 2 : HEADER_BYTES] != b"IM":
        raise ValueError("it has no little-endian header")
    variables = _elements(memoryview(file.read(HEADER_BYTES, file.length)))
    return dict(_named_value(data) for kind, data in variables if kind == MATRIX)


def _elements(data: memoryview) -> Iterator[tuple[int, memoryview]]:
    """Each element's type and bytes."""
    offset = 0
    while offset < len(data):
        kind, length = struct.unpack_from("<II", data, offset)
        start, offset = offset + 8, offset + 8 + length + (0 if kind == COMPRESSED else -length % 8)
        # Up to four bytes fit inside the tag itself.
        if kind >> 16:
            kind, length, start, offset = kind & 0xFFFF, kind >> 16, start - 4, start
        if start + length > min(offset, len(data)):
            raise ValueError("a variable runs past its end")
        if kind == COMPRESSED:
            yield from _elements(memoryview(zlib.decompress(data[start : start + length])))
        else:
            yield kind, data[start : start + length]


def _named_value(data: memoryview) -> tuple[str, Any]:
    """A real matrix as an array, a single struct as a dict, and anything else as None."""
    elements = list(_elements(data))
    kind = elements[0][1][0] if elements else None
    if kind != STRUCT_CLASS and kind not in NUMBER_CLASSES:
        return "", None
    shape, name, content = _numbers(*elements[1]).tolist(), _text(elements[2][1]), elements[3:]
    if kind != STRUCT_CLASS:
        return name, _numbers(*content[0]).reshape(shape, order="F") if len(content) == 1 else None
    if shape != [1, 1]:
        return name, None
    width, names = _numbers(*content[0]).item(), content[1][1]
    fields = [_text(names[start : start + width]) for start in range(0, len(names), width or 1)]
    return name, {field: _named_value(value)[1] for field, (_, value) in zip(fields, content[2:], strict=True)}


def _numbers(kind: int, data: memoryview) -> NDArray[Any]:
    if kind not in NUMBER_TYPES:
        raise ValueError(f"{kind} is not a type of number")
    return np.frombuffer(data, NUMBER_TYPES[kind])


def _text(data: memoryview) -> str:
    return bytes(data).partition(b"\0")[0].decode()


def _load_version_7_3(file: File) -> dict[str, Any]:
    """HDF5, with each matrix transposed."""
    import h5py

    def plain(group: h5py.Group, depth: int) -> dict[str, Any]:
        members = {name: group[name] for name in group if isinstance(group.get(name, getlink=True), h5py.HardLink)}
        structs = {name: plain(it, depth - 1) for name, it in members.items() if depth and isinstance(it, h5py.Group)}
        return structs | {
            name: np.empty((0, 0)) if it.attrs.get("MATLAB_empty") else np.asarray(it).T
            for name, it in members.items()
            if isinstance(it, h5py.Dataset) and it.dtype.kind in "biuf" and it.id.get_storage_size() and not it.external
        }

    with h5py.File(file.name, "r", locking=False) as root:
        return plain(root, depth=1)

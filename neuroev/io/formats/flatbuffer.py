"""The little of FlatBuffers that AEDAT 4 needs. An offset that leads outside the data raises; none is trusted."""

import struct

_OFFSET = struct.Struct("<I").unpack_from
_SIGNED_OFFSET = struct.Struct("<i").unpack_from
_SHORT_OFFSET = struct.Struct("<H").unpack_from


class Table:
    """The root of a buffer that starts with its own length. Fields go by their position in the schema."""

    def __init__(self, data: bytes) -> None:
        self._data, self.identifier = data, data[8:12]
        self._start = 4 + _OFFSET(data, 4)[0]
        self._slots = self._start - _SIGNED_OFFSET(data, self._start)[0]
        if self._slots < 0:
            raise ValueError("a table points outside itself")

    def number(self, field: int, code: str, default: int = 0) -> int:
        """`code` is the type, as `struct` spells it."""
        at = self._find(field)
        return struct.unpack_from(f"<{code}", self._data, at)[0] if at else default

    def vector(self, field: int, item_bytes: int = 1) -> memoryview:
        """The bytes of a vector or a string."""
        start = end = 0
        if at := self._find(field):
            start = at + _OFFSET(self._data, at)[0] + 4
            end = start + item_bytes * _OFFSET(self._data, start - 4)[0]
        if end > len(self._data):
            raise ValueError("a vector runs past its end")
        return memoryview(self._data)[start:end]

    def _find(self, field: int) -> int:
        """Where a field lies, or 0 if it was left out."""
        slot = 4 + 2 * field
        if slot >= _SHORT_OFFSET(self._data, self._slots)[0]:
            return 0
        offset = _SHORT_OFFSET(self._data, self._slots + slot)[0]
        return offset and self._start + offset

"""The open file that a format reads from, and the errors that name it."""

import io
import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Protocol, Self, TypeVar

from neuroev.errors import InputError
from neuroev.files import PathLike

HEAD_BYTES = 4096
MAX_HEADER_BYTES = 2**24


class Closable(Protocol):
    def close(self) -> None: ...


Resource = TypeVar("Resource", bound=Closable)
Item = TypeVar("Item")


class File:
    """An open file with its first bytes, and whatever a format opens on top of it."""

    def __init__(self, path: PathLike) -> None:
        try:
            self.name = os.path.expanduser(path)  # noqa: PTH111 - a Path costs a tenth of a small read
            status = os.stat(self.name)  # noqa: PTH116
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from error
        except (TypeError, ValueError):
            raise InputError(f"{path!r:.80} is not the path of a file.") from None
        self.length, self.is_folder = status.st_size, stat.S_ISDIR(status.st_mode)
        self.head = b""
        self._resources: list[Closable] = []
        if self.is_folder:
            return
        if not stat.S_ISREG(status.st_mode):
            raise InputError(f"{self.name} is a pipe or a device. Save the recording as a file first.")
        if not self.length:
            raise InputError(f"{self.name} is empty. Copy or download it again.")
        try:
            self._handle = self.keep(open(self.name, "rb", buffering=0))  # noqa: PTH123, SIM115
            self.head = self._handle.read(HEAD_BYTES)
        except OSError as error:
            self.close()
            raise InputError(f"Cannot read {path}: {error.strerror}.") from error

    def keep(self, resource: Resource) -> Resource:
        """Close `resource` along with the file."""
        self._resources.append(resource)
        return resource

    def close(self) -> None:
        while self._resources:
            self._resources.pop().close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def read_into(self, offset: int, buffer: Any) -> None:
        """Fill a one-dimensional buffer of bytes."""
        try:
            self._handle.seek(offset)
            filled = self._handle.readinto(buffer)
            while filled < len(buffer) and (more := self._handle.readinto(memoryview(buffer)[filled:])):
                filled += more
        except OSError as error:
            raise InputError(f"Cannot read {self.name}: {error.strerror}.") from error
        if filled < len(buffer):
            raise InputError(f"{self.name} became shorter while it was being read.")

    def read(self, offset: int, count: int) -> bytes:
        """Up to `count` bytes."""
        if offset + count <= len(self.head):
            return self.head[offset : offset + count]
        buffer = bytearray(max(0, min(count, self.length - offset)))
        self.read_into(offset, buffer)
        return bytes(buffer)

    def buffered(self) -> io.BufferedReader:
        """The same open file from its start, for many small reads. Do not mix them with `read`."""
        self._handle.seek(0)
        return self.keep(io.BufferedReader(self._handle))

    def header(self, lines: re.Pattern[bytes]) -> bytes:
        """The start of the file, as far as `lines` matches it."""
        start = self.head
        while True:
            match = lines.match(start)
            end = match.end() if match else 0
            if end < len(start) // 2 or len(start) >= self.length:
                return start[:end]
            if len(start) >= MAX_HEADER_BYTES:
                raise self.damaged("its header has no end")
            start = self.read(0, 8 * len(start))

    def damaged(self, reason: str) -> InputError:
        return InputError(f"{self.name} is damaged or mislabelled: {reason}. Copy or download it again.")

    def cut_in_header(self) -> InputError:
        return InputError(f"{self.name} is cut short inside its header. Copy or download it again.")

    @contextmanager
    def through_library(self, format: str) -> Iterator[None]:
        """Blame the file for whatever a library raises on it."""
        try:
            yield
        except (InputError, ImportError, Warning, KeyboardInterrupt, SystemExit, GeneratorExit):
            raise
        # A panic in a Rust library is not an `Exception`.
        except BaseException as error:
            reason = " ".join(str(error).split())[:200] or type(error).__name__
            raise InputError(
                f"{self.name} cannot be read as {format}: it is cut short, damaged or mislabelled ({reason}). "
                "Copy or download it again."
            ) from error

    def each_through_library(self, format: str, items: Iterator[Item]) -> Iterator[Item]:
        """`through_library` around the making of each item, but not around its use."""
        while True:
            with self.through_library(format):
                item = next(items, None)
            if item is None:
                return
            yield item

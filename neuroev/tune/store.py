"""Where a search keeps its files: a folder that every node can reach, or a URI such as `s3://bucket/search`."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path, PurePosixPath
from typing import Any

from neuroev.errors import InputError
from neuroev.experiment.folder import RESULT, RunFolder
from neuroev.files import PathLike, expanded


class Store:
    """Files are worked on under `path`. `pull` and `push` have nothing to do where that is the store itself."""

    def __init__(self, location: str, path: Path) -> None:
        self.location, self.path = location, path

    def pull(self, name: str) -> Path:
        """The local path of a file or folder, brought up to date. It may not exist."""
        return self.path / name

    def push(self, name: str) -> None:
        """Make a file or folder under `path` last."""

    def delete(self, name: str) -> None:
        with suppress(FileNotFoundError):
            shutil.rmtree(self.path / name)

    def is_empty(self) -> bool:
        return not any(self.path.glob("[!.]*"))

    def locked(self) -> AbstractContextManager[None]:
        return RunFolder(self.path).locked()

    def lasting_path(self, name: str) -> Path:
        """What a stored config should call `name`."""
        return self.path / name


class RemoteStore(Store):
    """`path` is a scratch folder of this process."""

    def __init__(self, location: str, path: Path) -> None:
        import pyarrow.fs

        super().__init__(location, path)
        self._fs = pyarrow.fs
        self._pushed: dict[Path, int] = {}
        with self._reaching():
            self._files, self._root = pyarrow.fs.FileSystem.from_uri(location)

    def pull(self, name: str) -> Path:
        with self._reaching():
            for remote in self._files_under(name):
                local = self.path / PurePosixPath(remote).relative_to(self._root)
                local.parent.mkdir(parents=True, exist_ok=True)
                self._fs.copy_files(remote, str(local), source_filesystem=self._files)
                self._pushed[local] = local.stat().st_mtime_ns
        return self.path / name

    def push(self, name: str) -> None:
        top = self.path / name
        files = [path for path in [top, *top.rglob("[!.]*")] if path.is_file()]
        # A result says that all else is there, and a checkpoint that the files of its epoch are.
        for local in sorted(files, key=lambda path: (path.name == RESULT, path.suffix == ".pt")):
            if local == top or self._pushed.get(local) != local.stat().st_mtime_ns:
                remote = PurePosixPath(self._root, local.relative_to(self.path).as_posix())
                partial = str(remote.with_name(f".{remote.name}.partial"))
                with self._reaching():
                    self._files.create_dir(str(remote.parent))
                    self._fs.copy_files(str(local), partial, destination_filesystem=self._files)
                    self._files.move(partial, str(remote))
                self._pushed[local] = local.stat().st_mtime_ns

    def delete(self, name: str) -> None:
        super().delete(name)
        with self._reaching():
            if self._files_under(name):
                self._files.delete_dir(f"{self._root}/{name}")

    def is_empty(self) -> bool:
        with self._reaching():
            return not self._visible(self._fs.FileSelector(self._root, allow_not_found=True))

    def locked(self) -> AbstractContextManager[None]:
        # Object stores have no locks.
        return nullcontext()

    def lasting_path(self, name: str) -> Path:
        return Path(name)

    def _files_under(self, name: str) -> list[str]:
        top = self._files.get_file_info(f"{self._root}/{name}")
        if top.is_file:
            return [top.path]
        selector = self._fs.FileSelector(top.path, allow_not_found=True, recursive=True)
        return [entry.path for entry in self._visible(selector) if entry.is_file]

    def _visible(self, selector: Any) -> list[Any]:
        return [entry for entry in self._files.get_file_info(selector) if not entry.base_name.startswith(".")]

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot use the storage at {self.location}: {error}") from error


@contextmanager
def open_store(out: PathLike) -> Iterator[Store]:
    location = os.fspath(out)
    if "://" in location:
        with tempfile.TemporaryDirectory(prefix="neuroev-") as scratch:
            yield RemoteStore(location.rstrip("/"), Path(scratch).resolve())
    else:
        # Absolute, since a trial runs in another working folder.
        path = expanded(location).resolve()
        yield Store(str(path), path)

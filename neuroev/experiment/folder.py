"""The run folder: what it holds, and who may write to it."""

import json
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import filelock
import numpy as np
import tomli_w
from numpy.typing import NDArray

from neuroev.errors import InputError
from neuroev.experiment.comparing import deciding_settings, describe_differences, keys_at_default, with_added_settings
from neuroev.files import PathLike, atomic, check_format_version, expanded, read_toml, write_text
from neuroev.settings import Settings

FORMAT_VERSION = 1

CONFIG = "config.toml"
PROVENANCE = "provenance.json"
EPOCHS = "epochs.csv"
PREDICTIONS = "predictions.csv"
SCORES = "scores.npz"
PREVIEW = "preview.npz"
MISTAKES = "mistakes.npz"
ROBUSTNESS = "robustness.csv"
RESULT = "result.json"
# What marks a search's folder, which has a result too.
SEARCH = "search.json"
# Among the inputs that the provenance fingerprints.
DATA, SUITE = "the data", "the suite"
# In the provenance, so that a report can match runs from before a setting was added.
AT_DEFAULT = "at_default"


class RunFolder:
    """A run is finished once it has a `result.json`, and is never written to again."""

    def __init__(self, path: PathLike) -> None:
        self.path = expanded(path).absolute()

    @property
    def started(self) -> bool:
        return (self.path / CONFIG).exists()

    @property
    def finished(self) -> bool:
        return (self.path / RESULT).exists()

    def of_fold(self, index: int, folds: int) -> Path:
        """Where one fold's checkpoint, weights and epochs go."""
        return self.path / f"fold-{index + 1}" if folds > 1 else self.path

    def config(self) -> dict[str, Any]:
        """The settings as plain data, so that no plug-in is imported."""
        table = read_toml(self.path / CONFIG)
        check_format_version(table, FORMAT_VERSION, self.path / CONFIG)
        return table

    def result(self) -> dict[str, Any]:
        if (self.path / SEARCH).exists():
            raise InputError(f"{self.path} holds a search, not a run. Give one of the folders in its `trials`.")
        if not self.finished:
            advice = "Run its experiment again to finish it." if self.started else "Give a folder that a run wrote."
            raise InputError(f"{self.path} holds no finished run. {advice}")
        return self.read_json(RESULT)

    def read_json(self, name: str) -> dict[str, Any]:
        with self._reading(name) as path:
            table = dict(json.loads(path.read_text(encoding="utf-8")))
        check_format_version(table, FORMAT_VERSION, path)
        return table

    def write_json(self, name: str, table: Mapping[str, Any]) -> None:
        text = json.dumps({"format_version": FORMAT_VERSION, **table}, indent=1, allow_nan=False)
        write_text(self.path / name, text + "\n")

    def read_arrays(self, name: str, *keys: str) -> dict[str, NDArray[Any]]:
        """Those named by `keys`, or else all. The others are not unpacked."""
        with self._reading(name) as path, np.load(path, allow_pickle=False) as arrays:
            return {key: arrays[key] for key in keys or arrays}

    def write_arrays(self, name: str, **arrays: Any) -> None:
        with atomic(self.path / name) as partial:
            np.savez_compressed(partial, **arrays)

    @contextmanager
    def _reading(self, name: str) -> Iterator[Path]:
        try:
            yield self.path / name
        except (OSError, ValueError, TypeError, KeyError, EOFError, BadZipFile, zlib.error) as error:
            raise InputError(f"{self.path / name} is missing or damaged ({error}). Run the experiment anew.") from error

    def check_belongs_to(self, settings: Settings, inputs: Mapping[str, str]) -> None:
        """Refuse a folder that holds anything but a run of these settings on these `inputs` (name to fingerprint)."""
        way_out = "Choose another folder, or delete this one."
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file, not a folder. Choose another name.")
        if not self.started:
            if {path.name for path in self.path.glob("[!.]*")} - {PROVENANCE}:
                raise InputError(f"{self.path} holds other files and no run. {way_out}")
            return
        wanted = settings.to_table()
        stored = with_added_settings(self.config(), wanted, set(keys_at_default(settings)))
        if differences := describe_differences(deciding_settings(stored), deciding_settings(wanted)):
            raise InputError(f"{self.path} holds a run with other settings ({differences}). {way_out}")
        recorded = self.read_json(PROVENANCE)["inputs"]
        if changed := [name for name in inputs if recorded.get(name) != inputs[name]]:
            raise InputError(f"{self.path} holds a run from before a change to {' and '.join(changed)}. {way_out}")

    def start(self, settings: Settings, provenance: Mapping[str, Any]) -> None:
        for leftover in self.path.rglob(".*.partial*"):
            leftover.unlink()
        if not self.started:
            self.write_json(PROVENANCE, {**provenance, AT_DEFAULT: list(keys_at_default(settings))})
            write_text(self.path / CONFIG, tomli_w.dumps(settings.to_table()))

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Be the only writer. The system releases the lock if the process dies."""
        lock = filelock.FileLock(self.path / ".lock", timeout=0)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except filelock.Timeout:
            raise InputError(f"Another process is writing {self.path}. Wait for it, or use another folder.") from None
        except OSError as error:
            raise InputError(f"Cannot write to {self.path}: {error.strerror}.") from error
        try:
            yield
        finally:
            lock.release()

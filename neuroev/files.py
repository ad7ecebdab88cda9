"""Writing files whole or not at all, and finding TOML files and presets."""

import os
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib import resources
from pathlib import Path
from typing import Any

from neuroev.errors import InputError, suggest

PathLike = str | os.PathLike[str]
# Of a name, so that the hidden one beside it stays within 255 bytes.
_KEPT_CHARACTERS = 48


def expanded(path: PathLike) -> Path:
    """`Path.expanduser`, which would raise on a name such as `~draft.h5`."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """Yield a hidden path to write to, which replaces `path` only if the block succeeds."""
    # A link keeps pointing at the file, which is what gets replaced.
    final = Path(os.path.realpath(expanded(path)))
    try:
        if final.exists() and not final.is_file():
            raise InputError(f"Cannot write {path}: it is a folder, a pipe or a device. Name an ordinary file.")
        # Random, because threads share a process id and so may machines. Libraries choose the format by the suffix.
        partial = final.with_name(f".{final.stem[:_KEPT_CHARACTERS]}.{os.urandom(6).hex()}.partial{Path(path).suffix}")
        final.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield partial
            with partial.open("rb+") as written:
                os.fsync(written.fileno())
            partial.replace(final)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error


def write_text(path: PathLike, text: str) -> None:
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")


def is_file(word: PathLike) -> bool:
    """`Path.is_file`, which would raise on a word that is too long to be a name."""
    return os.path.isfile(word)  # noqa: PTH113


def is_folder(word: PathLike) -> bool:
    return os.path.isdir(word)  # noqa: PTH112


def refuse_same_file(source: PathLike, target: PathLike) -> None:
    """Stop an output from replacing the input that it is made from, under any of its names."""
    # What cannot be looked at is explained by whatever reads or writes it.
    with suppress(OSError):
        if expanded(source).samefile(expanded(target)):
            raise InputError(f"{target} is the file being read, and writing would replace it. Choose another name.")


def read_toml(path: PathLike) -> dict[str, Any]:
    try:
        return tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from error


def check_format_version(stored: Mapping[str, Any], newest: int, source: PathLike) -> None:
    """Refuse what a later neuroev wrote, rather than misread it."""
    version = stored.get("format_version", newest)
    if not isinstance(version, int) or not 1 <= version <= newest:
        raise InputError(f"{source} has format version {version!r}; this neuroev reads up to {newest}. Upgrade it.")


def presets(family: str) -> dict[str, Path]:
    """The built-in TOML files of one family (`experiments`, `profiles`, `suites`), by name."""
    folder = Path(str(resources.files("neuroev") / "presets" / family))
    return {path.stem: path for path in sorted(folder.glob("*.toml"))}


def find_toml(family: str, name_or_path: PathLike, relative_to: Path = Path()) -> Path:
    """The file that a preset's name or a path stands for."""
    built_in = presets(family)
    if isinstance(name_or_path, str) and name_or_path in built_in:
        return built_in[name_or_path]
    path = relative_to / expanded(name_or_path)
    if is_file(path):
        return path
    if path.suffix.lower() == ".toml":
        raise InputError(f"There is no file {path}. Check the path, or name a preset: {', '.join(built_in)}.")
    raise InputError(
        f"'{name_or_path}' is neither a TOML file nor one of the built-in {family}. "
        + suggest(str(name_or_path), built_in)
    )

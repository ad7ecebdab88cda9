"""A module per format. Each has a `Reader`, and some have `write`. They are imported when needed."""

import importlib
import re
from functools import cache
from types import ModuleType

from neuroev.errors import InputError
from neuroev.io.file import File
from neuroev.io.options import Options
from neuroev.io.source import Source

_BY_SUFFIX = {
    ".aedat": "aedat2",
    ".aedat2": "aedat2",
    ".aedat3": "aedat3",
    ".aedat4": "aedat4",
    ".bag": "ros",
    ".bin": "atis",
    ".csv": "text",
    ".dat": "dat",
    ".db3": "ros",
    ".evt2": "evt2",
    ".evt3": "evt3",
    ".h5": "hdf5",
    ".hdf5": "hdf5",
    ".mat": "matlab",
    ".mcap": "ros",
    ".npy": "numpy_files",
    ".npz": "numpy_files",
    ".raw": "evt3",
    ".tsv": "text",
    ".txt": "text",
}
READABLE_SUFFIXES = frozenset(_BY_SUFFIX)

# Each group is named after its module.
_SIGNATURES = re.compile(
    rb"(?P<aedat2>#!AER-DAT2)|(?P<aedat3>#!AER-DAT3)|(?P<aedat4>#!AER-DAT4)|(?P<matlab>MATLAB \d\.\d MAT-file)"
    rb"|(?P<hdf5>\x89HDF\r\n\x1a\n)|(?P<numpy_files>\x93NUMPY|PK\x03\x04.{26}[^\0]{1,200}\.npy)"
    rb"|(?P<ros>#ROSBAG V|\x89MCAP|SQLite format 3\0)|(?P<prophesee>% [A-Za-z][ -~]{2})",
    re.DOTALL,
)
_IMPOSTORS = re.compile(
    rb"(?P<page>(?:\xef\xbb\xbf)?\s*<(?i:!doctype|html|head|body|\?xml))|(?P<pointer>version https://git-lfs)"
    rb"|(?P<archive>PK\x03\x04[\x0a-\x3f]\0|\x1f\x8b\x08[\0\x08]|7z\xbc\xaf|Rar!\x1a|\xfd7zXZ|BZh\d1AY)"
    rb"|(?P<media>\x89PNG|GIF8[79]a|\xff\xd8\xff[\xe0\xe1]|%PDF-|RIFF....(?:AVI|WAVE|WEBP)|\0\0\0.ftyp)"
    rb"|(?P<old>#!AER-DAT1)",
    re.DOTALL,
)
_WHAT_IT_IS = {
    "page": "a web page, not a recording. The download probably failed: fetch it again in a browser",
    "pointer": "a Git LFS pointer, not a recording. Fetch the file with `git lfs pull`",
    "archive": "a compressed archive. Unpack it first",
    "media": "a picture, video or document, not a recording. `neuroev simulate` turns video into events",
    "old": "in AEDAT 1, which neuroev does not read. Save it as AEDAT 2 with jAER",
}
_ALL_TEXT = re.compile(rb"(?:\xef\xbb\xbf)?[\t\r\n -~]{9,}")


def open_source(file: File, options: Options) -> Source:
    name = _identify(file)
    if name != "prophesee":
        return format_module(name).Reader(file, options)
    prophesee = format_module(name)
    header = prophesee.read_header(file)
    return format_module(prophesee.module_for(file, header)).Reader(file, options, header)


@cache
def format_module(name: str) -> ModuleType:
    return importlib.import_module(f"{__name__}.{name}")


def _identify(file: File) -> str:
    """The module for a file: by its header where it has one, and by its suffix otherwise."""
    if file.is_folder:
        return "ros"
    by_suffix = _BY_SUFFIX.get("." + file.name.rpartition(".")[2].lower())
    signature = _SIGNATURES.match(file.head)
    if signature and signature.lastgroup != "prophesee":
        return str(signature.lastgroup)
    # A table's comments may start with a percent sign too.
    if signature and (by_suffix != "text" or b"\0" in file.head):
        return "prophesee"
    if impostor := _IMPOSTORS.match(file.head):
        raise InputError(f"{file.name} is {_WHAT_IT_IS[str(impostor.lastgroup)]}.")
    if by_suffix is None:
        raise InputError(
            f"{file.name} has neither a header nor a suffix that neuroev knows. "
            f"It reads {', '.join(sorted(READABLE_SUFFIXES))}."
        )
    if by_suffix != "text" and _ALL_TEXT.fullmatch(file.head):
        raise InputError(
            f"{file.name} holds text ({file.head[:40].decode(errors='replace')!r}), not the recording that its suffix "
            "promises. If it is a table of events, rename it to .csv."
        )
    # Only these have no header, or one that need not come first.
    if by_suffix not in ("atis", "text", "hdf5"):
        raise file.damaged("it lacks the header that its suffix promises")
    return by_suffix

"""Reading and writing recordings. `formats` decodes; the modules beside it check, order and cut what comes out."""

from neuroev.io.findings import Findings
from neuroev.io.formats import READABLE_SUFFIXES
from neuroev.io.frames import read_frames, stream_frames
from neuroev.io.in_memory import from_arrays, from_structured, to_structured
from neuroev.io.options import ReadOptions
from neuroev.io.reading import Summary, load, read, summarise
from neuroev.io.streaming import Stream, stream
from neuroev.io.writing import WRITE_FORMATS, write

__all__ = [
    "READABLE_SUFFIXES",
    "WRITE_FORMATS",
    "Findings",
    "ReadOptions",
    "Stream",
    "Summary",
    "from_arrays",
    "from_structured",
    "load",
    "read",
    "read_frames",
    "stream",
    "stream_frames",
    "summarise",
    "to_structured",
    "write",
]

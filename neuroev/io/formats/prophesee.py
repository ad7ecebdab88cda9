"""The text header that Prophesee's DAT and RAW files share, and what the RAW encodings have in common."""

import re
from collections.abc import Iterator
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuroev.errors import InputError
from neuroev.events import Columns
from neuroev.io.file import File
from neuroev.io.options import Options, Size
from neuroev.io.source import RecordSource, Room

# Old files have no "% end", and one in 256 has data that starts with a percent sign. A keyword tells a line from
# data, because the first word of the data is a time word, whose top byte is not ASCII.
_HEADER = re.compile(
    rb"(?:%[^\0\n]*+\n)*?% end\r?\n|(?:(?:%[ \t]*+\r?\n)*+%[ \t]*+[ -~]{3}[^\0-\x08\n\x0b\x0c\x0e-\x1f]*+\n)*+"
)
_CUT_LINE = re.compile(rb"%(?: [ -~]*)?\r?")
_MODULES = {"2.0": "evt2", "EVT2": "evt2", "2.1": "evt21", "EVT21": "evt21", "3.0": "evt3", "EVT3": "evt3"}
_CAMERA_SIZES = {
    "genx320": (320, 320),
    "gen3": (640, 480),
    "gen4": (1280, 720),
    "imx636": (1280, 720),
    "imx646": (1280, 720),
}
# "gen31" and "gen41" are revisions, but "gen320" is not.
_CAMERA_NAME = re.compile(rf"(?:{'|'.join(_CAMERA_SIZES)})(?!\d\d)")
# A few unknown words may be a vendor's extension. More mean that the data is not what the header says.
MAX_UNKNOWN_SHARE = 0.01
LEAST_TELLING_WORDS = 8


class Header(NamedTuple):
    length: int
    # Lower-case keywords, with the settings of the "format" line among them.
    fields: dict[str, str]

    @property
    def camera(self) -> str:
        generation = "gen" + self.fields.get("sensor_generation", self.fields.get("generation", ""))
        return f"{self.fields.get('sensor_name', '')} {self.fields.get('plugin_name', '')} {generation}".lower()

    @property
    def size(self) -> tuple[Any, Any]:
        """As written, or that of the camera it names, or zeros."""
        if "width" in self.fields and "height" in self.fields:
            return self.fields["width"], self.fields["height"]
        if "geometry" in self.fields:
            return self.fields["geometry"].partition("x")[::2]
        named = _CAMERA_NAME.search(self.camera)
        return _CAMERA_SIZES[named[0]] if named else (0, 0)


def read_header(file: File) -> Header:
    text = file.header(_HEADER)
    is_closed = text.rstrip().endswith(b"% end")
    if not is_closed and file.length - len(text) < 1000 and _CUT_LINE.fullmatch(file.read(len(text), 1000)):
        raise file.cut_in_header()
    fields = {}
    for line in text.decode(errors="replace").splitlines():
        keyword, _, value = line.lstrip("% \t").partition(" ")
        fields[keyword.lower()] = value.strip()
    fields["format"], *settings = fields.get("format", "").split(";")
    for setting in settings:
        keyword, _, value = setting.partition("=")
        fields[keyword] = value
    return Header(len(text), fields)


def module_for(file: File, header: Header) -> str:
    """Which encoding follows the header."""
    encoding = header.fields["format"] or header.fields.get("evt")
    # A DAT file that was converted from RAW may repeat the RAW header's lines.
    type_and_width = file.read(header.length, 2)
    if "data" in header.fields or (type_and_width[1:] == b"\x08" and (not encoding or "version" in header.fields)):
        return "dat"
    if encoding in _MODULES:
        return _MODULES[encoding]
    if encoding:
        raise InputError(f"{file.name} is encoded as '{encoding}', but neuroev reads EVT2, EVT2.1 and EVT3.")
    # Gen3 cameras had only one encoding, and early files do not name it.
    if "gen3" in header.camera:
        return "evt2"
    if not type_and_width:
        raise file.cut_in_header()
    raise file.damaged("its header does not say how the events are encoded")


def raw_header(version: str, format: str, size: Size) -> bytes:
    width, height = size
    lines = f"evt {version}", f"format {format};height={height};width={width}", f"geometry {width}x{height}", "end"
    return "".join(f"% {line}\n" for line in lines).encode()


class Decoder:
    """Turns words into events, keeping what the next batch needs. ROS messages carry these encodings too."""

    word: ClassVar[type[np.unsignedinteger[Any]]]
    # Events that came before the words that place them, and words of a type that the encoding does not have.
    skipped = unknown_words = 0

    def decode(self, words: NDArray[Any], room: Room) -> Columns:
        raise NotImplementedError


class RawReader(RecordSource):
    def __init__(
        self, file: File, format: str, options: Options, header: Header, decoder: Decoder, zero_is_event: bool = False
    ) -> None:
        super().__init__(file.name, format, options)
        self.decoder = decoder
        self.state_size(*header.size)
        width = np.dtype(decoder.word).itemsize
        # One zero word is a valid event.
        self.least_padding_bytes = 2 * width
        self.find_records(file, header.length, width, b"\xff" * width if zero_is_event else None)

    def blocks(self, room: Room) -> Iterator[Columns]:
        decoder, seen = self.decoder, 0
        for words in self.records(decoder.word):
            block = decoder.decode(words, room)
            seen += len(words)
            self.findings.skipped = decoder.skipped
            if decoder.unknown_words > max(LEAST_TELLING_WORDS, MAX_UNKNOWN_SHARE * seen):
                raise self._file.damaged(f"{decoder.unknown_words:,} of {seen:,} words are not {self.findings.format}")
            yield block
        if decoder.unknown_words:
            self.findings.remarks.append(f"ignored {decoder.unknown_words:,} words of unknown type; it may be damaged")

"""Recordings side by side, as a PNG picture or a GIF or MP4 clip."""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping
from fractions import Fraction
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from neuroev.errors import InputError
from neuroev.events import Events, abutting
from neuroev.files import PathLike, atomic
from neuroev.pictures import BACKGROUND, UNMEASURED, Canvas, Colour, Rgb, grey_picture, legend

SUFFIXES = (".png", ".gif", ".mp4")
# A GIF counts time in hundredths of a second, which this rate divides.
CLIP_FPS = 25
# A GIF is put together in memory, at a byte a pixel.
MAX_GIF_PIXELS = 10**9
# The most that H.264 players take, and about a gigabyte of counts.
MAX_PANEL_SIDE_PX = 8192
_LEAST_SIDE_PX = 256
_MARGIN_PX, _LINE_PX, _FONT_PX = 6, 18, 12
_INK: Rgb = (40, 40, 40)
_RULE: Rgb = (200, 200, 200)

Shade = Colour | Literal["exposure"]
Picture = NDArray[np.uint8]


def write_view(
    path: PathLike,
    recordings: Mapping[str, Events | Iterable[Events]],
    colour: Shade = "polarity",
    frame_us: int = 1_000_000 // CLIP_FPS,
    full_count: int | None = None,
    zoom: int | None = None,
) -> int:
    """Draw titled recordings or streams side by side, each from its own start. Returns the number of frames.

    A PNG shows each whole. A clip shows `frame_us` in each frame, which by default is real time. All panels and
    frames share one `full_count`. `colour="exposure"` decodes ATIS exposure events to grey levels.
    """
    suffix = check_suffix(path)
    if not isinstance(recordings, Mapping):
        raise InputError("Give each recording a title, as in {'before': events}.")
    if not recordings:
        raise InputError("There is nothing to draw. Give at least one recording.")
    if frame_us < 1 or (zoom is not None and zoom < 1):
        raise InputError("A frame must last at least a microsecond, and the zoom must be at least 1.")
    panels = [_Panel(title, recording, colour) for title, recording in recordings.items()]
    sheet = _Sheet(panels, colour, zoom)
    with atomic(path) as partial:
        if suffix == ".png":
            next(_frames(panels, sheet, None, full_count)).save(partial)
            return 1
        # A scale that followed each frame would flicker, and hide changes of rate.
        frames = _frames(panels, sheet, frame_us, 2 if full_count is None else full_count)
        return _write_gif(partial, frames) if suffix == ".gif" else _write_mp4(partial, frames, sheet.size)


def check_suffix(path: PathLike) -> str:
    if (suffix := Path(path).suffix.lower()) not in SUFFIXES:
        raise InputError(f"Cannot tell what to draw from the name {path}. End it in {', '.join(SUFFIXES)}.")
    return suffix


class _Panel:
    """One recording, read up to a time and drawn."""

    def __init__(self, title: str, recording: Events | Iterable[Events], colour: Shade) -> None:
        self._chunks = abutting([recording] if isinstance(recording, Events) else recording)
        self._ahead = next(self._chunks, None)
        if self._ahead is None:
            raise InputError(f"{title} has no chunks. A stream with no events still has one empty chunk.")
        self.title, self.size, self._start_us, self._colour = title, self._ahead.size, self._ahead.start_us, colour
        self.reached_us = 0
        if colour == "exposure":
            from neuroev.sensors.camera import ExposureDecoder

            self._decoder = ExposureDecoder(*self.size)

    @property
    def has_more(self) -> bool:
        return self._ahead is not None

    def read(self, until_us: float) -> None:
        """Take the events up to this long after the start. Grey levels persist, and counts begin anew."""
        if self._colour != "exposure":
            self._canvas = Canvas(*self.size, self._colour)
        while self._ahead is not None and self._ahead.start_us - self._start_us < until_us:
            end_us = self._start_us + int(min(self._ahead.end_us - self._start_us, until_us))
            (self._decoder if self._colour == "exposure" else self._canvas).add(
                self._ahead.window(self._ahead.start_us, end_us)
            )
            self.reached_us = end_us - self._start_us
            is_used_up = end_us == self._ahead.end_us
            self._ahead = next(self._chunks, None) if is_used_up else self._ahead.window(end_us, self._ahead.end_us)

    def full_count(self) -> int:
        return 1 if self._colour == "exposure" else self._canvas.full_count()

    def paint(self, full_count: int) -> Picture:
        return grey_picture(self._decoder.grey()) if self._colour == "exposure" else self._canvas.paint(full_count)


class _Sheet:
    """Titles above the panels, and the time and a legend below."""

    def __init__(self, panels: list[_Panel], colour: Shade, zoom: int | None) -> None:
        self._font = ImageFont.load_default(_FONT_PX)
        self._boxes: list[tuple[int, int, int, int]] = []
        left = _MARGIN_PX
        for panel in panels:
            scale = zoom or math.ceil(_LEAST_SIDE_PX / max(panel.size))
            width, height = (scale * side for side in panel.size)
            if max(width, height) > MAX_PANEL_SIDE_PX:
                raise InputError(f"{panel.title} would be {width} x {height}, over {MAX_PANEL_SIDE_PX} pixels a side.")
            self._boxes.append((left, _MARGIN_PX + _LINE_PX, width, height))
            left += max(width, _LEAST_SIDE_PX // 2) + _MARGIN_PX
        self._clock_top = 2 * _MARGIN_PX + _LINE_PX + max(box[3] for box in self._boxes)
        keys = self._place_keys({"not measured": UNMEASURED} if colour == "exposure" else legend(colour), left)
        # Video codecs need even sides.
        self.size = left + left % 2, (keys[-1][1] + _LINE_PX + _MARGIN_PX) // 2 * 2
        self._blank = Image.new("RGB", self.size, BACKGROUND)
        draw = ImageDraw.Draw(self._blank)
        for panel, (x, y, width, height) in zip(panels, self._boxes, strict=True):
            draw.text((x, _MARGIN_PX), self._shortened(panel.title, max(width, _LEAST_SIDE_PX // 2)), _INK, self._font)
            draw.rectangle((x - 1, y - 1, x + width, y + height), outline=_RULE)
        for x, y, name, rgb in keys:
            draw.rectangle((x, y + 3, x + 9, y + 12), rgb)
            draw.text((x + 13, y), name, _INK, self._font)

    def _place_keys(self, colours: Mapping[str, Rgb], right: int) -> list[tuple[int, int, str, Rgb]]:
        keys, x, y = [], _MARGIN_PX, self._clock_top + _LINE_PX
        for name, rgb in colours.items():
            width = int(self._font.getlength(name)) + 24
            if x + width > right:
                x, y = _MARGIN_PX, y + _LINE_PX
            keys.append((x, y, name, rgb))
            x += width
        return keys

    def _shortened(self, title: str, width: int) -> str:
        """File names differ at their ends, so the start is what goes."""
        kept = title = " ".join(title.split())
        while self._font.getlength(title) > width:
            kept = kept[1:]
            title = f"...{kept}"
        return title

    def draw(self, pictures: Iterable[Picture], start_us: int, end_us: int) -> Image.Image:
        image = self._blank.copy()
        for picture, (x, y, width, height) in zip(pictures, self._boxes, strict=True):
            image.paste(Image.fromarray(picture).resize((width, height), Image.Resampling.NEAREST), (x, y))
        decimals = 3 if end_us - start_us >= 1000 else 6
        clock = f"{start_us / 1e6:.{decimals}f} to {end_us / 1e6:.{decimals}f} s"
        ImageDraw.Draw(image).text((_MARGIN_PX, self._clock_top), clock, _INK, self._font)
        return image


def _frames(panels: list[_Panel], sheet: _Sheet, frame_us: int | None, full_count: int | None) -> Iterator[Image.Image]:
    for start_us in itertools.count(0, frame_us or 0):
        for panel in panels:
            panel.read(start_us + (frame_us or math.inf))
        scale = max(panel.full_count() for panel in panels) if full_count is None else full_count
        yield sheet.draw([panel.paint(scale) for panel in panels], start_us, max(panel.reached_us for panel in panels))
        if not any(panel.has_more for panel in panels):
            return


def _write_gif(path: Path, frames: Iterator[Image.Image]) -> int:
    kept = []
    for frame in frames:
        kept.append(frame.quantize(method=Image.Quantize.FASTOCTREE))
        if len(kept) * frame.width * frame.height > MAX_GIF_PIXELS:
            raise InputError(f"A GIF of this size holds at most {len(kept) - 1} frames. Write an MP4 instead.")
    kept[0].save(path, save_all=True, append_images=kept[1:], duration=1000 // CLIP_FPS, loop=0, optimize=False)
    return len(kept)


def _write_mp4(path: Path, frames: Iterator[Image.Image], size: tuple[int, int]) -> int:
    import av

    count = 0
    with av.open(f"file:{path}", "w", options={"movflags": "+faststart"}) as container:
        # Single pixels need a fine quantiser, and most players take only 4:2:0.
        stream = container.add_stream("libx264", Fraction(CLIP_FPS), {"crf": "16", "preset": "veryfast"})
        codec = stream.codec_context
        (codec.width, codec.height), codec.pix_fmt = size, "yuv420p"
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_image(frame)))
            count += 1
        container.mux(stream.encode())
    return count

"""`Video`: the frames of a file, each at its own time."""

import itertools
import math
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from neuroev.errors import InputError, InputWarning
from neuroev.events import check_size
from neuroev.files import PathLike, expanded
from neuroev.sensors.camera.frames import Frames
from neuroev.sensors.camera.light import Encoding

if TYPE_CHECKING:
    from av import VideoFrame

IMAGE_SUFFIXES = (".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp")
# Transfer characteristics, as ITU-T H.273 numbers them. All others are close to sRGB on a display.
_ENCODINGS: dict[int, Encoding] = {8: "linear", 16: "pq", 18: "hlg"}
# A header's duration may be off by a little, for a sound track's sake.
_MOST_MISSING_S = 0.5
# Three times the side of the largest event camera. A slip of a digit would ask for more memory than there is.
MAX_SCALED_SIDE_PX = 4096


class Video:
    """The frames of a video file, an AEDAT 4 file, a folder of images, or a text file of `seconds image` lines.

    `size` scales the frames to cover (width, height) and crops the centre. `max_side_px` only ever scales down.
    `fps` replaces the file's times by even ones from 0, as for slow-motion footage; a folder needs it.
    `start_s` and `end_s` count from the first frame.
    """

    def __init__(
        self,
        path: PathLike,
        size: tuple[int, int] | None = None,
        max_side_px: int | None = None,
        fps: float | None = None,
        start_s: float = 0,
        end_s: float | None = None,
    ) -> None:
        self.path = expanded(path)
        if not self.path.exists():
            raise InputError(f"There is no file {self.path}. Check the path.")
        if size is not None and max_side_px is not None:
            raise InputError("Give either size or max_side_px, not both.")
        if max_side_px is not None and not max_side_px >= 1:
            raise InputError(f"max_side_px must be at least 1, not {max_side_px}.")
        if fps is not None and not 0 < fps <= 1e6:
            raise InputError(f"fps must be above 0 and at most a million, not {fps}.")
        self._end_s = math.inf if end_s is None else end_s
        if not 0 <= start_s < self._end_s:
            raise InputError(f"The stretch from {start_s} s to {end_s} s must start at 0 or later, and end after that.")
        self._size = None if size is None else check_size(*size)
        if self._size and max(self._size) > MAX_SCALED_SIDE_PX:
            raise InputError(f"Frames are scaled to at most {MAX_SCALED_SIDE_PX} pixels a side, not to {self._size}.")
        self._max_side_px, self._fps, self._start_s = max_side_px, fps, start_s
        # Estimates, known once reading has begun. Where the file does not say, the duration is 0 and progress 1.
        self.duration_us = 0.0
        self.progress = 0.0

    def __iter__(self) -> Iterator[Frames]:
        first_us = last_us = None
        given = 0
        for index, (frame, t_us) in enumerate(self._source()):
            if self._fps:
                t_us = round(index * 1e6 / self._fps)
            if t_us is None or (last_us is not None and t_us <= last_us):
                raise InputError(
                    f"{self.path}: frame {index} has no time, or none later than the frame before. "
                    "Give the frame rate, with fps= or --fps."
                )
            first_us, last_us = t_us if first_us is None else first_us, t_us
            if t_us - first_us > self._end_s * 1e6:
                break
            if t_us - first_us >= self._start_s * 1e6:
                given += 1
                self.progress = (
                    min((t_us - first_us - self._start_s * 1e6) / self.duration_us, 1) if self.duration_us else 1
                )
                # Only AEDAT 4 gives arrays, and they are the sensor's raw values.
                is_raw = isinstance(frame, np.ndarray)
                yield Frames(frame, t_us, "linear") if is_raw else self._converted(frame, t_us)
        if given < 2:
            raise InputError(f"{self.path} gives {given} frame(s) in the stretch asked for. Events need at least two.")

    def _source(self) -> Iterator[tuple[Any, int | None]]:
        suffix = self.path.suffix.lower()
        if self.path.is_dir():
            return self._from_images(*_folder_listing(self.path))
        if suffix == ".txt":
            return self._from_images(*_text_listing(self.path))
        if suffix == ".aedat4":
            if self._size or self._max_side_px:
                raise InputError(f"{self.path}: AEDAT 4 frames keep their sensor's size. Leave the size out.")
            from neuroev.io import stream_frames

            return stream_frames(self.path)
        return self._of_one_size(self._from_container())

    def _from_container(self) -> Iterator[tuple["VideoFrame", int | None]]:
        for frame, stated_s, stated_fps in _decode(self.path):
            self._expect(stated_s * (stated_fps / self._fps if self._fps else 1))
            ticks = frame.best_effort_timestamp
            yield frame, None if ticks is None or not frame.time_base else round(ticks * frame.time_base * 10**6)

    def _from_images(self, paths: list[Path], t_us: list[int] | None) -> Iterator[tuple["VideoFrame", int | None]]:
        if self._fps:
            self._expect(len(paths) / self._fps)
        elif t_us:
            self._expect((t_us[-1] - t_us[0]) * 1e-6)
        frames = (frame for path in paths for frame, _, _ in itertools.islice(_decode(path), 1))
        return self._of_one_size(zip(frames, t_us or itertools.repeat(None), strict=False))

    def _expect(self, duration_s: float) -> None:
        self.duration_us = max(min(duration_s, self._end_s) - self._start_s, 0) * 1e6

    def _of_one_size(self, frames: Iterator[tuple["VideoFrame", int | None]]) -> Iterator[tuple[Any, int | None]]:
        """Scaling would hide a change of size, and the jump in the picture would pass for motion."""
        first_size = None
        for index, (frame, t_us) in enumerate(frames):
            size = f"{frame.width} x {frame.height}"
            first_size = first_size or size
            if size != first_size:
                raise InputError(f"{self.path}: frame {index} is {size}, but the first is {first_size}. Use one size.")
            yield frame, t_us

    def _converted(self, frame: "VideoFrame", t_us: int) -> Frames:
        # Phones store pictures as the sensor lies, with the turn that makes them upright.
        quarter_turns = round(frame.rotation / 90)
        sides = (frame.height, frame.width) if quarter_turns % 2 else (frame.width, frame.height)
        if self._size:
            scale = max(wanted / side for wanted, side in zip(self._size, sides, strict=True))
        else:
            scale = min((self._max_side_px or math.inf) / max(sides), 1)
        width, height = (max(round(side * scale), 1) for side in (frame.width, frame.height))
        scaled = frame.reformat(width, height, _pixel_format(frame), interpolation="AREA")
        image = np.rot90(scaled.to_ndarray(), quarter_turns)
        return Frames(_centre(image, *self._size) if self._size else image, t_us, _ENCODINGS.get(frame.color_trc))


def _decode(path: Path) -> Iterator[tuple["VideoFrame", float, float]]:
    """Each frame, with the duration in seconds and the frame rate that the file states."""
    import av

    try:
        # Some formats are playlists, which must not reach beyond the disk.
        with av.open(f"file:{path}", options={"protocol_whitelist": "file", "pattern_type": "none"}) as container:
            stream = container.streams.best("video")
            if not isinstance(stream, av.VideoStream) or stream.codec_context is None:
                raise InputError(f"{path} holds no video that can be decoded.")
            stated_s = float(stream.duration * stream.time_base) if stream.duration and stream.time_base else 0.0
            whole_s = (container.duration or 0) / av.time_base
            stated_s = stated_s or (whole_s if len(container.streams) == 1 else 0)
            first_s, reached_s = None, math.inf
            for index, frame in enumerate(container.decode(stream)):
                if frame.is_corrupt:
                    raise InputError(f"{path}: frame {index} is damaged, and would fire false events. End before it.")
                yield frame, stated_s or whole_s, float(stream.average_rate or 0)
                if frame.time is not None and frame.time_base:
                    first_s = frame.time if first_s is None else first_s
                    reached_s = frame.time + float((frame.duration or 0) * frame.time_base) - first_s
    except (av.FFmpegError, OSError) as error:
        raise InputError(f"{path} cannot be read as a video or an image: {error.strerror or error}.") from error
    # Matroska's duration counts from 0, and others' from the first frame.
    if stated_s - max(first_s or 0, 0) - reached_s > _MOST_MISSING_S:
        message = f"{path} seems cut short: its frames end at {reached_s:.3g} s of the {stated_s:.3g} s that it states."
        warnings.warn(message, InputWarning, stacklevel=2)


def _pixel_format(frame: "VideoFrame") -> str:
    is_deep = max(component.bits for component in frame.format.components) > 8
    if frame.format.name.startswith("gray"):
        return "gray16le" if is_deep else "gray"
    return "rgb48le" if is_deep else "rgb24"


def _centre(image: NDArray[Any], width: int, height: int) -> NDArray[Any]:
    top, left = (image.shape[0] - height) // 2, (image.shape[1] - width) // 2
    return image[top : top + height, left : left + width]


def _folder_listing(folder: Path) -> tuple[list[Path], None]:
    """The images in the order of their names, with 2 before 10."""
    images = [path for path in folder.iterdir() if path.suffix.lower() in IMAGE_SUFFIXES and path.name[0] != "."]
    return sorted(images, key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.name)), None


def _text_listing(listing: Path) -> tuple[list[Path], list[int]]:
    try:
        lines = [line.strip() for line in listing.read_text(encoding="utf-8-sig").splitlines()]
        rows = [line.split(maxsplit=1) for line in lines if line and not line.startswith("#")]
        return [listing.parent / name for _, name in rows], [round(float(seconds) * 1e6) for seconds, _ in rows]
    except (ValueError, OverflowError, OSError) as error:
        raise InputError(f"{listing} must be text with a time in seconds and an image's path on each line.") from error

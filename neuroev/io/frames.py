"""The frames that a DAVIS records beside its events, from AEDAT 4 files."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from neuroev.errors import InputError
from neuroev.files import PathLike
from neuroev.io.file import File
from neuroev.io.formats.aedat4 import Reader
from neuroev.io.formats.flatbuffer import Table
from neuroev.io.options import Options

# The fields of a frame's packet.
TIME, EXPOSURE_START, EXPOSURE_END, PIXEL_TYPE, WIDTH, HEIGHT, PIXELS = 0, 3, 4, 5, 6, 7, 10
# OpenCV's codes for grey, BGR and BGRA, in 8 and in 16 bits: the type of a value, and the channels.
PIXEL_TYPES = {0: ("u1", 1), 16: ("u1", 3), 24: ("u1", 4), 2: ("<u2", 1), 18: ("<u2", 3), 26: ("<u2", 4)}


def stream_frames(
    path: PathLike, *, part: str | None = None, allow_cut: bool = False
) -> Iterator[tuple[NDArray[np.float32], int]]:
    """Each frame of an AEDAT 4 file, with the middle of its exposure in microseconds on the events' clock.

    A frame is (height, width), or (height, width, 3) in RGB. It holds linear light as float32, with 1 at full scale.
    """
    with File(path) as file:
        if file.is_folder:
            raise InputError(f"{file.name} is a folder, not an AEDAT 4 file.")
        reader = Reader(file, Options(part=part, allow_cut=allow_cut), content="frames")
        yield from file.each_through_library("AEDAT 4", ((_light(it), _time_us(it)) for it in reader.packets()))
    reader.findings.size = reader.findings.stated_size or reader.findings.size
    reader.findings.warn()


def read_frames(
    path: PathLike, *, part: str | None = None, allow_cut: bool = False
) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
    """All frames of an AEDAT 4 file and their times, as `Camera.record(images, t_us)` takes them."""
    frames = list(stream_frames(path, part=part, allow_cut=allow_cut))
    if not frames:
        raise InputError(f"{path} holds no frames.")
    if len({image.shape for image, _ in frames}) > 1:
        raise InputError(f"The frames of {path} differ in size. Take them one by one with stream_frames.")
    return np.stack([image for image, _ in frames]), np.array([t_us for _, t_us in frames], np.int64)


def _light(frame: Table) -> NDArray[np.float32]:
    if (pixel_type := frame.number(PIXEL_TYPE, "b")) not in PIXEL_TYPES:
        raise ValueError(f"{pixel_type} is not a type of pixel that neuroev knows")
    dtype, channels = PIXEL_TYPES[pixel_type]
    codes = np.frombuffer(frame.vector(PIXELS), dtype)
    codes = codes.reshape(frame.number(HEIGHT, "H"), frame.number(WIDTH, "H"), channels)
    codes = codes[..., 0] if channels == 1 else codes[..., 2::-1]
    # Code 0 is light too dim to measure, not darkness, whose logarithm would be infinite.
    return np.maximum(codes, 0.5, dtype=np.float32) / np.iinfo(codes.dtype).max


def _time_us(frame: Table) -> int:
    start_us = frame.number(EXPOSURE_START, "q")
    return (start_us + frame.number(EXPOSURE_END, "q")) // 2 if start_us else frame.number(TIME, "q")

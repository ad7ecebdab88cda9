"""Checking the frames that a caller gives, and cutting them into batches of log light."""

import warnings
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neuroev.errors import InputError, InputWarning
from neuroev.events import MAX_TIME_US, check_size
from neuroev.sensors.camera.light import Encoding, Floats, log_light

# Enough to hide Python's cost per batch, and few enough to stay in the CPU cache.
BATCH_PIXELS = 2**16
# Float times from the first frame are still good to a tenth of a microsecond here, after nine years.
_LONGEST_US = 2**48
# More grey levels than a drawn test pattern has.
_PHOTOGRAPH_LEVELS = 16


class Frames(NamedTuple):
    """One image and its time, or a stack of images and theirs. A plain `(images, t_us)` pair does as well."""

    images: ArrayLike
    t_us: ArrayLike
    encoding: Encoding | None = None


class Batch(NamedTuple):
    log_light: Floats
    t_us: NDArray[np.int64]
    width: int
    height: int


def batches(source: Iterable[Any], encoding: Encoding | None, dark: float) -> Iterator[Batch]:
    """The frames as log light, once they are known to be of one size, in time order and physically possible."""
    size: tuple[int, int] | None = None
    seen, first_us, last_us = 0, 0, -MAX_TIME_US - 1
    for item in source:
        if not (isinstance(item, tuple | list) and len(item) in (2, 3)):
            raise InputError(f"A stream of frames is made of (images, t_us) pairs, not of {type(item).__name__}.")
        frames = Frames(*item)
        images, t_us = stacked(frames.images, frames.t_us)
        if not len(t_us):
            continue
        height, width = images.shape[1:3]
        if size is None:
            size, first_us = check_size(width, height), int(t_us[0])
            if not (encoding or frames.encoding):
                _note_codes_as_floats(images[0])
        if (width, height) != size:
            raise _size_changed(seen, (width, height), size)
        _check_times(t_us, seen, first_us, last_us)
        step = max(1, BATCH_PIXELS // (width * height))
        for first in range(0, len(t_us), step):
            light = _checked_log_light(images[first : first + step], encoding or frames.encoding, dark, seen + first)
            yield Batch(light, t_us[first : first + step], *size)
        seen, last_us = seen + len(t_us), int(t_us[-1])
    if size is None:
        raise InputError("There are no frames. A camera needs at least one, and two to see any change.")


def stacked(images: ArrayLike, t_us: ArrayLike) -> tuple[NDArray[Any], NDArray[np.int64]]:
    """Images as (n, height, width) or (n, height, width, 3), and their n whole times."""
    times = _whole_times(t_us)
    stack = _as_array(images)
    if times.ndim == 0:
        stack, times = stack[None], times[None]
    if not stack.size and not times.size:
        return np.empty((0, 0, 0)), times
    if not (stack.ndim == 3 or (stack.ndim == 4 and stack.shape[3] in (1, 3, 4))):
        raise InputError(
            f"Images must be (n, height, width), or (n, height, width, 3) in RGB, but these are {stack.shape}."
        )
    if times.shape != stack.shape[:1]:
        raise InputError(f"There are {len(stack)} images but {times.size} times. Give t_us one time for each image.")
    if stack.dtype.kind != "f" and stack.dtype not in (np.uint8, np.uint16):
        raise InputError(
            f"Images of {stack.dtype} have no known white. Convert them to uint8 or uint16 if they are gamma-encoded, "
            "or to floats if they are linear light, with white at 1."
        )
    if stack.ndim == 4:
        stack = stack[..., 0] if stack.shape[3] == 1 else stack[..., :3]
    return stack, times


def _as_array(images: Any) -> NDArray[Any]:
    if isinstance(images, list | tuple) and images and all(isinstance(image, np.ndarray) for image in images):
        for index, image in enumerate(images):
            if image.shape != images[0].shape:
                raise _size_changed(index, image.shape[1::-1], images[0].shape[1::-1])
            if image.dtype.kind != images[0].dtype.kind:
                raise InputError(f"Frame {index} is {image.dtype}, but the first is {images[0].dtype}. Use one type.")
    try:
        return np.asarray(images)
    except ValueError as error:
        raise InputError("The images differ in size. Resize or crop them to one size.") from error


def _size_changed(index: int, size: tuple[int, ...], first_size: tuple[int, ...]) -> InputError:
    now, before = (" x ".join(map(str, sides)) for sides in (size, first_size))
    return InputError(f"Frame {index} is {now}, but the first is {before}. Resize or crop all frames to one size.")


def _whole_times(t_us: ArrayLike) -> NDArray[np.int64]:
    times = np.asarray(t_us)
    if times.ndim > 1 or times.dtype.kind not in "iuf" or not (np.abs(times) <= MAX_TIME_US).all():
        raise InputError("t_us must be finite numbers of microseconds, one for each image.")
    return np.asarray(np.rint(times) if times.dtype.kind == "f" else times, np.int64)


def _check_times(t_us: NDArray[np.int64], seen: int, first_us: int, last_us: int) -> None:
    before_us = np.concatenate([[last_us], t_us[:-1]])
    if (t_us <= before_us).any():
        index = int((t_us <= before_us).argmax())
        raise InputError(
            f"Frame times must increase, but frame {seen + index} at {t_us[index]} us follows one at "
            f"{before_us[index]} us. Times are whole microseconds: multiply seconds by 1e6."
        )
    if int(t_us[-1]) - first_us > _LONGEST_US:
        raise InputError(
            f"The frames span {(int(t_us[-1]) - first_us) / 3.156e13:.0f} years. Give t_us in microseconds."
        )


def _note_codes_as_floats(image: NDArray[Any]) -> None:
    """`image.astype(float)` is a common step, and makes an 8-bit picture hundreds of times too bright."""
    are_codes = image.dtype.kind == "f" and 1 < image.max() <= 255 and (image == np.rint(image)).all()
    if are_codes and len(np.unique(image)) > _PHOTOGRAPH_LEVELS:
        message = (
            "These float images hold whole numbers up to 255, and are read as linear light with white at 1. "
            "If they are 8-bit pictures, give them as uint8. If they are light, say encoding='linear'."
        )
        warnings.warn(message, InputWarning, stacklevel=2)


def _checked_log_light(images: NDArray[Any], encoding: Encoding | None, dark: float, seen: int) -> Floats:
    if images.dtype.kind != "f":
        return log_light(images, encoding, dark)
    # NaN fails every comparison.
    if not (images.min() >= 0 and images.max() < np.inf):
        advice = "Light must be finite and not negative: replace NaN and infinity, and clip at 0."
        raise _bad_value(images, (images >= 0) & (images < np.inf), seen, advice)
    with np.errstate(all="ignore"):
        light = log_light(images, encoding, dark)
    if not light.max() < np.inf:
        advice = f"As '{encoding or 'linear'}' that is no finite light. Scale the images to run from 0 to 1."
        raise _bad_value(images, np.isfinite(light).reshape(images.shape[:3]), seen, advice)
    return light


def _bad_value(images: NDArray[Any], is_good: NDArray[np.bool_], seen: int, advice: str) -> InputError:
    index, y, x = np.argwhere(~is_good)[0][:3]
    return InputError(f"Frame {seen + index} has the value {images[index, y, x]} at x={x}, y={y}. {advice}")

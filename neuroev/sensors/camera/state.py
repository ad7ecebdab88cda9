"""What the pixel kernels read and remember. Times are microseconds from the first frame.

Pixels are kept in blocks that fit the CPU's cache. A block is one record whose fields are arrays: the compiler then
knows that they do not overlap, which lets it vectorise the loops, and a call passes one pointer.
"""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from neuroev.events import Columns
from neuroev.intrinsics import VECTOR_BYTES
from neuroev.kernels import inline, kernel, unsigned
from neuroev.sensors.camera.light import dark_share
from neuroev.sensors.chip import chip_key, rate_factors, threshold_factors
from neuroev.sensors.draws import derive_key, draw_at, draws, uniform
from neuroev.sensors.profile import Profile

# Not a power of two, which would put the same pixel of every field in the same set of the cache.
BLOCK_PIXELS = 1088
VECTOR_LANES = 8
# Laws of light are tabled at steps of 3%, from the darkest pixel to 3000 times mid-grey, which is itself a step.
_LEVELS_PER_LOG_UNIT = 32
_GREY_LEVEL = 13 * _LEVELS_PER_LOG_UNIT
_LEVELS = _GREY_LEVEL + 8 * _LEVELS_PER_LOG_UNIT

# Records of the four types below.
Laws: TypeAlias = Any
Block: TypeAlias = Any
Work: TypeAlias = Any
Lanes: TypeAlias = Any


def _arrays(length: int, **types: type) -> list[Any]:
    return [(name, kind, length) for name, kind in types.items()]


# A profile as the kernels take it, with a value for each `light_level`.
LAWS = np.dtype(
    [
        *_arrays(_LEVELS, tau_us=float, drift_per_us=float, clusters_per_us=float, pair_delay_us=float),
        *[(name, float) for name in ("darkest", "threshold_on", "threshold_off", "refractory_us")],
        *[(name, float) for name in ("leak_spread", "shot_on_share", "pair_probability")],
        *[(name, bool) for name in ("is_filtered", "leaks", "has_shot_noise")],
    ],
    align=True,
)
BLOCK = np.dtype(
    [
        *_arrays(
            BLOCK_PIXELS,
            # The filtered signal less the remembered level, which is what the comparators see.
            gap=float,
            mismatch_on=np.float32,
            mismatch_off=np.float32,
            # When the last reset ended, or will end.
            awake_us=float,
            # The filtered signal less the log light.
            lag=float,
            # The second is the first, varied anew after each leak event.
            mean_leak_gain=np.float32,
            leak_gain=np.float32,
            shot_gain=np.float32,
            # Shot noise is a Poisson process of varying rate: a cluster starts when this much more has added up.
            shot_credit=float,
        ),
        *[(name, np.int64) for name in ("first_pixel", "pixels", "width", "leak_key", "shot_key")],
        # Fills the last cache line, so that the next block starts on one.
        ("spare", np.int64, 3),
    ],
    align=True,
)
# One block over one interval between frames, in which log light is a straight line.
WORK = np.dtype(
    [
        *_arrays(BLOCK_PIXELS, change=float, tau_us=float, drift=float, transient=float, clusters_per_us=float),
        *_arrays(BLOCK_PIXELS, decay=float, level=np.uint32, busy=np.uint8),
        # The pixels that may still fire, with room for a whole vector past the last.
        ("todo", np.uint16, BLOCK_PIXELS + VECTOR_BYTES),
        ("start_us", float),
        ("end_us", float),
        ("length_us", float),
    ],
    align=True,
)
# The pixels that may still fire, side by side, and what is found about the next event of each.
LANES = np.dtype(
    [
        *_arrays(BLOCK_PIXELS, awake_us=float, gap=float, on=float, off=float, slope=float, drift=float),
        # The transient at the start of the interval, when the pixel is awake (`from_us`), and at the end.
        *_arrays(BLOCK_PIXELS, tau_us=float, rate=float, from_us=float, transient=float, first_transient=float),
        *_arrays(BLOCK_PIXELS, last_transient=float, target=float, wait_us=float, event_us=float, last_gap=float),
        *_arrays(BLOCK_PIXELS, may_peak=np.uint8, unsure=np.uint8, fires=np.uint8, leaked=np.uint8, again=np.uint8),
    ],
    align=True,
)


def aligned(records: NDArray[np.void]) -> NDArray[np.void]:
    """A copy that starts on a cache line. Otherwise every vector would lie across two."""
    room = np.empty(records.nbytes + VECTOR_BYTES, np.uint8)
    copy = room[-room.ctypes.data % VECTOR_BYTES :][: records.nbytes]
    copy[:] = records.view(np.uint8)
    return copy.view(records.dtype)


def tabled_laws(profile: Profile) -> Laws:
    dark, noise = dark_share(profile), profile.noise
    log_light = np.log1p(dark) + (np.arange(_LEVELS) - _GREY_LEVEL) / _LEVELS_PER_LOG_UNIT
    lux = profile.lux * np.maximum(np.exp(log_light) - dark, 0)
    laws = np.zeros(1, LAWS)[0]
    laws["tau_us"] = profile.time_constant_us(lux)
    laws["drift_per_us"] = profile.leak_drift_per_s(lux) * 1e-6
    laws["clusters_per_us"] = profile.shot_rate_hz(lux) * 1e-6 / (1 + noise.shot_pair_probability)
    laws["pair_delay_us"] = profile.shot_pair_delay_us(lux)
    laws["darkest"], laws["refractory_us"] = log_light[0], profile.pixel.refractory_us
    laws["threshold_on"], laws["threshold_off"] = profile.pixel.threshold_on, profile.pixel.threshold_off
    laws["leak_spread"] = np.sqrt(np.log1p(noise.leak_irregularity**2))
    laws["shot_on_share"], laws["pair_probability"] = profile.shot_on_share(), noise.shot_pair_probability
    laws["is_filtered"], laws["leaks"] = laws["tau_us"].all(), laws["drift_per_us"].any()
    laws["has_shot_noise"] = laws["clusters_per_us"].any()
    return laws


@inline
def light_level(log_light: float, laws: Laws) -> Any:
    return np.int32(min(max((log_light - laws.darkest) * _LEVELS_PER_LOG_UNIT + 0.5, 0.0), _LEVELS - 1.0))


def build_chip(profile: Profile, width: int, height: int, chip_seed: int) -> NDArray[np.void]:
    """Blocks that hold what is fixed in each pixel."""
    pixel, noise, count = profile.pixel, profile.noise, width * height
    blocks = np.zeros(-(-count // BLOCK_PIXELS), BLOCK)
    blocks["first_pixel"], blocks["width"] = BLOCK_PIXELS * np.arange(len(blocks)), width
    blocks["pixels"] = np.minimum(count - blocks["first_pixel"], BLOCK_PIXELS)
    off, on = threshold_factors(chip_key(chip_seed, "threshold"), count, pixel.threshold_spread)
    # A profile's leak spread is that of the rates, so it already holds the spread of the thresholds.
    leak_gain = on * rate_factors(chip_key(chip_seed, "leak"), count, noise.leak_spread_decades)
    _fill(blocks, mismatch_on=on, mismatch_off=off, mean_leak_gain=leak_gain, leak_gain=leak_gain)
    _fill(blocks, shot_gain=rate_factors(chip_key(chip_seed, "shot_noise"), count, noise.shot_spread_decades))
    return blocks


def switch_on(chip: NDArray[np.void], laws: Laws, seed: int) -> NDArray[np.void]:
    """A copy of the chip's blocks, as they are at the first frame."""
    blocks = aligned(chip)
    if laws["leaks"]:
        # A camera has been on for a while. Without random phases, all pixels would leak in one flash.
        gaps = blocks["gap"]
        _draw_uniform(gaps, derive_key("camera", seed, "leak phase"))
        gaps *= blocks["mismatch_on"]
        gaps *= laws["threshold_on"]
        blocks["leak_key"] = draws(derive_key("camera", seed, "leak"), len(blocks))
    if laws["has_shot_noise"]:
        credits = blocks["shot_credit"]
        _draw_uniform(credits, derive_key("camera", seed, "shot credit"))
        np.negative(np.log(credits, out=credits), out=credits)
        blocks["shot_key"] = draws(derive_key("camera", seed, "shot"), len(blocks))
    return blocks


@kernel
def _draw_uniform(field: NDArray[np.float64], key: int) -> None:
    for block in range(len(field)):
        for i in range(BLOCK_PIXELS):
            field[block, i] = uniform(draw_at(key, block * BLOCK_PIXELS + i))


def _fill(blocks: NDArray[np.void], **fields: NDArray[Any]) -> None:
    for name, values in fields.items():
        whole = len(values) // BLOCK_PIXELS
        blocks[name][:whole] = values[: whole * BLOCK_PIXELS].reshape(whole, BLOCK_PIXELS)
        blocks[name][whole:, : len(values) % BLOCK_PIXELS] = values[whole * BLOCK_PIXELS :]


@inline
def event_key(block_key: int, pixel: Any, t_us: float) -> Any:
    """A draw for one event. Every bit of its time counts, so no pixel needs a counter."""
    return draw_at(draw_at(block_key, np.int64(pixel)), np.float64(t_us).view(np.int64))


@inline
def put_event(out: Columns, count: int, t_us: float, pixel: Any, width: int, is_on: Any, cause: Any) -> None:
    # The division is lifted out of loops, and the half keeps rounding from reaching a whole number.
    slot, y = unsigned(count), np.int64((pixel + 0.5) * (1 / width))
    out.t[slot], out.x[slot], out.y[slot] = np.int64(t_us + 0.5), pixel - y * width, y
    out.p[slot], out.cause[slot] = is_on, cause

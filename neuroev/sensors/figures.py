"""The tables of a camera profile. Every default is that of an ideal camera, and every name is used once."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, model_validator

from neuroev.settings import Probability, Settings

Contrast = Annotated[float, Field(ge=1e-3, le=10)]
Lux = Annotated[float, Field(ge=0, le=1e7)]
Celsius = Annotated[float, Field(ge=-100, le=200)]
Duration = Annotated[float, Field(ge=0, le=1e9)]
WholeDuration = Annotated[int, Field(ge=0, le=10**12)]
Period = Annotated[int, Field(ge=1, le=10**9)]
Exponent = Annotated[float, Field(ge=-5, le=5)]
Spread = Annotated[float, Field(ge=0, le=3)]
BelowOne = Annotated[float, Field(ge=0, lt=1)]
ArrayRate = Annotated[float, Field(ge=1, le=1e12)]
FlickerRate = Annotated[float, Field(ge=0.01, le=1e5)]
QueueLength = Annotated[int, Field(ge=1, le=10**7)]
PartsPerMillion = Annotated[float, Field(ge=-1e5, le=1e5)]


class Reference(Settings):
    """The conditions and settings at which the profile's figures hold. Moving away from them has a price."""

    lux: Annotated[float, Field(gt=0, le=1e7)] = 1000
    temperature_c: Celsius = 25
    # Where a file leaves these out, they are its own pixel's.
    threshold_on: Contrast
    threshold_off: Contrast
    time_constant_us: Duration
    # The dimmest and brightest light in which a calibration measured the noise.
    calibrated_lux: tuple[Lux, Lux] | None = None


class Pixel(Settings):
    # In natural-log units: a contrast of 25% is ln(1.25) = 0.223.
    threshold_on: Contrast = 0.2
    threshold_off: Contrast = 0.2
    # The standard deviation of ln(threshold) across pixels.
    threshold_spread: Spread = 0
    # The dark current, as the light that would give the same photocurrent.
    dark_lux: Lux = 0
    # The low-pass is least_time_constant_us + time_constant_us * (reference light / light) ** light_exponent.
    time_constant_us: Duration = 0
    least_time_constant_us: Duration = 0
    light_exponent: Annotated[float, Field(ge=0, le=2)] = 0.5
    refractory_us: WholeDuration = 0
    # The mean and standard deviation of the delay after the low-pass. They grow in the dark as it does.
    latency_us: Duration = 0
    jitter_us: Duration = 0
    rebound_probability: Probability = 0
    dead_share: Probability = 0
    dead_row_share: Probability = 0
    dead_column_share: Probability = 0


class HotPixel(Settings):
    x: NonNegativeInt
    y: NonNegativeInt
    rate_hz: NonNegativeFloat
    on_share: Probability = 1


class Noise(Settings):
    """Rates are per pixel, and are means over the array, not medians."""

    leak_rate_hz: NonNegativeFloat = 0
    # The part of the rate that stray light causes. The rest doubles with every `leak_doubling_c` of warming.
    leak_hz_per_lux: NonNegativeFloat = 0
    leak_doubling_c: Annotated[float, Field(ge=1)] = 8
    # The standard deviation of log10(rate) across pixels.
    leak_spread_decades: Spread = 0.5
    # The standard deviation of one pixel's intervals, over their mean.
    leak_irregularity: Probability = 0.15

    # Counts both events of a pair.
    shot_rate_hz: NonNegativeFloat = 0
    # The rate goes as (light + shot_knee_lux) ** -shot_light_exponent.
    shot_light_exponent: Exponent = 1.35
    shot_knee_lux: PositiveFloat = 5
    shot_spread_decades: Spread = 0.5
    shot_pair_probability: Probability = 0.7
    # The mean wait for the second of a pair, after the refractory period. Left out, it is the time constant.
    shot_pair_delay_us: Duration | None = None
    # Of the events that start a cluster. The second of a pair has the other polarity.
    shot_on_share: Probability = 0.5
    # The threshold over the RMS noise at the reference, which sets how steep the price of a setting is.
    threshold_to_noise: Annotated[float, Field(ge=1, le=10)] = 4

    # A random `hot_share` of pixels fire at rates log-uniform between these two. `hot_pixels` adds known ones.
    hot_share: Probability = 0
    hot_least_hz: PositiveFloat = 10
    hot_most_hz: PositiveFloat = 1000
    hot_pixels: tuple[HotPixel, ...] = ()

    # The light is multiplied by 1 + flicker_depth * sin(2 pi flicker_hz t).
    flicker_depth: BelowOne = 0
    flicker_hz: FlickerRate = 100


class Readout(Settings):
    """Rates are for the whole array of the profile's `width` x `height`, and scale with a stream's pixel count."""

    arbiter: Literal["none", "queue", "row_burst", "scan"] = "none"
    peak_rate_hz: ArrayRate | None = None
    # The most events in the queue, counting the one being sent. Left out, there is room for one per pixel.
    queue_events: QueueLength | None = None
    row_us: Duration = 0
    scan_us: Period = 200
    # The share of the bus that events outside the stream take.
    background_load: BelowOne = 0
    tick_us: Period = 1
    clock_error_ppm: PartsPerMillion = 0
    # The event-rate controller, which is off where no limit is given.
    rate_limit_hz: ArrayRate | None = None
    rate_window_us: Period = 200

    @model_validator(mode="after")
    def _shared_bus_has_a_rate(self) -> Self:
        if self.arbiter in ("queue", "row_burst") and self.peak_rate_hz is None:
            raise ValueError(f"the '{self.arbiter}' arbiter needs peak_rate_hz")
        return self


class Link(Settings):
    link_rate_hz: ArrayRate | None = None
    # The share of time in which everything is lost, and the mean length of one such burst.
    loss_share: BelowOne = 0
    loss_burst_us: Annotated[float, Field(ge=1, le=1e9)] = 1000
    # The share of time in which events are held back, and the mean length of one stall.
    stall_share: BelowOne = 0
    stall_us: Annotated[float, Field(ge=1, le=1e9)] = 5000
    # For each bit of the address and for the polarity bit.
    bit_error_rate: Probability = 0


class Filters(Settings):
    """Denoisers. Each is off where its window or rate is left out."""

    activity_window_us: Period | None = None
    correlation_window_us: Period | None = None
    correlation_support: Annotated[int, Field(ge=1, le=8)] = 2
    hot_filter_rate_hz: PositiveFloat | None = None

"""From measured clips to a profile."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from neuroev.errors import InputError
from neuroev.events import Cause, Columns, Events
from neuroev.files import PathLike
from neuroev.sensors.calibration.measure import Measurement, measure
from neuroev.sensors.figures import Filters
from neuroev.sensors.profile import Profile, ProfileSource
from neuroev.sensors.sensor import Sensor

_NEVER_FROM_A_STILL_SCENE = {
    "thresholds, their spread, dark current, time constant, latency, jitter": "a still scene has no known contrast",
    "dead pixels": "a quiet pixel may only be slow to leak",
    "readout and link limits": "noise does not load the bus",
    "leak_doubling_c": "it needs clips at several temperatures",
}
_WHY_NOT = {
    "leak_spread_decades": "too few pixels leak more than once, or shot noise hides them",
    "leak_irregularity": "too few pixels leak three times in a row",
    "leak_hz_per_lux": "it needs clips at two light levels",
    "shot_spread_decades": "too few OFF events",
    "shot_pair_probability": "too few shot events to count pairs",
    "shot_pair_delay_us": "too few pairs",
    "shot_on_share": "a surplus of ON events cannot be told from leak",
    "shot_light_exponent": "it needs clips at two light levels",
    "shot_knee_lux": "it needs three light levels that rule out the assumed value",
    "tick_us": "too few distinct times",
}
# Emulation loses a few events to the refractory period and the like. Under this share, that is not made up for.
_NEGLIGIBLE_LOSS = 0.002
_MOST_ROUNDS = 6
# Assumed where the profile started from has no time constant to go by.
_PAIR_DELAY_US = 1000


@dataclass(frozen=True)
class Calibration:
    """A fitted profile, with each clip beside its emulation. It prints as a report."""

    profile: Profile
    # The figures that the clips cannot determine, and why. They keep the values of the profile started from.
    undetermined: dict[str, str]
    # No pixel fired twice within this, so the refractory period is no longer.
    refractory_bound_us: int | None
    clips: tuple[Events, ...]
    lux: tuple[float, ...]
    emulated: tuple[Events, ...]

    def save(self, path: PathLike) -> None:
        self.profile.save(path)

    def draw(self, path: PathLike) -> None:
        """Write a figure of real against emulated noise."""
        from neuroev.sensors.calibration.figure import draw

        draw(self.clips, self.emulated, self.lux, path)

    def __str__(self) -> str:
        lines = [f"{'lux':>10}{'events':>12}{'Hz a pixel':>12}{'emulated':>10}{'ON share':>10}{'emulated':>10}"]
        for lux, *both in zip(self.lux, self.clips, self.emulated, strict=True):
            real_hz, emulated_hz = (1e6 * len(e) / (e.width * e.height * e.duration_us) for e in both)
            shares = "".join(f"{e.p.sum() / max(len(e), 1):>10.3f}" for e in both)
            lines.append(f"{lux:>10g}{len(both[0]):>12,}{real_hz:>12.4g}{emulated_hz:>10.4g}{shares}")
        lines.append("\nFitted:")
        for name, mark in self.profile.marks.items():
            if mark == "fitted":
                value = self.profile.figure(name)
                lines.append(f"  {name:<24}{len(value) if name == 'hot_pixels' else value:.4g}")
        lines.append("\nNot determined, so assumed:")
        lines.extend(f"  {name}: {reason}" for name, reason in self.undetermined.items())
        return "\n".join(lines)


def calibrate(
    clips: Events | Sequence[Events],
    lux: float | Sequence[float] | None = None,
    like: ProfileSource = "ideal",
    name: str = "calibrated",
    temperature_c: float | None = None,
    clip_names: Sequence[str] | None = None,
) -> Calibration:
    """Fit a profile's noise to one or more recordings of a still scene.

    Args:
        lux: The light on the chip in each clip. Several clips need it. The first is the profile's reference.
        like: The profile that gives what a still scene cannot, such as thresholds and latency.
        temperature_c: The chip's temperature in the clips.
        clip_names: What to call the clips in messages.
    """
    base = Profile.load(like)
    clips = _checked_clips(clips)
    levels = _checked_levels(lux, len(clips), base)
    names = clip_names or (["The recording"] if len(clips) == 1 else [f"Clip {n + 1}" for n in range(len(clips))])
    if len(names) != len(clips):
        raise InputError(f"Give one of clip_names for each clip: there are {len(clips)} clips and {len(names)} names.")
    measured = [measure(clip, clip_name) for clip, clip_name in zip(clips, names, strict=True)]
    start = _starting_point(base, name, clips[0], levels[0], temperature_c)

    bound_us, is_tight = _refractory_bound(measured)
    refractory_us = start.pixel.refractory_us
    if bound_us is not None and (is_tight or bound_us < refractory_us):
        refractory_us = bound_us

    fitted = _rates(measured, levels, start) | _shapes(measured, levels, start, refractory_us)
    marks = dict.fromkeys([*fitted, *(["refractory_us"] if is_tight else [])], "fitted")
    # What stray light causes is a part of the leak, so cannot be more than was seen.
    stray_hz_per_lux = min(start.noise.leak_hz_per_lux, fitted["leak_rate_hz"] / levels[0])
    bounded = {"refractory_us": refractory_us, "leak_hz_per_lux": stray_hz_per_lux}
    profile = _made_up_for_losses(start.replace(**bounded | fitted), clips[0])
    profile = profile.replace(marks=marks, reference={"calibrated_lux": (min(levels), max(levels))})

    undetermined = {figure: reason for figure, reason in _WHY_NOT.items() if figure not in fitted}
    if not is_tight:
        undetermined["refractory_us"] = (
            "no pixel fired twice" if bound_us is None else f"the clips show only that it is at most {bound_us} us"
        )
    if lux is None:
        undetermined["lux"] = f"it was not given, so the clip is taken to be at {levels[0]:g} lux"
    emulated = tuple(Sensor.load(profile, lux=level)(_silence(clip)) for clip, level in zip(clips, levels, strict=True))
    return Calibration(profile, undetermined | _NEVER_FROM_A_STILL_SCENE, bound_us, clips, levels, emulated)


def _checked_clips(clips: Events | Sequence[Events]) -> tuple[Events, ...]:
    listed = tuple(clips) if isinstance(clips, list | tuple) else (clips,)
    if not listed or not all(isinstance(clip, Events) for clip in listed):
        raise InputError("calibrate takes Events, or a list of them. Read a file with neuroev.read first.")
    if len(sizes := {clip.size for clip in listed}) > 1:
        raise InputError(f"The clips must come from one camera, but their sizes are {sorted(sizes)}. Give its size.")
    return listed


def _checked_levels(lux: float | Sequence[float] | None, clips: int, base: Profile) -> tuple[float, ...]:
    if lux is None and clips == 1:
        return (base.lux,)
    levels = () if lux is None else tuple(np.atleast_1d(lux).tolist())
    if len(levels) != clips:
        raise InputError(f"Give the light of each clip, with --lux: there are {clips} clips and {len(levels)} levels.")
    if not all(isinstance(level, int | float) and 0 < level <= 1e7 for level in levels):
        raise InputError(f"lux must be above 0 and at most 1e7, not {lux}. For a capped lens, give 0.001.")
    return levels


def _starting_point(base: Profile, name: str, clip: Events, lux: float, temperature_c: float | None) -> Profile:
    """`base` with the clip's conditions as its reference, and without what would add to the fitted noise."""
    slowdown = base.slowdown(lux)
    table = base.replace(
        **{figure: base.figure(figure) * slowdown for figure in ("time_constant_us", "latency_us", "jitter_us")},
        **dict.fromkeys(("hot_share", "flicker_depth", "rebound_probability"), 0),
    ).to_table()
    table["noise"] |= {"shot_on_share": 0.5, "shot_pair_delay_us": base.shot_pair_delay_us(lux) or _PAIR_DELAY_US}
    # The rate is fitted later, and until then need only have room for its stray part in this light.
    table["noise"]["leak_rate_hz"] = base.noise.leak_hz_per_lux * lux
    conditions = {"lux": lux, "temperature_c": base.temperature_c if temperature_c is None else temperature_c}
    description = f"Noise fitted to a still scene; all else as in {base.name}"
    table |= {**conditions, "reference": conditions, "name": name, "description": description, "filters": Filters()}
    table["marks"] = {figure: mark for figure, mark in table["marks"].items() if mark != "fitted"}
    return Profile.parse({"width": clip.width, "height": clip.height, **table}, "calibrate")


def _refractory_bound(clips: Sequence[Measurement]) -> tuple[int | None, bool]:
    """The longest that the refractory period can be, and whether it seems to be just that."""
    bounds = [
        # Two stamps can be up to a tick closer than their events.
        (clip.shortest_interval_us + (clip.tick_us or 1) - 1, clip.shortest_is_a_limit and clip.tick_us == 1)
        for clip in clips
        if clip.shortest_interval_us is not None
    ]
    return min(bounds, key=lambda bound: (bound[0], not bound[1])) if bounds else (None, False)


def _rates(clips: Sequence[Measurement], lux: Sequence[float], start: Profile) -> dict[str, Any]:
    if len(set(lux)) > 1:
        from neuroev.sensors.calibration.light_laws import leak_law, shot_law

        return leak_law(clips, lux) | shot_law(clips, lux, start.noise.shot_knee_lux)
    pixel_seconds = sum(clip.pixel_seconds for clip in clips)
    return {
        "leak_rate_hz": sum(clip.leak_events for clip in clips) / pixel_seconds,
        "shot_rate_hz": sum(clip.shot_events for clip in clips) / pixel_seconds,
    }


def _shapes(clips: Sequence[Measurement], lux: Sequence[float], start: Profile, refractory_us: int) -> dict[str, Any]:
    """The figures that do not follow the light, each from the clip that shows it best."""
    leaky = max(clips, key=lambda clip: clip.leak_events / math.sqrt(clip.on_events + clip.off_events + 1))
    noisy, noisy_lux = max(zip(clips, lux, strict=True), key=lambda pair: pair[0].shot_events)
    ticks_us = [clip.tick_us for clip in clips if clip.tick_us]
    figures: dict[str, Any] = {
        "leak_spread_decades": leaky.leak_spread_decades,
        "leak_irregularity": leaky.leak_irregularity,
        "shot_spread_decades": noisy.shot_spread_decades,
        "shot_pair_probability": noisy.pair_probability,
        "hot_pixels": clips[0].hot_pixels,
        "tick_us": math.gcd(*ticks_us) or None,
    }
    if noisy.pair_gap_us is not None:
        wait_us = max(noisy.pair_gap_us - refractory_us, 0) / math.log(2)
        figures["shot_pair_delay_us"] = wait_us / start.slowdown(noisy_lux)
    if noisy.off_events > noisy.on_events:
        # Each pair has one ON event, so only lone events can make up a surplus of OFF.
        on_share = noisy.on_events / noisy.shot_events
        q = start.noise.shot_pair_probability if noisy.pair_probability is None else noisy.pair_probability
        q = figures["shot_pair_probability"] = min(q, on_share / (1 - on_share))
        figures["shot_on_share"] = max((on_share * (1 + q) - q) / (1 - q), 0)
    return {name: value for name, value in figures.items() if value is not None}


def _made_up_for_losses(wanted: Profile, clip: Events) -> Profile:
    """A recording holds the events that got through, and a profile those that were made."""
    profile, noise = wanted, wanted.noise
    for _ in range(_MOST_ROUNDS):
        events, account = Sensor.load(profile).apply(_silence(clip))
        if sum(tally.dropped for tally in account) <= _NEGLIGIBLE_LOSS * len(events):
            break
        added = {tally.stage: tally.added for tally in account}
        # One is added to both counts, for causes that have no events.
        leak, shot, hot = (
            (added.get(stage, 0) + 1) / (np.count_nonzero(events.cause == cause) + 1)
            for stage, cause in (("leak", Cause.LEAK), ("shot_noise", Cause.SHOT), ("hot_pixels", Cause.HOT))
        )
        profile = wanted.replace(
            leak_rate_hz=noise.leak_rate_hz * leak,
            leak_hz_per_lux=noise.leak_hz_per_lux * leak,
            shot_rate_hz=noise.shot_rate_hz * shot,
            hot_pixels=[pixel.to_table() | {"rate_hz": pixel.rate_hz * hot} for pixel in noise.hot_pixels],
        )
    return profile


def _silence(clip: Events) -> Events:
    return clip.with_columns(Columns.empty(0))

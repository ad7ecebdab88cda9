"""`Profile`: the figures of one camera, and what they come to in a given light."""

import math
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import tomli_w
from pydantic import BeforeValidator, Field, PlainSerializer, model_validator

from neuroev.errors import InputError, suggest
from neuroev.events import MAX_SIDE_PX
from neuroev.files import PathLike, find_toml, presets, read_toml, write_text
from neuroev.sensors.figures import Celsius, Filters, Link, Lux, Noise, Pixel, Readout, Reference
from neuroev.settings import Probability, Settings, with_overrides

FORMAT_VERSION = 1
SECTIONS: dict[str, type[Settings]] = {
    "pixel": Pixel,
    "noise": Noise,
    "readout": Readout,
    "link": Link,
    "filters": Filters,
}
SECTION_OF = {figure: name for name, section in SECTIONS.items() for figure in section.model_fields}
CONDITIONS = ("lux", "temperature_c")
# Darkness is taken as this much light, so that a pixel without dark current is slow but not stopped.
LEAST_LUX = 1e-3

Mark = Literal["published", "reported", "assumed", "fitted"]
Side = Annotated[int, Field(ge=1, le=MAX_SIDE_PX)]
# One light level, or an array with one for each pixel. The result has the same form.
Light = Any


class Lens(Settings):
    """The way from light on the scene to light on the chip. The defaults stand for a mid-grey scene."""

    scene_lux: Lux
    f_number: Annotated[float, Field(ge=0.5)]
    reflectance: Probability = 0.18
    lens_transmission: Probability = 0.9

    def chip_lux(self) -> float:
        return self.scene_lux * self.reflectance * self.lens_transmission / (4 * self.f_number**2)


class Profile(Settings):
    """A camera's figures at their `reference` conditions, and the `lux` and `temperature_c` to run it in.

    The tables hold figures as they are at the reference. The methods give the values at the operating point.
    """

    version: Annotated[int, Field(ge=1)] = FORMAT_VERSION
    name: str = "custom"
    description: str = ""
    # The real array, to which array-wide limits belong. Left out, they belong to whatever stream is given.
    width: Side | None = None
    height: Side | None = None
    lux: Lux
    temperature_c: Celsius
    reference: Reference
    pixel: Pixel = Pixel()
    noise: Noise = Noise()
    readout: Readout = Readout()
    link: Link = Link()
    filters: Filters = Filters()
    # Where figures come from, by their bare names. One that is not listed is assumed.
    marks: dict[str, Mark] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _start_at_the_reference(cls, table: Any) -> Any:
        if not isinstance(table, Mapping):
            return table
        _refuse_newer(table, "This profile")
        given = table.get("reference", {})
        if isinstance(given, Reference):
            given = given.to_table()
        if not isinstance(given, Mapping):
            raise ValueError("reference must be a table")
        try:
            pixel = Pixel.model_validate(table.get("pixel", {}))
        except ValueError:
            # The field's own check reports the fault, under its full key.
            pixel = Pixel()
        reference = {
            "threshold_on": pixel.threshold_on,
            "threshold_off": pixel.threshold_off,
            "time_constant_us": pixel.least_time_constant_us + pixel.time_constant_us,
            **given,
        }
        conditions = {key: given.get(key, Reference.model_fields[key].default) for key in CONDITIONS}
        return {**conditions, **table, "reference": reference}

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if (self.width is None) != (self.height is None):
            raise ValueError("give both width and height, or neither")
        if self.noise.hot_least_hz > self.noise.hot_most_hz:
            raise ValueError("noise.hot_least_hz must not be above noise.hot_most_hz")
        # The margin is for figures that were rounded.
        if self.noise.leak_hz_per_lux * self.reference.lux > self.noise.leak_rate_hz * 1.02:
            raise ValueError(
                "noise.leak_hz_per_lux times reference.lux is part of noise.leak_rate_hz, so cannot exceed it"
            )
        for figure in self.marks.keys() - {*SECTION_OF, "width", "height"}:
            raise ValueError(f"marks.{figure}: there is no such figure. {suggest(figure, SECTION_OF)}")
        return self

    def __hash__(self) -> int:
        return hash((self.name, self.lux, self.temperature_c, self.pixel, self.noise, self.readout))

    @classmethod
    def load(cls, name_or_path: "ProfileSource", /, **overrides: Any) -> "Profile":
        """A built-in profile, a TOML file, or a table such as `{"profile": "davis346", "lux": 5}`.

        An override is `lux`, `scene_lux` with `f_number`, `temperature_c`, or any figure by its bare or dotted name.
        """
        if isinstance(name_or_path, Mapping):
            profile = _from_table(name_or_path)
        elif isinstance(name_or_path, Profile):
            profile = name_or_path
        elif isinstance(name_or_path, str) and name_or_path in _built_in_names():
            profile = _built_in(name_or_path)
        elif isinstance(name_or_path, str | Path) or hasattr(name_or_path, "__fspath__"):
            profile = _read(find_toml("profiles", name_or_path))
        else:
            raise InputError(f"A profile is a name, a path or a table, not {name_or_path!r}.")
        return profile._overridden(overrides, f"Profile {profile.name}")

    def replace(self, **overrides: Any) -> "Profile":
        """This profile with other values, given as to `load`. A changed figure becomes an assumed one."""
        return Profile.load(self, **overrides)

    def _overridden(self, overrides: Mapping[str, Any], source: str) -> "Profile":
        if not overrides:
            return self
        changes = _nested(overrides, source)
        changed = Profile.parse(with_overrides(self.to_table(), changes), source)
        return changed._unmarked_where_unlike(self, except_for=changes.get("marks", {}))

    def _unmarked_where_unlike(self, original: "Profile", except_for: Mapping[str, Any]) -> "Profile":
        stale = {name for name in original.marks if self.figure(name) != original.figure(name)} - except_for.keys()
        return self.model_copy(update={"marks": {name: self.marks[name] for name in self.marks if name not in stale}})

    def save(self, path: PathLike) -> None:
        write_text(path, tomli_w.dumps(self.to_table()))

    def figure(self, name: str) -> Any:
        """The value of a figure, by its bare name."""
        if name not in (*SECTION_OF, "width", "height"):
            raise InputError(f"A profile has no figure '{name}'. {suggest(name, SECTION_OF)}")
        return getattr(getattr(self, SECTION_OF[name]) if name in SECTION_OF else self, name)

    def mark(self, name: str) -> Mark:
        """Whether a figure is published, reported, fitted or assumed."""
        name = name.rpartition(".")[2]
        self.figure(name)
        return self.marks.get(name, "assumed")

    def assumed_figures(self) -> dict[str, Any]:
        """The figures that set this camera apart from an ideal one, and that no source or calibration backs."""
        stated = (getattr(self, section).model_dump(mode="json", exclude_defaults=True) for section in SECTIONS)
        return {name: value for table in stated for name, value in table.items() if self.mark(name) == "assumed"}

    def extrapolation(self) -> str | None:
        """A sentence, if this profile was calibrated and is now used in other light or at another temperature."""
        if self.reference.calibrated_lux is None:
            return None
        (dimmest, brightest), measured_c = self.reference.calibrated_lux, self.reference.temperature_c
        if dimmest <= self.lux <= brightest and self.temperature_c == measured_c:
            return None
        light = f"{dimmest:g}" if dimmest == brightest else f"{dimmest:g} to {brightest:g}"
        return (
            f"{self.name} was calibrated at {light} lux and {measured_c:g} °C, "
            f"so its noise at {self.lux:g} lux and {self.temperature_c:g} °C is extrapolated."
        )

    def contrast_gain(self, lux: Light = None) -> Light:
        """The share of a small contrast that dark current leaves: I / (I + I_dark)."""
        light = self._light(lux) + LEAST_LUX * 1e-6
        return light / (light + self.pixel.dark_lux)

    def slowdown(self, lux: Light = None) -> Light:
        """How many times slower the pixel is than in the reference light."""
        dark_lux = max(self.pixel.dark_lux, LEAST_LUX)
        return ((self.reference.lux + dark_lux) / (self._light(lux) + dark_lux)) ** self.pixel.light_exponent

    def time_constant_us(self, lux: Light = None) -> Light:
        return self.pixel.least_time_constant_us + self.pixel.time_constant_us * self.slowdown(lux)

    def latency_us(self, lux: Light = None) -> Light:
        return self.pixel.latency_us * self.slowdown(lux)

    def jitter_us(self, lux: Light = None) -> Light:
        return self.pixel.jitter_us * self.slowdown(lux)

    def leak_drift_per_s(self, lux: Light = None) -> Light:
        """How fast the remembered level falls, in log units a second, as a mean over pixels."""
        noise, reference = self.noise, self.reference
        stray_at_reference_hz = min(noise.leak_hz_per_lux * reference.lux, noise.leak_rate_hz)
        warming = 2 ** ((self.temperature_c - reference.temperature_c) / noise.leak_doubling_c)
        stray_hz = stray_at_reference_hz * self._light(lux) / reference.lux
        return ((noise.leak_rate_hz - stray_at_reference_hz) * warming + stray_hz) * reference.threshold_on

    def leak_rate_hz(self, lux: Light = None) -> Light:
        """Leak events of a still pixel. The same drift crosses a lower threshold more often."""
        return self.leak_drift_per_s(lux) / self.pixel.threshold_on

    def shot_rate_hz(self, lux: Light = None) -> Light:
        """Shot-noise events of a pixel, counting both of a pair, before the refractory period takes any."""
        noise = self.noise
        dimming = (self.reference.lux + noise.shot_knee_lux) / (self._light(lux) + noise.shot_knee_lux)
        return noise.shot_rate_hz * sum(self._shot_prices()) * dimming**noise.shot_light_exponent

    def shot_pair_delay_us(self, lux: Light = None) -> Light:
        """The mean wait for the second event of a pair, after the refractory period."""
        delay_us = self.noise.shot_pair_delay_us
        return self.time_constant_us(lux) if delay_us is None else delay_us * self.slowdown(lux)

    def shot_on_share(self) -> float:
        """The share of shot-noise clusters that start with ON. It leans to the threshold that was lowered more."""
        on, off = self._shot_prices()
        return on / (on + off)

    def _shot_prices(self) -> tuple[float, float]:
        """The ON and OFF rates over the reference's total. Noise power and speed both go as 1 / time constant."""
        noise, pixel, reference = self.noise, self.pixel, self.reference
        slower = 1.0
        if reference.time_constant_us:
            slower = max(self.time_constant_us(reference.lux) / reference.time_constant_us, 1e-3)

        def price(threshold_ratio: float) -> float:
            height = noise.threshold_to_noise * threshold_ratio * math.sqrt(slower)
            return _escape_time(noise.threshold_to_noise) / (_escape_time(height) * slower)

        return (
            noise.shot_on_share * price(pixel.threshold_on / reference.threshold_on),
            (1 - noise.shot_on_share) * price(pixel.threshold_off / reference.threshold_off),
        )

    def _light(self, lux: Light) -> Light:
        return self.lux if lux is None else lux


ProfileSource = PathLike | Profile | Mapping[str, Any]


@cache
def _escape_time(height: float) -> float:
    """The mean time, in time constants, that Ornstein-Uhlenbeck noise takes to stray `height` times its RMS.

    This is the power series of sqrt(pi / 2) times the integral of exp(z^2 / 2) erf(z / sqrt 2) from 0 to `height`.
    """
    square = min(height, 20) ** 2
    term, total = square, 0.0
    for n in range(600):
        total += term / (2 * n + 2)
        term *= square / (2 * n + 3)
    return total


def _nested(overrides: Mapping[str, Any], source: str) -> dict[str, Any]:
    """Overrides as a profile's own tables, with bare names put in their sections and scene light converted."""
    _refuse_newer(overrides, source)
    lens = {key: value for key, value in overrides.items() if key in Lens.model_fields}
    if lens and "lux" in overrides:
        raise InputError(f"{source}: give either lux, the light on the chip, or scene_lux with f_number.")
    tables = with_overrides({}, {key: overrides[key] for key in overrides if key not in lens and key not in SECTION_OF})
    for key, table in tables.items():
        if key not in Profile.model_fields:
            known = [*SECTION_OF, *Profile.model_fields, *Lens.model_fields]
            raise InputError(f"{source}: {key}: unknown key. {suggest(key, known)}")
        for figure in table if key in SECTIONS and isinstance(table, Mapping) else ():
            if SECTION_OF.get(figure, key) != key:
                raise InputError(f"{source}: {key}.{figure}: this figure belongs under [{SECTION_OF[figure]}].")
            if overrides.get(figure, table[figure]) != table[figure]:
                raise InputError(f"{source}: {figure} is given twice, with different values. Keep one.")
    bare = {f"{SECTION_OF[key]}.{key}": value for key, value in overrides.items() if key in SECTION_OF}
    return with_overrides(tables, {**bare, "lux": Lens.parse(lens, source).chip_lux()} if lens else bare)


def _refuse_newer(table: Mapping[str, Any], source: str) -> None:
    version = table.get("version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(f"{source} is of version {version}, and this neuroev reads {FORMAT_VERSION}. Upgrade neuroev.")


def _from_table(table: Mapping[str, Any], source: str = "Profile") -> Profile:
    if "profile" in table:
        return Profile.load(table["profile"], **{key: table[key] for key in table if key != "profile"})
    if "version" not in table:
        raise InputError(
            f'{source}: name the profile to start from, as in {{ profile = "davis346", lux = 5 }}, '
            f"or give a whole one, with version = {FORMAT_VERSION}."
        )
    whole = Profile.parse({key: table[key] for key in table if key in Profile.model_fields}, source)
    if whole.name in _built_in_names():
        # An edited copy of a built-in profile must not pass its new values off as published.
        whole = whole._unmarked_where_unlike(_built_in(whole.name), except_for=_fitted(whole))
    return whole._overridden({key: table[key] for key in table if key not in Profile.model_fields}, source)


def _fitted(profile: Profile) -> dict[str, Mark]:
    return {name: mark for name, mark in profile.marks.items() if mark == "fitted"}


def _read(path: Path, extended_by: tuple[Path, ...] = ()) -> Profile:
    if path.resolve() in extended_by:
        raise InputError(f"{path} extends itself. Let it extend another profile.")
    table = {"name": path.stem, **read_toml(path)}
    if table.keys() == {"name"}:
        raise InputError(f'{path} holds no figures. Write at least version = {FORMAT_VERSION}, or extends = "NAME".')
    if "extends" not in table:
        return _from_table({"version": FORMAT_VERSION, **_nested(table, str(path))}, str(path))
    base = find_toml("profiles", str(table.pop("extends")), relative_to=path.parent)
    changes = _nested(table, str(path))
    reference = changes.get("reference")
    start = {key: reference[key] for key in CONDITIONS if key in reference} if isinstance(reference, Mapping) else {}
    return _read(base, (*extended_by, path.resolve()))._overridden({**start, **changes}, str(path))


@cache
def _built_in_names() -> dict[str, Path]:
    return presets("profiles")


@cache
def _built_in(name: str) -> Profile:
    return Profile.parse(read_toml(_built_in_names()[name]), name)


def _validated(source: Any) -> Profile:
    try:
        return Profile.load(source)
    except InputError as error:
        # pydantic puts the field's dotted key in front of a ValueError.
        raise ValueError(str(error)) from None


# For a settings field that holds a profile: "davis346", "mine.toml" or `{ profile = "davis346", lux = 5 }`.
AnyProfile = Annotated[Profile, BeforeValidator(_validated), PlainSerializer(Profile.to_table)]

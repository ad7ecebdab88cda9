"""Robustness suites: named corruptions, each at several levels."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from neuroev.errors import InputError, suggest
from neuroev.files import PathLike, find_toml, presets, read_toml
from neuroev.sensors import Sensor, Stage
from neuroev.sensors.profile import Profile
from neuroev.settings import Settings

CLEAN = "clean"


class Corruption(Settings):
    """One stage or one whole camera, with one of its fields set to each level in turn, mildest first."""

    stage: dict[str, Any] | None = None
    camera: dict[str, Any] | None = None
    vary: str
    levels: Annotated[tuple[float, ...], Field(min_length=1)]
    # What the level measures, for the report. Any symbol goes last, after a comma. Left out, it is `vary`.
    unit: str = ""
    # A physical effect acts on the whole array before an object is cut out, and on a new chip for each sample.
    physical: bool = False
    # The levels that real cameras are assumed to reach. Those outside are marked as stress tests.
    real_range: tuple[float, float] | None = None
    # Kept out of robust training, to show how far that carries over.
    held_out: bool = False

    @model_validator(mode="after")
    def _every_level_is_valid(self) -> Self:
        if (self.stage is None) == (self.camera is None):
            raise ValueError("give either a stage or a camera")
        if len(set(self.levels)) < len(self.levels):
            raise ValueError("a level is listed twice")
        try:
            for level in self.levels:
                self.sensor_at(level)
        except InputError as error:
            raise ValueError(str(error)) from None
        return self

    def camera_at(self, level: float) -> Profile | None:
        return None if self.camera is None else Profile.load({**self.camera, self.vary: level})

    def sensor_at(self, level: float, recorded_with: Profile | None = None) -> Sensor:
        if camera := self.camera_at(level):
            return Sensor.from_profile(camera, recorded_with)
        return Sensor([Stage.from_table({**(self.stage or {}), self.vary: level})])

    def is_stress(self, level: float) -> bool:
        return self.real_range is not None and not self.real_range[0] <= level <= self.real_range[1]


@dataclass(frozen=True)
class Condition:
    """One corruption at one level."""

    corruption: str
    level: float
    unit: str
    sensor: Sensor
    physical: bool = False
    stress: bool = False
    camera: Profile | None = None

    @property
    def effect(self) -> tuple[Any, ...]:
        """Equal only for conditions that give the same events. The corruption's name seeds the noise."""
        return (self.corruption, self.physical, self.sensor) if self.sensor.stages else ()


CLEAN_CONDITION = Condition(CLEAN, 0, "", Sensor())


class Suite(Settings):
    format_version: Literal[1] = 1
    # Raised whenever a level changes, so that a published figure can name what it was measured on.
    version: int = 1
    # Built-in suites whose corruptions come first, and which of those to leave out.
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    corruptions: dict[str, Corruption] = Field(default_factory=dict)

    @classmethod
    def load(cls, name_or_path: PathLike) -> Self:
        if isinstance(name_or_path, str) and name_or_path in _BUILT_IN:
            return _BUILT_IN[name_or_path]
        path = find_toml("suites", name_or_path)
        suite = cls.parse(_with_profiles_found(read_toml(path), path.parent), str(path))
        if CLEAN in suite.corruptions:
            raise InputError(f"{path}: '{CLEAN}' names the uncorrupted condition. Give the corruption another name.")
        if unknown := set(suite.include) - presets("suites").keys():
            raise InputError(f"{path}: include: '{min(unknown)}' is not one of {', '.join(presets('suites'))}.")
        included = {name: found for other in suite.include for name, found in cls.load(other).corruptions.items()}
        for name in suite.exclude:
            if included.pop(name, None) is None:
                raise InputError(f"{path}: exclude: no included suite has '{name}'. {suggest(name, included)}")
        suite = suite.model_copy(update={"include": (), "exclude": (), "corruptions": included | suite.corruptions})
        if isinstance(name_or_path, str) and name_or_path in presets("suites"):
            _BUILT_IN[name_or_path] = suite
        return suite

    def fingerprint(self) -> str:
        """Changes with any level, and with any figure of a profile that the suite names."""
        cameras = (corruption.camera_at(corruption.levels[0]) for corruption in self.corruptions.values())
        texts = (part.model_dump_json(exclude_defaults=True) for part in (self, *cameras) if part is not None)
        return hashlib.sha256("".join(texts).encode()).hexdigest()

    def conditions(self, recorded_with: Profile | None = None) -> list[Condition]:
        """The clean condition, then every corruption at every level. A camera adds only what `recorded_with` lacks."""
        return [CLEAN_CONDITION] + [
            Condition(
                name,
                level,
                corruption.unit or corruption.vary,
                corruption.sensor_at(level, recorded_with),
                corruption.physical or corruption.camera is not None,
                corruption.is_stress(level),
                corruption.camera_at(level),
            )
            for name, corruption in self.corruptions.items()
            for level in corruption.levels
        ]


def _with_profiles_found(table: dict[str, Any], folder: Path) -> dict[str, Any]:
    """A profile's file is found beside the suite's, since a trial runs in another working folder."""
    corruptions = table.get("corruptions")
    for corruption in corruptions.values() if isinstance(corruptions, dict) else ():
        match corruption:
            case {"camera": {"profile": str(name)}} if name not in presets("profiles"):
                corruption["camera"]["profile"] = str(find_toml("profiles", name, folder).resolve())
    return table


# Checking a hundred levels takes a moment, and a search loads the same suite for every trial.
_BUILT_IN: dict[str, Any] = {}

"""What a search may vary: a range or a list of values for each dotted field of an experiment."""

import itertools
import math
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from neuroev.errors import InputError
from neuroev.experiment.config import Experiment
from neuroev.settings import Settings

# One value for each of some dotted fields.
Point = dict[str, Any]

# Tables that hold a whole camera. Naming another profile starts the table afresh.
CAMERAS = ("sensor", "data.camera", "data.recorded_with")
# Enough to tell levels apart, and few enough to read and to type.
SIGNIFICANT_DIGITS = 6


class Range(Settings):
    low: float
    high: float
    log: bool = False
    # How many values a grid takes from it.
    steps: Annotated[int, Field(ge=2, le=10_000)] = 5
    # Left out, it follows from the field.
    whole: bool | None = None

    @model_validator(mode="after")
    def _holds_values(self) -> Self:
        if self.low >= self.high:
            raise ValueError(f"the range from {self.low:g} to {self.high:g} is empty. Put low below high")
        if self.log and self.low <= 0:
            raise ValueError("a range with log = true must start above 0")
        if self.whole and not (self.low.is_integer() and self.high.is_integer()):
            raise ValueError("a range of whole numbers must start and end on one")
        return self

    def at(self, share: float) -> float:
        """The value that lies `share` of the way along, on the range's own scale."""
        value = self.low * (self.high / self.low) ** share if self.log else self.low + share * (self.high - self.low)
        return self.rounded(value)

    def rounded(self, value: float) -> float:
        if self.whole:
            return round(value)
        # A narrow range far from zero needs more digits.
        extra_digits = int(math.log10(max(1, abs(self.high) / (self.high - self.low))))
        return min(max(float(f"{value:.{SIGNIFICANT_DIGITS + extra_digits}g}"), self.low), self.high)


Dimension = Range | list[Any]


def values_of(dimension: Dimension) -> list[Any]:
    """What a grid takes from a dimension."""
    if isinstance(dimension, Range):
        return list(dict.fromkeys(dimension.at(step / (dimension.steps - 1)) for step in range(dimension.steps)))
    return dimension


def extremes_of(dimension: Dimension) -> list[Any]:
    return [dimension.at(0), dimension.at(1)] if isinstance(dimension, Range) else dimension


def grid_of(space: Mapping[str, Dimension]) -> Iterator[Point]:
    for values in itertools.product(*map(values_of, space.values())):
        yield dict(zip(space, values, strict=True))


def size_of(space: Mapping[str, Dimension]) -> int:
    return math.prod(len(values_of(dimension)) for dimension in space.values())


def dotted(table: Mapping[str, Any], keep_ranges: bool = False, prefix: str = "") -> dict[str, Any]:
    """Nested tables as dotted keys. An empty table stays whole."""
    flat: dict[str, Any] = {}
    for key, value in table.items():
        is_branch = isinstance(value, Mapping) and value and not (keep_ranges and _is_range(value))
        flat |= dotted(value, keep_ranges, f"{prefix}{key}.") if is_branch else {prefix + key: value}
    return flat


def _is_range(table: Mapping[str, Any]) -> bool:
    """A field may itself be called `low` or `high`, and then holds a list or a range."""
    return any(not isinstance(table.get(end, []), list | tuple | Mapping) for end in ("low", "high"))


def _dimensions(table: Any) -> Any:
    if not isinstance(table, Mapping):
        return table
    space: dict[str, Dimension] = {}
    for key, value in dotted(table, keep_ranges=True).items():
        if isinstance(value, Mapping):
            try:
                space[key] = Range.parse(value, key)
            except InputError as error:
                raise ValueError(str(error)) from None
        elif isinstance(value, list | tuple) and value:
            space[key] = [choice for index, choice in enumerate(value) if choice not in value[:index]]
        else:
            raise ValueError(f"{key}: give a list of one or more values, or {{ low = ..., high = ... }}, not {value!r}")
    return space


Space = Annotated[dict[str, Dimension], BeforeValidator(_dimensions)]


def moved(experiment: Experiment, point: Mapping[str, Any]) -> Experiment:
    """`experiment` at `point`. A change of camera keeps the light and temperature that had been set."""
    changes = dotted(point)
    for camera in CAMERAS:
        if camera in changes and changes[camera] is None:
            continue
        name = changes.pop(f"{camera}.profile", changes.pop(camera, None))
        if name is not None:
            old = experiment.sensor if camera == "sensor" else getattr(experiment.data, camera[len("data.") :], None)
            kept = [key for key in ("lux", "temperature_c") if old and getattr(old, key) != getattr(old.reference, key)]
            # A name replaces the old table, where a table would be merged with it.
            experiment = experiment.replace({camera: name}).replace({camera: {key: getattr(old, key) for key in kept}})
    return experiment.replace(changes) if changes else experiment

"""Fitting a large sensor to a model: a region of interest, then spatial binning."""

from dataclasses import dataclass
from typing import Self

from neuroev.errors import InputError
from neuroev.events import Events
from neuroev.geometry import Box, binned, binned_size, crop

# A DAVIS346 passes as it is. A batch of 32 EST grids of 1280 x 720 would take over 2 GB before the network starts.
LONGEST_UNBINNED_SIDE_PX = 400


@dataclass(frozen=True)
class Fit:
    sensor_size: tuple[int, int]
    roi: tuple[int, int, int, int] | None = None
    binning: int = 1

    @classmethod
    def choose(cls, sensor_size: tuple[int, int], roi: tuple[int, int, int, int] | None, binning: int | None) -> Self:
        """Where `binning` is None, the least that leaves no side too long."""
        longest_px = max(roi[2:] if roi else sensor_size)
        return cls(sensor_size, roi, binning or -(-longest_px // LONGEST_UNBINNED_SIDE_PX))

    def __post_init__(self) -> None:
        width, height = self.sensor_size
        if self.roi and (self.roi[0] + self.roi[2] > width or self.roi[1] + self.roi[3] > height):
            raise InputError(
                f"data.roi is {list(self.roi)} as (x, y, width, height), which leaves the {width} x {height} sensor."
            )

    @property
    def size(self) -> tuple[int, int]:
        """The (width, height) that the model sees."""
        return binned_size(self.roi[2:] if self.roi else self.sensor_size, self.binning)

    def __call__(self, events: Events) -> Events:
        if self.roi:
            events = crop(events, Box(*self.roi))
        return binned(events, self.binning) if self.binning > 1 else events

    def notes(self, events_before: int, events_after: int) -> list[str]:
        """What fitting discards."""
        notes = []
        if self.roi:
            lost_share = 1 - events_after / events_before if events_before else 0
            notes.append(f"The region of interest {list(self.roi)} discards {lost_share:.1%} of the events.")
        if self.binning > 1:
            notes.append(
                f"Binning merges {self.binning} x {self.binning} pixels into one, leaving {self.size[0]} x "
                f"{self.size[1]}. It keeps every event and discards finer position. Set it with data.binning."
            )
        return notes

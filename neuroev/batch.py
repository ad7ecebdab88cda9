"""`Batch`: the events of several samples as joined torch columns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from neuroev.errors import InputError
from neuroev.events import Columns, Events


@dataclass(frozen=True)
class Tensors:
    """A record whose tensors move together."""

    def to(self, device: torch.device | str, non_blocking: bool = False) -> Self:
        return map_tensors(self, lambda tensor: tensor.to(device, non_blocking=non_blocking))

    def pin_memory(self) -> Self:
        return map_tensors(self, Tensor.pin_memory)


def map_tensors(value: Any, change: Callable[[Tensor], Tensor]) -> Any:
    """`value` with each tensor changed, through plain lists, plain tuples and `Tensors`."""
    if isinstance(value, Tensor):
        return change(value)
    if isinstance(value, Tensors):
        return replace(value, **{name: map_tensors(part, change) for name, part in vars(value).items()})
    if type(value) in (list, tuple):
        return type(value)(map_tensors(part, change) for part in value)
    return value


@dataclass(frozen=True)
class Batch(Tensors):
    """Sample i owns events `offsets[i]` to `offsets[i + 1]` and the span `[start_us[i], end_us[i])`."""

    t: Tensor
    x: Tensor
    y: Tensor
    p: Tensor
    offsets: Tensor
    start_us: Tensor
    end_us: Tensor
    width: int
    height: int
    # Which events count, if not all do. Taking the others out would mean waiting for the device.
    keep: Tensor | None = None

    @classmethod
    def of(cls, samples: Sequence[Events]) -> Self:
        sizes = {events.size for events in samples}
        if len(sizes) != 1:
            raise InputError(f"A batch needs at least one sample, all of one sensor size, but has {sorted(sizes)}.")
        t, x, y, p, _ = map(torch.from_numpy, Columns.concatenate(events.columns for events in samples))
        offsets = torch.from_numpy(np.cumsum([0, *map(len, samples)]))
        start_us = torch.tensor([events.start_us for events in samples])
        end_us = torch.tensor([events.end_us for events in samples])
        return cls(t, x, y, p, offsets, start_us, end_us, *sizes.pop())

    def __len__(self) -> int:
        return len(self.start_us)

    def sample_of_event(self) -> Tensor:
        # `repeat_interleave` would give each sample to a single warp of a GPU.
        return torch.bucketize(torch.arange(len(self.t), device=self.t.device), self.offsets, right=True) - 1

    def mask(self) -> Tensor:
        return torch.ones_like(self.t, dtype=torch.bool) if self.keep is None else self.keep

    def number_kept(self, sample_of_event: Tensor) -> tuple[Tensor, Tensor]:
        """For each event, how many of its sample's are kept before it; and for each sample, how many are kept."""
        before = self._kept_before()
        firsts = before[self.offsets]
        return before[:-1] - firsts[sample_of_event], firsts.diff()

    def first(self, duration_us: int) -> Self:
        """Each sample over that long from its start."""
        end_us = self.start_us + duration_us
        return replace(self, end_us=end_us, keep=self.mask() & (self.t < end_us[self.sample_of_event()]))

    def compacted(self) -> Self:
        """Only the events that are kept. It waits for the device."""
        if self.keep is None:
            return self
        kept = self.keep.nonzero().squeeze(1)
        t, x, y, p = (column[kept] for column in (self.t, self.x, self.y, self.p))
        return replace(self, t=t, x=x, y=y, p=p, offsets=self._kept_before()[self.offsets], keep=None)

    def _kept_before(self) -> Tensor:
        return torch.nn.functional.pad(self.mask().cumsum(0), (1, 0))

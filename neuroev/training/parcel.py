"""All tensors of a batch in one buffer, since each crossing to a process or a device has a cost for every tensor."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import torch
from torch import Tensor

from neuroev.batch import map_tensors

# What CUDA's own allocations guarantee, and compiled kernels assume.
ALIGNMENT_BYTES = 256


@dataclass(frozen=True)
class _Place:
    first_byte: int
    size_bytes: int
    dtype: torch.dtype
    shape: torch.Size

    def within(self, data: Tensor) -> Tensor:
        return data[self.first_byte : self.first_byte + self.size_bytes].view(self.dtype).view(self.shape)


@dataclass(frozen=True)
class Parcel:
    # It may be longer than `size_bytes`.
    data: Tensor
    size_bytes: int
    # The item, with a `_Place` for each of its tensors.
    layout: Any

    @classmethod
    def of(cls, item: Any, room_for: Callable[[int], Tensor]) -> Self:
        """`item`, packed in the bytes that `room_for(size_bytes)` gives."""
        placed: list[tuple[_Place, Tensor]] = []
        size_bytes = 0

        def place(tensor: Tensor) -> _Place:
            nonlocal size_bytes
            placed.append((_Place(size_bytes, tensor.nbytes, tensor.dtype, tensor.shape), tensor))
            size_bytes += tensor.nbytes + -tensor.nbytes % ALIGNMENT_BYTES
            return placed[-1][0]

        layout = map_tensors(item, place)
        data = room_for(size_bytes)
        for where, tensor in placed:
            where.within(data).copy_(tensor)
        return cls(data, size_bytes, layout)

    def copied_to(self, device: torch.device) -> Self:
        return replace(self, data=self.data[: self.size_bytes].to(device, non_blocking=True, copy=True))

    def opened(self) -> Any:
        """The item, as views of `data`."""
        return map_tensors(self.layout, lambda place: place.within(self.data), _Place)

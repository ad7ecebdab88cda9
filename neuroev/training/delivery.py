"""Bringing batches from worker processes to the device, while it works on earlier ones."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Self

import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from neuroev.errors import InputError
from neuroev.training.parcel import Parcel

ITEMS_AHEAD_PER_WORKER = 2
# A worker is set to a new item as an old one is handed out, so it needs a buffer for that one too.
BUFFERS_PER_WORKER = ITEMS_AHEAD_PER_WORKER + 1
# Batches differ in size, and a new buffer is dear.
BUFFER_SPARE_SHARE = 0.25


def delivered(items: Any, device: torch.device, workers: int) -> Iterator[Any]:
    """The items of an indexable set, in order, made by `workers` processes and moved to `device`."""
    on_cuda = device.type == "cuda"
    if not (workers or on_cuda):
        yield from (items[index] for index in range(len(items)))
        return
    loader: DataLoader[Any] = DataLoader(
        _Packer(items, for_other_process=workers > 0),
        batch_size=None,
        num_workers=workers,
        prefetch_factor=ITEMS_AHEAD_PER_WORKER if workers else None,
        pin_memory=on_cuda,
        # Its own generator, or the loader would draw from the one that dropout uses.
        generator=torch.Generator(),
    )
    copier = torch.cuda.Stream(device) if on_cuda else None
    # torch maps a worker's buffer only once for as long as a tensor refers to it.
    mapped: deque[Tensor] = deque(maxlen=workers * BUFFERS_PER_WORKER)
    for sent in loader:
        if isinstance(sent, InputError):
            raise sent
        mapped.append(sent.buffer)
        yield (sent.parcel.copied_to(device) if copier is None else _copied_on(copier, sent.parcel)).opened()


def _copied_on(copier: torch.cuda.Stream, parcel: Parcel) -> Parcel:
    """The host runs ahead of the GPU, so a copy on a stream of its own overlaps the previous step."""
    main = torch.cuda.current_stream(copier.device)
    with torch.cuda.stream(copier):
        parcel = parcel.copied_to(copier.device)
    main.wait_stream(copier)
    # Or a later copy could be given this memory while the step is still reading it.
    parcel.data.record_stream(main)
    return parcel


@dataclass(frozen=True)
class _Sent:
    parcel: Parcel
    # Where the parcel was packed.
    buffer: Tensor

    def pin_memory(self) -> Self:
        """The loader calls this, in a thread of its own."""
        return replace(self, parcel=replace(self.parcel, data=self.buffer[: self.parcel.size_bytes].pin_memory()))


@dataclass
class _Packer(Dataset[Any]):
    """Packs items in a few buffers in turn, since fresh shared memory takes several times as long to fill."""

    items: Any
    for_other_process: bool
    buffers: deque[Tensor] = field(default_factory=deque)

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, index: int) -> _Sent | InputError:
        try:
            parcel = Parcel.of(self.items[index], self._next_buffer)
        except InputError as error:
            # A loader would raise it with the whole traceback for its message.
            return error
        return _Sent(parcel, parcel.data)

    def _next_buffer(self, size_bytes: int) -> Tensor:
        if not self.for_other_process:
            return torch.empty(size_bytes, dtype=torch.uint8, pin_memory=True)
        buffer = self.buffers.popleft() if len(self.buffers) == BUFFERS_PER_WORKER else None
        if buffer is None or len(buffer) < size_bytes:
            buffer = torch.empty(round(size_bytes * (1 + BUFFER_SPARE_SHARE)), dtype=torch.uint8).share_memory_()
        self.buffers.append(buffer)
        return buffer

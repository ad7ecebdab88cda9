"""Choosing the device and the precision, and moving work there."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

from neuroev.batch import map_tensors
from neuroev.errors import InputError
from neuroev.training.settings import Train

MOST_AUTOMATIC_WORKERS = 8


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    dtype: torch.dtype
    workers: int

    @classmethod
    def choose(cls, train: Train) -> Self:
        device = _device(train.device)
        dtype = _fastest_dtype(device) if train.precision == "auto" else getattr(torch, train.precision)
        # On a CPU the model already uses every core.
        spare_cores = min(MOST_AUTOMATIC_WORKERS, torch.get_num_threads() - 1) if device.type == "cuda" else 0
        return cls(device, dtype, spare_cores if train.workers is None else train.workers)

    def __str__(self) -> str:
        name = torch.cuda.get_device_name(self.device) if self.device.type == "cuda" else "CPU"
        return f"{name}, {str(self.dtype).removeprefix('torch.')}"

    def place(self, network: nn.Module) -> nn.Module:
        network.to(self.device)
        for module in network.modules():
            if isinstance(module, nn.Conv2d):
                module.weight.data = module.weight.data.contiguous(memory_format=torch.channels_last)
        return network

    def logits(self, network: Callable[..., Tensor], inputs: Sequence[Any]) -> Tensor:
        with self.autocast():
            return network(*(value.to(self.device, non_blocking=True) for value in inputs)).float()

    def autocast(self) -> torch.autocast:
        mixed = self.dtype != torch.float32
        return torch.autocast(self.device.type, self.dtype if mixed else None, enabled=mixed)

    def prefetch(self, batches: Any) -> Iterator[Any]:
        """The items of an indexable set of ready batches, in order, made by the workers and moved to the device."""
        # Its own generator, or the loader would draw from the one that dropout uses.
        loader: DataLoader[Any] = DataLoader(
            _FaultsAsItems(batches),
            batch_size=None,
            num_workers=self.workers,
            pin_memory=self.device.type == "cuda",
            generator=torch.Generator(),
        )
        copier = torch.cuda.Stream(self.device) if self.device.type == "cuda" else None
        for item in loader:
            if isinstance(item, InputError):
                raise item
            yield item if copier is None else self._move_on(copier, item)

    def move(self, item: Any) -> Any:
        return map_tensors(item, lambda tensor: tensor.to(self.device, non_blocking=True))

    def _move_on(self, copier: torch.cuda.Stream, item: Any) -> Any:
        """The host runs ahead of the GPU, so a copy on a stream of its own overlaps the previous step."""
        main = torch.cuda.current_stream(self.device)

        def for_main(tensor: Tensor) -> Tensor:
            # Or a later copy could be given this memory while the step is still reading it.
            tensor.record_stream(main)
            return tensor

        with torch.cuda.stream(copier):
            moved = self.move(item)
        main.wait_stream(copier)
        return map_tensors(moved, for_main)

    @contextmanager
    def seeded(self, seed: int) -> Iterator[None]:
        """Seed torch inside the block, and leave the caller's random state as it was."""
        on_cuda = self.device.type == "cuda"
        with torch.random.fork_rng(devices=[self.device] if on_cuda else []):
            torch.default_generator.manual_seed(seed)
            if on_cuda:
                with torch.cuda.device(self.device):
                    torch.cuda.manual_seed(seed)
            yield


@dataclass
class _FaultsAsItems(Dataset[Any]):
    """A loader would raise a worker's error with the whole traceback for its message."""

    batches: Any

    def __len__(self) -> int:
        return len(self.batches)

    def __getitem__(self, index: int) -> Any:
        try:
            return self.batches[index]
        except InputError as error:
            return error


def _device(name: str) -> torch.device:
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise InputError(
            f"train.device is '{name}', but torch finds {torch.cuda.device_count()} CUDA devices. "
            "Use train.device=cpu, or check the driver and the torch build."
        )
    return device


def _fastest_dtype(device: torch.device) -> torch.dtype:
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    # Emulated bfloat16 is slower than float32.
    capabilities = torch.cpu.get_capabilities()
    return torch.bfloat16 if capabilities.get("avx512_bf16") or capabilities.get("amx_bf16") else torch.float32

"""What the benchmarks that train a network share: synthetic samples of GEN1's size, and the bare loop."""

import os
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from benchmarks.harness import Job, seconds
from neuroev import Events
from neuroev.data import Sample
from neuroev.data.augment import Augment
from neuroev.data.fitting import Fit
from neuroev.data.pipeline import Pipeline
from neuroev.data.training_noise import TrainingNoise
from neuroev.models.model import Model, Task
from neuroev.sensors import Sensor, Stage
from neuroev.training.batches import Prepared
from neuroev.training.hardware import MOST_AUTOMATIC_WORKERS, Hardware
from neuroev.training.settings import Train

SIZE, DURATION_US = (304, 240), 100_000


def hardware_for(device: str) -> Hardware:
    hardware = Hardware.choose(Train(device=device))
    # The benchmarks allow torch one thread, from which no workers would follow.
    workers = min(MOST_AUTOMATIC_WORKERS, os.cpu_count() - 1) if hardware.device.type == "cuda" else 0
    return replace(hardware, workers=workers)


def device_seconds(job: Job, hardware: Hardware, **options: Any) -> float:
    """`seconds` by the wall clock, until the device has finished too."""

    def to_the_end() -> None:
        job()
        torch.get_device_module(hardware.device).synchronize(hardware.device)

    return seconds(to_the_end, clock=time.perf_counter, **options)


def samples_of(events: Events, count: int) -> list[Sample]:
    return [Sample(f"clip{number}", number % 2, lambda: events) for number in range(count)]


def new_network(model: Model) -> nn.Module:
    return model.build(Task(("car", "pedestrian"), SIZE, DURATION_US))


def new_pipeline(model: Model, noise: Sequence[Stage], on_device: bool = False) -> Pipeline:
    return Pipeline(Sensor(), Fit(SIZE), model.inputs(), Augment(), 0, TrainingNoise(stages=noise), on_device=on_device)


def learn(
    network: nn.Module, optimizer: torch.optim.Optimizer, hardware: Hardware, batches: Iterable[tuple[Prepared, Tensor]]
) -> None:
    network.train()
    for (inputs,), targets in batches:
        nn.functional.cross_entropy(hardware.logits(network, inputs), targets).backward()
        optimizer.step()
        optimizer.zero_grad()

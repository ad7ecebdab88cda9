"""Training and evaluating EST-ResNet34 in noise, against the usual stack: tonic, per-event EST and float32.

The samples are synthetic, on GEN1's 304 x 240 pixels and 100 ms, and the network takes 224 x 224, as in the paper.
It runs on a GPU if there is one, where both sides get the same number of worker processes.
"""

import copy
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import tonic.transforms
import torch
from torch import Tensor
from torch.nn import functional
from torch.utils.data import DataLoader

from benchmarks.harness import print_versions, uniform_events
from benchmarks.training import (
    DURATION_US,
    SIZE,
    device_seconds,
    hardware_for,
    learn,
    new_network,
    new_pipeline,
    samples_of,
)
from neuroev import Events
from neuroev.data.suite import CLEAN_CONDITION, Condition
from neuroev.io import to_structured
from neuroev.models.image import ImageNetwork, ResNet34
from neuroev.sensors import BackgroundActivity, Dropout, Jitter, Sensor, Stage
from neuroev.training.batches import TrainingBatches
from neuroev.training.evaluation import log_probabilities
from neuroev.training.hardware import Hardware
from neuroev.training.optimizers import make_optimizer
from neuroev.training.settings import Train
from tests.est_oracle import deposit_each, times_and_cells

MODEL = ResNet34(pretrained=False, fit="crop")
LEVELS = (1, 2, 3)
Transform = Callable[[np.ndarray], np.ndarray]


def noise_at(level: int) -> list[tuple[Stage, Transform]]:
    """The effects that both libraries have."""
    added = round(0.1 * level * SIZE[0] * SIZE[1] * DURATION_US * 1e-6)
    return [
        (BackgroundActivity(rate_hz=0.1 * level), tonic.transforms.UniformNoise((*SIZE, 2), n=added)),
        (
            Jitter(std_us=100 * level),
            tonic.transforms.TimeJitter(100 * level, clip_negative=True, sort_timestamps=True),
        ),
        (Dropout(probability=0.05 * level), tonic.transforms.DropEvent(p=0.05 * level)),
    ]


class Workload(NamedTuple):
    batch_size: int
    training_steps: int
    evaluation_batches: int


class UsualStack:
    def __init__(self, network: ImageNetwork, events: Events, hardware: Hardware, work: Workload) -> None:
        self.network, self.hardware, self.work = copy.deepcopy(network).to(hardware.device), hardware, work
        self.optimizer = torch.optim.Adam(self.network.parameters())
        self.records = to_structured(events, np.dtype([(name, np.int64) for name in "xytp"]))

    def batch(self, transforms: list[Transform]) -> tuple[Tensor, Tensor]:
        noisy = [tonic.transforms.Compose(transforms)(self.records) for _ in range(self.work.batch_size)]
        samples = [Events(**{name: each[name] for name in "txyp"}, width=SIZE[0], height=SIZE[1]) for each in noisy]
        return times_and_cells(samples, MODEL.est.bins)

    def logits(self, transforms_by_batch: list[list[Transform]]) -> Iterator[Tensor]:
        device, shape = self.hardware.device, (self.work.batch_size, 2 * MODEL.est.bins, SIZE[1], SIZE[0])
        options = {"num_workers": self.hardware.workers, "pin_memory": device.type == "cuda"}
        for batch in DataLoader(transforms_by_batch, batch_size=None, collate_fn=self.batch, **options):
            grid = deposit_each(
                self.network.grid.kernel, *(part.to(device, non_blocking=True) for part in batch), shape
            )
            margin = (SIZE[0] - SIZE[1]) // 2
            image = functional.interpolate(grid[..., margin:-margin], MODEL.input_size, mode="bilinear")
            yield self.network.backbone(image)

    def train(self) -> None:
        self.network.train()
        for logits in self.logits([[transform for _, transform in noise_at(LEVELS[0])]] * self.work.training_steps):
            functional.cross_entropy(logits, torch.arange(len(logits), device=logits.device) % 2).backward()
            self.optimizer.step()
            self.optimizer.zero_grad()

    @torch.no_grad()
    def evaluate(self) -> Tensor:
        self.network.eval()
        conditions = [[], *([transform] for level in LEVELS for _, transform in noise_at(level))]
        return torch.stack(list(self.logits(conditions * self.work.evaluation_batches))).log_softmax(dim=2).cpu()


class Ours:
    def __init__(self, network: ImageNetwork, events: Events, hardware: Hardware, work: Workload) -> None:
        self.network, self.hardware, self.work = hardware.place(copy.deepcopy(network)), hardware, work
        self.settings = Train(batch_size=work.batch_size, optimizer="adam")
        self.optimizer = make_optimizer(self.network, self.settings)
        self.samples = samples_of(events, work.training_steps * work.batch_size)
        self.pipeline = new_pipeline(MODEL, [stage for stage, _ in noise_at(LEVELS[0])], hardware.device.type == "cuda")

    def train(self) -> None:
        batches = self.hardware.prefetch(TrainingBatches(self.samples, 2, self.pipeline, self.settings, seed=0))
        learn(self.network, self.optimizer, self.hardware, batches)

    def evaluate(self) -> Tensor:
        noisy = [
            Condition(stage.kind(), level, "", Sensor([stage])) for level in LEVELS for stage, _ in noise_at(level)
        ]
        samples = self.samples[: self.work.evaluation_batches * self.work.batch_size]
        arguments = self.pipeline, [CLEAN_CONDITION, *noisy], self.hardware, self.work.batch_size
        return torch.tensor(log_probabilities(self.network, samples, *arguments))


def rows(event_count: int, hardware: Hardware, work: Workload) -> Iterator[str]:
    events, network = uniform_events(event_count, *SIZE, DURATION_US), new_network(MODEL)
    both = hardware, replace(hardware, dtype=torch.float32)

    def stacks(work: Workload) -> list[Ours | UsualStack]:
        return [*(Ours(network, events, each, work) for each in both), UsualStack(network, events, hardware, work)]

    # A short run warms up. The noise is drawn differently, so it compares the clean answers.
    short = stacks(Workload(work.batch_size, 1, 1))
    _, in_float32, usual = (stack.evaluate()[0] for stack in short)
    torch.testing.assert_close(in_float32, usual, rtol=1e-3, atol=1e-3)
    for stack in short:
        stack.train()

    timed = stacks(work)
    for task, batches in ("evaluate", work.evaluation_batches * (1 + 3 * len(LEVELS))), ("train", work.training_steps):
        times_s = (device_seconds(getattr(stack, task), hardware, least_runs=1, warm_up=False) for stack in timed)
        ours_ms, float32_ms, usual_ms = (1e3 * time_s / batches / work.batch_size for time_s in times_s)
        times = " | ".join(f"{time_ms:.3g}" for time_ms in (ours_ms, float32_ms, usual_ms))
        yield f"| {task}, {event_count:,} events | {times} | {usual_ms / ours_ms:.1f}x | {float32_ms / ours_ms:.1f}x |"


def main() -> None:
    hardware = hardware_for("auto")
    work = Workload(32, 64, 8) if hardware.device.type == "cuda" else Workload(8, 2, 1)
    print_versions(f"EST-ResNet34 in noise ({hardware}, {hardware.workers} workers)", "torch", "tonic")
    print("| ms a sample | neuroev | neuroev in float32 | Usual stack | Ratio | From precision alone |")
    print("|---|--:|--:|--:|--:|--:|")
    for event_count in 10_000, 100_000:
        for row in rows(event_count, hardware, work):
            print(row, flush=True)


if __name__ == "__main__":
    main()

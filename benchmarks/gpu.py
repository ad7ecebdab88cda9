"""The device path: the per-event chain alone, and training in noise against training on ready-made tensors.

The events are synthetic. `--device cpu --scale 0.01` only shows that the script runs.
"""

import argparse

import torch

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
from neuroev.batch import Batch
from neuroev.models.image import ResNet34
from neuroev.representations.inputs import VoxelGrid
from neuroev.sensors import Dropout, PolarityFlip, Sensor, Shift
from neuroev.sensors.device import Pending, last_steps, take_steps
from neuroev.training.batches import TrainingBatches
from neuroev.training.hardware import Hardware
from neuroev.training.optimizers import make_optimizer
from neuroev.training.settings import Train

NOISE = Shift(fraction=0.1), Dropout(probability=0.1), PolarityFlip(probability=0.1)


def print_chain(hardware: Hardware, scale: float) -> None:
    events, sensor = uniform_events(round(1_000_000 * scale), *SIZE), Sensor(NOISE)
    pending = [Pending(events, sensor, seed) for seed in range(32)]
    batch, steps = hardware.move((Batch.of([events] * len(pending)), last_steps(pending)))
    on_device, on_host = take_steps(batch, steps).compacted().to("cpu"), Batch.of([each.sensed() for each in pending])
    torch.testing.assert_close(vars(on_device), vars(on_host), rtol=0, atol=0)
    rate_hz = len(batch.t) / device_seconds(lambda: take_steps(batch, steps), hardware)
    print(f"| Shift, dropout and polarity flip on {len(batch.t):,} events | {rate_hz / 1e9:.3g} billion events/s |")


def print_training(name: str, model: ResNet34, event_count: int, hardware: Hardware, scale: float) -> None:
    """A whole epoch, with the start of its workers, against as many steps on one batch that lies on the device."""
    train, steps = Train(batch_size=max(2, round(64 * scale))), max(2, round(300 * scale))
    network = hardware.place(new_network(model))
    optimizer = make_optimizer(network, train)
    samples = samples_of(uniform_events(event_count, *SIZE, DURATION_US), steps * train.batch_size)
    batches = TrainingBatches(samples, 2, new_pipeline(model, NOISE, on_device=True), train, seed=0)
    staged, targets = hardware.move(batches[0])
    ready_made = [(list(staged), targets)] * steps
    noisy_s, ready_s = (
        device_seconds(lambda epoch=epoch: learn(network, optimizer, hardware, epoch()), hardware, warm_up=False)
        for epoch in (lambda: hardware.prefetch(batches), lambda: ready_made)
    )
    outcome = f"{len(samples) / noisy_s:.0f} samples/s, {ready_s / noisy_s:.0%} of the speed on ready-made tensors"
    print(f"| ResNet34 on {name} of {event_count:,} noisy events | {outcome} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--scale", type=float, default=1, help="of the batches and the number of steps")
    arguments = parser.parse_args()
    if arguments.device == "cuda" and not torch.cuda.is_available():
        print("\n### The device path\n\nNot run: there is no CUDA device.")
        return
    hardware = hardware_for(arguments.device)
    print_versions(f"The device path ({hardware}, {hardware.workers} workers)", "torch")
    print("| Case | Result |\n|---|--:|")
    print_chain(hardware, arguments.scale)
    for name, representation in ("voxel grids", VoxelGrid()), ("EST", None):
        model = ResNet34(pretrained=False, fit="crop", representation=representation)
        for event_count in 10_000, 100_000:
            print_training(name, model, event_count, hardware, arguments.scale)


if __name__ == "__main__":
    main()

"""What ten times the input costs in time, and in memory when streamed, for each stage, grid and `Camera`.

The input is synthetic, and grows in duration at a steady rate. `files` does the same for each format.
"""

from collections import deque
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from benchmarks.camera import FPS, panned_texture
from benchmarks.harness import Job, looped, peak_mb, print_versions, seconds_in_fresh_memory, uniform_events
from neuroev import Events
from neuroev.batch import Batch
from neuroev.models.est import Est, EventSpikeTensor
from neuroev.representations import frames, voxel_grid
from neuroev.representations.graph import voxel_graph
from neuroev.sensors import Camera, Sensor
from tests.sensors.test_contract import STAGES

PIECE = uniform_events(100_000, 346, 260, 100_000)
LOOPS = 5
FRAMES = panned_texture(20, 128, 96)
# Given how many times longer than the shortest the input is.
Sized = Callable[[int], Job]


def pieces(length: int) -> Iterator[Events]:
    return looped(PIECE.chunks, PIECE.duration_us, length * LOOPS)


def on_whole(function: Callable[[Events], object]) -> Sized:
    return lambda length: partial(function, Events.join(pieces(length)))


def streamed(sensor: Sensor) -> Sized:
    return lambda length: lambda: deque(sensor.stream(pieces(length)), 0)


def filming(length: int) -> Job:
    images = np.concatenate([FRAMES, FRAMES[::-1]] * length)
    return partial(Camera.load("davis346").record, images, np.arange(len(images)) * 1_000_000 // FPS)


def time_ratio(sized: Sized, shortest: int = 1) -> float:
    short_s, long_s = (seconds_in_fresh_memory(sized(shortest * factor), rounds=2, runs=2) for factor in (1, 10))
    return long_s / short_s


def main() -> None:
    print_versions(f"Ten times the input, from {LOOPS * len(PIECE):,} events")
    print("| Feature | Time, whole | And ten times again | Time, streamed | Peak MB streamed |\n|---|--:|--:|--:|--:|")
    sensors = {stage.kind(): Sensor([stage]) for stage in STAGES} | {
        name: Sensor.load(name) for name in ("davis346", "imx636")
    }
    for name, sensor in sensors.items():
        # Only the shortest input fits the processor's cache, so the second step is the fairer one.
        ratios = time_ratio(on_whole(sensor)), time_ratio(on_whole(sensor), 10), time_ratio(streamed(sensor))
        times = " | ".join(f"{ratio:.1f}x" for ratio in ratios)
        short_mb, long_mb = (peak_mb(streamed(sensor)(length)) for length in (1, 10))
        print(f"| {name} | {times} | {short_mb:.1f} to {long_mb:.1f} |", flush=True)
    est = EventSpikeTensor(Est())
    for name, sized in {
        "frames": on_whole(partial(frames, bins=9)),
        "voxel grid": on_whole(partial(voxel_grid, bins=9)),
        "voxel graph": on_whole(voxel_graph),
        "EST": on_whole(lambda events: est(Batch.of([events]))),
        f"Camera, from {2 * len(FRAMES)} frames": filming,
    }.items():
        print(f"| {name} | {time_ratio(sized):.1f}x | | | |", flush=True)


if __name__ == "__main__":
    main()

"""The same work through each interface: streams, the command line, a DataLoader and a tonic transform.

The events are synthetic. Commands are timed by the wall clock.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import eventcv
import numpy as np
import tonic.transforms
from torch.utils.data import DataLoader

import neuroev
from benchmarks.harness import compare, print_heading, print_versions, seconds, uniform_events
from benchmarks.peers import in_eventcv
from benchmarks.threads import SENSOR
from neuroev import Events
from neuroev.io import to_structured
from neuroev.representations import voxel_grid
from neuroev.tonic import SensorTransform

LONG_EVENTS = 50_000_000
BINS = 9
wall_seconds = partial(seconds, clock=time.perf_counter)


def eventcv_chain(stream: eventcv.EventStream, seed: int = 0) -> eventcv.EventStream:
    return stream.refractory_filter(100).time_jitter(sigma_us=200, seed=seed).event_drop(0.1, seed=seed)


def compare_counting(case: str, count: int, ours: Callable[[], int], peer: str, theirs: Callable[[], int]) -> None:
    """Both jobs return how many events they keep."""
    assert abs(ours() - theirs()) < 0.03 * count, case
    compare(case, count, ours, {peer: theirs}, warm_up=False)


def compare_from_a_file(path: Path, events: Events) -> None:
    def theirs() -> int:
        return len(eventcv_chain(eventcv.load(str(path), sensor_size=events.size, time_unit="us")))

    for case, ours in {
        "whole": lambda: len(SENSOR(neuroev.read(path))),
        "streamed": lambda: sum(map(len, SENSOR.stream(neuroev.stream(path)))),
    }.items():
        compare_counting(f"From a DAT file, {case}, {len(events):,} events", len(events), ours, "eventcv", theirs)


def compare_in_a_loader(events: Events, samples: int) -> None:
    stream = in_eventcv(events)

    def ours(seed: int) -> tuple[np.ndarray, int]:
        noisy = SENSOR(events, seed)
        return voxel_grid(noisy, BINS), len(noisy)

    def theirs(seed: int) -> tuple[np.ndarray, int]:
        noisy = eventcv_chain(stream, seed)
        return noisy.voxel(bins=BINS, window_us=events.duration_us).numpy(), len(noisy)

    def epoch(make: Callable[[int], tuple[np.ndarray, int]]) -> int:
        return sum(int(counts.sum()) for _, counts in DataLoader(_Made(make, samples), batch_size=32))

    case = f"To voxel grids in a DataLoader, samples of {len(events):,} events"
    compare_counting(case, samples * len(events), partial(epoch, ours), "eventcv", partial(epoch, theirs))


class _Made:
    def __init__(self, make: Callable[[int], object], count: int) -> None:
        self.make, self.count = make, count

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: int) -> object:
        return self.make(index)


def compare_as_a_transform(events: Events) -> None:
    records = to_structured(events, np.dtype([(name, np.int64) for name in "xytp"]))
    ours = SensorTransform(SENSOR, events.size)
    jitter = tonic.transforms.TimeJitter(std=200, clip_negative=True, sort_timestamps=True)
    theirs = tonic.transforms.Compose([tonic.transforms.RefractoryPeriod(100), jitter, tonic.transforms.DropEvent(0.1)])
    case = f"As a tonic transform, {len(events):,} events"
    compare_counting(case, len(events), lambda: len(ours(records)), "tonic", lambda: len(theirs(records)))


def command(program: str, *words: object) -> Callable[[], object]:
    line = [Path(sys.executable).with_name(program), *map(str, words)]
    return partial(subprocess.run, line, check=True, capture_output=True)


def print_commands(small: Path, long: Path) -> None:
    print_versions("Commands", "eventcv")
    print("| Command | neuroev, s | eventcv, s | Ratio |\n|---|--:|--:|--:|")
    for case, words in {
        "`--help`": ["--help"],
        "`info`, 5,000 events": ["info", small],
        f"`info`, {LONG_EVENTS:,} events": ["info", long],
        "`convert` DAT to EVT2, 5,000 events": ["convert", small, small.with_suffix(".raw")],
        f"`convert` DAT to EVT2, {LONG_EVENTS:,} events": ["convert", long, long.with_suffix(".raw")],
    }.items():
        own_words = ["--overwrite", "--format", "evt2"] if words[0] == "convert" else []
        ours_s, theirs_s = map(wall_seconds, (command("neuroev", *words, *own_words), command("eventcv", *words)))
        print(f"| {case} | {ours_s:.2f} | {theirs_s:.2f} | {theirs_s / ours_s:.1f}x |", flush=True)
    for path, count in (small, 5000), (long, LONG_EVENTS):
        emulate = command(
            "neuroev", "emulate", path, path.with_suffix(".out.dat"), "--sensor", "davis346", "--overwrite"
        )
        print(f"| `emulate` davis346, {count:,} events | {wall_seconds(emulate):.2f} | none | |", flush=True)


def main() -> None:
    small, medium = uniform_events(5000, 34, 34, 300_000), uniform_events(100_000, duration_us=100_000)
    with tempfile.TemporaryDirectory() as folder:
        paths = Path(folder, "small.dat"), Path(folder, "long.dat")
        print_heading("Refractory, jitter and dropout, through each interface", "eventcv", "tonic", "torch")
        for path, events in zip(paths, (small, uniform_events(LONG_EVENTS, 346, 260, 25_000_000)), strict=True):
            neuroev.write(events, path)
            compare_from_a_file(path, events)
        for events, samples in (small, 1024), (medium, 64):
            compare_in_a_loader(events, samples)
            compare_as_a_transform(events)
        print_commands(*paths)


if __name__ == "__main__":
    main()

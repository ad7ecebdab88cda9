"""Whole camera profiles: live speed on a real recording, the cost of small samples, and memory over a long stream.

The real recording needs NEUROEV_TEST_DATA. Times are one thread's CPU time.
"""

import argparse
import itertools
import resource
import subprocess
import sys
import time
from collections import deque

import neuroev
from benchmarks.harness import looped, real_data, seconds, uniform_events
from neuroev.sensors import Sensor

LOOPS = 100


def print_live_speed() -> None:
    if not (folder := real_data()):
        return
    path = folder / "recordings" / "gen41-evt3.raw"
    events, sensor = neuroev.read(path), Sensor.load("imx636", lux=100)
    for case, one_pass in {
        "from memory": events.chunks,
        "decoded anew each time": lambda: neuroev.stream(path),
    }.items():
        time_s = seconds(lambda source=one_pass: deque(sensor.stream(looped(source, events.duration_us, LOOPS)), 0))
        print(
            f"| imx636 at 100 lux, {path.name} looped, {case} | {LOOPS * len(events) / time_s / 1e6:.1f} M events/s |"
        )


def print_small_samples() -> None:
    sample, sensor = uniform_events(5000, 34, 34, 300_000), Sensor.load("davis346", lux=5)
    chip_seeds = itertools.count()
    for case, job in {
        "one chip": lambda: sensor(sample),
        "a new chip each time": lambda: Sensor(sensor.stages, next(chip_seeds))(sample),
    }.items():
        print(f"| davis346 at 5 lux, 5,000 synthetic events on 34 x 34, {case} | {seconds(job) * 1e6:.0f} us a call |")


def print_long_stream(million_events: int) -> None:
    second = uniform_events(1_000_000, 346, 260)
    stream = Sensor.load("davis346").stream(looped(second.chunks, second.duration_us, million_events))
    start_s = time.process_time()
    deque(stream, 0)
    taken, time_s = stream.account[0].taken, time.process_time() - start_s
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    print(f"| davis346, {taken:,} synthetic events | {taken / time_s / 1e6:.1f} M events/s, peak {peak_mb:.0f} MB |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--million-events", type=int, default=500, help="the length of the long stream")
    parser.add_argument("--only-long-stream", action="store_true")
    arguments = parser.parse_args()
    if arguments.only_long_stream:
        print_long_stream(arguments.million_events)
        return
    print("\n### Camera profiles\n\n| Case | Result |\n|---|--:|", flush=True)
    # A process of its own, and first, since a child starts with its parent's peak.
    subprocess.run([sys.executable, "-m", "benchmarks.emulation", *sys.argv[1:], "--only-long-stream"], check=True)
    print_live_speed()
    print_small_samples()


if __name__ == "__main__":
    main()

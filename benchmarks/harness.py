"""Timing and table printing that all benchmarks share."""

import os
import platform
import time
import tracemalloc
from collections.abc import Callable, Iterator, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from neuroev import Events

Job = Callable[[], object]
TURN_S, LEAST_TOTAL_S, ENOUGH_TOTAL_S = 0.03, 0.3, 2


def seconds_each(
    jobs: Sequence[Job], least_runs: int = 3, warm_up: bool = True, clock: Callable[[], float] = time.process_time
) -> list[float]:
    """Each job's best time, by default in CPU time and after one call that is not counted, as it may compile.

    The jobs take turns, so that a spell in which the machine is slow falls on all of them. A turn has at least
    two runs, since memory that a virtual machine has not used lately is several times dearer in the first.
    """
    for job in jobs if warm_up else ():
        job()
    all_times: list[list[float]] = [[] for _ in jobs]

    def needs_more(times: list[float]) -> bool:
        return sum(times) < LEAST_TOTAL_S or (len(times) < least_runs and sum(times) < ENOUGH_TOTAL_S)

    while due := [(job, times) for job, times in zip(jobs, all_times, strict=True) if needs_more(times)]:
        for job, times in due:
            turn_ends, earlier = clock() + TURN_S, len(times)
            while (start := clock()) < turn_ends or len(times) < earlier + 2:
                job()
                times.append(clock() - start)
    return [min(times) for times in all_times]


def seconds(job: Job, **options: Any) -> float:
    return seconds_each([job], **options)[0]


def seconds_in_fresh_memory(job: Job, rounds: int = 3, runs: int = 5) -> float:
    """Results are kept, so that every size pays for fresh memory: freed ones are recycled only if they are small."""
    times = []
    for _ in range(rounds):
        kept = []
        for _ in range(runs):
            start = time.process_time()
            kept.append(job())
            times.append(time.process_time() - start)
    return min(times)


def peak_mb(job: Job) -> float:
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def print_versions(title: str, *packages: str) -> None:
    versions = ", ".join(f"{name} {version(name)}" for name in ("neuroev", "numpy", "numba", *packages))
    print(f"\n### {title}\n\n{platform.machine()}, Python {platform.python_version()}, {versions}\n")


def print_heading(title: str, *packages: str) -> None:
    """Start a Markdown table of comparisons, saying what it was measured with."""
    print_versions(title, *packages)
    print("| Case | neuroev, M events/s | Fastest peer | Peer, M events/s | Ratio |\n|---|--:|---|--:|--:|")


def compare(case: str, event_count: int, ours: Job, peers: Mapping[str, Job], warm_up: bool = True) -> float:
    """Print one row: our speed beside the fastest peer's. Returns how many times faster we are."""
    ours_s, *peers_s = seconds_each([ours, *peers.values()], warm_up=warm_up)
    peer_s, peer = min(zip(peers_s, peers, strict=True))
    ours_rate, peer_rate = (event_count / time_s / 1e6 for time_s in (ours_s, peer_s))
    print(f"| {case} | {ours_rate:.4g} | {peer} | {peer_rate:.4g} | {peer_s / ours_s:.1f}x |", flush=True)
    return peer_s / ours_s


def uniform_events(count: int, width: int = 304, height: int = 240, duration_us: int = 1_000_000) -> Events:
    """Synthetic events, uniform in space, time and polarity."""
    rng = np.random.default_rng(0)
    x, y, p = (rng.integers(0, limit, count) for limit in (width, height, 2))
    return Events(t=np.sort(rng.integers(0, duration_us, count)), x=x, y=y, p=p, width=width, height=height)


def looped(chunks_of_one_pass: Callable[[], Iterator[Events]], duration_us: int, loops: int) -> Iterator[Events]:
    for loop in range(loops):
        later_us = loop * duration_us
        for chunk in chunks_of_one_pass():
            columns = chunk.columns._replace(t=chunk.t + later_us)
            yield Events.trusted(columns, *chunk.size, chunk.start_us + later_us, chunk.end_us + later_us)


def real_data() -> Path | None:
    """The folder of real recordings, where NEUROEV_TEST_DATA names one."""
    return Path(folder) if (folder := os.environ.get("NEUROEV_TEST_DATA")) else None

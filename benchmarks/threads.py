"""Two threads against one on a batch of synthetic samples, by the wall clock.

Two processes show what the machine gives where no interpreter lock is shared.
"""

import time
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from functools import cache, partial

from benchmarks.harness import print_versions, seconds_each, uniform_events
from neuroev.representations import voxel_grid
from neuroev.sensors import Dropout, Jitter, Refractory, Sensor

SENSOR = Sensor([Refractory(period_us=100), Jitter(std_us=200), Dropout(probability=0.1)])
BATCH_EVENTS = 8_000_000
sample_of = cache(uniform_events)


def half_a_batch(shape: tuple[int, ...], first_seed: int) -> None:
    for seed in range(first_seed, BATCH_EVENTS // shape[0], 2):
        voxel_grid(SENSOR(sample_of(*shape), seed), bins=9)


def batch(pool: Executor, shape: tuple[int, ...]) -> None:
    list(pool.map(partial(half_a_batch, shape), range(2)))


def main() -> None:
    print_versions("Refractory, jitter, dropout and a voxel grid, on two cores against one")
    print("| Events in a sample | Two threads | Two processes |\n|---|--:|--:|")
    with ProcessPoolExecutor(2) as processes, ThreadPoolExecutor(1) as one, ThreadPoolExecutor(2) as two:
        for shape in (5000, 34, 34, 300_000), (100_000, 304, 240, 100_000), (1_000_000, 304, 240, 1_000_000):
            jobs = [partial(batch, pool, shape) for pool in (processes, one, two)]
            processes_s, one_s, two_s = seconds_each(jobs, least_runs=15, clock=time.perf_counter)
            print(f"| {shape[0]:,} | {one_s / two_s:.1f}x | {one_s / processes_s:.1f}x |", flush=True)


if __name__ == "__main__":
    main()

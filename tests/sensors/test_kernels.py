"""The shared loops, against NumPy."""

import os
import subprocess
import sys

import numba
import numpy as np
import pytest

from neuroev.events import Columns
from neuroev.kernels import compact, kernel, merge_by_time, pixel_map, sort_by_time
from neuroev.sensors.draws import draw_at
from tests.samples import random_events


def assert_same(ours, expected):
    assert all(map(np.array_equal, ours, expected))


@pytest.mark.parametrize("count", [0, 1, 63, 64, 65, 1000])
@pytest.mark.parametrize("share", [0, 0.05, 0.5, 0.99, 1])
def test_compaction(count, share):
    columns = random_events(count).columns._replace(cause=np.arange(count).astype(np.uint8))
    keep = np.random.default_rng(0).random(count) < share
    assert_same(compact(columns, keep), columns.select(keep))


@pytest.mark.parametrize("withheld", [("avx512",), ("avx512", "avx2")], ids=lambda names: names[-1])
def test_compaction_on_processors_that_lack(withheld, tmp_path):
    features = numba.core.codegen.get_host_cpu_features()
    for name in withheld:
        features = features.replace(f"+{name}", f"-{name}")
    environment = os.environ | {"NUMBA_CPU_FEATURES": features, "NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-m", "pytest", f"{__file__}::test_compaction"], env=environment, check=True)


@pytest.mark.parametrize("counts", [(0, 5), (5, 0), (1000, 3), (3, 1000), (500, 500)])
def test_merging_puts_the_first_set_first_at_ties(counts):
    first, second = (random_events(count, duration_us=50, seed=count + n).columns for n, count in enumerate(counts))
    both = Columns.concatenate([first, second])
    assert_same(merge_by_time(first, second), both.select(np.argsort(both.t, kind="stable")))


@pytest.mark.parametrize("reach", [1, 100, 2**20, 2**55])
def test_sorting_is_stable(reach):
    columns = random_events(3000).columns._replace(t=np.random.default_rng(0).integers(-reach, reach, 3000))
    assert_same(sort_by_time(columns), columns.select(np.argsort(columns.t, kind="stable")))


@pytest.mark.parametrize("size", [10, 10**6])
def test_a_pixel_map_is_zeros(size):
    assert np.array_equal(pixel_map(size, np.int32), np.zeros(size))


@kernel
def draws_of_draws(keys):
    return [draw_at(draw_at(key, 0), 1) for key in keys]


def test_a_draw_at_a_constant_index_is_the_same_in_a_kernel():
    keys, zeros = np.arange(50), np.zeros(50, np.int64)
    assert draws_of_draws(keys) == draw_at(draw_at(keys, zeros), zeros + 1).tolist()


def test_a_kernel_runs_where_no_cache_can_be_written(monkeypatch):
    def double(value):
        return 2 * value

    assert kernel(double).stats.cache_path is not None
    monkeypatch.setattr(numba.core.caching.CacheImpl, "_locator_classes", [])
    uncached = kernel(double)
    assert (uncached(4), uncached.stats.cache_path) == (8, None)

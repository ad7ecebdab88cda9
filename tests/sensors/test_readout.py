"""Arbiters, timestamps and the rate controller, against closed forms."""

import math
from collections import deque

import numpy as np
import pytest

from neuroev import Events
from neuroev.sensors import ClockError, QueueArbiter, RateController, RowBurstArbiter, ScanArbiter, Sensor, Tick
from tests.samples import events_at, random_events
from tests.sensors.streams import about_count, counts_by_pixel, in_step, poisson, through

SERVICE_US = 100


def arrivals(load, count=400_000):
    """Poisson arrivals on so many pixels that hardly any finds its own pixel waiting."""
    return poisson(load * 1e6 / SERVICE_US / 400**2, 400, 400, count * SERVICE_US * 1e-6 / load)


def tally_of(stage, events):
    return Sensor([stage]).apply(events)[1][0]


@pytest.mark.parametrize("load", [0.5, 0.8])
def test_the_mean_wait_in_a_queue(load):
    figures = tally_of(QueueArbiter(peak_rate_hz=1e6 / SERVICE_US), arrivals(load)).figures
    # Successive waits are correlated, which leaves a standard error of about 1.5% at the higher load.
    assert figures["mean_wait_us"] == pytest.approx(load * SERVICE_US / (2 * (1 - load)), rel=0.07)
    assert figures["bus_utilisation"] == pytest.approx(load, rel=0.01)


@pytest.mark.parametrize(("load", "capacity"), [(0.5, 1), (0.8, 2), (0.8, 5), (1, 10), (1.5, 10)])
def test_the_loss_of_a_bounded_queue(load, capacity):
    a = [math.exp(-load) * load**j / math.factorial(j) for j in range(capacity + 1)]
    w = [1.0]
    for j in range(capacity - 1):
        w.append((w[j] - a[j] - sum(w[i] * a[j - i + 1] for i in range(1, j + 1))) / a[0])
    tally = tally_of(QueueArbiter(peak_rate_hz=1e6 / SERVICE_US, capacity=capacity), arrivals(load))
    assert tally.dropped / tally.taken == pytest.approx(1 - 1 / (1 / sum(w) + load), abs=0.005)


@pytest.mark.parametrize(("capacity", "served"), [(None, 16), (5, 5), (1, 1)])
def test_simultaneous_events_leave_one_by_one(capacity, served):
    out = through(QueueArbiter(peak_rate_hz=1e6 / 3, capacity=capacity), in_step([0], 1, 4, 4, 1000))
    assert out.t.tolist() == [3 * (n + 1) for n in range(served)]


@pytest.mark.parametrize(
    "stage",
    [QueueArbiter(peak_rate_hz=1e4), RowBurstArbiter(peak_rate_hz=1e4, row_us=0), ScanArbiter(period_us=200)],
    ids=type,
)
def test_a_waiting_pixel_cannot_fire(stage):
    out = through(stage, events_at([0, 1, 50, 1000], x=0, y=[0, 1, 1, 1], p=[1, 1, 0, 1], end_us=2000))
    assert (out.y.tolist(), out.p.tolist()) == ([0, 1, 1], [1, 1, 1])


def test_a_row_leaves_in_one_burst_with_one_timestamp():
    out = through(RowBurstArbiter(peak_rate_hz=1e6, row_us=5), in_step([10], 1, 4, 3, 100))
    assert out.t.tolist() == [10] * 4 + [19] * 4 + [28] * 4
    assert out.y.tolist() == [0] * 4 + [1] * 4 + [2] * 4


@pytest.mark.parametrize("count", [300, 3000, 30_000])
def test_row_bursts_match_a_plain_simulation(count):
    events, expected = random_events(count, 8, 6, 10_000), []
    asked, waiting, free_us = deque(), {}, 0.0
    for t, x, y, p in [*zip(*(column.tolist() for column in events.columns[:4]), strict=True), (10_000, 0, 0, 0)]:
        while asked and (granted_us := max(free_us, asked[0][0])) < t:
            row = asked.popleft()[1]
            burst = waiting.pop(row)
            expected += [(int(granted_us), column, row, polarity) for column, polarity in burst.items()]
            free_us = granted_us + 1.5 + 2 * len(burst)
        if y not in waiting:
            asked.append((t, y))
        waiting.setdefault(y, {}).setdefault(x, p)
    out = through(RowBurstArbiter(peak_rate_hz=5e5, row_us=1.5), events)
    assert list(zip(*(column.tolist() for column in out.columns[:4]), strict=True)) == expected


def test_a_pixel_is_free_however_many_bursts_its_row_has_sent_since():
    x = np.concatenate([[1, *[0] * between] for between in (253, 254, 255, 256, 509, 510, 511, 0)])
    zeros = np.zeros_like(x)
    events = Events(t=10 * np.arange(len(x)), x=x, y=zeros, p=zeros, width=2, height=1)
    assert through(RowBurstArbiter(peak_rate_hz=1e6), events) == events


@pytest.mark.parametrize(
    "arbiter",
    [
        QueueArbiter,
        lambda **bus: RowBurstArbiter(row_us=0, **bus),
        lambda **bus: ScanArbiter(period_us=10, **bus),
    ],
    ids=["queue", "row_burst", "scan"],
)
@pytest.mark.parametrize(
    ("bus", "rate_hz"),
    [({}, 1e5), ({"background_load": 0.75}, 2.5e4), ({"array_size": (20, 40)}, 1.25e4)],
    ids=["alone", "loaded", "crop"],
)
def test_an_overloaded_bus_carries_its_share_of_the_peak_rate(arbiter, bus, rate_hz):
    out, account = Sensor([arbiter(peak_rate_hz=1e5, **bus)]).apply(poisson(3000, 10, 10, 1))
    assert len(out) == pytest.approx(rate_hz, rel=0.02)
    assert account[0].figures["bus_utilisation"] == pytest.approx(1, abs=0.01)


def test_an_idle_bus_reports_the_background_load():
    idle = events_at([], start_us=0, end_us=100)
    assert tally_of(QueueArbiter(peak_rate_hz=1e6, background_load=0.4), idle).figures["bus_utilisation"] == 0.4


def test_a_scan_passes_one_event_per_pixel():
    out = through(ScanArbiter(period_us=200), poisson(4000, 8, 8, 1))
    assert len(out) == about_count(64 * (1 - math.exp(-4000 * 200e-6)) / 200e-6)
    assert not (out.t % 200).any()
    assert counts_by_pixel(out.window(400, 401)).max() == 1


def test_the_error_of_a_tick_is_uniform():
    events = random_events(100_000, duration_us=10**7, start_us=777)
    errors_us = through(Tick(period_us=200), events).t - events.t
    # Whole microseconds leave 200 values, so the continuous mean of -100 becomes -99.5.
    assert (errors_us.min(), errors_us.max()) == (-199, 0)
    assert errors_us.mean() == pytest.approx(-99.5, abs=5 * 200 / math.sqrt(12 * len(events)))
    assert errors_us.var() == pytest.approx(200**2 / 12, rel=0.015)


@pytest.mark.parametrize(("ppm", "expected"), [(50, [0, 1_000_050]), (-50, [0, 999_950, 1_999_890])])
def test_a_clock_error_grows_with_time(ppm, expected):
    assert through(ClockError(ppm=ppm), events_at([0, 10**6, 1_999_990], end_us=2 * 10**6)).t.tolist() == expected


def test_the_controller_keeps_exactly_its_budget():
    events = poisson(100, 25, 20, 0.2)
    before, after = (
        np.bincount(stream.t // 200, minlength=1000)
        for stream in (events, through(RateController(rate_hz=5e4), events))
    )
    assert before.min() < 10 < before.max()
    assert np.array_equal(after, np.minimum(before, 10))
    assert through(RateController(rate_hz=1e6), events) == events


def test_the_controller_spreads_its_drops():
    assert through(RateController(rate_hz=2e4), events_at(np.arange(200))).t.tolist() == [25, 75, 125, 175]


def test_a_crop_gets_its_fraction_of_the_budget():
    stage = RateController(rate_hz=1e6, array_size=(200, 200))
    assert len(through(stage, poisson(2000, 10, 10, 1))) == pytest.approx(2500, abs=1)

"""The denoisers and their scores, against closed forms."""

import math

import numpy as np
import pytest

from neuroev import Cause
from neuroev.sensors import ActivityFilter, CorrelationFilter, HotPixelFilter, HotPixels, Sensor
from tests.samples import events_at, random_events
from tests.sensors.streams import about_share, poisson, silence, through

RATE_HZ, WINDOW_US = 20, 5000


def share_passed(stage):
    """Of Poisson noise, away from the edges and the start, and how close that must come to a closed form."""

    def inner_count(events):
        return np.count_nonzero((events.x % 63 > 0) & (events.y % 63 > 0) & (events.t >= WINDOW_US))

    noise = poisson(RATE_HZ, 64, 64, 4)
    # Neighbours share their supporters, so they count as about a third as many independent trials.
    return inner_count(through(stage, noise)) / inner_count(noise), inner_count(noise) / 3


@pytest.mark.parametrize("neighbours", [4, 8])
def test_the_activity_filter_on_poisson_noise(neighbours):
    share, trials = share_passed(ActivityFilter(window_us=WINDOW_US, neighbours=neighbours))
    assert share == about_share(1 - math.exp(-neighbours * RATE_HZ * WINDOW_US * 1e-6), trials)


@pytest.mark.parametrize(("support", "same_polarity"), [(1, False), (2, False), (2, True), (3, False)])
def test_the_correlation_filter_on_poisson_noise(support, same_polarity):
    share, trials = share_passed(CorrelationFilter(window_us=WINDOW_US, support=support, same_polarity=same_polarity))
    active = 1 - math.exp(-RATE_HZ / (1 + same_polarity) * WINDOW_US * 1e-6)
    expected = sum(math.comb(8, k) * active**k * (1 - active) ** (8 - k) for k in range(support, 9))
    assert share == about_share(expected, trials)


@pytest.mark.parametrize(
    "stage", [ActivityFilter(window_us=100), CorrelationFilter(window_us=100, support=1)], ids=type
)
@pytest.mark.parametrize(
    ("t", "x", "y", "kept"),
    [
        pytest.param([0], [1], [1], [], id="nothing passes just because time has begun"),
        pytest.param([0, 1], [1, 1], [1, 1], [], id="a pixel cannot vouch for itself"),
        pytest.param([0, 1], [3, 0], [0, 1], [], id="rows do not wrap"),
        pytest.param([0, 99, 199], [0, 1, 2], [0, 1, 2], [99], id="the window is open at its end"),
        pytest.param([0, 2**32 + 1], [0, 1], [0, 0], [], id="time does not wrap"),
        pytest.param([0, 2**30 - 1, 2**30 + 1], [3, 0, 1], [3, 0, 0], [2**30 + 1], id="support outlasts an epoch"),
    ],
)
def test_which_events_have_support(stage, t, x, y, kept):
    assert through(stage, events_at(t, x, y)).t.tolist() == kept


def test_a_hot_pixel_is_muted_for_good():
    hot = through(HotPixels(known=[{"x": 1, "y": 1, "rate_hz": 500}], irregularity=0), silence(4, 4, 10))
    # Each event gains 1 - 100 / 500 of an event's lead.
    assert len(through(HotPixelFilter(rate_hz=100, burst=50), hot)) == pytest.approx(50 / 0.8, abs=1)


def test_bursts_and_slow_pixels_pass_and_a_muted_pixel_recovers():
    stage = HotPixelFilter(rate_hz=100, burst=50)
    for t in np.arange(50), 10_001 * np.arange(1000):
        assert len(through(stage, events_at(t))) == len(t)
    assert through(stage, events_at([*range(5000), 520_000])).t[50:].tolist() == [520_000]


def scores(causes):
    # The first event of each neighbouring pair has no support.
    events = events_at([0, 1, 2, 3, 5000, 9000], x=[0, 1, 0, 1, 0, 1], cause=causes)
    return Sensor([ActivityFilter()]).apply(events)[1][0].figures


def test_precision_and_recall_come_from_the_labels():
    figures = scores([Cause.SIGNAL, Cause.SIGNAL, Cause.SIGNAL, Cause.SHOT, Cause.SIGNAL, Cause.LEAK])
    assert figures == {"precision": 2 / 3, "recall": 2 / 4, "noise_removed": 1 / 2}


def test_recorded_events_are_not_taken_for_signal():
    assert scores([*[Cause.RECORDED] * 3, Cause.SHOT, Cause.RECORDED, Cause.HOT]) == {
        "noise_removed": 1 / 2,
        "recorded_kept": 2 / 4,
    }


def test_a_score_counts_more_events_than_sixteen_bits_hold():
    events = random_events(200_000)
    kept, (tally,) = Sensor([HotPixelFilter(rate_hz=2000)]).apply(events)
    assert 2**16 < len(kept) < len(events)
    assert tally.figures == {"recorded_kept": len(kept) / len(events)}

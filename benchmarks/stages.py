"""Each stage and grid that eventcv or dv-processing also has, and chains of them, on inputs of every kind.

Every library starts with the events in its own container, and each call starts from a fresh state.
Set NEUROEV_TEST_DATA to add a real 1280 x 720 recording.
"""

import statistics
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial

import dv_processing as dv
import eventcv
import numpy as np

import neuroev
from benchmarks.harness import compare, print_heading, real_data, seconds, uniform_events
from benchmarks.peers import in_eventcv
from neuroev import Events
from neuroev.representations import frames, voxel_grid
from neuroev.sensors import (
    ActivityFilter,
    DeadPixels,
    Dropout,
    HotPixelFilter,
    HotPixels,
    Jitter,
    Refractory,
    Sensor,
    Shift,
    SpatialJitter,
    Stage,
)

REFRACTORY_US, WINDOW_US = 1000, 2000
# dv-processing takes events one Python call at a time.
MOST_EVENTS_FOR_DV = 2_000_000


@dataclass
class Case:
    stages: list[Stage]
    in_eventcv: Callable[[eventcv.EventStream], eventcv.EventStream]
    # Makers of dv-processing's filters, where it has them all.
    in_dv: list[Callable[[], object]] = field(default_factory=list)
    # How far the peers' counts may lie from ours, as a share of the input.
    tolerance: float = 0.01


def cases(events: Events) -> dict[str, Case]:
    is_synthetic = events.width < 1280
    dead = DeadPixels(share=0.05)
    alive = living_pixels(dead, *events.size)
    dv_dead = lambda: dv.EventMaskFilter(alive)  # noqa: E731
    dv_refractory = lambda: dv.noise.LowPassFilter(events.size, 1e6 / REFRACTORY_US)  # noqa: E731
    dv_activity = lambda: dv.noise.BackgroundActivityNoiseFilter(events.size, timedelta(microseconds=WINDOW_US))  # noqa: E731
    filters = [dead, Refractory(period_us=REFRACTORY_US), ActivityFilter(window_us=WINDOW_US)]

    def eventcv_filters(stream: eventcv.EventStream) -> eventcv.EventStream:
        return stream.mask(alive).refractory_filter(REFRACTORY_US).background_activity_filter(WINDOW_US)

    shift = Shift(fraction=0.1)
    sensor = Sensor([shift])
    offset = shift.constants(sensor.context(0, events.size, 0, 0, sensor.new_account()[0]))
    return {
        "Dropout": Case([Dropout(probability=0.1)], lambda stream: stream.event_drop(0.1)),
        "Jitter": Case([Jitter(std_us=200)], lambda stream: stream.time_jitter(sigma_us=200), tolerance=0.02),
        "Spatial jitter": Case([SpatialJitter(std_px=1)], lambda stream: stream.spatial_jitter(1.0)),
        "Shift": Case([shift], lambda stream: stream.translate(*offset)),
        "Dead pixels": Case([dead], lambda stream: stream.mask(alive), [dv_dead], tolerance=0),
        "Refractory": Case([filters[1]], lambda stream: stream.refractory_filter(REFRACTORY_US), [dv_refractory]),
        "Activity filter": Case(
            [filters[2]], lambda stream: stream.background_activity_filter(WINDOW_US), [dv_activity]
        ),
        # eventcv's looks at the whole recording and ours only at the past, so they differ on a real, busy scene.
        "Hot-pixel filter": Case(
            [HotPixelFilter()], lambda stream: stream.hot_pixel_filter(), tolerance=0.01 if is_synthetic else 0.15
        ),
        "Chain of 3 filters": Case(filters, eventcv_filters, [dv_dead, dv_refractory, dv_activity]),
        "Chain of 5": Case(
            [*filters, Jitter(std_us=200), Dropout(probability=0.1)],
            lambda stream: eventcv_filters(stream).time_jitter(sigma_us=200).event_drop(0.1),
        ),
    }


def living_pixels(dead: DeadPixels, width: int, height: int) -> np.ndarray:
    """The stage's own mask, so that all libraries silence the same pixels."""
    y, x = np.divmod(np.arange(width * height), width)
    survivors = Sensor([dead])(Events(t=0 * x, x=x, y=y, p=0 * x, width=width, height=height))
    alive = np.zeros((height, width), np.uint8)
    alive[survivors.y, survivors.x] = 1
    return alive


def with_hot_pixels(events: Events, rate_hz: float) -> Events:
    """Ten hot pixels, which make 2% of the events."""
    known = [{"x": 20 * n, "y": 15 * n, "rate_hz": rate_hz} for n in range(1, 11)]
    return Sensor([HotPixels(known=known)])(events)


def inputs() -> Iterator[tuple[str, Events]]:
    yield "sparse, 1.4 Hz a pixel", with_hot_pixels(uniform_events(1_000_000, duration_us=10_000_000), 200)
    yield "dense, 140 Hz a pixel", with_hot_pixels(uniform_events(1_000_000, duration_us=100_000), 20_000)
    yield "5,000 events on 34 x 34", uniform_events(5000, 34, 34, 300_000)
    yield "50,000,000 events", with_hot_pixels(uniform_events(49_000_000, duration_us=49_000_000), 2000)
    if folder := real_data():
        yield "real, 1280 x 720", neuroev.read(folder / "recordings" / "gen41-evt3.raw")


def through_dv(store: dv.EventStore, makers: list[Callable[[], object]]) -> dv.EventStore:
    for make in makers:
        dv_filter = make()
        dv_filter.accept(store)
        store = dv_filter.generateEvents()
    return store


def compare_stages(title: str, events: Events, stream: eventcv.EventStream) -> Iterator[float]:
    store, with_dv = dv.EventStore(), len(events) <= MOST_EVENTS_FOR_DV
    for t, x, y, p in np.column_stack(events.columns[:4]).tolist() if with_dv else ():
        # dv-processing takes the time 0 for "never fired", so its clock starts a second later.
        store.push_back(t + 1_000_000, x, y, bool(p))
    for name, case in cases(events).items():
        sensor = Sensor(case.stages)
        peers = {"eventcv": lambda case=case: case.in_eventcv(stream)}
        if case.in_dv and with_dv:
            peers["dv-processing"] = lambda case=case: through_dv(store, case.in_dv)
        ours = len(sensor(events))
        for peer, job in peers.items():
            # The second term is for the sampling error of stages that draw at random.
            allowed = case.tolerance * (len(events) + 200 * len(events) ** 0.5)
            assert abs(len(job()) - ours) <= allowed, f"{name}, {title}: we keep {ours}, {peer} keeps {len(job())}"
        yield compare(f"{name}: {title}", len(events), lambda sensor=sensor: sensor(events), peers, warm_up=False)


def compare_grids(title: str, events: Events, stream: eventcv.EventStream) -> Iterator[float]:
    # eventcv has one count frame, with ON first.
    np.testing.assert_array_equal(frames(events, 1)[0], stream.flatten(normalize=False).numpy()[::-1])
    yield compare(
        f"Count frame: {title}",
        len(events),
        lambda: frames(events, 1),
        {"eventcv": lambda: stream.flatten(normalize=False)},
    )
    theirs = partial(stream.voxel, bins=9, window_us=events.duration_us - 1)
    np.testing.assert_allclose(voxel_grid(events, 9), theirs().numpy(), rtol=1e-3, atol=0.01)
    yield compare(f"Voxel grid: {title}", len(events), lambda: voxel_grid(events, 9), {"eventcv": theirs})


def main() -> None:
    print_heading("Stages and grids", "eventcv", "dv-processing")
    ratios = []
    for title, events in inputs():
        stream = in_eventcv(events)
        own = [*compare_stages(title, events, stream), *compare_grids(title, events, stream)]
        copy_s = seconds(lambda events=events: [column.copy() for column in events.columns])
        print(f"| Memory copy: {title} | {len(events) / copy_s / 1e6:.4g} | | | |")
        print(f"| Geometric mean: {title} | | | | {statistics.geometric_mean(own):.1f}x |", flush=True)
        ratios += own
    print(f"| Geometric mean of all | | | | {statistics.geometric_mean(ratios):.1f}x |")


if __name__ == "__main__":
    main()

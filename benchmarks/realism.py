"""How close emulation comes to real cameras, and to the pixel model. It needs NEUROEV_TEST_DATA.

Nothing here is tuned to the recordings: profiles and thresholds are used as they come, but for two rows that say so.
"""

import warnings
from collections.abc import Callable
from pathlib import Path

import eventcv
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

import neuroev
from benchmarks.camera import NOISE_FREE
from benchmarks.harness import real_data
from neuroev import Cause, Events, InputWarning
from neuroev.sensors import Sensor
from neuroev.sensors.calibration import calibrate
from neuroev.sensors.camera import Camera, Video
from neuroev.sensors.camera.light import DARKEST_CODE

STILL_S = 3.8
EMULATIONS = 40
# The real events of slider_depth cover its first five frames.
FRAMES_WITH_EVENTS = 5


def count_maps(events: Events) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Each pixel's number of events, and its ON less its OFF events."""
    pixel, pixels = events.y.astype(np.int64) * events.width + events.x, events.width * events.height
    return np.bincount(pixel, minlength=pixels).astype(float), np.bincount(pixel, 2.0 * events.p - 1, pixels)


def likeness(events: Events, truth: Events) -> str:
    """Table cells: the count, the ON share, and the correlation of each map with the truth's."""
    correlations = (np.corrcoef(pair)[0, 1] for pair in zip(count_maps(events), count_maps(truth), strict=True))
    cells = [f"{len(events):,}", f"{len(events) / len(truth):.2f}", f"{events.p.mean():.3f}"]
    return " | ".join([*cells, *(f"{correlation:.3f}" for correlation in correlations)])


def print_table(title: str, *columns: str) -> None:
    print(f"\n### {title}\n\n| {' | '.join(columns)} |\n|---|{'--:|' * (len(columns) - 1)}")


def predict_the_other_half(recordings: Path) -> None:
    path = recordings / "dvs128-static-start.aedat"
    halves = {
        "first": neuroev.read(path, end_s=STILL_S / 2),
        "second": neuroev.read(path, start_s=STILL_S / 2, end_s=STILL_S),
    }
    columns = "Fitted to", "Events predicted", "Real", "Difference / error", "ON share predicted", "Real"
    print_table("A profile fitted to half of a still DVS128 clip, against the other half", *columns, columns[3])
    for (name, seen), unseen in zip(halves.items(), reversed(halves.values()), strict=True):
        profile = calibrate(seen).profile
        runs = [Sensor.load(profile, chip_seed=seed)(unseen[:0], seed) for seed in range(EMULATIONS)]
        count, share = np.mean([len(run) for run in runs]), np.mean([run.p.mean() for run in runs])
        # Both halves are samples: Poisson for the count, and binomial for the share.
        count_error = np.sqrt(len(seen) + len(unseen))
        share_error = np.sqrt(share * (1 - share) * (1 / len(seen) + 1 / len(unseen)))
        print(
            f"| {name} half | {count:.0f} | {len(unseen)} | {(count - len(unseen)) / count_error:+.1f} "
            f"| {share:.3f} | {unseen.p.mean():.3f} | {(share - unseen.p.mean()) / share_error:+.1f} |"
        )


def frames_against_real_events(images: NDArray[np.uint8], t_us: NDArray[np.int64], real: Events) -> None:
    def peer(frames: NDArray, **settings: float) -> Events:
        x, y, t, p = eventcv.simulate(frames, fps=1e6 / np.diff(t_us).mean(), **settings).numpy().T.astype(np.int64)
        return Events(t=t, x=x, y=y, p=p, width=real.width, height=real.height)

    # A DAVIS frame is linear. eventcv takes sRGB only, so it is given the same light in that form.
    linear = images.astype(np.float32) / 255
    srgb = np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055).astype(np.float32)
    sources: dict[str, Callable[[], Events]] = {
        "Real DAVIS240C": lambda: real,
        "neuroev `davis240c`": lambda: Camera.load("davis240c").record(images, t_us, encoding="linear"),
        "neuroev `ideal`": lambda: Camera.load("ideal").record(images, t_us, encoding="linear"),
        "eventcv, defaults": lambda: peer(srgb),
        "eventcv, no noise": lambda: peer(srgb, **NOISE_FREE),
    }
    columns = "Events", "Over real", "ON share", "Correlation of counts", "Correlation of ON − OFF"
    print_table("Events from the frames of slider_depth, against the real ones", "Source", *columns)
    for name, make in sources.items():
        print(f"| {name} | {likeness(make(), real)} |")
    # The biases of the recording are unknown, so this shows what is left once the threshold is right on average.
    for name, make_at in {
        "neuroev `ideal`": lambda threshold: Camera.load(
            "ideal", threshold_on=threshold, threshold_off=threshold
        ).record(images, t_us, encoding="linear"),
        "eventcv, no noise": lambda threshold: peer(srgb, pos_thres=threshold, neg_thres=threshold, **NOISE_FREE),
    }.items():
        made = {threshold: make_at(threshold) for threshold in np.arange(20, 81) / 100}
        best = min(made, key=lambda threshold: abs(len(made[threshold]) - len(real)))
        print(f"| {name}, threshold fitted to the count: {best:.2f} | {likeness(made[best], real)} |")


def dimmed_against_dim(image: NDArray[np.uint8]) -> None:
    """The first frame of slider_depth, panned slowly enough not to fill the bus, in steps of a quarter pixel."""
    t_us = np.arange(201) * 2500
    # As Camera does for integer frames, since clipped black would have unbounded contrast.
    light = np.maximum(image, DARKEST_CODE) / 255
    images = np.stack([ndimage.shift(light, (0, t / 10_000), order=1, mode="nearest") for t in t_us])
    bright = Camera.load("davis346", lux=1000).record(images, t_us)
    columns = "Events", "Over dim", "ON share", "Correlation of counts", "Correlation of ON − OFF", "Signal, over dim"
    print_table("A `davis346` stream at 1000 lux dimmed by Sensor, against Camera run dim", "Stream", *columns)
    for lux in 100, 10, 1:
        dim_camera = Camera.load("davis346", lux=lux)
        dim = dim_camera.record(images, t_us, seed=1)
        streams = {
            "Camera, another seed": dim_camera.record(images, t_us, seed=2),
            "dimmed by Sensor": Sensor.load("davis346", lux=lux, recorded_with="davis346")(bright, seed=2),
            "left bright": bright,
        }
        for name, events in streams.items():
            signal = np.sum(events.cause == Cause.SIGNAL) / np.sum(dim.cause == Cause.SIGNAL)
            print(f"| {lux} lux: {name} | {likeness(events, dim)} | {signal:.2f} |")


def main() -> None:
    if (data := real_data()) is None:
        raise SystemExit("Set NEUROEV_TEST_DATA to the folder of real recordings.")
    warnings.simplefilter("ignore", InputWarning)
    folder = data / "recordings/slider_depth"
    frames = list(Video(folder / "images.txt"))[:FRAMES_WITH_EVENTS]
    images, t_us = np.stack([frame.images for frame in frames]), np.array([frame.t_us for frame in frames])
    real = neuroev.read(folder / "events.txt", size=(240, 180)).window(t_us[0], t_us[-1] + 1)
    predict_the_other_half(data / "recordings")
    frames_against_real_events(images, t_us, real)
    dimmed_against_dim(images[0])


if __name__ == "__main__":
    main()

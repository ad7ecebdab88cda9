"""Calibration recovers known figures from synthetic noise, and refuses what is not noise."""

import numpy as np
import pytest
from PIL import Image

import neuroev
from neuroev import Events, InputError, InputWarning
from neuroev.cli import main
from neuroev.sensors import Profile, Sensor
from neuroev.sensors.calibration import calibrate
from neuroev.sensors.camera import Camera
from tests.samples import random_events
from tests.sensors.camera.scenes import moving_edge, still

pytestmark = pytest.mark.filterwarnings("error::neuroev.InputWarning", "ignore::neuroev.sensors.camera.MotionWarning")
NOISE = {
    "leak_rate_hz": 0.6,
    "leak_spread_decades": 0.3,
    "leak_irregularity": 0.1,
    "shot_rate_hz": 0.1,
    "shot_spread_decades": 0.4,
    "shot_pair_probability": 0.5,
    "shot_pair_delay_us": 2000,
    "refractory_us": 300,
}


def noise_of(profile, seconds=10, side=96, seed=1, **figures):
    """Another chip and seed than calibration emulates with."""
    silence = Events(t=[], x=[], y=[], p=[], width=side, height=side, start_us=5, end_us=5 + int(seconds * 1e6))
    return Sensor.load(profile, chip_seed=seed, **figures)(silence, seed)


def assert_same_rate_and_on_share(emulated, real):
    # Both are samples, and pairs up to double the variance of each.
    error = 4 * np.sqrt(4 / len(real))
    assert len(emulated) == pytest.approx(len(real), rel=error)
    assert emulated.p.mean() == pytest.approx(real.p.mean(), abs=error / 2)


@pytest.mark.parametrize("source", ["sensor", "camera"])
def test_known_figures_are_recovered(source):
    if source == "sensor":
        clip = noise_of("ideal", **NOISE)
    else:
        clip = Camera.load("ideal", chip_seed=1, **NOISE).record(*still(10_000_000, 20, 96, 96))
    fit = calibrate(clip)
    noise = fit.profile.noise
    assert noise.leak_rate_hz == pytest.approx(0.6, rel=0.02)
    assert noise.shot_rate_hz == pytest.approx(0.1, rel=0.06)
    assert noise.leak_spread_decades == pytest.approx(0.3, abs=0.03)
    assert noise.shot_spread_decades == pytest.approx(0.4, abs=0.06)
    assert noise.leak_irregularity == pytest.approx(0.1, abs=0.02)
    assert noise.shot_pair_probability == pytest.approx(0.5, abs=0.05)
    assert noise.shot_pair_delay_us == pytest.approx(2000, rel=0.12)
    assert 300 <= fit.refractory_bound_us == fit.profile.pixel.refractory_us <= 310
    assert (len(noise.hot_pixels), fit.profile.readout.tick_us) == (0, 1)
    assert {fit.profile.mark(name) for name in NOISE} == {"fitted"}
    assert not fit.undetermined.keys() & NOISE.keys()


@pytest.mark.parametrize("probability", [0, 0.9])
def test_pairing_is_found_in_dense_noise(probability):
    clip = noise_of("ideal", 4, 48, shot_rate_hz=10, shot_pair_probability=probability, shot_pair_delay_us=500)
    assert calibrate(clip).profile.noise.shot_pair_probability == pytest.approx(probability, abs=0.04)


@pytest.mark.parametrize(
    "figures",
    [
        {"leak_rate_hz": 0.05},
        {"shot_rate_hz": 5, "shot_on_share": 0.2, "shot_pair_probability": 0.3, "shot_pair_delay_us": 500},
        {"shot_rate_hz": 20, "refractory_us": 5000, "shot_pair_delay_us": 1000},
        {"leak_rate_hz": 1, "leak_spread_decades": 1},
        {"leak_rate_hz": 0.1, "hot_share": 0.003},
    ],
    ids=["leak", "mostly-off", "long-refractory", "wide-spread", "hot"],
)
@pytest.mark.parametrize("like", ["ideal", "davis346"])
def test_the_saved_profile_reproduces_rate_and_on_share(figures, like, tmp_path):
    real = noise_of("ideal", 3, 64, **figures)
    calibrate(real, lux=40, like=like).save(tmp_path / "mine.toml")
    assert_same_rate_and_on_share(noise_of(tmp_path / "mine.toml", 3, 64, seed=2), real)


def test_hot_pixels_are_listed_and_kept_out_of_the_rates():
    hot = [{"x": 3, "y": 70, "rate_hz": 15_000, "on_share": 0.1}, {"x": 50, "y": 7, "rate_hz": 20, "on_share": 1}]
    noise = calibrate(noise_of("ideal", 4, leak_rate_hz=0.2, hot_pixels=hot)).profile.noise
    found = sorted((pixel.to_table() for pixel in noise.hot_pixels if pixel.rate_hz > 15), key=lambda pixel: pixel["x"])
    assert found == [pytest.approx(pixel, rel=0.06) for pixel in hot]
    assert noise.leak_rate_hz == pytest.approx(0.2, rel=0.05)
    assert noise.shot_rate_hz == 0


def test_two_hot_pixels_side_by_side_are_not_motion():
    hot = [{"x": x, "y": 9, "rate_hz": 3000, "on_share": 0} for x in (20, 21)]
    assert (
        len(
            calibrate(
                noise_of("ideal", 2, leak_rate_hz=0.5, leak_spread_decades=0, hot_pixels=hot)
            ).profile.noise.hot_pixels
        )
        == 2
    )


def test_a_small_blinking_light_is_not_a_patch_of_hot_pixels():
    images, t_us = still(1_000_000, 41)
    images[::2, 10:13, 10:13] *= 3
    with pytest.raises(InputError, match="moves or flickers"):
        calibrate(Camera.load("dvs128").record(images, t_us))


def test_the_tick_is_found_and_loosens_the_bound():
    fit = calibrate(noise_of("ideal", 2, shot_rate_hz=2, tick_us=200, refractory_us=300))
    assert fit.profile.readout.tick_us == 200
    assert fit.refractory_bound_us >= 300


def test_several_light_levels_give_the_light_dependence():
    truth = Profile.load(
        "ideal", leak_rate_hz=0.5, leak_hz_per_lux=3e-4, shot_rate_hz=0.05, shot_light_exponent=1, shot_knee_lux=30
    )
    levels = [100, 1000, 3]
    profile = calibrate([noise_of(truth, 6, lux=lux) for lux in levels], lux=levels).profile
    assert profile.lux == profile.reference.lux == 100
    for unseen_lux in 10, 400:
        assert profile.shot_rate_hz(unseen_lux) == pytest.approx(truth.shot_rate_hz(unseen_lux), rel=0.08)
        assert profile.leak_rate_hz(unseen_lux) == pytest.approx(truth.leak_rate_hz(unseen_lux), rel=0.05)
    assert profile.mark("shot_knee_lux") == "fitted"
    assert profile.replace(lux=10).extrapolation() is None
    assert "calibrated at 3 to 1000 lux" in profile.replace(lux=1).extrapolation()
    assert "60 °C is extrapolated" in profile.replace(temperature_c=60).extrapolation()


def test_what_a_sparse_clip_cannot_tell_is_named_and_left_as_it_was():
    fit = calibrate(noise_of("ideal", 1, leak_rate_hz=0.02), like="davis346")
    assert {"leak_irregularity", "shot_spread_decades", "shot_light_exponent", "refractory_us"} <= {*fit.undetermined}
    assert fit.profile.pixel == Profile.load("davis346").pixel
    assert (fit.profile.mark("threshold_on"), fit.profile.mark("leak_irregularity")) == ("reported", "assumed")


@pytest.mark.parametrize(("lux", "share_from_light"), [(100, 0.05), (5000, 1)])
def test_the_leak_from_stray_light_is_kept_as_far_as_the_clip_has_room_for_it(lux, share_from_light):
    like = Profile.load("ideal", leak_rate_hz=0.15, leak_hz_per_lux=1e-4)
    profile = calibrate(noise_of("ideal", leak_rate_hz=0.2), lux=lux, like=like).profile
    assert profile.leak_rate_hz() == pytest.approx(0.2, rel=0.05)
    assert 1 - profile.leak_rate_hz(0) / profile.leak_rate_hz() == pytest.approx(share_from_light, rel=0.05)


def test_clips_and_their_names_must_be_as_many():
    with pytest.raises(InputError, match="1 clips and 2 names"):
        calibrate(noise_of("ideal", 1, leak_rate_hz=0.2), clip_names=["a", "b"])


def test_a_still_scene_with_dark_and_bright_parts_is_accepted():
    images, t_us = still(3_000_000, 2, 64, 64)
    images[:, :, ::2] /= 30
    images[:, :20] /= 30
    real = Camera.load("davis346", lux=100).record(images, t_us)
    assert_same_rate_and_on_share(calibrate(real).emulated[0], real)


@pytest.mark.parametrize(("px_per_frame", "frames"), [(1, 50), (0.1, 8)], ids=["steady", "under-a-pixel"])
def test_motion_is_refused(px_per_frame, frames):
    images, t_us = moving_edge(px_per_frame, frames)
    with pytest.raises(InputError, match="moves or flickers"):
        calibrate(Camera.load("davis346", lux=50).record(1 - images, t_us))


def test_flicker_is_refused():
    with pytest.raises(InputError, match="moves or flickers"):
        calibrate(Camera.load("davis346", flicker_depth=0.2).record(*still(1_000_000, 2, 16, 16)))


def test_a_burst_is_refused_with_a_hint_and_a_small_one_is_noted():
    def with_burst(count):
        steady, burst = random_events(5000, 64, 64, 10**7), random_events(count, 64, 64, 400_000, 1, 9_600_000)
        joined = {name: np.r_[getattr(steady, name), getattr(burst, name)] for name in "txyp"}
        return Events(**{name: column[joined["t"].argsort()] for name, column in joined.items()}, width=64, height=64)

    with pytest.raises(InputError, match=r"bursts.*quietest from 0 to 9.6 s"):
        calibrate(with_burst(30_000))
    with pytest.warns(InputWarning, match="a little motion"):
        calibrate(with_burst(500))


@pytest.mark.parametrize(
    ("clips", "options", "message"),
    [
        (random_events(10), {}, "10 events"),
        ([], {}, "takes Events"),
        ("still.raw", {}, "neuroev.read"),
        ([random_events(500)] * 2, {}, "2 clips and 0 levels"),
        ([random_events(500), random_events(500, width=9)], {"lux": [1, 2]}, "one camera"),
        (random_events(500, width=32_000, height=32_000), {}, "Check its size"),
        (random_events(500), {"lux": -1}, "above 0"),
        (random_events(500), {"like": "davis"}, "davis346"),
    ],
)
def test_bad_input(clips, options, message):
    with pytest.raises(InputError, match=message):
        calibrate(clips, **options)


def test_the_command_writes_a_profile_and_a_figure(tmp_path, capsys):
    real = noise_of("ideal", 4, **NOISE)
    neuroev.write(real, tmp_path / "still.h5")
    assert main(["calibrate", str(tmp_path / "still.h5"), "--out", str(tmp_path / "mine.toml"), "--end-s", "2"]) == 0
    assert "Not determined" in capsys.readouterr().out
    assert_same_rate_and_on_share(noise_of(tmp_path / "mine.toml", 4, seed=2), real)
    with Image.open(tmp_path / "mine.png") as figure:
        assert len(figure.getcolors(2**24)) > 10


def test_the_default_figure_replaces_no_other_picture(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    neuroev.write(random_events(500), "still.h5")
    (tmp_path / "rig.png").write_bytes(b"a photograph")
    assert main(["calibrate", "still.h5", "--out", "rig.toml"]) == 2
    assert "--figure" in capsys.readouterr().err
    assert (tmp_path / "rig.png").read_bytes() == b"a photograph"


@pytest.mark.parametrize("options", [["--figure", "figure.doc"], ["--lux", "1", "2"], ["--out", "still.h5"]])
def test_a_failed_command_leaves_nothing(options, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    neuroev.write(random_events(500), "still.h5")
    assert main(["calibrate", "still.h5", "--out", "mine.toml", *options]) == 2
    assert [path.name for path in tmp_path.iterdir()] == ["still.h5"]


def test_half_of_a_real_still_recording_predicts_the_other(real_data):
    path = real_data / "recordings/dvs128-static-start.aedat"
    first, second = neuroev.read(path, end_s=1.9), neuroev.read(path, start_s=1.9, end_s=3.8)
    # Something in the middle of the picture creeps by a fraction of a pixel.
    with pytest.warns(InputWarning, match="a little motion"):
        profile = calibrate(first).profile
    assert_same_rate_and_on_share(noise_of(profile, 1.9, 128), second)


@pytest.mark.parametrize(
    "name", ["dvs128-static-start.aedat", "davis346-dim-with-frames.aedat4", "gen41-evt3.raw", "ncars.dat"]
)
def test_real_motion_is_refused(real_data, name):
    with pytest.raises(InputError, match="moves or flickers"):
        calibrate(neuroev.io.load(real_data / "recordings" / name)[0])

"""What `Camera` promises whatever its profile: the stream contract, how images are read, and clear errors."""

import itertools
import pickle
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from neuroev import Events, InputError, InputWarning
from neuroev.files import presets
from neuroev.sensors.camera import Camera, MotionWarning
from tests.sensors.camera.scenes import THETA, ideal, moving_edge, per_pixel, ramp, still, wandering

pytestmark = pytest.mark.filterwarnings("ignore::neuroev.sensors.camera.MotionWarning")
EVERYTHING = {"lux": 0.5, "leak_rate_hz": 40, "shot_rate_hz": 0.1, "hot_share": 0.1, "flicker_depth": 0.3}
CAMERAS = {name: Camera.load(name) for name in presets("profiles")} | {
    "everything": Camera.load("davis346", **EVERYTHING, rebound_probability=0.1, loss_share=0.1, bit_error_rate=0.01)
}
every_camera = pytest.mark.parametrize("camera", CAMERAS.values(), ids=CAMERAS)


@every_camera
@given(
    seed=st.integers(0, 1000), most_gap_us=st.sampled_from([2, 30, 3000]), cuts=st.lists(st.integers(0, 12), max_size=6)
)
def test_any_chunking_of_frames_gives_the_same_events(camera, seed, most_gap_us, cuts):
    images, t_us = wandering(12, seed=seed, most_gap_us=most_gap_us)
    pieces = [(images[a:b], t_us[a:b]) for a, b in itertools.pairwise([0, *sorted(cuts), 12])]
    stream = camera.stream(pieces, seed)
    chunks = list(stream)
    assert Events.join(chunks) == camera.record(images, t_us, seed)
    assert [chunk.start_us for chunk in chunks] + [t_us[-1] + 1] == [t_us[0]] + [chunk.end_us for chunk in chunks]
    for chunk in chunks:
        Events(**chunk.columns._asdict(), width=7, height=5, start_us=chunk.start_us, end_us=chunk.end_us)
    assert all(tally.taken + tally.added == tally.emitted + tally.dropped for tally in stream.account)
    assert stream.account[-1].emitted == sum(map(len, chunks))


@every_camera
def test_single_frames_in_a_reused_buffer_give_the_same_events(camera):
    """The frames are large enough to fill several blocks and batches."""
    images, t_us = wandering(30, 70, 50, step=0.2, most_gap_us=20_000)
    given_images = images.copy()

    def one_by_one():
        buffer = np.empty_like(images[0])
        for buffer[:], time_us in zip(images, t_us, strict=True):
            yield buffer, time_us

    events = camera.record(images, t_us, seed=7)
    assert Events.join(camera.stream(one_by_one(), seed=7)) == events
    assert len(events) > 10_000
    assert np.array_equal(images, given_images)


def test_the_time_origin_changes_nothing_else():
    (images, t_us), epoch_us = wandering(), 1_700_000_000_000_000
    early, late = (CAMERAS["everything"].record(images, t_us + origin_us) for origin_us in (0, epoch_us))
    assert all(map(np.array_equal, early.columns, late.columns._replace(t=late.t - epoch_us)))


def test_a_camera_can_be_sent_to_a_worker():
    camera, frames = CAMERAS["everything"], wandering()
    events = camera.record(*frames)
    assert pickle.loads(pickle.dumps(camera)).record(*frames) == events


def test_one_frame_has_no_events():
    events = ideal().record(np.ones((1, 3, 4)), [50])
    assert (len(events), events.size, events.start_us, events.end_us) == (0, (4, 3), 50, 51)


def test_x_is_the_column_and_y_the_row():
    images = np.full((2, 40, 60), 0.2)
    images[1, 31, 7] = 0.3
    events = ideal().record(images, [0, 100])
    assert (set(events.x), set(events.y), events.size) == ({7}, {31}, (60, 40))


def srgb_to_linear(code):
    return ((code / 255 + 0.055) / 1.055) ** 2.4


@pytest.mark.parametrize(
    ("before", "after", "encoding"),
    [
        (np.uint8(50), np.uint8(200), None),
        (np.uint16(50 * 257), np.uint16(200 * 257), None),
        (np.full(3, 50, np.uint8), np.full(3, 200, np.uint8), None),
        (np.array([50, 50, 50, 0], np.uint8), np.full(4, 200, np.uint8), None),
        (np.float32(srgb_to_linear(50)), np.float32(srgb_to_linear(200)), None),
        (np.full(3, srgb_to_linear(50)), np.full(3, srgb_to_linear(200)), None),
        (50 / 255, 200 / 255, "srgb"),
    ],
)
def test_one_scene_gives_the_same_events_in_every_form(before, after, encoding):
    events = ideal().record(np.array([[[before]], [[after]]]), [0, 1000], encoding=encoding)
    rise = np.log(srgb_to_linear(200) / srgb_to_linear(50))
    np.testing.assert_allclose(events.t, np.arange(1, 15) * THETA / rise * 1000, atol=0.51)


@pytest.mark.parametrize(
    ("encoding", "dim", "ratio"), [("linear", 0.2, 0.75 / 0.2), ("hlg", 0.38, 1 / 0.182), ("pq", 0.38, 1000 / 26.3)]
)
def test_other_encodings(encoding, dim, ratio):
    """HLG puts mid-grey at 38% and white at 75%. PQ puts 26 cd/m2 at 38% and about 1000 at 75%."""
    images = np.array([[[dim]], [[0.75]]]) * 65535
    events = ideal(threshold_on=0.01).record(images.astype(np.uint16), [0, 1000], encoding=encoding)
    assert len(events) == pytest.approx(np.log(ratio) / 0.01, abs=3)


def test_colours_count_by_their_luminance():
    images = np.zeros((2, 1, 2, 3), np.uint8)
    images[0, ..., 2], images[1, :, 0, 0], images[1, :, 1, 1] = 255, 255, 255
    assert per_pixel(ideal().record(images, [0, 1000])).tolist() == [[5, 11]]


def test_mid_grey_is_the_profiles_light():
    camera = ideal(lux=20, shot_rate_hz=0.02, shot_pair_probability=0)
    expected = camera.profile.shot_rate_hz() * 4096
    events = camera.record(np.full((2, 64, 64), 118, np.uint8), [0, 1_000_000])
    assert len(events) == pytest.approx(expected, abs=4 * np.sqrt(expected))


def test_noise_in_black_fires_nothing_and_true_black_is_finite():
    assert not len(ideal().record(np.random.default_rng(0).integers(0, 8, (9, 8, 8), np.uint8), range(9)))
    assert len(ideal().record(np.array([[[0.0]], [[1.0]]]), [0, 1000])) == int(np.log(1e6) / THETA)


@pytest.mark.parametrize("px_per_frame", [2, 6])
def test_fast_motion_is_reported(px_per_frame):
    with pytest.warns(MotionWarning, match="between frames"):
        ideal().record(*moving_edge(px_per_frame, frames=20 // px_per_frame * 2))


@pytest.mark.parametrize("frames", [moving_edge(0.3, 50), moving_edge(1, 50), ramp(5, 1000, 3, 64, 48)])
def test_slow_motion_and_changes_of_light_are_not(frames):
    with warnings.catch_warnings(action="error"):
        assert len(ideal().record(*frames))


def test_an_8_bit_picture_cast_to_floats_is_noted():
    images = np.tile(np.arange(256.0).reshape(16, 16), (2, 1, 1))
    with pytest.warns(InputWarning, match="give them as uint8"):
        Camera.load("ideal").record(images, [0, 1000])
    with warnings.catch_warnings(action="error"):
        Camera.load("ideal").record(images, [0, 1000], encoding="linear")
        Camera.load("ideal").record(images / 255, [0, 1000])


def with_value(value):
    images = np.ones((3, 4, 5))
    images[2, 1, 3] = value
    return images


@pytest.mark.parametrize(
    ("images", "t_us", "message"),
    [
        (with_value(1), [0, 10, 10], "frame 2 at 10 us follows one at 10 us"),
        (with_value(1), [0, 20, 10], "must increase"),
        (with_value(1), [0, 0.033, 0.067], "multiply seconds"),
        (with_value(1), [0, 1, np.nan], "finite numbers"),
        (with_value(1), [0, 1], "3 images but 2 times"),
        (with_value(1), [0, 10**17, 10**18], "years"),
        (with_value(np.nan), [0, 1, 2], "Frame 2 has the value nan at x=3, y=1"),
        (with_value(np.inf), [0, 1, 2], "inf"),
        (with_value(-0.1), [0, 1, 2], "negative"),
        (with_value(1).astype(np.int64), [0, 1, 2], "int64.*uint8"),
        ([np.ones((4, 5)), np.ones((4, 6))], [0, 1], "Frame 1 is 6 x 4, but the first is 5 x 4"),
        ([np.ones((4, 5)), np.ones((4, 5), np.uint8)], [0, 1], "Frame 1 is uint8"),
        (np.ones((2, 3, 8, 8)), [0, 1], r"\(2, 3, 8, 8\)"),
        (np.ones((2, 0, 8)), [0, 1], "from 1 to"),
        ("clip.mp4", [0, 1], "Images must be"),
        ([], [], "no frames"),
    ],
)
def test_bad_frames_get_a_clear_error(images, t_us, message):
    with pytest.raises(InputError, match=message):
        ideal().record(images, t_us)


@pytest.mark.parametrize("encoding", ["pq", "hlg"])
def test_codes_given_as_floats_are_refused_where_their_curve_has_no_light_for_them(encoding):
    with pytest.raises(InputError, match=f"Frame 2 has the value 1023.0 at x=3, y=1.*'{encoding}'"):
        ideal().record(with_value(1023), [0, 1, 2], encoding=encoding)


@pytest.mark.parametrize(
    ("second", "message"),
    [((np.ones((4, 6)), 9), "Frame 1 is 6 x 4"), ((np.ones((4, 5)), 5), "must increase"), (np.ones((4, 5)), "pairs")],
)
def test_a_stream_is_checked_across_its_items(second, message):
    with pytest.raises(InputError, match=message):
        list(ideal().stream([(np.ones((4, 5)), 5), second]))


def test_bad_settings_get_a_clear_error():
    with pytest.raises(InputError, match="davis346"):
        Camera.load("davis364")
    with pytest.raises(InputError, match="leak_rate_hz"):
        ideal(leak_rate_hz=-1)
    with pytest.raises(InputError, match="srgb"):
        ideal().record(*still(10), encoding="rgb")
    with pytest.raises(InputError, match="seed"):
        ideal().record(*still(10), seed=0.5)


@pytest.mark.parametrize(
    ("figures", "frames", "estimate"),
    [
        ({"shot_rate_hz": 1e6}, still(10**6, 30), "4.1e\\+09"),
        ({"threshold_on": 1e-3, "threshold_off": 1e-3}, wandering(400, 100, 100, step=0.25), r"about (8|7.9|8.1)e\+08"),
        ({"hot_share": 1, "hot_least_hz": 1e5, "hot_most_hz": 1e5}, still(10**7, 30), "4.1e\\+09"),
    ],
)
def test_absurd_numbers_of_events_are_refused_with_the_estimate(figures, frames, estimate):
    with pytest.raises(InputError, match=estimate):
        ideal(**figures).record(*frames)


def test_an_absurd_interval_is_refused_in_a_stream_too():
    with pytest.raises(InputError, match=r"4.1e\+09"):
        next(ideal(shot_rate_hz=1e6).stream([still(10**6)]))

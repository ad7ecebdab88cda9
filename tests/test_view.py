"""Pictures of events, and `neuroev view`."""

import subprocess
import sys

import av
import numpy as np
import pytest
from PIL import Image, ImageSequence

import neuroev
from neuroev import Cause, Events, InputError
from neuroev.cli import main
from neuroev.pictures import BACKGROUND, legend, picture
from neuroev.viewing import write_view
from tests.samples import events_at, random_events

ON, OFF = legend("polarity")["ON"], legend("polarity")["OFF"]


def area_of(rgb, image, within=0):
    return (np.abs(np.asarray(image.convert("RGB"), int) - rgb).max(axis=2) <= within).sum()


def test_a_picture_is_upright_and_coloured_by_polarity():
    image = picture(events_at([0, 1], x=[4, 0], y=[0, 2], p=[1, 0], width=5, height=3))
    assert (image.shape, image.dtype) == ((3, 5, 3), np.uint8)
    assert (tuple(image[0, 4]), tuple(image[2, 0])) == (ON, OFF)
    assert (image == BACKGROUND).all(axis=2).sum() == 13


def test_every_cause_has_a_colour_of_its_own():
    order = range(len(Cause))
    image = picture(Events(t=order, x=order, y=[0] * 8, p=[1] * 8, cause=order, width=8, height=1), "cause")
    assert [tuple(rgb) for rgb in image[0]] == [legend("cause")[cause.name.lower()] for cause in Cause]
    assert len(np.unique(image[0], axis=0)) == len(Cause)


def test_a_hot_pixel_does_not_dim_the_rest():
    x = np.r_[np.arange(20), np.zeros(100_000, int)]
    assert tuple(picture(events_at(np.arange(len(x)), x, width=20))[0, 7]) == ON


def test_no_events_give_a_blank_picture_and_an_unknown_colour_an_error():
    assert (picture(random_events(0)) == BACKGROUND).all()
    with pytest.raises(InputError, match="polarity"):
        picture(random_events(0), "polar")


def test_pictures_need_neither_torch_nor_matplotlib():
    code = "import sys, neuroev.viewing; sys.exit(bool({'torch', 'matplotlib', 'numba'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.fixture
def on_then_off(tmp_path):
    """One pixel fires ON twice in the first 40 ms and OFF twice in the third."""
    events = events_at([7000, 7001, 90_000, 90_001], 1, 1, [1, 1, 0, 0], start_us=7000, end_us=127_000)
    neuroev.write(events, tmp_path / "in.h5")
    return tmp_path / "in.h5"


@pytest.mark.parametrize("suffix", [".gif", ".MP4"])
def test_a_clip_shows_each_event_in_its_own_frame(on_then_off, suffix, tmp_path):
    out = tmp_path / f"clip{suffix}"
    assert main(["view", str(on_then_off), "--out", str(out), "--frame-ms", "40"]) == 0
    if suffix == ".gif":
        with Image.open(out) as gif:
            frames = [frame.convert("RGB") for frame in ImageSequence.Iterator(gif)]
    else:
        with av.open(str(out)) as container:
            frames = [frame.to_image() for frame in container.decode(video=0)]
    # A pixel of this sensor is drawn 64 x 64, and a key of the legend 10 x 10.
    shown = [[round(area_of(rgb, frame, within=20) / 64**2) for rgb in (ON, OFF)] for frame in frames]
    assert shown == [[1, 0], [0, 0], [0, 1]]


def test_recordings_stand_side_by_side_on_one_scale(tmp_path):
    once, often = events_at([0]), events_at([10**9] * 5, width=8)
    write_view(tmp_path / "both.png", {"before": once, "after": often}, zoom=32)
    with Image.open(tmp_path / "both.png") as image:
        left, right = image.crop((0, 0, 137, 160)), image.crop((137, 0, image.width, 160))
        assert (area_of(ON, left), area_of(ON, right)) == (0, 32**2)
        assert area_of(picture(once, full_count=5)[0, 0], left) == 32**2


@pytest.mark.parametrize("suffix", [".png", ".gif"])
def test_chunking_changes_nothing(suffix, tmp_path):
    events = random_events(3000)
    write_view(tmp_path / f"whole{suffix}", {"a": events}, frame_us=30_000)
    write_view(tmp_path / f"chunks{suffix}", {"a": events.chunks(7)}, frame_us=30_000)
    assert (tmp_path / f"whole{suffix}").read_bytes() == (tmp_path / f"chunks{suffix}").read_bytes()


@pytest.mark.parametrize(("duration_us", "frames"), [(1, 1), (5000, 50), (3_000_000, 75), (3_600_000_000, 250)])
def test_a_clip_is_of_a_length_to_watch(duration_us, frames, tmp_path, capsys):
    neuroev.write(random_events(100, duration_us=duration_us), tmp_path / "in.h5")
    assert main(["view", str(tmp_path / "in.h5"), "--out", str(tmp_path / "clip.gif"), "--zoom", "1"]) == 0
    assert f"{frames} frames" in capsys.readouterr().out


def test_exposure_events_are_drawn_as_grey_levels(tmp_path):
    neuroev.write(events_at([0, 0, 100, 400], x=[0, 1, 0, 1], p=[0, 0, 1, 1]), tmp_path / "in.h5")
    assert main(["view", str(tmp_path / "in.h5"), "--colour", "exposure", "--out", str(tmp_path / "grey.png")]) == 0
    with Image.open(tmp_path / "grey.png") as image:
        assert area_of(round(255 * 0.25 ** (1 / 2.2)), image, within=1) >= 64**2


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--out", "clip.avi"], ".png, .gif, .mp4"),
        (["--out", "clip.gif", "--frame-ms", "0.001"], "120,000 frames"),
        (["--out", "clip.gif", "--frame-ms", "nan"], "--frame-ms"),
        (["--out", "clip.mp4", "--full-count", "0"], "full_count"),
        (["--out", "clip.png", "--zoom", "100000"], "pixels a side"),
        (["--out", "clip.png", "--size", "16000x16000"], "pixels a side"),
        (["missing.h5", "--out", "clip.png"], "missing.h5"),
    ],
)
def test_bad_input_is_explained_and_leaves_nothing(on_then_off, words, message, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["view", "in.h5", *words]) == 2
    assert message in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == [on_then_off]


def test_the_default_name_replaces_no_file(on_then_off, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert [main(["view", "in.h5"]) for _ in range(2)] == [0, 2]
    assert (tmp_path / "in.png").exists()


def test_a_recording_without_a_title_is_explained(tmp_path):
    with pytest.raises(InputError, match="title"):
        write_view(tmp_path / "a.png", events_at([1]))

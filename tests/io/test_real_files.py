"""Real recordings and odd files, against the counts and sums that independent decoders gave."""

import json
import os
from pathlib import Path

import pytest

import neuroev
from neuroev import Events, InputError
from neuroev.io import load, read_frames

REASONS = {
    "empty file": "is empty",
    "cut inside the header": "inside its header",
    "cut short": "cut short",
    "a web page, not a recording": "web page",
    "trigger records, not pixel events": "trigger records",
}


def cases(folder):
    listing = Path(os.environ.get("NEUROEV_TEST_DATA", "unset"), folder, "expected.json")
    expected = json.loads(listing.read_text()) if listing.exists() else {"unset": None}
    return [pytest.param(f"{folder}/{name}", values, id=name) for name, values in expected.items()]


def in_our_convention(expected, findings):
    expected = expected | expected.get("jaer_convention", {})
    if findings.format == "AEDAT 2":
        expected["sum_y"] = expected["n"] * (findings.size[1] - 1) - expected["sum_y"]
    if findings.format == "MATLAB":
        expected |= {key: expected[key] - expected["n"] for key in ("sum_x", "sum_y")}
    return expected


@pytest.mark.parametrize(("name", "expected"), cases("recordings") + cases("odd-files"))
def test_file_gives_what_is_expected_whole_and_streamed(real_data, name, expected):
    path = real_data / name
    if "refuse" in expected:
        for attempt in (neuroev.read, lambda path: list(neuroev.stream(path))):
            with pytest.raises(InputError, match=REASONS[expected["refuse"]]) as refusal:
                attempt(path)
            assert path.name in str(refusal.value)
        return
    events, findings = load(path)
    expected = in_our_convention(expected, findings)
    sums = {f"sum_{axis}": sum(getattr(events, axis).tolist()) for axis in "txy"}
    found = sums | {"n": len(events), "n_on": int(events.p.sum())}
    assert found == {key: expected[key] for key in found}
    assert (events.t[1:] >= events.t[:-1]).all()
    assert findings.off_sensor == expected.get("dropped_off_sensor", 0)
    if "t_first" in expected:
        assert (events.t[0], events.t[-1]) == (expected["t_first"], expected["t_last"])
    if expected.get("sensor_size_wh"):
        assert list(events.size) == expected["sensor_size_wh"]
    stream = neuroev.stream(path)
    assert Events.join(stream) == events
    assert stream.findings == findings


@pytest.mark.parametrize(("name", "count"), [("davis346-with-frames", 3), ("davis346-dim-with-frames", 13)])
def test_frames_share_the_events_clock(real_data, name, count):
    path = real_data / "recordings" / f"{name}.aedat4"
    images, t_us = read_frames(path)
    events = neuroev.read(path)
    assert images.shape == (count, 260, 346)
    assert (t_us[1:] > t_us[:-1]).all()
    assert events.start_us - 50_000 < t_us[0] < t_us[-1] < events.end_us + 50_000


def test_frames_agree_with_another_decoder(real_data):
    aedat = pytest.importorskip("aedat")
    path = real_data / "recordings/davis346-with-frames.aedat4"
    frames = [packet["frame"] for packet in aedat.Decoder(path) if "frame" in packet]
    images, t_us = read_frames(path)
    assert t_us.tolist() == [(frame["exposure_begin_t"] + frame["exposure_end_t"]) // 2 for frame in frames]
    assert (abs(255 * images - [frame["pixels"] for frame in frames]) <= 0.5).all()


def test_atis_exposure_events_are_a_part(real_data):
    exposures = neuroev.read(real_data / "recordings/atis-with-exposures.mat", part="EM")
    assert (len(exposures), exposures.size, exposures.t[0]) == (442_382, (304, 240), 17)

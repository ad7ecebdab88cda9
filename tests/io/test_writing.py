import json

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import neuroev
from neuroev import Cause, Events, InputError
from neuroev.cli import main
from neuroev.io import WRITE_FORMATS
from tests.io.makers import read_both_ways, rows, saved
from tests.samples import cut_anywhere, events_at, moved_in_time, random_events, recordings


def with_eventcv(path):
    x, y, t, p = pytest.importorskip("eventcv").load(str(path), time_unit="microseconds").numpy().T
    return t, x, y, p


def with_evt3(path):
    events = pytest.importorskip("evt3").decode_file(str(path))
    return events.timestamp, events.x, events.y, events.polarity


def with_evio(path):
    events = pytest.importorskip("evio").read(path)
    return events["t"], events["x"], events["y"], events["p"] > 0


def with_h5py(path):
    with h5py.File(path) as file:
        return [file["events"][name][:] for name in "txyp"]


def with_numpy(path):
    with np.load(path) as file:
        return [file[name] for name in "txyp"]


SAMPLES = {
    "ten": random_events(10),
    "dense": random_events(150_000, 240, 180),
    "sparse": random_events(1000, 1280, 720, duration_us=60_000_000),
    "far apart": events_at([5_000_000, 45_000_000], x=1),
    "late": events_at([45_000_000, 45_000_001], x=1),
}
DECODERS = [
    ("dat", ".dat", with_eventcv),
    ("dat", ".dat", with_evio),
    ("evt2", ".raw", with_eventcv),
    ("evt3", ".raw", with_eventcv),
    ("evt3", ".raw", with_evt3),
    ("csv", ".csv", with_eventcv),
    ("hdf5", ".h5", with_h5py),
    ("npz", ".npz", with_numpy),
]


@pytest.mark.parametrize(
    ("format", "suffix", "decode", "sample"),
    [(*decoder, sample) for decoder in DECODERS for sample in SAMPLES]
    + [("bin", ".bin", with_evio, sample) for sample in ("ten", "dense")],
)
def test_another_decoder_reads_what_we_write(tmp_path, format, suffix, decode, sample):
    events, path = SAMPLES[sample], tmp_path / f"a{suffix}"
    assert neuroev.write(events.chunks(777), path, format) == len(events)
    for theirs, ours in zip(decode(path), events.columns[:4], strict=True):
        assert np.array_equal(theirs, ours)
    assert rows(neuroev.read(path)) == rows(events)


@pytest.mark.parametrize("format", WRITE_FORMATS)
@given(events=recordings, data=st.data())
def test_any_recording_comes_back_however_it_was_cut(tmp_path_factory, format, events, data):
    if format not in ("hdf5", "npz", "csv"):
        events = moved_in_time(events, 5001)
    path = tmp_path_factory.getbasetemp() / f"any{WRITE_FORMATS[format].suffixes[0]}"
    if format == "bin" and not len(events):
        with pytest.raises(InputError, match="no events"):
            neuroev.write(events, path)
        return
    neuroev.write(data.draw(cut_anywhere(events)), path)
    result, _ = read_both_ways(path)
    assert rows(result) == rows(events)
    assert result.size == events.size or format in ("csv", "bin")
    assert result == events or format not in ("hdf5", "npz")


@pytest.mark.parametrize("suffix", [".h5", ".npz"])
def test_our_own_files_keep_span_and_cause_and_refuse_a_newer_version(tmp_path, suffix):
    plain, path = random_events(200_000, start_us=1_700_000_000_000), tmp_path / f"a{suffix}"
    cause = np.where(np.arange(200_000) % 150_000 == 149_999, Cause.HOT, Cause.RECORDED).astype(np.uint8)
    events = plain.with_columns(plain.columns._replace(cause=cause)).window(-5, 2 * 10**12)
    neuroev.write(events, path)
    assert read_both_ways(path)[0] == events
    if suffix == ".h5":
        with h5py.File(path, "r+") as file:
            file.attrs["neuroev_format_version"] = 2
    else:
        with np.load(path) as file:
            members = dict(file)
        np.savez(path, **members | {"neuroev_format_version": 2})
    with pytest.raises(InputError, match=r"format version 2.*Upgrade"):
        neuroev.read(path)


@pytest.mark.parametrize(
    ("name", "events"),
    [
        *((name, events_at([-1])) for name in ("a.dat", "a.evt2", "a.raw", "a.bin")),
        *((name, events_at([1_700_000_000_000_000])) for name in ("a.dat", "a.evt2", "a.raw", "a.bin")),
        ("a.dat", events_at([0, 2**32])),
        ("a.bin", events_at([0, 2**23])),
        ("a.bin", events_at([0], x=256, width=300)),
        ("a.bin", events_at([0], y=240, height=256)),
        ("a.raw", events_at([0], x=2048, width=4096)),
        ("a.evt2", events_at([0], y=2048, height=4096)),
        ("a.aedat4", events_at([0])),
    ],
)
def test_what_a_format_cannot_hold_is_refused_and_the_old_file_stays(tmp_path, name, events):
    path = saved(tmp_path, name, "old")
    with pytest.raises(InputError, match=name):
        neuroev.write(events, path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("format", WRITE_FORMATS)
def test_an_interrupted_write_leaves_nothing(tmp_path, format):
    def chunks():
        yield random_events(100_000)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        neuroev.write(chunks(), tmp_path / "a", format)
    assert not list(tmp_path.iterdir())


def test_a_stream_is_never_written_over_its_own_file(tmp_path):
    path = saved(tmp_path, "a.dat", rows(SAMPLES["ten"]))
    before = path.read_bytes()
    (tmp_path / "link.dat").symlink_to(path)

    def opened_late():
        yield from neuroev.stream(tmp_path / "link.dat", end_us=5)

    for chunks in (opened_late, lambda: (chunk[:1] for chunk in neuroev.stream(path))):
        with pytest.raises(InputError, match="the file being read"):
            neuroev.write(chunks(), path)
    assert main(["convert", str(path), str(path), "--end-s", "0.01"]) == 2
    assert path.read_bytes() == before


def test_a_file_can_be_replaced_once_its_stream_is_dropped(tmp_path):
    path = saved(tmp_path, "a.dat", rows(SAMPLES["ten"]))
    next(neuroev.stream(path))
    assert neuroev.write(random_events(3), path) == 3


def test_streams_may_open_and_close_while_a_write_looks_through_them(tmp_path, monkeypatch):
    source = saved(tmp_path, "a.dat", rows(SAMPLES["ten"]))
    others = [neuroev.stream(source) for _ in range(50)]
    # What another thread could do between any two steps of the look.
    monkeypatch.setattr("neuroev.io.writing.refuse_same_file", lambda *_: others and others.pop().close())
    assert neuroev.write(neuroev.stream(source), tmp_path / "b.dat") == 10
    assert not others


def test_convert_takes_a_window_and_can_start_from_zero(tmp_path, capsys):
    events = random_events(1000, start_us=1_700_000_000_000_000)
    neuroev.write(events, tmp_path / "a.h5")
    command = ["convert", str(tmp_path / "a.h5"), str(tmp_path / "b.raw"), "--start-s", "0.05"]
    assert main(command) == 2
    assert "--from-zero" in capsys.readouterr().err
    assert main([*command, "--from-zero", "--format", "evt2"]) == 0
    window = events.window(events.start_us + 50_000, events.end_us)
    assert rows(neuroev.read(tmp_path / "b.raw")) == rows(moved_in_time(window, -window.start_us))
    assert (tmp_path / "b.raw").read_bytes().startswith(b"% evt 2.0")


@pytest.mark.filterwarnings("always::neuroev.InputWarning")
def test_info_describes_a_file_as_text_and_as_json(tmp_path, capsys):
    path = saved(tmp_path, "a.csv", [(100, 9, 4, 1), (97, 2, 0, 1), (1096, 3, 0, 0)])
    assert main(["info", str(path), "--json"]) == 0
    facts = json.loads(capsys.readouterr().out)
    expected = {"events": 3, "on_events": 2, "width": 10, "height": 5, "size_is_inferred": True, "out_of_order": 1}
    assert facts | expected | {"start_us": 97, "end_us": 1097, "rate_hz": 3000} == facts
    assert main(["info", str(path), "--size", "34x34"]) == 0
    assert "34 x 34" in capsys.readouterr().out


def test_info_describes_a_file_with_no_events(tmp_path, capsys):
    neuroev.write(Events(t=[], x=[], y=[], p=[], width=3, height=2), tmp_path / "a.dat")
    assert main(["info", str(tmp_path / "a.dat")]) == 0
    assert "events    0" in capsys.readouterr().out

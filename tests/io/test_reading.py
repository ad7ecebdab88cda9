"""What holds for every format: conventions, repairs, windows, streams and refusals."""

import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

import neuroev
from neuroev import Events, InputError, InputWarning
from neuroev.io import READABLE_SUFFIXES, load, summarise
from tests.io import makers
from tests.io.makers import SAVERS, read_both_ways, rows, saved
from tests.samples import random_events

EVENTS = rows(random_events(400, start_us=6_437_104))
WITH_HEADERS = ["a.dat", "evt2.raw", "evt21.raw", "evt3.raw", "v2.aedat", "v3.aedat", "a.aedat4", "a.h5", "a.npy"]
WITH_HEADERS += ["a.npz", "a.mat", "a.bag"]
RECORDS = ["a.dat", "evt2.raw", "evt21.raw", "evt3.raw", "a.bin", "v2.aedat", "v3.aedat"]


@pytest.mark.parametrize("name", SAVERS)
def test_every_format_gives_the_same_events_on_the_files_own_clock(tmp_path, name):
    events, findings = read_both_ways(saved(tmp_path, name, EVENTS))
    assert rows(events) == EVENTS
    assert (events.start_us, events.end_us) == (EVENTS[0][0], EVENTS[-1][0] + 1)
    assert not events.cause.any()
    assert len(findings.notes()) == findings.size_is_inferred


@pytest.mark.parametrize("name", WITH_HEADERS)
@pytest.mark.parametrize("new_name", ["x.AEDAT", "x.bin", "größe [1]"])
def test_the_header_decides_whatever_the_name(tmp_path, name, new_name):
    assert rows(neuroev.read(saved(tmp_path, name, EVENTS).rename(tmp_path / new_name))) == EVENTS


@pytest.mark.parametrize("name", ["a.bin", "a.csv"])
def test_a_suffix_counts_in_any_case(tmp_path, name):
    assert rows(neuroev.read(saved(tmp_path, name, EVENTS).rename(tmp_path / name.upper()))) == EVENTS


@pytest.mark.parametrize("suffix", sorted(READABLE_SUFFIXES))
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"\n<!DOCTYPE html><html><body>Please sign in.</body></html>   ", "web page"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "Git LFS"),
        (b"\x1f\x8b\x08\0" + bytes(range(96)), "Unpack"),
        (b"404: Not Found\n", ""),
        (np.random.default_rng(0).bytes(5000), ""),
        (bytes(10_000), ""),
    ],
    ids=["empty", "html", "lfs", "gzip", "text", "random", "zeros"],
)
def test_what_is_not_a_recording_is_refused_by_name(tmp_path, suffix, content, cause):
    with pytest.raises(InputError, match=f"download{suffix}.*{cause}"):
        neuroev.read(saved(tmp_path, f"download{suffix}", content))


def test_missing_files_folders_and_unknown_suffixes_are_refused(tmp_path):
    for path, cause in [
        (tmp_path / "no.dat", "No such"),
        (tmp_path, "folder"),
        (saved(tmp_path, "a.xyz", "1"), ".csv"),
    ]:
        with pytest.raises(InputError, match=cause):
            neuroev.stream(path)


@pytest.mark.parametrize("name", [*RECORDS, "a.npy", "a.csv"])
def test_a_cut_file_is_read_only_on_request(tmp_path, name):
    path = saved(tmp_path, name, EVENTS)
    path.write_bytes(path.read_bytes()[: -3 if name == "a.csv" else -1])
    with pytest.raises(InputError, match=f"{name} is cut short.*--allow-cut"):
        neuroev.read(path)
    events, findings = read_both_ways(path, allow_cut=True)
    assert rows(events) == EVENTS[:-1]
    assert findings.is_cut


def test_a_left_over_byte_is_named(tmp_path):
    with pytest.raises(InputError, match=r"a\.bin.*one byte left over"):
        neuroev.read(saved(tmp_path, "a.bin", makers.atis(EVENTS[:2]) + b"\0"))


@pytest.mark.parametrize("name", ["a.dat", "evt2.raw", "a.bin", "v2.aedat"])
def test_zero_padding_makes_no_events(tmp_path, name):
    path = saved(tmp_path, name, EVENTS)
    path.write_bytes(path.read_bytes() + bytes(800_000))
    events, findings = read_both_ways(path)
    assert rows(events) == EVENTS
    assert "800,000 zero bytes" in findings.notes()[0]


@pytest.mark.parametrize(
    ("name", "bits"),
    [("a.dat", 32), ("v2.aedat", 32), ("evt2.raw", 34), ("evt21.raw", 34), ("evt3.raw", 24), ("a.bin", 23)],
)
def test_wraps_are_unwrapped_even_with_a_late_event_from_before_one(tmp_path, name, bits):
    period = 2**bits
    times = [period - 1, period + 3, period - 2, *range(period + 5, 3 * period, period // 3)]
    events, findings = read_both_ways(saved(tmp_path, name, [(t, 1, 2, 1) for t in times]))
    assert events.t.tolist() == sorted(times)
    assert (findings.out_of_order, findings.largest_step_back_us) == (1, 5)


@pytest.mark.parametrize("name", [name for name in SAVERS if name != "a.aedat4"])
def test_a_step_back_is_put_in_order_stably_and_counted(tmp_path, name):
    path = saved(tmp_path, name, [(100, 1, 0, 1), (97, 2, 0, 1), (100, 3, 0, 0), (110, 4, 0, 1)])
    events, findings = read_both_ways(path, (32, 24))
    assert rows(events) == [(97, 2, 0, 1), (100, 1, 0, 1), (100, 3, 0, 0), (110, 4, 0, 1)]
    assert findings.out_of_order == 1
    with pytest.warns(InputWarning) as notes:
        list(neuroev.stream(path))
    assert sum("1 event stepped back" in str(note.message) for note in notes) == 1


def long_dat(folder, t):
    """Enough events for many blocks, with an address that tells them apart."""
    number = np.arange(len(t))
    records = np.stack([t, number % 32 | (number // 32 % 24) << 14], axis=1).astype("<u4")
    return saved(folder, "long.dat", makers.dat([]) + records.tobytes())


@pytest.mark.parametrize(("tick_us", "lateness_us"), [(1, 100_000), (1, 40), (100, 300), (50_000, 1), (10**7, 1)])
def test_streams_order_across_blocks_and_split_no_timestamp(tmp_path, tick_us, lateness_us):
    t = np.arange(400_000) // tick_us * tick_us + np.random.default_rng(0).integers(0, lateness_us, 400_000)
    events, _ = read_both_ways(long_dat(tmp_path, t))
    order = np.argsort(t, kind="stable")
    assert np.array_equal(events.t, t[order])
    assert np.array_equal(events.x, order % 32)


def test_a_stream_with_a_wide_enough_window_orders_anything(tmp_path):
    rng = np.random.default_rng(0)
    t = np.arange(900_000)
    t[300_000:600_000] = rng.permutation(300_000) + 200_000
    events, _ = read_both_ways(long_dat(tmp_path, t), reorder_us=300_000)
    assert np.array_equal(events.x, np.argsort(t, kind="stable") % 32)


def test_a_stream_names_the_place_of_a_step_beyond_its_window(tmp_path):
    t = np.arange(300_000) * 10
    t[200_000:] -= 100_011
    path = long_dat(tmp_path, t)
    with pytest.raises(InputError, match=r"long\.dat: event 200,001 steps back from 1999990 us to 1899989 us"):
        list(neuroev.stream(path))
    assert np.array_equal(read_both_ways(path, reorder_us=100_001)[0].t, np.sort(t))


@pytest.mark.parametrize("stray", [(1308, 5), (5, 33014), (-1, 5), (2**16 + 3, 5)])
def test_a_stray_is_dropped_and_reported(tmp_path, stray):
    path = saved(tmp_path, "a.h5", [*EVENTS[:200], (EVENTS[200][0], *stray, 1), *EVENTS[200:]])
    events, findings = read_both_ways(path, (1280, 720))
    assert (rows(events), findings.off_sensor) == (EVENTS, 1)
    with pytest.warns(InputWarning, match="dropped 1 event off the 1280 x 720 sensor"):
        neuroev.read(path, (1280, 720))


@pytest.mark.parametrize(("strays", "total"), [(60, 100), (1, 3), (1, 100)])
def test_many_strays_are_an_error_that_counts_them(tmp_path, strays, total):
    path = saved(tmp_path, "a.dat", [(t, 1308 if t < strays else 1, 1, 1) for t in range(total)])
    for attempt in (neuroev.read, lambda path: next(neuroev.stream(path))):
        with pytest.raises(InputError, match=f"{strays} of {total} events lie off the 32 x 24 sensor"):
            attempt(path)


def test_a_missing_size_is_inferred_from_the_whole_file_and_said_to_be(tmp_path):
    path = saved(tmp_path, "a.dat", makers.dat([(0, 3, 1, 1), (10**6, 76, 41, 0)], header=b"% Version 2\n"))
    with pytest.warns(InputWarning, match="77 x 42 was inferred"):
        assert neuroev.read(path).size == (77, 42)
    assert read_both_ways(path, end_us=5)[0].size == neuroev.stream(path).size == (77, 42)
    events, findings = read_both_ways(path, (120, 100))
    assert (events.size, findings.notes()) == ((120, 100), [])


def test_a_given_size_overrides_the_files_with_a_note(tmp_path):
    with pytest.warns(InputWarning, match="read as 64 x 48 as asked, although it says 32 x 24"):
        assert neuroev.read(saved(tmp_path, "a.dat", EVENTS), (64, 48)).size == (64, 48)


@pytest.mark.parametrize("width", ["4000000000", "-3", "wide"])
def test_an_absurd_size_is_refused(tmp_path, width):
    with pytest.raises(InputError, match=f"claims a sensor of {width} x 24"):
        neuroev.read(saved(tmp_path, "a.dat", makers.dat([], f"% Width {width}\n% Height 24\n".encode())))


@pytest.fixture(scope="module", params=["dat", "raw", "h5", "npz"])
def long_recording(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("long") / f"a.{request.param}"
    neuroev.write(random_events(700_000, duration_us=3_000_000, start_us=5_000_000), path)
    return path


@pytest.mark.parametrize(
    "window", [(0, 10), (0, 5_000_900), (6_500_000, 6_600_000), (7_900_000, 9_000_000), (9**8, 9**9), (6 * 10**6,) * 2]
)
def test_a_window_is_that_of_the_whole(long_recording, window):
    events, _ = read_both_ways(long_recording, start_us=window[0], end_us=window[1])
    assert events == neuroev.read(long_recording).window(*window)


def test_a_window_in_seconds_counts_from_the_start_and_ends_with_the_recording(long_recording):
    whole = neuroev.read(long_recording)
    start_us = whole.start_us
    assert read_both_ways(long_recording, start_s=1, end_s=1.5)[0] == whole.window(
        start_us + 10**6, start_us + 1_500_000
    )
    assert read_both_ways(long_recording, start_s=2, end_s=60)[0] == whole.window(start_us + 2 * 10**6, whole.end_us)
    assert read_both_ways(long_recording, end_s=0.25)[0] == whole.window(start_us, start_us + 250_000)
    with pytest.raises(InputError, match="ends before the window starts at 4 s"):
        neuroev.read(long_recording, start_s=4)
    assert "before the recording starts" in load(long_recording, end_us=10**6)[1].notes()[0]


@pytest.mark.parametrize("place", [10, 2**16 - 1])
def test_one_wild_timestamp_does_not_end_a_window(tmp_path, place):
    t = np.arange(300_000)
    t[place] = 10**9
    assert len(neuroev.read(long_dat(tmp_path, t), start_us=200_000, end_us=250_000)) == 50_000


def test_a_window_finds_its_events_anywhere_in_a_table(tmp_path):
    t = np.tile(np.arange(100_000) * 10, 2)
    np.savez(tmp_path / "a.npz", t=t, x=t * 0, y=t * 0, p=np.arange(200_000) // 100_000)
    assert rows(neuroev.read(tmp_path / "a.npz", (1, 1), end_us=5)) == [(0, 0, 0, 0), (0, 0, 0, 1)]


def test_a_stream_knows_its_size_and_progress(long_recording):
    with neuroev.stream(long_recording) as stream:
        assert (stream.size, stream.progress) == ((32, 24), 0)
        shares = [stream.progress for _ in stream]
    assert shares == sorted(shares)
    assert 0 < shares[0] < shares[-1] == 1


def test_a_summary_agrees_with_a_read(long_recording):
    summary, events = summarise(long_recording), neuroev.read(long_recording)
    assert (summary.events, summary.on_events) == (len(events), events.p.sum())
    assert (summary.start_us, summary.end_us) == (events.start_us, events.end_us)


@pytest.mark.parametrize("suffix", ["dat", "h5", "npz"])
def test_streaming_takes_no_more_memory_for_a_longer_file(tmp_path, suffix):
    second = random_events(300_000, duration_us=10**6)

    def peak_bytes(seconds):
        chunks = (
            Events.trusted(second.columns._replace(t=second.t + i * 10**6), 32, 24, i * 10**6, (i + 1) * 10**6)
            for i in range(seconds)
        )
        tracemalloc.start()
        neuroev.write(chunks, tmp_path / f"a.{suffix}")
        assert sum(map(len, neuroev.stream(tmp_path / f"a.{suffix}"))) == seconds * len(second)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    peak_bytes(1)
    assert peak_bytes(20) < 1.2 * peak_bytes(4)


@pytest.mark.parametrize(
    "options",
    [
        {"size": 5},
        {"size": (0, 4)},
        {"time_unit": "min"},
        {"start_us": 5, "end_us": 4},
        {"start_s": -1},
        {"end_s": float("nan")},
        {"start_us": 0, "end_s": 1},
        {"reorder_us": -1},
    ],
)
def test_bad_options_are_refused(tmp_path, options):
    with pytest.raises(InputError):
        neuroev.read(saved(tmp_path, "a.dat", EVENTS), **options)


def test_importing_is_light_and_reading_needs_no_torch(tmp_path):
    script = (
        "import sys, neuroev, neuroev.cli.info, neuroev.cli.convert; assert 'numba' not in sys.modules;"
        "neuroev.read(sys.argv[1]); assert not {'torch', 'h5py', 'aedat', 'lz4'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, saved(tmp_path, "a.dat", EVENTS)], check=True)


@pytest.mark.filterwarnings("ignore::neuroev.InputWarning")
@pytest.mark.parametrize("name", SAVERS)
def test_an_open_stream_outlasts_a_change_of_folder(name, tmp_path, monkeypatch):
    saved(tmp_path, name, EVENTS)
    monkeypatch.chdir(tmp_path)
    with neuroev.stream(name, size=(32, 24)) as chunks:
        monkeypatch.chdir(tmp_path.parent)
        assert rows(neuroev.Events.join(chunks)) == EVENTS


def test_a_missing_library_is_not_blamed_on_the_file(tmp_path, monkeypatch):
    path = saved(tmp_path, "a.aedat4", EVENTS)
    monkeypatch.setitem(sys.modules, "lz4.frame", None)
    with pytest.raises(ImportError, match="lz4"):
        neuroev.read(path)

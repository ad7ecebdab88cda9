import pytest

import neuroev
from neuroev import InputError
from neuroev.data.boxes import cut_out
from neuroev.geometry import Box
from tests.data.trees import by_id, events_of, groups_are_apart, notes, opened, put
from tests.io import makers
from tests.samples import events_at, random_events

HEADER = "file,start,end,label,session"
CLOCK_US = 7_000_000


def recording(session):
    return [(CLOCK_US, 0, 0, 1)] + [(CLOCK_US + t, *rest) for t, *rest in events_of(session, 400, duration_us=10**6)]


def manifest(root, header=HEADER, time=lambda us: CLOCK_US + us, box="", extra=""):
    rows = [
        f"s{s}.dat,{time(i * 250_000)},{time(i * 250_000 + 300_000)},{'ab'[i % 2]},day {s}{box}"
        for s in range(4)
        for i in range(3)
    ]
    return put(root, "manifest.csv", "\n".join([header, *rows, extra]))


@pytest.fixture
def root(tmp_path):
    for session in range(4):
        put(tmp_path, f"s{session}.dat", makers.dat(recording(session)))
    manifest(tmp_path)
    return tmp_path


def contents(corpus):
    return sorted((s.group, s.label, makers.rows(s.load())) for s in corpus.splits.samples())


def test_each_file_is_read_once_and_sessions_stay_whole(root, monkeypatch):
    stream, reads = neuroev.io.stream, []
    monkeypatch.setattr(neuroev.io, "stream", lambda path, *a, **k: reads.append(path.name) or stream(path, *a, **k))
    corpus = opened("manifest", root)
    assert opened("manifest", root / "manifest.csv").fingerprint == corpus.fingerprint
    assert reads == [f"s{session}.dat" for session in range(4)] and groups_are_apart(corpus)
    events = by_id(corpus)["s1.dat@7250000-7550000"].load()
    assert (events.start_us, events.end_us) == (0, 300_000)
    assert makers.rows(events) == [(t - 7_250_000, *rest) for t, *rest in recording(1) if 7_250_000 <= t < 7_550_000]


def test_windows_across_chunks_equal_slices_of_the_whole(tmp_path):
    whole = random_events(300_000, duration_us=1_200_000)
    neuroev.write(whole, tmp_path / "long.dat")
    spans = [(400_000 * s + a, 400_000 * s + b) for s in range(3) for a, b in ((0, 400_000), (90_000, 310_000))]
    put(
        tmp_path,
        "manifest.csv",
        "\n".join([HEADER, *(f"long.dat,{a},{b},{i % 2},{i // 2}" for i, (a, b) in enumerate(spans))]),
    )
    samples = by_id(opened("manifest", tmp_path))
    for a, b in spans:
        cut, expected = samples[f"long.dat@{a}-{b}"].load(), whole.window(a, b)
        assert (cut.t + a == expected.t).all() and (cut.x == expected.x).all()


def test_validation_never_reads_a_test_session(root):
    (root / opened("manifest", root).splits.test[0].id.partition("@")[0]).write_text("<html>")
    assert not opened("manifest", root, with_test=False).splits.test


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
        lambda text: "My windows;;\n;;;;\n" + text.replace(",", ";").replace("0.", "0,").replace("s0,", "s0."),
        lambda text: text.replace(",", ", ").replace("file", "File name").replace("start_s", "Start (s)") + "\n# end",
        lambda text: text.replace("_s", "").replace("s1.dat", '".\\s1.dat"'),
    ],
)
def test_it_may_be_saved_as_people_save_it(root, save):
    expected = contents(opened("manifest", root))
    path = manifest(root, "file,start_s,end_s,label,session", time=lambda us: us / 1e6)
    put(root, path.name, save(path.read_text()))
    assert contents(opened("manifest", root)) == expected


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"extra": "gone.dat,7000000,7100000,a,day 9"}, "line 14: there is no file 'gone.dat'"),
        ({"extra": "s0.dat,7100000,7000000,a,day 0"}, "line 14: the window must end after"),
        ({"extra": "s0.dat,7000000,7100000,A,day 0"}, "line 14: the label 'A' is spelt 'a'"),
        ({"extra": "s0.dat,7000000,7100000,\uff41.,day 0"}, "line 14: the label .* is spelt 'a'"),
        ({"extra": "s0.dat,7000000,7100000,a,"}, "line 14: its session is missing"),
        ({"extra": "s0.dat,soon,7100000,a,day 0"}, "line 14: its start must be a plain number"),
        ({"extra": "./s0.dat,7000000,7300000,b,day 0"}, "line 14: it repeats the window of line 2"),
        ({"extra": "s0.dat,7700000,7900000,a,day 9"}, "line 14: its window overlaps that of line 4"),
        ({"time": lambda us: us}, "outside its recording.*data.time_origin=recording"),
        ({"time": lambda us: us // 1000}, "would last only 300 us"),
        ({"time": lambda us: f'"{us + 1000:,}"'}, "thousands separator"),
        ({"header": "file,start,end,kind"}, "no header with a column for label"),
        ({"header": HEADER + ",x,y", "box": ",1,1"}, "only part of a box"),
        ({"header": HEADER + ",x,y,w,h", "box": ",0.1,0.1,0.5,0.5"}, "a box is in pixels"),
        ({"header": HEADER + ",x,y,w,h", "box": ",50,0,5,5"}, "off the 32 x 24 sensor"),
    ],
)
def test_a_bad_manifest_is_explained(root, change, message):
    manifest(root, **change)
    with pytest.raises(InputError, match=message):
        opened("manifest", root)


def test_physical_effects_get_the_whole_array_and_the_cut_is_the_same(root):
    unboxed = contents(opened("manifest", root))
    manifest(root, HEADER + ",x,y,w,h", box=",-2,4.5,12,7")
    whole, lean = opened("manifest", root), opened("manifest", root, whole_arrays=False)
    assert contents(whole) == unboxed != contents(lean) and whole.fingerprint == lean.fingerprint
    sample = whole.splits.test[0]
    inside = [(t, x + 11, y + 4, p) for t, x, y, p in makers.rows(sample.load()) if x < 10 and 4 <= y < 12]
    assert makers.rows(sample.cut(sample.load())) == inside and "Box-only baseline" in notes(whole)


@pytest.mark.parametrize(
    ("placement", "x", "width"), [("centre", [3, 4], 8), ("in_place", [0, 1], 8), ("scale", [1, 4], 6)]
)
def test_placements(placement, x, width):
    cut = cut_out(events_at([0, 1, 2], x=[0, 1, 2], width=8), Box(0, 0, 2, 2), placement, scale_px=6)
    assert (cut.x.tolist(), cut.width) == (x, width)


def test_a_recording_with_no_events_is_named(root):
    put(root, "s1.dat", makers.dat([]))
    with pytest.raises(InputError, match=r"s1\.dat holds no events"):
        opened("manifest", root)

import pickle
import shutil

import pytest

from neuroev import InputError
from neuroev.data import Listing, recordings
from tests.data.trees import by_id, events_of, fill, groups_are_apart, ids, notes, opened, parts, put
from tests.io import makers


@pytest.fixture
def root(tmp_path):
    fill(tmp_path, ["car", "train"])
    return tmp_path


@pytest.mark.parametrize("room", [0, 10**6])
@pytest.mark.parametrize("cache", [False, True])
def test_any_format_loads_at_one_size(root, monkeypatch, room, cache):
    monkeypatch.setattr(recordings, "MAX_KEPT_EVENTS", room)
    put(root, "car/a.DAT", makers.dat(events_of("a"), b"% Version 2\n% Width 40\n% Height 30\n"))
    corpus = opened("folder", root, cache=cache)
    samples = pickle.loads(pickle.dumps(by_id(corpus)))
    assert corpus.classes == ("car", "train")
    assert {sample.load().size for sample in samples.values()} == {(40, 30)}
    assert makers.rows(samples["train/3.csv"].load()) == events_of("train/3.csv")


def test_hidden_files_are_ignored_and_others_named(root):
    for name in ("car/.DS_Store", "car/._0.csv", "__MACOSX/car/0.csv", "car/photo.jpg", "car/README.txt", "top.csv"):
        put(root, name, "hello")
    said = notes(opened("folder", root))
    assert "folder: car/README.txt, car/photo.jpg, top.csv." in said and "32 x 24 was inferred" in said


def test_links_that_loop_are_skipped(root):
    (root / "car/up").symlink_to(root)
    (root / "car/here").symlink_to(root / "car")
    (root / "car/itself").symlink_to(root / "car/itself")
    corpus = opened("folder", root)
    assert len(by_id(corpus)) == 10 and "car/here, car/itself, car/up" in notes(corpus)


def test_split_folders_are_used(tmp_path):
    fill(tmp_path, [f"{split}/{name}" for split in ("Train", "val", "test") for name in "ab"])
    assert [{s.id.split("/")[0] for s in part} for part in parts(opened("folder", tmp_path))] == [
        {"Train"},
        {"val"},
        {"test"},
    ]


def test_sessions_come_from_subfolders_or_a_pattern(tmp_path):
    fill(tmp_path, [f"{name}/day{day}" for name in "ab" for day in range(4)])
    assert groups_are_apart(opened("folder", tmp_path))
    corpus = opened("folder", tmp_path, session_pattern=r"(\d)\.csv")
    assert groups_are_apart(corpus) and by_id(corpus)["a/day1/3.csv"].group == "3"


def test_reader_options_are_fields(tmp_path):
    fill(tmp_path, "ab", encode=lambda rows: "".join(f"{x},{y},{p},{t}\n" for t, x, y, p in rows))
    with pytest.raises(InputError, match=r"data\.columns"):
        opened("folder", tmp_path)
    events = by_id(opened("folder", tmp_path, columns="x,y,p,t", time_unit="ms"))["a/0.csv"].load()
    assert makers.rows(events) == [(1000 * t, *rest) for t, *rest in events_of("a/0.csv")]


def test_a_copy_across_splits_is_refused(tmp_path):
    fill(tmp_path, ["train/a", "train/b", "test/a", "test/b"])
    shutil.copy(tmp_path / "train/a/0.csv", tmp_path / "test/a/copy.csv")
    with pytest.raises(InputError, match=r"test/a/copy\.csv.*same events as 'train/a/0\.csv'"):
        opened("folder", tmp_path)


def test_validation_never_loads_a_test_sample(root):
    whole = opened("folder", root)
    for name in ids(whole.splits.test):
        put(root, name, "<html>")
    assert [ids(part) for part in parts(opened("folder", root, with_test=False))] == [
        *map(ids, parts(whole)[:2]),
        set(),
    ]
    with pytest.raises(InputError, match=r"\d\.csv is a web page"):
        opened("folder", root)


def test_the_fingerprint_follows_even_a_tiny_file(root):
    fingerprints = []
    for t in (1, 1, 2):
        put(root, "car/0.csv", makers.csv([(0, 0, 0, 1), (t, 0, 0, 1)]))
        fingerprints.append(opened("folder", root).fingerprint)
    assert fingerprints[0] == fingerprints[1] != fingerprints[2]


def test_a_large_sensor_is_binned_and_the_loss_is_told(root):
    corpus = opened("folder", root, size=(1280, 720))
    assert corpus.fit.size == (320, 180) and "4 x 4" in notes(corpus)
    assert opened("folder", root, size=(1280, 720), binning=1).fit.size == (1280, 720)
    lost = sum(x >= 16 for name in by_id(corpus) for _, x, _, _ in events_of(name)) / 400
    assert f"discards {lost:.1%}" in notes(opened("folder", root, roi=(0, 0, 16, 24)))


def test_bad_folders_are_explained(root):
    with pytest.raises(InputError, match=r"no folder .*absent.*<class>"):
        opened("folder", root / "absent")
    with pytest.raises(InputError, match="found no recordings"):
        opened("folder", root / "car")
    put(root, "car/a.dat", makers.dat(events_of("a")))
    put(root, "car/b.dat", makers.dat(events_of("b"), b"% Version 2\n% Width 40\n% Height 30\n"))
    with pytest.raises(InputError, match="one sensor size"):
        opened("folder", root)
    (root / "bus").mkdir()
    with pytest.raises(InputError, match="'bus' has no samples"):
        opened("folder", root)


@pytest.mark.parametrize(
    ("given", "fields"), [(("train", "test"), {}), (("train", "val"), {}), (("train", "val", "test"), {"folds": 2})]
)
def test_a_split_drawn_inside_split_folders_divides_no_session(tmp_path, given, fields):
    fill(tmp_path, [f"{split}/{name}/day{day}" for split in given for name in "ab" for day in range(4)])
    splits = opened("folder", tmp_path, **fields).splits
    for fold in splits.folds:
        parts = [{sample.id.rpartition("/")[0] for sample in part} for part in (*fold, splits.test)]
        assert all(parts) and sum(map(len, parts)) == 8 * len(given)


def test_remarks_that_differ_only_in_a_count_make_one_note():
    def found(*remarks):
        return recordings.Facts(4, 4, is_inferred=False, is_repaired=False, remarks=remarks)

    facts = {f"{n}.raw": found(f"ignored {n * 500:,} words") for n in range(1, 6)} | {"a.csv": found("it has no names")}
    _, listing = recordings.with_common_size(Listing((), ()), facts)
    assert list(listing.notes) == [
        "1.raw, 2.raw, 3.raw and 2 more: ignored 500 words (the count is the first file's).",
        "a.csv: it has no names.",
    ]

import os

import pytest

import neuroev
from neuroev import InputError
from neuroev.cli import main
from neuroev.files import atomic, write_text
from tests.samples import events_at


def test_writing_through_a_link_keeps_the_link(tmp_path):
    (tmp_path / "real.txt").write_text("old")
    (tmp_path / "link.txt").symlink_to("real.txt")
    write_text(tmp_path / "link.txt", "new")
    assert (tmp_path / "link.txt").is_symlink()
    assert (tmp_path / "real.txt").read_text() == "new"


def test_a_pipe_is_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match="ordinary file"):
        write_text(tmp_path / "pipe", "text")
    assert (tmp_path / "pipe").is_fifo()


def test_two_writers_of_one_file_do_not_mix(tmp_path):
    with atomic(tmp_path / "a.txt") as partial, partial.open("w") as slower:
        write_text(tmp_path / "a.txt", "the longer text")
        slower.write("short")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["short"]


def test_a_tilde_is_the_home_folder_or_else_part_of_the_name(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    write_text("~/a.txt", "text")
    neuroev.write(events_at([1]), "~draft.npz")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["home", "~draft.npz"]
    assert (tmp_path / "home/a.txt").read_text() == "text"


def test_the_longest_name_is_written_and_a_longer_one_refused(tmp_path, capsys):
    longest = tmp_path / f"{'a' * 251}.npz"
    neuroev.write(events_at([1]), longest)
    assert main(["convert", str(longest), str(tmp_path / f"{'a' * 252}.npz")]) == 2
    assert "name too long" in capsys.readouterr().err

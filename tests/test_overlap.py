import itertools
import signal
import threading

import pytest

import neuroev
from neuroev import Events, InputError
from neuroev.cli import main
from neuroev.cli.overlap import CHUNKS_AHEAD, overlapped, read_ahead
from neuroev.sensors import Sensor
from tests.samples import random_events

EVENTS = random_events(1000)
# Only a failing test waits this long.
PATIENCE_S = 60


@pytest.fixture(autouse=True)
def no_thread_is_left():
    before = set(threading.enumerate())
    yield
    assert {thread for thread in threading.enumerate() if not thread.daemon} <= before


def test_chunks_are_made_while_one_is_written_but_only_a_few():
    made, is_far_ahead = [], threading.Event()

    def endless():
        for number in itertools.count():
            made.append(number)
            if number == CHUNKS_AHEAD:
                is_far_ahead.set()
            yield EVENTS

    def write_one(chunks):
        next(chunks)
        return is_far_ahead.wait(PATIENCE_S)

    assert overlapped(write_one, endless())
    assert len(made) == 1 + CHUNKS_AHEAD


def test_one_chunk_is_read_ahead_and_closing_waits_for_it():
    chunks, asked_for_second = EVENTS.chunks(100), threading.Event()

    def watched():
        yield next(chunks)
        asked_for_second.set()
        yield next(chunks)
        yield next(chunks)

    decoded = read_ahead(watched())
    next(decoded)
    assert asked_for_second.wait(PATIENCE_S)
    decoded.close()
    assert list(chunks) == list(EVENTS.chunks(100))[2:]


@pytest.mark.parametrize("command", [["convert"], ["emulate", "--sensor", "davis346"]])
def test_damage_late_in_a_file_is_one_message_and_no_output(tmp_path, capsys, command):
    source = tmp_path / "in.csv"
    neuroev.write(random_events(300_000), source)
    source.write_text(source.read_text() + "1,two,3,1\n")
    assert main([*command, str(source), str(tmp_path / "out.h5"), "--size", "640x480", "--reorder-us", "0"]) == 2
    assert "line 300,002" in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == [source]


def test_nothing_is_made_for_a_write_that_is_refused(tmp_path):
    chunks = EVENTS.chunks(100)
    with pytest.raises(InputError, match="Cannot tell what to write"):
        overlapped(lambda made: neuroev.write(made, tmp_path / "a.unknown"), chunks)
    assert Events.join(chunks) == EVENTS


def damaged():
    raise InputError("damaged")


def ctrl_c():
    signal.raise_signal(signal.SIGINT)


def ctrl_c_inside_a_kernel():
    try:
        ctrl_c()
    except KeyboardInterrupt:
        pytest.fail("numba would lose this, or crash")


def ctrl_c_twice():
    ctrl_c()
    ctrl_c()
    pytest.fail("a second press must not wait for the chunk")


@pytest.fixture
def usual_ctrl_c():
    """A shell's background job starts with Ctrl-C ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler


@pytest.mark.usefixtures("usual_ctrl_c")
@pytest.mark.parametrize("fail", [damaged, ctrl_c_inside_a_kernel, ctrl_c_twice])
def test_an_error_or_ctrl_c_among_the_chunks_leaves_no_file(tmp_path, fail):
    def chunks():
        yield from random_events(500_000).chunks()
        fail()

    with pytest.raises(InputError if fail is damaged else KeyboardInterrupt):
        overlapped(lambda made: neuroev.write(made, tmp_path / "a.dat"), chunks())
    assert not list(tmp_path.iterdir())


def test_commands_write_what_python_does(tmp_path):
    source, ours, theirs = tmp_path / "in.h5", tmp_path / "ours.raw", tmp_path / "theirs.raw"
    events = random_events(500_000)
    neuroev.write(events, source)
    noisy = Sensor.load("davis346")(events, seed=0)
    for command, expected in [(["convert"], events), (["emulate", "--sensor", "davis346"], noisy)]:
        assert main([*command, str(source), str(ours), "--overwrite"]) == 0
        neuroev.write(expected, theirs)
        assert ours.read_bytes() == theirs.read_bytes()

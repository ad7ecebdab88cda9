"""What is particular to each camera's format."""

import struct

import numpy as np
import pytest

import neuroev
from neuroev import InputError
from neuroev.io import read_frames
from tests.io import makers
from tests.io.makers import raw, read_both_ways, rows, save_aedat4, save_bag, saved
from tests.samples import random_events

EVENTS = rows(random_events(300, start_us=1000))


def read_bytes(folder, content, name="a.raw", **options):
    return read_both_ways(saved(folder, name, content), **options)


def test_evt3_counts_a_rollover_of_the_low_time_once(tmp_path):
    events, _ = read_bytes(tmp_path, makers.evt3([(t, 1, 1, 1) for t in (4090, 4100, 8200)]))
    assert events.t.tolist() == [4090, 4100, 8200]


def test_evt3_vectors_count_on_from_their_base(tmp_path):
    words = [0x8001, 0x6005, 7, 0x3800 | 2, 0x4801, 0xA001, 0x8001, 0x5081, 0x2009]
    events, _ = read_bytes(tmp_path, raw("3.0", words, "H"))
    assert rows(events) == [(4101, x, 7, 1) for x in (2, 13, 14, 21)] + [(4101, 9, 7, 0)]


def test_evt3_keeps_its_state_from_block_to_block(tmp_path):
    group = [0x3800, 0x4FFF, 0x4001, 0x5001, 0x2003]
    words = [word for t in range(0, 2**26, 2000) for word in [0x8000 | t >> 12 & 0xFFF, 0x6000 | t & 0xFFF, *group]]
    events, _ = read_bytes(tmp_path, raw("3.0", [9, *words], "H"))
    assert np.array_equal(events.t, np.repeat(np.arange(0, 2**26, 2000), 15))
    assert (events.x.reshape(-1, 15) == [*range(13), 24, 3]).all()
    assert (events.y == 9).all()


@pytest.mark.parametrize(
    "content",
    [
        raw("2.0", [1 << 28 | 5, 8 << 28 | 100_000, 1 << 28 | 7 << 22], "I"),
        raw("2.1", [1, 1 << 28 | 5, 0, 8 << 28 | 100_000, 1, 1 << 28 | 7 << 22], "I"),
        raw("3.0", [0, 0x2805, 0x8000 | 6_400_007 >> 12, 0x6000 | 6_400_007 & 0xFFF, 0x2800], "H"),
    ],
    ids=["evt2", "evt21", "evt3"],
)
def test_events_before_the_first_time_word_are_skipped_and_counted(tmp_path, content):
    events, findings = read_bytes(tmp_path, content)
    assert (rows(events), findings.skipped) == ([(6_400_007, 0, 0, 1)], 1)


@pytest.mark.parametrize("legacy", [False, True])
@pytest.mark.parametrize("is_named", [False, True])
def test_evt21_is_read_in_either_word_order(tmp_path, legacy, is_named):
    header = is_named * f"% format EVT21;endianness={'legacy' if legacy else 'little'};height=24;width=32\n"
    assert rows(read_bytes(tmp_path, makers.evt21(EVENTS, legacy, header=header))[0]) == EVENTS


@pytest.mark.parametrize("header", ["", "% end\n", "% integrator_name Société\n"])
@pytest.mark.parametrize(
    ("encode", "t"), [(makers.evt2, 0x25 << 6), (makers.evt2, 0x0A2025 << 6), (makers.evt3, 0x25 << 12)]
)
def test_data_that_starts_with_a_percent_sign_is_not_header(tmp_path, encode, t, header):
    events = [(t + i, 10, 10, 1) for i in range(3)]
    assert rows(read_bytes(tmp_path, encode(events, header=header))[0]) == events


@pytest.mark.parametrize(
    ("line", "size"),
    [
        ("plugin_name hal_plugin_gen31_fx3", (640, 480)),
        ("plugin_name hal_plugin_gen41_evk3", (1280, 720)),
        ("sensor_name GenX320", (320, 320)),
        ("plugin_name hal_plugin_prophesee", None),
    ],
)
def test_a_named_camera_gives_the_size(tmp_path, line, size):
    assert read_bytes(tmp_path, makers.evt3(EVENTS, header=f"% {line}\n"))[1].stated_size == size


def test_data_of_another_encoding_than_the_headers_is_refused(tmp_path):
    noise = np.random.default_rng(0).integers(0, 2**16, 2000).tolist()
    for version in ("2.0", "2.1", "3.0"):
        with pytest.raises(InputError, match="words are not EVT"):
            neuroev.read(saved(tmp_path, "a.raw", raw(version, noise, "H")))


def test_dat_type_0_is_pixels_and_type_14_is_refused(tmp_path):
    assert rows(read_bytes(tmp_path, makers.dat(EVENTS, kind=0), "a.dat")[0]) == EVENTS
    with pytest.raises(InputError, match="trigger records"):
        neuroev.read(saved(tmp_path, "a.dat", makers.dat(EVENTS, kind=14)))


def test_atis_overflow_marks_move_the_clock(tmp_path):
    events, _ = read_both_ways(saved(tmp_path, "a.bin", [(8000, 1, 1, 1), (0, 0, 240, 0), (5, 2, 2, 0)]))
    assert rows(events) == [(8000, 1, 1, 1), (8197, 2, 2, 0)]


def test_aedat2_chips_agree_and_an_unnamed_wide_one_must_be_named(tmp_path):
    for chip, names_chip, size in [("DVS128", True, (128, 128)), ("DVS128", False, (128, 128))]:
        events, _ = read_bytes(tmp_path, makers.aedat2(EVENTS, chip, names_chip), "a.aedat")
        assert (rows(events), events.size) == (EVENTS, size)
    path = saved(tmp_path, "a.aedat", makers.aedat2(EVENTS, "DAVIS240C", names_chip=False))
    with pytest.raises(InputError, match=r"names no chip.*--chip"):
        neuroev.read(path)
    events, _ = read_both_ways(path, chip="davis240")
    assert (rows(events), events.size) == (EVENTS, (240, 180))
    with pytest.raises(InputError, match="CochleaLP"):
        neuroev.read(saved(tmp_path, "a.aedat", makers.aedat2(EVENTS, "CochleaLP")))


def test_aedat2_leaves_out_frame_imu_and_trigger_records(tmp_path):
    others = struct.pack(">4I", 1 << 31 | 5 << 12, 200_000, 1 << 10, 200_001)
    assert rows(read_bytes(tmp_path, makers.aedat2(EVENTS) + others, "a.aedat")[0]) == EVENTS


@pytest.mark.parametrize("x", [5, 160, 168])
def test_aedat2_data_that_starts_with_a_hash_is_not_header(tmp_path, x):
    events = [(10, x, 179 - 140, 0), (266, 1, 1, 1)]
    assert rows(read_both_ways(saved(tmp_path, "v2.aedat", events))[0]) == events


def test_aedat3_skips_other_packets_and_invalid_events(tmp_path):
    frame = struct.pack("<hhiiiiii", 2, 1, 600_002, 4, 0, 1, 1, 1) + b"\1" * 600_002
    invalid = makers.aedat3_packet([(5, 1, 1, 1)])[:-8] + struct.pack("<II", 2, 5)
    late = [(2**31 + i, 3, 4, 1) for i in range(70_000)]
    content = makers.aedat3(EVENTS) + frame + invalid + makers.aedat3_packet(late)
    assert rows(read_bytes(tmp_path, content, "a.aedat")[0]) == EVENTS + late


def test_aedat3_cameras_are_not_mixed(tmp_path):
    content = makers.aedat3(EVENTS, "#Source 1: DVS128\r\n#Source 2: DAVIS346B\r\n")
    path = saved(tmp_path, "a.aedat", content + makers.aedat3_packet([(7, 300, 1, 0)], source=2))
    with pytest.raises(InputError, match="several sets of events: 1, 2"):
        neuroev.read(path)
    assert rows(neuroev.read(path, part="1")) == EVENTS
    assert rows(neuroev.read(path, part="2")) == [(7, 300, 1, 0)]


@pytest.mark.parametrize("compression", ["NONE", "LZ4", "LZ4_HIGH", "ZSTD", "ZSTD_HIGH"])
def test_aedat4_is_read_in_each_compression(tmp_path, compression):
    save_aedat4(tmp_path / "a.aedat4", EVENTS, [(1000, np.zeros((24, 32), np.uint8))], compression)
    events, _ = read_both_ways(tmp_path / "a.aedat4")
    assert (rows(events), events.size) == (EVENTS, (32, 24))


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("channels", [1, 3, 4])
def test_aedat4_frames_come_as_grey_or_rgb(tmp_path, dtype, channels):
    full_scale = np.iinfo(dtype).max
    bgra = np.random.default_rng(0).integers(1, full_scale, (24, 32, channels), dtype)
    save_aedat4(tmp_path / "a.aedat4", EVENTS, [(1000, bgra.squeeze())])
    expected = bgra[..., 0] if channels == 1 else bgra[..., [2, 1, 0]]
    assert read_frames(tmp_path / "a.aedat4")[0][0] == pytest.approx(expected / full_scale)


@pytest.mark.parametrize(
    ("offset", "wrong", "message"),
    [(-16, 7, "belongs to no stream"), (0, 7, "does not hold what its stream does"), (20, 51, "runs past its end")],
)
def test_a_damaged_aedat4_packet_is_refused_and_not_skipped(tmp_path, offset, wrong, message):
    save_aedat4(path := tmp_path / "a.aedat4", EVENTS, compression="NONE")
    data = bytearray(path.read_bytes())
    data[data.index(b"EVTS", data.index(b"</dv>")) + offset] = wrong
    path.write_bytes(data)
    with pytest.raises(InputError, match=message):
        neuroev.read(path)


def test_a_cut_aedat4_gives_its_whole_packets_on_request(tmp_path):
    path = saved(tmp_path, "a.aedat4", EVENTS)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(InputError, match="cut short"):
        neuroev.read(path)
    events, _ = read_both_ways(path, allow_cut=True)
    assert 0 < len(events) < len(EVENTS)
    assert rows(events) == EVENTS[: len(events)]


def test_aedat4_frames_are_linear_light_that_a_camera_can_record(tmp_path):
    from neuroev.sensors import Camera

    frames = [(1000 * (i + 1), np.full((24, 32), code, np.uint8)) for i, code in enumerate([51, 255, 0])]
    save_aedat4(tmp_path / "a.aedat4", EVENTS, frames)
    images, t_us = read_frames(tmp_path / "a.aedat4")
    assert t_us.tolist() == [1000, 2000, 3000]
    assert images[:, 0, 0] == pytest.approx([0.2, 1, 0.5 / 255])
    brightening = Camera.load("ideal").record(images[:2], t_us[:2], seed=0)
    assert (brightening.size, set(brightening.p)) == ((32, 24), {1})


def test_a_bag_with_two_cameras_needs_a_topic(tmp_path):
    save_bag(tmp_path / "a.bag", [("/left/events", EVENTS[:10]), ("/right/events", EVENTS[10:])])
    with pytest.raises(InputError, match="/left/events, /right/events"):
        neuroev.read(tmp_path / "a.bag")
    assert rows(neuroev.read(tmp_path / "a.bag", part="right/events")) == EVENTS[10:]


PACKET_ENCODINGS = {
    "evt3": lambda events: makers.evt3(events).partition(b"% end\n")[2],
    "mono": lambda events: b"".join(struct.pack("<IHH", (t - 1000) * 1000, x, p << 15 | y) for t, x, y, p in events),
    "libcaer": lambda events: b"".join(
        struct.pack("<II", x << 17 | y << 2 | p << 1, t - 1000) for t, x, y, p in events
    ),
}


@pytest.mark.parametrize("name", ["a.bag", "ros2"])
@pytest.mark.parametrize("encoding", PACKET_ENCODINGS)
def test_bags_of_encoded_packets(tmp_path, name, encoding):
    data = PACKET_ENCODINGS[encoding](EVENTS)
    fields = {"seq": 0, "time_base": 10**6, "encoding": encoding, "is_bigendian": False}
    pieces = [np.frombuffer(data[i : i + 200], np.uint8) for i in range(0, len(data), 200)]
    save_bag(tmp_path / name, [("/e", fields | {"events": it}) for it in pieces], "event_camera_msgs/msg/EventPacket")
    events, _ = read_both_ways(tmp_path / name)
    assert (rows(events), events.size) == (EVENTS, (32, 24))

"""Small files of every format, built from the formats' descriptions and not with neuroev's writers."""

import struct

import h5py
import numpy as np
import pytest
import scipy.io

import neuroev
from neuroev import Events
from neuroev.io import load


def rows(events):
    return list(zip(*(column.tolist() for column in events.columns[:4]), strict=True))


def read_both_ways(path, size=None, **options):
    """The events and findings of a whole read, once a stream has given the same."""
    events, findings = load(path, size, **options)
    stream = neuroev.stream(path, size, **options)
    chunks = list(stream)
    assert [chunk.start_us for chunk in chunks[1:]] == [chunk.end_us for chunk in chunks[:-1]]
    assert all(chunk.start_us <= chunk.t[0] and chunk.t[-1] < chunk.end_us for chunk in chunks if len(chunk))
    assert Events.join(chunks) == events
    assert stream.findings == findings
    return events, findings


def dat(events, header=b"% Version 2\n% Width 32\n% Height 24\n", kind=12):
    records = (struct.pack("<II", t % 2**32, x | y << 14 | p << 28) for t, x, y, p in events)
    return header + bytes([kind, 8]) + b"".join(records)


def raw(version, words, code, header="% geometry 32x24\n% end\n"):
    return f"% evt {version}\n{header}".encode() + struct.pack(f"<{len(words)}{code}", *words)


def evt2_words(events):
    pairs = ((8 << 28 | t >> 6 & 0xFFFFFFF, p << 28 | (t & 63) << 22 | x << 11 | y) for t, x, y, p in events)
    return [word for pair in pairs for word in pair]


def evt2(events, **header):
    return raw("2.0", evt2_words(events), "I", **header)


def evt21(events, legacy=False, **header):
    halves = []
    for t, x, y, p in events:
        time, event = evt2_words([(t, x & ~31, y, p)])
        halves += [time, 0, event, 1 << x % 32] if legacy else [0, time, 1 << x % 32, event]
    return raw("2.1", halves, "I", **header)


def evt3(events, **header):
    groups = ((0x8000 | t >> 12 & 0xFFF, 0x6000 | t & 0xFFF, y, 0x2000 | p << 11 | x) for t, x, y, p in events)
    return raw("3.0", [word for group in groups for word in group], "H", **header)


def atis(events):
    return b"".join(bytes([x, y]) + (p << 23 | t % 2**23).to_bytes(3, "big") for t, x, y, p in events)


def aedat2(events, chip="DAVIS240C", names_chip=True):
    def address(x, y, p):
        return (127 - y) << 8 | (127 - x) << 1 | 1 - p if chip == "DVS128" else (179 - y) << 22 | x << 12 | p << 11

    header = "#!AER-DAT2.0\r\n" + names_chip * f"# AEChip: eu.seebetter.ini.chips.{chip}\r\n"
    return header.encode() + b"".join(struct.pack(">II", address(x, y, p), t % 2**32) for t, x, y, p in events)


def aedat3_packet(events, source=1):
    header = struct.pack("<hhiiiiii", 1, source, 8, 4, events[0][0] >> 31, *[len(events)] * 3)
    return header + b"".join(struct.pack("<II", x << 17 | y << 2 | p << 1 | 1, t % 2**31) for t, x, y, p in events)


def aedat3(events, sources="#Source 1: DVS128\r\n", packet_events=50):
    header = f"#!AER-DAT3.1\r\n#Format: RAW\r\n{sources}#!END-HEADER\r\n".encode()
    return header + b"".join(aedat3_packet(events[i : i + packet_events]) for i in range(0, len(events), packet_events))


def csv(events):
    return ("t,x,y,p\n" + "".join(f"{t},{x},{y},{p}\n" for t, x, y, p in events)).encode()


def columns(events, names="txyp"):
    return dict(zip(names, np.array(events, np.int64).reshape(-1, 4).T, strict=True))


def save_aedat4(path, events, frames=(), compression="LZ4"):
    dv = pytest.importorskip("dv_processing")
    config = dv.io.MonoCameraWriter.Config("test", getattr(dv.CompressionType, compression))
    config.addEventStream((32, 24))
    config.addFrameStream((32, 24))
    writer = dv.io.MonoCameraWriter(str(path), config)
    for start in range(0, len(events), 50):
        store = dv.EventStore()
        for t, x, y, p in events[start : start + 50]:
            store.push_back(t, x, y, bool(p))
        writer.writeEvents(store)
    for t_us, image in frames:
        writer.writeFrame(dv.Frame(t_us, image))


def save_hdf5(path, events, **settings):
    with h5py.File(path, "w") as file:
        for name, column in columns(events).items():
            file.create_dataset(f"events/{name}", data=column, **settings)


def save_bag(path, messages, kind="dvs_msgs/msg/EventArray"):
    """`messages` are (topic, fields). A name ending in .bag is ROS 1; any other is a ROS 2 folder."""
    pytest.importorskip("rosbags")
    from rosbags import rosbag1, rosbag2
    from rosbags.typesys import Stores, get_types_from_msg, get_typestore

    is_ros1 = path.suffix == ".bag"
    store = get_typestore(Stores.ROS1_NOETIC if is_ros1 else Stores.ROS2_HUMBLE)
    start = "std_msgs/Header header\nuint32 height\nuint32 width\n"
    for name, text in {
        "dvs_msgs/msg/Event": "uint16 x\nuint16 y\nbuiltin_interfaces/Time ts\nbool polarity",
        "dvs_msgs/msg/EventArray": start + "dvs_msgs/Event[] events",
        "event_camera_msgs/msg/EventPacket": start
        + "uint64 seq\nuint64 time_base\nstring encoding\nbool is_bigendian\nuint8[] events",
    }.items():
        store.register(get_types_from_msg(text, name))
    time, event = store.types["builtin_interfaces/msg/Time"], store.types["dvs_msgs/msg/Event"]
    plugin = rosbag2.StoragePlugin.MCAP if "mcap" in path.name else rosbag2.StoragePlugin.SQLITE3
    with rosbag1.Writer(path) if is_ros1 else rosbag2.Writer(path, version=9, storage_plugin=plugin) as bag:
        topics = {topic: bag.add_connection(topic, kind, typestore=store) for topic in dict(messages)}
        for number, (topic, fields) in enumerate(messages):
            # Names of every length move what follows to every alignment.
            header = store.types["std_msgs/msg/Header"](*[number] * is_ros1, time(0, 0), "c" * (number % 9))
            if isinstance(fields, list):
                fields = {"events": [event(x, y, time(t // 10**6, t % 10**6 * 1000), p == 1) for t, x, y, p in fields]}
            message = store.types[kind](header=header, height=24, width=32, **fields)
            bag.write(
                topics[topic], number + 1, (store.serialize_ros1 if is_ros1 else store.serialize_cdr)(message, kind)
            )


def in_messages(events):
    return [("/dvs/events", events[i : i + 23]) for i in range(0, len(events), 23)] + [("/dvs/events", [])]


def from_bytes(encode):
    return lambda path, events: path.write_bytes(encode(events))


SAVERS = {
    "a.dat": from_bytes(dat),
    "evt2.raw": from_bytes(evt2),
    "evt21.raw": from_bytes(evt21),
    "evt3.raw": from_bytes(evt3),
    "a.bin": from_bytes(atis),
    "v2.aedat": from_bytes(aedat2),
    "v3.aedat": from_bytes(aedat3),
    "a.aedat4": save_aedat4,
    "a.csv": from_bytes(csv),
    "a.h5": save_hdf5,
    "a.npy": lambda path, events: np.save(path, np.array(events, np.int64)),
    "a.npz": lambda path, events: np.savez_compressed(path, **columns(events)),
    "a.mat": lambda path, events: scipy.io.savemat(path, columns(events, ["ts", "x", "y", "pol"])),
    "a.bag": lambda path, events: save_bag(path, in_messages(events)),
    "ros2-sqlite": lambda path, events: save_bag(path, in_messages(events)),
    "ros2-mcap": lambda path, events: save_bag(path, in_messages(events)),
}


def saved(folder, name, content):
    """The path of a new file that holds these bytes, this text, or these rows of events."""
    path = folder / name
    if isinstance(content, list):
        SAVERS[name](path, content)
    else:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path

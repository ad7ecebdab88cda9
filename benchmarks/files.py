"""Files: against the fastest permissively licensed peer, against the libraries we decode with, and by size.

The events are synthetic and uniform, except in the rows that name a real recording.
"""

import tempfile
import warnings
from collections import deque
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import aedat
import dv_processing as dv
import eventcv
import evio
import evt3
import h5py
import numpy as np
import scipy.io

import neuroev
from benchmarks.harness import compare, peak_mb, print_heading, real_data, seconds_in_fresh_memory, uniform_events
from benchmarks.peers import in_eventcv
from neuroev import Events

LARGE, SMALL = 10_000_000, 5_000
# Text is slow to parse for everyone.
TEXT_SHARE = 10
Times = Callable[[Any], Any]


def with_aedat(path: str) -> Any:
    return np.concatenate([packet["events"] for packet in aedat.Decoder(path) if "events" in packet])


def with_dv(path: str) -> Any:
    recording, batches = dv.io.MonoCameraRecording(path), []
    while (batch := recording.getNextEventBatch()) is not None:
        batches.append(batch.numpy())
    return np.concatenate(batches)


def with_h5py(path: str) -> Any:
    with h5py.File(path) as file:
        return {name: column[:] for name, column in file["events"].items()}


def with_eventcv(path: str, size: tuple[int, int]) -> Any:
    return eventcv.load(path, sensor_size=size, time_unit="microseconds")


def readers(size: tuple[int, int]) -> dict[str, tuple[Callable[[str], Any], Times]]:
    """Each reader, and how to get the times out of its result, which is not timed."""
    return {
        "aedat": (with_aedat, lambda result: result["t"]),
        "dv-processing": (with_dv, lambda result: result["timestamp"]),
        "eventcv": (partial(with_eventcv, size=size), lambda result: result.numpy()[:, 2]),
        "evio": (evio.read, lambda result: result["t"]),
        "evt3": (evt3.decode_file, lambda result: result.timestamp),
        "h5py": (with_h5py, lambda result: result["t"]),
        "np.load": (lambda path: dict(np.load(path)), lambda result: result["t"]),
        "np.loadtxt": (partial(np.loadtxt, dtype=np.int64, delimiter=",", skiprows=1), lambda result: result[:, 0]),
        "SciPy": (scipy.io.loadmat, lambda result: result["ts"].ravel()),
    }


def write_aedat2(events: Events, path: Path) -> None:
    address = (
        (259 - events.y.astype(np.int64)) << 22 | events.x.astype(np.int64) << 12 | events.p.astype(np.int64) << 11
    )
    header = b"#!AER-DAT2.0\r\n# AEChip: eu.seebetter.ini.chips.davis.Davis346red\r\n"
    path.write_bytes(header + np.stack([address, events.t], axis=1).astype(">u4").tobytes())


def write_aedat4(events: Events, path: Path) -> None:
    eventcv.save(in_eventcv(events), str(path))


def write_mat(events: Events, path: Path) -> None:
    scipy.io.savemat(path, {"ts": events.t, "x": events.x, "y": events.y, "pol": events.p}, do_compression=True)


WRITERS = {".aedat": write_aedat2, ".aedat4": write_aedat4, ".mat": write_mat}
# The suffix, and the peers that read it correctly.
OUR_DECODERS = {
    "DAT": (".dat", ["eventcv", "evio"]),
    "EVT2": (".evt2.raw", ["eventcv"]),
    "EVT3": (".raw", ["eventcv", "evt3"]),
    "ATIS bin": (".bin", ["evio"]),
    "AEDAT 2": (".aedat", ["eventcv"]),
    "AEDAT 4": (".aedat4", ["aedat", "dv-processing", "eventcv"]),
    "MATLAB": (".mat", ["SciPy"]),
    "CSV": (".csv", ["eventcv"]),
}
THROUGH_LIBRARIES = {
    "HDF5": (".h5", ["h5py"]),
    "npz": (".npz", ["np.load"]),
    "CSV": (".csv", ["np.loadtxt"]),
}
REAL = {
    "ncars.dat": ["eventcv", "evio"],
    "gen3-evt2.raw": ["eventcv"],
    "gen41-evt3.raw": ["eventcv", "evt3"],
    "ncaltech101.bin": ["evio"],
    "davis240c.aedat": ["eventcv"],
    "qvga.aedat4": ["aedat", "dv-processing", "eventcv"],
}


def sample(folder: Path, suffix: str, count: int) -> Path:
    """A file of uniform events at 2 million a second, written on first use."""
    path = folder / f"{count}{suffix}"
    if not path.exists():
        events = uniform_events(count, 240, 180, duration_us=count // 2)
        if suffix in WRITERS:
            WRITERS[suffix](events, path)
        else:
            neuroev.write(events, path, "evt2" if "evt2" in suffix else None)
    return path


def large(suffix: str) -> int:
    return LARGE // TEXT_SHARE if suffix in (".csv", ".mat") else LARGE


def compare_reading(case: str, path: Path, names: list[str]) -> None:
    ours = neuroev.read(path)
    peers = {}
    for name in names:
        read, times = readers(ours.size)[name]
        if not np.array_equal(np.sort(np.asarray(times(read(str(path))), np.int64)), ours.t):
            raise SystemExit(f"{name} and neuroev disagree on {path.name}")
        peers[name] = partial(read, str(path))
    compare(f"{case}, {len(ours):,} events", len(ours), partial(neuroev.read, path, ours.size), peers)


def compare_writing(folder: Path) -> None:
    events = uniform_events(LARGE // 5, 240, 180)
    theirs = in_eventcv(events)
    for case, suffix, settings in [
        ("DAT", ".dat", {}),
        ("EVT2", ".raw", {"format": "evt2"}),
        ("EVT3", ".raw", {"format": "evt3"}),
        ("CSV", ".csv", {}),
        ("HDF5, uncompressed", ".h5", {"compression": False}),
    ]:
        path = folder / f"written{suffix}"
        jobs = (
            partial(neuroev.write, events, path, settings.get("format")),
            partial(eventcv.save, theirs, str(path), **settings),
        )
        for job in jobs:
            job()
            if not np.array_equal(neuroev.read(path, time_unit="us").t, events.t):
                raise SystemExit(f"eventcv and neuroev disagree on writing {case}")
        compare(f"{case}, {len(events):,} events", len(events), jobs[0], {"eventcv": jobs[1]})


def drain(path: Path) -> None:
    deque(neuroev.stream(path, (346, 260)), maxlen=0)


def print_scaling(folder: Path) -> None:
    print("\n### Ten times the events\n")
    print("| Format | Events | Time, whole | Time, streamed | Streamed, M events/s | Peak MB streamed |")
    print("|---|--:|--:|--:|--:|--:|")
    for case, (suffix, _) in (OUR_DECODERS | THROUGH_LIBRARIES).items():
        if suffix == ".mat":
            continue
        # The smaller file must outlast the 100 ms that a stream holds, or its peak would be lower for that alone.
        counts = LARGE // 10, LARGE
        paths = [sample(folder, suffix, count) for count in counts]
        whole = [seconds_in_fresh_memory(partial(neuroev.read, path, (346, 260))) for path in paths]
        streamed = [seconds_in_fresh_memory(partial(drain, path)) for path in paths]
        peaks = [peak_mb(partial(drain, path)) for path in paths]
        cells = (
            case,
            f"{counts[0]:,} to {counts[1]:,}",
            *(f"{times[1] / times[0]:.1f}x" for times in (whole, streamed)),
            f"{counts[1] / streamed[1] / 1e6:.3g}",
            f"{peaks[0]:.1f} to {peaks[1]:.1f}",
        )
        print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    warnings.simplefilter("ignore", neuroev.InputWarning)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        print_heading("Reading whole files", "eventcv", "evio", "evt3", "aedat", "dv-processing", "scipy")
        for case, (suffix, peers) in OUR_DECODERS.items():
            for count in (SMALL, large(suffix)):
                compare_reading(case, sample(folder, suffix, count), peers)
        if data := real_data():
            for file, peers in REAL.items():
                compare_reading(f"Real {file}", data / "recordings" / file, peers)
        print_heading("Reading through a library, against the library alone", "h5py")
        for case, (suffix, peers) in THROUGH_LIBRARIES.items():
            for count in (SMALL, large(suffix)):
                compare_reading(case, sample(folder, suffix, count), peers)
        print_heading("Writing", "eventcv")
        compare_writing(folder)
        print_scaling(folder)


if __name__ == "__main__":
    main()

"""Cut and corrupted files give events or an InputError: no hang, no crash and no other exception."""

import faulthandler

import numpy as np
import pytest
import scipy.io

import neuroev
from neuroev import Events, InputError
from tests.io.makers import SAVERS, columns, rows, save_aedat4, save_hdf5, saved
from tests.samples import random_events

EVENTS = random_events(300)
TRIALS = 100
MORE_SAVERS = {
    "ours.h5": lambda path: neuroev.write(EVENTS, path),
    "ours.npz": lambda path: neuroev.write(EVENTS, path),
    "plain.aedat4": lambda path: save_aedat4(path, rows(EVENTS), compression="NONE"),
    "zstd.aedat4": lambda path: save_aedat4(path, rows(EVENTS), compression="ZSTD"),
    "gzip.h5": lambda path: save_hdf5(path, rows(EVENTS), compression="gzip"),
    "zipped.mat": lambda path: scipy.io.savemat(path, {"TD": columns(rows(EVENTS))}, do_compression=True),
}


@pytest.fixture(params=[*SAVERS, *MORE_SAVERS])
def path(request, tmp_path):
    if request.param in MORE_SAVERS:
        MORE_SAVERS[request.param](path := tmp_path / request.param)
    else:
        path = saved(tmp_path, request.param, rows(EVENTS))
    # A hang inside a library cannot be interrupted from Python.
    faulthandler.dump_traceback_later(240, exit=True, file=2)
    yield next(file for file in path.iterdir() if file.suffix != ".yaml") if path.is_dir() else path
    faulthandler.cancel_dump_traceback_later()


def outcomes(path, **options):
    """The results that were not refusals, each checked as a caller's arrays would be."""
    results = []
    for attempt in (neuroev.read, lambda *a, **k: Events.join(neuroev.stream(*a, **k))):
        try:
            result = attempt(path, **options)
        except InputError as error:
            assert path.name in str(error)
        else:
            span = {"start_us": result.start_us, "end_us": result.end_us}
            results.append(Events(**result.columns._asdict(), width=result.width, height=result.height, **span))
    return results


def test_a_cut_file_is_refused_or_gives_a_prefix(path):
    whole, expected = path.read_bytes(), rows(neuroev.read(path))
    rng = np.random.default_rng(0)
    for trial in range(TRIALS):
        path.write_bytes(whole[: rng.integers(len(whole) if trial % 3 else 120)])
        for result in outcomes(path, allow_cut=bool(trial % 2)):
            assert rows(result) == expected[: len(result)]


def test_a_corrupted_file_is_refused_or_gives_valid_events(path):
    whole = path.read_bytes()
    rng = np.random.default_rng(1)
    refusals = 0
    for trial in range(TRIALS):
        data = bytearray(whole)
        for _ in range(rng.integers(1, 4)):
            at, length = rng.integers(len(data) if trial % 2 else 300), rng.choice([1, 1, 4, 32])
            data[at : at + length] = [rng.bytes(length), b"\xff" * length, bytes(length)][rng.integers(3)]
        path.write_bytes(data)
        refusals += len(outcomes(path, allow_cut=trial % 5 == 0)) < 2
    assert refusals

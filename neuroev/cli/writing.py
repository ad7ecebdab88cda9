"""The options of every command that writes a recording."""

import argparse
from collections.abc import Iterable

import neuroev
from neuroev.cli.overlap import overlapped
from neuroev.errors import InputError
from neuroev.events import Events
from neuroev.files import expanded, is_file, refuse_same_file


def add_writing_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("target", metavar="OUT", help="the file to write; only .h5 and .npz keep each event's cause")
    add = parser.add_argument_group("writing").add_argument
    add("--format", help="hdf5, npz, csv, dat, evt2, evt3 or bin, whatever the suffix")
    add("--from-zero", action="store_true", help="shift time so that the recording starts at 0")
    add("--overwrite", action="store_true", help="replace OUT if it exists")


def write_recording(chunks: Iterable[Events], source: str, arguments: argparse.Namespace) -> int:
    """Write what was made from `source`, and return the number of events."""
    target = expanded(arguments.target)
    refuse_same_file(source, target)
    # `neuroev convert *.raw` on two recordings would otherwise destroy the second.
    if is_file(target) and target.stat().st_size and not arguments.overwrite:
        raise InputError(f"{target} exists already. Choose another name, or add --overwrite.")
    return overlapped(lambda made: neuroev.write(made, target, arguments.format, from_zero=arguments.from_zero), chunks)

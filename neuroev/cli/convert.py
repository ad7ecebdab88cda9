"""Write a recording in another format, in bounded memory.

The suffix of OUT chooses the format: .h5, .npz, .csv, .dat, .evt2, .raw (EVT3) or .bin (ATIS).
"""

import argparse

from neuroev.cli.reading import add_reading_arguments, stream_recording, with_progress
from neuroev.cli.writing import add_writing_arguments, write_recording


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="IN", help="a recording in any readable format")
    add_writing_arguments(parser)
    add_reading_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    with stream_recording(arguments.source, arguments) as stream:
        count = write_recording(with_progress(stream, "converting"), arguments.source, arguments)
    print(f"Wrote {count:,} events to {arguments.target}")

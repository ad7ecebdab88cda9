"""Fit a camera profile's noise to recordings of a still scene, and draw real against emulated noise.

  neuroev calibrate still.raw --out mine.toml
  neuroev calibrate long.aedat --out mine.toml --start-s 0 --end-s 3.8 --like dvs128
  neuroev calibrate bright.raw dim.raw dark.raw --lux 800 --lux 40 --lux 2 --like imx636 --out mine.toml

Use the result wherever a profile is named, as in `neuroev emulate IN OUT --sensor mine.toml`.
"""

import argparse

from neuroev.cli.reading import add_reading_arguments, read_recording
from neuroev.errors import InputError
from neuroev.files import atomic, expanded, is_file, refuse_same_file


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="+", metavar="FILE", help="recordings of a still scene in steady light")
    add("--out", required=True, metavar="TOML", help="the profile to write")
    add("--figure", metavar="FILE", help="the .png, .pdf or .svg to write (default: the profile's name, as a .png)")
    add("--lux", type=float, nargs="+", action="extend", help="the light on the chip in each recording")
    add("--temperature-c", type=float, metavar="C", help="the chip's temperature in the recordings")
    add("--like", default="ideal", metavar="NAME", help="the profile that gives thresholds, latency and readout")
    add_reading_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    from neuroev.sensors import Profile
    from neuroev.sensors.calibration import calibrate

    out = expanded(arguments.out)
    if out.suffix.lower() != ".toml":
        raise InputError(f"A profile is a TOML file, so --out must end in .toml, unlike {out}.")
    figure = expanded(arguments.figure) if arguments.figure else out.with_suffix(".png")
    # Beside an earlier profile of this name, the figure is an earlier one too.
    if arguments.figure is None and is_file(figure) and not is_file(out):
        raise InputError(f"{figure} exists already. Name the figure to write, with --figure.")
    for file in arguments.files:
        refuse_same_file(file, out)
        refuse_same_file(file, figure)
    like = Profile.load(arguments.like)
    clips = [read_recording(file, arguments) for file in arguments.files]
    calibration = calibrate(clips, arguments.lux, like, out.stem, arguments.temperature_c, arguments.files)
    # The profile takes its name only once the figure is there too.
    with atomic(out) as partial:
        calibration.save(partial)
        calibration.draw(figure)
    print(f"{calibration}\n\nWrote {out} and {figure}")

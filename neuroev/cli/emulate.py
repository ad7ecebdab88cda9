"""Pass a recording through a camera profile, in bounded memory, and show what each stage added and dropped.

  neuroev emulate drive.raw dim.h5 --sensor imx636 --lux 5
  neuroev emulate drive.raw dim.h5 --sensor imx636 --lux 5 --recorded-with imx636 --recorded-lux 500
  neuroev emulate drive.raw slow.h5 --sensor davis346 refractory_us=2000 threshold_on=0.3

The suffix of OUT chooses the format. Only .h5 and .npz keep each event's cause.
"""

import argparse
import warnings
from collections.abc import Iterator
from contextlib import closing
from typing import TYPE_CHECKING

from neuroev.cli.overlap import read_ahead
from neuroev.cli.reading import add_reading_arguments, stream_recording, with_progress
from neuroev.cli.sensor_options import add_sensor_options, profile_from
from neuroev.cli.writing import add_writing_arguments, write_recording
from neuroev.errors import InputError, InputWarning
from neuroev.events import Events

if TYPE_CHECKING:
    from neuroev.io import Stream
    from neuroev.sensors import Profile, Sensor


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="IN", help="a recording in any readable format")
    add_writing_arguments(parser)
    add_sensor_options(parser)
    add = parser.add_argument_group("the recording's own camera, so that only the difference is added").add_argument
    add("--recorded-with", metavar="NAME", help="its profile")
    add("--recorded-lux", type=float, metavar="LUX", help="the light on its chip (default: that profile's reference)")
    add_reading_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    from neuroev.sensors import Sensor

    profile = profile_from(arguments)
    sensor = Sensor.from_profile(profile, _source_profile(arguments), arguments.chip_seed)
    for note in sensor.notes:
        warnings.warn(note, InputWarning, stacklevel=1)
    with (
        stream_recording(arguments.source, arguments) as recording,
        closing(read_ahead(_refusing_absurd(recording, sensor, arguments.end_s))) as decoded,
    ):
        sensed = sensor.stream(decoded, arguments.seed)
        count = write_recording(sensed, arguments.source, arguments)
    conditions = f"{profile.name} at {profile.lux:g} lux and {profile.temperature_c:g} C"
    print(f"Wrote {count:,} events to {arguments.target}: {conditions}")
    print(sensed.account if sensor.stages else "No stage was needed, so the events are unchanged.")


def _source_profile(arguments: argparse.Namespace) -> "Profile | None":
    from neuroev.sensors import Profile

    light = {} if arguments.recorded_lux is None else {"lux": arguments.recorded_lux}
    if light and arguments.recorded_with is None:
        raise InputError("--recorded-lux needs --recorded-with, the profile of the camera that made the recording.")
    return None if arguments.recorded_with is None else Profile.load(arguments.recorded_with, **light)


def _refusing_absurd(recording: "Stream", sensor: "Sensor", end_s: float | None) -> Iterator[Events]:
    """A stream does not know its duration, so it is estimated from how far into the file each chunk ends."""
    from neuroev.sensors.sensor import MAX_NOISE_IN_A_FILE, refuse_absurd

    elapsed_us = 0
    for chunk in with_progress(recording, "emulating"):
        elapsed_us += chunk.duration_us
        whole_file_us = elapsed_us / max(recording.progress, 0.01) if recording.progress else elapsed_us
        duration_us = round(whole_file_us if end_s is None else min(whole_file_us, end_s * 1e6))
        refuse_absurd(sensor.added_rate_hz(chunk.width * chunk.height), duration_us, chunk.size, MAX_NOISE_IN_A_FILE)
        yield chunk
